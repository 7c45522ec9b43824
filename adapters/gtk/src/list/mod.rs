//! Live lists as list models.

mod rows;
mod store;

use std::fmt;

use ephemeron::adapter::{RowChange, ShownList};
use ephemeron::reactive::{Effect, Identical, LiveList, Property};
use ephemeron::{Gc, Mutation, Trace, adopt, closure, on_close};
use gtk::prelude::*;
use gtk::{gio, glib};

use crate::binding::Tie;
pub use rows::Row;
use store::Store;

/// An [`ObservableList`](ephemeron::ObservableList) or a live view of one, as a [`gio::ListModel`].
///
/// The handle is `Copy`. GTK gets an object only for each row that it asks about, and
/// [`item`](Self::item) turns that back into the list's own item.
#[derive(Trace)]
pub struct ListModel<'gc, T: 'gc> {
    rows: ShownList<'gc, T>,
    store: Gc<'gc, Model>,
}

/// Stands for the model's owner, and is closed with it.
#[derive(Trace)]
struct Model(Store);

impl<'gc, T: Trace<'gc> + Clone> ListModel<'gc, T> {
    /// A model that follows `list` for as long as `owner` lives. Closing `owner` empties it.
    #[track_caller]
    pub fn new<O: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        list: &impl LiveList<'gc, T>,
    ) -> Self {
        let told = glib::Object::new::<Store>();
        let store = mc.alloc(Model(told.clone()));
        let rows = ShownList::new(mc, owner, list, move |change| told.announce(change));
        store.0.announce(RowChange::Spliced { index: 0, removed: 0, added: rows.len() });
        on_close(mc, store, |store, _| {
            let removed = store.0.n_items() as usize;
            store.0.announce(RowChange::Spliced { index: 0, removed, added: 0 });
        });
        adopt(mc, owner, store);
        Self { rows, store }
    }

    /// The model, to give to a selection, a drop-down or any other of GTK's.
    pub fn model(&self) -> gio::ListModel {
        self.store.0.clone().upcast()
    }

    /// The item at `position`, as a list widget's `activate` signal gives it.
    pub fn get(&self, position: u32) -> Option<T> {
        self.rows.get(position as usize).filter(|_| position < self.store.0.n_items())
    }

    /// The item that one of the model's objects stands for, unless it has left the list.
    pub fn item(&self, object: &impl IsA<glib::Object>) -> Option<T> {
        self.rows.get(self.store.0.index_of(object.upcast_ref())?)
    }

    /// A selection of this model that is bound both ways to `selected`.
    ///
    /// The selection follows its item through sorting and filtering. `selected` becomes `None` when its
    /// item is not in the list.
    #[track_caller]
    pub fn selection<O: ?Sized>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        selected: Property<'gc, Option<T>>,
    ) -> gtk::SingleSelection
    where
        T: Identical,
    {
        let selection =
            gtk::SingleSelection::builder().autoselect(false).can_unselect(true).build();
        selection.set_model(Some(&self.model()));
        let this = *self;
        let picked = closure!(mc, [this, selected], |mc, selection: &glib::Object| {
            // Otherwise this is the list's doing, and the effect has the last word.
            if this.rows.is_up_to_date(mc) {
                selected.set(mc, this.selected_in(selection));
            }
        });
        let tie = Tie::new(mc, owner, selection.upcast_ref(), "selected-item", picked);
        let follow = closure!(mc, [this, selected, tie], |mc, ()| {
            let (wanted, mut is_missing) = (selected.get(mc), false);
            if !this.rows.is_up_to_date(mc) {
                return;
            }
            tie.write(mc, |selection| {
                if !this.selected_in(selection).is_identical(&wanted) {
                    let find = |wanted| this.rows.position(|item| item.is_identical(wanted));
                    let found = wanted.as_ref().and_then(find).map(store::position);
                    selection.set_property("selected", found.unwrap_or(gtk::INVALID_LIST_POSITION));
                    is_missing = wanted.is_some() && found.is_none();
                }
            });
            if is_missing {
                selected.set(mc, None);
            }
        });
        Effect::new(mc, tie, follow).named(mc, "selection");
        selection
    }

    fn selected_in(&self, selection: &glib::Object) -> Option<T> {
        self.item(&selection.property::<Option<glib::Object>>("selected-item")?)
    }
}

impl<T> Clone for ListModel<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for ListModel<'_, T> {}

impl<T> fmt::Debug for ListModel<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListModel").field("len", &self.store.0.n_items()).finish()
    }
}
