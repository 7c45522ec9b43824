//! Every kind of value that can be read and listened to, behind one interface.

use ephemeron::prelude::*;
use ephemeron::reactive::prelude::*;
use ephemeron::{ObservableList, ObservableProperty};

/// A number that only grows, by one at a time.
#[derive(Clone, Copy, Trace)]
pub struct Source<'gc> {
    pub read: Delegate<'gc, (), u32>,
    pub grow: Delegate<'gc, ()>,
    /// Subscribes a handler for an owner.
    pub listen: Delegate<'gc, (AnyGc<'gc>, Delegate<'gc, ()>)>,
}

pub type Make = for<'gc> fn(&Mutation<'gc>) -> Source<'gc>;

/// A source of the captures, which the three expressions read, grow and give the event of.
macro_rules! source {
    ($mc:ident, [$($capture:ident),*], $read:expr, $grow:expr, $event:expr) => {
        Source {
            read: closure!($mc, [$($capture),*], |$mc, (): &()| $read),
            grow: closure!($mc, [$($capture),*], |$mc, (): &()| _ = $grow),
            listen: closure!($mc, [$($capture),*], |$mc, &(owner, handler): &(AnyGc, Delegate<()>)| {
                let call = closure!($mc, [handler], |mc, _| handler.invoke(mc, &()));
                $event.add_while($mc, owner, call);
            }),
        }
    };
}

fn of_value<'gc>(mc: &Mutation<'gc>, a: Property<'gc, u32>, it: Computed<'gc, u32>) -> Source<'gc> {
    source!(mc, [a, it], it.get(mc), a.set(mc, a.peek(mc) + 1), it.changed())
}

fn of_list<'gc>(mc: &Mutation<'gc>, read: fn(&ObservableList<'_, u32>) -> usize) -> Source<'gc> {
    let list = mc.alloc(ObservableList::<u32>::new());
    source!(mc, [list], read(&list) as u32, list.push(mc, 0), list.changed())
}

fn of_observable<'gc>(
    mc: &Mutation<'gc>,
    read: fn(&ObservableProperty<'_, u32>) -> u32,
) -> Source<'gc> {
    let it = mc.alloc(ObservableProperty::new(0));
    source!(mc, [it], read(&it), it.set(mc, untracked(mc, || it.get()) + 1), it.changed())
}

const ALL: [(&str, Make); 13] = [
    ("a property", |mc| {
        let a = Property::new(mc, 0);
        of_value(mc, a, *a)
    }),
    ("a computed value", |mc| {
        let a = Property::new(mc, 0);
        of_value(mc, a, a.map(mc, |a| 2 * a).map(mc, |double| double / 2))
    }),
    ("a computed value that is tried", |mc| {
        let a = Property::new(mc, 0);
        let it = a.map(mc, |&a| a);
        source!(mc, [a, it], it.try_get(mc).unwrap(), a.update(mc, |a| *a += 1), it.changed())
    }),
    ("a writable computed value", |mc| {
        let a = Property::new(mc, 0);
        let set = closure!(mc, [a], |mc, &to: &u32| _ = a.set(mc, to));
        let it = Property::computed(mc, *a, set);
        of_value(mc, it, *it)
    }),
    ("a path", |mc| {
        let object = Property::by_identity(mc, mc.alloc(Property::new(mc, 0)));
        let it = object.then(mc, |object| *object).or(mc, 0);
        of_value(mc, it, *it)
    }),
    ("a computed value of a list", |mc| {
        let list = mc.alloc(ObservableList::<u32>::new());
        let it = computed!(mc, [list], list.len() as u32);
        source!(mc, [list, it], it.get(mc), list.push(mc, 0), it.changed())
    }),
    ("an observable property's get", |mc| of_observable(mc, |it| it.get())),
    ("an observable property's borrow", |mc| of_observable(mc, |it| *it.borrow())),
    ("a list's len", |mc| of_list(mc, |list| list.len())),
    ("a list's borrow", |mc| of_list(mc, |list| list.borrow().len())),
    ("a list's get", |mc| of_list(mc, |list| (0..).map_while(|at| list.get(at)).count())),
    ("a list's is_empty", |mc| of_list(mc, |list| if list.is_empty() { 0 } else { list.len() })),
    ("a view", |mc| {
        let list = mc.alloc(ObservableList::<u32>::new());
        let view = list.filter(mc, closure!(mc, [], |_, _: &u32| true));
        source!(mc, [list, view], view.len(mc) as u32, list.push(mc, 0), view.changed())
    }),
];

/// Runs `test` for each kind of source, whose name a failure's output then ends with.
pub fn for_each_source(test: impl Fn(Make)) {
    for (name, make) in ALL {
        println!("with {name}");
        test(make);
    }
}
