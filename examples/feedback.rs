//! A set that reports each item it processes to a delegate: none, static, instance and chained.

use std::cell::RefCell;

use ephemeron::Action;
use ephemeron::prelude::*;

/// The item, its number, and how many there are.
type Progress = (char, usize, usize);
type Feedback<'gc> = Action<'gc, Progress>;

struct Set(Vec<char>);

impl Set {
    fn process_items<'gc>(&self, mc: &Mutation<'gc>, feedback: Option<Feedback<'gc>>) {
        for (number, &item) in (1..).zip(&self.0) {
            feedback.invoke(mc, &(item, number, self.0.len()));
        }
    }
}

fn to_console(_: &Mutation<'_>, (item, number, total): &Progress) {
    println!("  processing {item} ({number} of {total})");
}

#[derive(Trace, Default)]
struct StatusBar {
    text: RefCell<String>,
}

impl StatusBar {
    fn show(&self, _: &Mutation<'_>, (item, number, total): &Progress) {
        self.text.borrow_mut().push(*item);
        println!("  status bar: {}% [{}]", 100 * number / total, self.text.borrow());
    }
}

fn main() {
    let set = Set(vec!['a', 'b', 'c']);
    Heap::new().mutate(|mc| {
        let console = Feedback::from_fn(mc, to_console);
        let status_bar = || Feedback::new(mc, mc.alloc(StatusBar::default()), StatusBar::show);
        for (title, feedback) in [
            ("No feedback", None),
            ("A static method", Some(console)),
            ("An instance method", Some(status_bar())),
            ("A chain of both", Some(console.combine(mc, status_bar()))),
        ] {
            println!("{title}");
            set.process_items(mc, feedback);
        }
    });
}
