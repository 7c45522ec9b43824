//! Live lists as GTK's list models, with their rows, selections, trees and tables.

mod cell;
mod items;
mod rows;
mod selection;
mod store;
mod table;
mod tree;
mod update;

use std::fmt;

use ephemeron::reactive::{Identical, ListView, LiveList, Property};
use ephemeron::{Delegate, Gc, Leaf, Mutation, Storable, Trace, closure};
use gtk::prelude::*;
use gtk::subclass::prelude::*;
use gtk::{gio, glib};

use items::{Items, Source};
pub use rows::Row;
use selection::Selected;
use store::Store;
pub use table::Table;
use tree::{Node, Tree};

/// An [`ObservableList`](ephemeron::ObservableList), a live view of one, or a tree of them, as a
/// [`gio::ListModel`].
///
/// The handle is `Copy`. GTK gets an object only for each row that it asks about, and
/// [`item`](Self::item) turns that back into the list's own item. An item keeps its object through any
/// search or sort that it survives, and so keeps its widget, focus and selection.
#[derive(Trace)]
pub struct ListModel<'gc, T: 'gc> {
    items: Gc<'gc, Items<'gc, T>>,
    store: Gc<'gc, Leaf<Store>>,
}

impl<'gc, T: Storable<'gc> + Clone> ListModel<'gc, T> {
    /// A model that follows `list` for as long as `owner` lives. Closing `owner` empties it. It is
    /// collected sooner if neither GTK nor the program holds it.
    #[track_caller]
    pub fn new<O: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        list: &impl LiveList<'gc, T>,
    ) -> Self {
        let store = mc.alloc(Leaf(glib::Object::new::<Store>()));
        Self { items: Items::new(mc, owner, &store, |items| Items::follow(items, mc, list)), store }
    }

    /// A model with a row for each of `roots`, and for the `children` of each row that is expanded.
    ///
    /// Build its rows with [`Row::expander`]. Folding a row lets go of everything below it.
    #[track_caller]
    pub fn tree<O: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        roots: &impl LiveList<'gc, T>,
        children: Delegate<'gc, T, ListView<'gc, T>>,
    ) -> Self {
        let store = mc.alloc(Leaf(glib::Object::new::<Store>()));
        let items = Items::new(mc, owner, &store, |items| {
            let changed = closure!(mc, [items], |_, ()| items.changed());
            Source::Tree(Tree::new(mc, items, roots.view(mc), children, changed))
        });
        Self { items, store }
    }

    /// Expands or folds the row of a [tree](Self::tree) at `position`, if there is one.
    pub fn set_expanded(&self, mc: &Mutation<'gc>, position: u32, is_expanded: bool) {
        if let Some(node) = self.store.imp().index_at(position).and_then(|at| self.items.node(at)) {
            Node::set_expanded(node, mc, is_expanded);
        }
    }

    /// The model, to give to a selection, a drop-down or any other of GTK's.
    pub fn model(&self) -> gio::ListModel {
        self.store.0.clone().upcast()
    }

    /// The item at `position`, as a list widget's `activate` signal gives it.
    pub fn get(&self, position: u32) -> Option<T> {
        self.items.at(position)
    }

    /// The item that one of the model's objects stands for, unless it has left the list.
    pub fn item(&self, object: &impl IsA<glib::Object>) -> Option<T> {
        self.items.get(self.store.index_of(object.upcast_ref())?)
    }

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
        rows::factory(mc, owner, closure!(mc, [owner], |mc, row| build(owner, mc, *row).upcast()))
    }

    /// A selection of this model that is bound both ways to `selected`.
    ///
    /// The selection follows its item through sorting and filtering. Several lists may share
    /// `selected`. It becomes `None` when its item leaves the last of them that has it.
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
        let model = gtk::SingleSelection::builder().autoselect(false).can_unselect(true).build();
        model.set_model(Some(&self.model()));
        selection::bind(mc, owner, model.upcast_ref(), self.items, Selected::One(selected));
        model
    }

    /// Like [`selection`](Self::selection), for any number of items. A click sets `selected` to the
    /// selected items in the order of the list.
    #[track_caller]
    pub fn multi_selection<O: ?Sized>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        selected: Property<'gc, Vec<T>>,
    ) -> gtk::MultiSelection
    where
        T: Identical,
    {
        let model = gtk::MultiSelection::new(Some(self.model()));
        selection::bind(mc, owner, model.upcast_ref(), self.items, Selected::Many(selected));
        model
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
