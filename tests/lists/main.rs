//! Observable properties and lists, the views of a list, and the containers behind them.

#![cfg(not(loom))]

mod collection_cost;
mod collection_safety;
mod containers;
mod operators;
mod properties;
mod ranges;
mod reentry;
mod rows;
mod view_model;
mod views;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ephemeron::prelude::*;
use ephemeron::{HeapBuilder, ListChange, Pacing};

fn manual_heap() -> Heap {
    HeapBuilder::new().pacing(Pacing::Manual).verify(true).build()
}

#[track_caller]
fn panic_message<R>(body: impl FnOnce() -> R) -> String {
    let Err(payload) = catch_unwind(AssertUnwindSafe(body)) else { panic!("it did not panic") };
    let literal = payload.downcast_ref::<&str>().map(|&message| message.to_owned());
    literal.or_else(|| payload.downcast_ref().cloned()).expect("a message")
}

/// A listener that keeps a copy of a list, and checks what each change says against it.
#[derive(Trace, Default)]
struct Mirror {
    items: RefCell<Vec<u32>>,
    heard: RefCell<Vec<ListChange<u32>>>,
}

impl Mirror {
    fn of<'gc>(
        mc: &Mutation<'gc>,
        items: &[u32],
        event: &impl Subscribe<'gc, ListChange<u32>, ephemeron::Local>,
    ) -> Gc<'gc, Self> {
        let mirror = mc.alloc(Self { items: items.to_vec().into(), heard: RefCell::default() });
        event.add_weak(mc, mirror, Self::hear);
        mirror
    }

    fn hear(&self, _: &Mutation<'_>, change: &ListChange<u32>) {
        let mut items = self.items.borrow_mut();
        match change {
            ListChange::Moved { from, item, .. } => assert_eq!(items[*from], *item),
            _ => assert!(items[change.span().index..].starts_with(change.removed()), "{change:?}"),
        }
        change.apply_to(&mut items);
        self.heard.borrow_mut().push(change.clone());
    }

    fn items(&self) -> Vec<u32> {
        self.items.borrow().clone()
    }

    fn take_heard(&self) -> Vec<ListChange<u32>> {
        self.heard.take()
    }
}
