//! Counter: a number, and a button that adds one to it.

use ephemeron::reactive::prelude::*;

#[derive(Trace)]
pub struct Counter<'gc> {
    pub count: Property<'gc, u64>,
    pub increment: Command<'gc>,
}

impl<'gc> Counter<'gc> {
    pub fn new(mc: &Mutation<'gc>) -> Self {
        let count = Property::new(mc, 0);
        let increment = closure!(mc, [count], |mc, ()| count.update(mc, |count| *count += 1));
        Self { count, increment: Command::from_delegate(mc, increment) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_click_adds_one() {
        Heap::new().mutate(|mc| {
            let counter = Counter::new(mc);
            for clicks in 0..3 {
                assert_eq!(counter.count.get(mc), clicks);
                counter.increment.execute(mc, &());
            }
        });
    }
}
