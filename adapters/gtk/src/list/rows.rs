//! Row widgets that are built once and shown with one item after another.

use std::collections::HashMap;
use std::fmt;

use ephemeron::reactive::{Computed, Property};
use ephemeron::{Gc, GcRefCell, Mutation, Trace, adopt, close, closure};
use gtk::glib::Value;
use gtk::prelude::*;

use super::ListModel;
use crate::connection::connect;

/// One recycled row of a list widget, and the owner of that row's bindings and handlers.
///
/// It is closed when GTK discards the row's widget, or with the owner of its
/// [factory](ListModel::factory).
#[derive(Trace)]
pub struct Row<'gc, T: 'gc>(Property<'gc, T>);

impl<'gc, T> Row<'gc, T> {
    /// The item that the row shows now. It changes as the list scrolls, so bind to it.
    pub fn item(&self) -> Computed<'gc, T> {
        self.0.into()
    }
}

impl<T> fmt::Debug for Row<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Row").finish_non_exhaustive()
    }
}

impl<'gc, T: Trace<'gc> + Clone> ListModel<'gc, T> {
    /// A factory for a list view, a grid view, a column or a drop-down of this model.
    ///
    /// `build` makes the widget of one [`Row`]. It is called for the rows near the visible ones, and
    /// not again when a row is given another item.
    #[track_caller]
    pub fn factory<O: ?Sized, W: IsA<gtk::Widget>>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        build: impl Fn(Gc<'gc, O>, &Mutation<'gc>, Gc<'gc, Row<'gc, T>>) -> W + 'static,
    ) -> gtk::SignalListItemFactory {
        let (this, factory) = (*self, gtk::SignalListItemFactory::new());
        // By the address of their `ListItem`s, which GTK tears down before it frees them.
        let rows = mc.alloc(GcRefCell::new(HashMap::<usize, Gc<'gc, Row<'gc, T>>>::new()));

        let bind = closure!(mc, [this, owner, rows], |mc, values: &[Value]| {
            let (slot, key) = list_item(values);
            let item = this.item(&slot.item()?).expect(
                "this factory was given a row of another model: make it from the model that the \
                 list shows",
            );
            let row = rows.borrow().get(&key).copied();
            if let Some(row) = row {
                row.0.set(mc, item);
            } else {
                let row = mc.alloc(Row(Property::with_equality(mc, item, |_, _| false)));
                rows.borrow_mut(mc).insert(key, row);
                adopt(mc, owner, row);
                slot.set_child(Some(&build(owner, mc, row)));
            }
            None
        });
        let teardown = closure!(mc, [rows], |mc, values: &[Value]| {
            let row = rows.borrow_mut(mc).remove(&list_item(values).1);
            close(mc, row?);
            None
        });
        connect(mc, owner, factory.upcast_ref(), "bind", bind);
        connect(mc, owner, factory.upcast_ref(), "teardown", teardown);
        factory
    }
}

fn list_item(values: &[Value]) -> (gtk::ListItem, usize) {
    let slot: gtk::ListItem = values[1].get().expect("a factory of rows is given list items");
    let address = slot.as_ptr().addr();
    (slot, address)
}
