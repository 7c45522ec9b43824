//! The `gio::ListModel` itself, which knows positions and nothing of the items.
//!
//! Its objects hold only their row's index. They are made when GTK asks, and remembered weakly. GTK
//! keeps a row's widget, focus and selection by its object, so one that is held follows its row.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use ephemeron::{Object, WeakRoot};
use gtk::prelude::*;
use gtk::subclass::prelude::*;
use gtk::{gio, glib};

use super::update::Gap;
use crate::update_queue;

/// What a store shares with its objects.
#[derive(Default)]
pub(super) struct Shared {
    /// The rows that have an object, by index.
    pub(super) held: RefCell<BTreeMap<usize, Rc<Place>>>,
    /// The heap object that has the items.
    pub(super) items: OnceCell<WeakRoot<Object>>,
}

/// Where an object's row is.
#[derive(Default)]
pub(super) struct Place {
    /// `None` once the row has been removed, or the object freed.
    pub(super) index: Cell<Option<usize>>,
    object: glib::WeakRef<glib::BoxedAnyObject>,
    /// To be called when the row is removed.
    pub(super) watchers: RefCell<Vec<Weak<dyn Fn()>>>,
}

impl Place {
    pub(super) fn remove(&self) {
        self.index.set(None);
        self.watchers.take().iter().filter_map(Weak::upgrade).for_each(|watcher| watcher());
    }
}

/// What an object holds.
pub(super) struct RowId {
    pub(super) place: Rc<Place>,
    pub(super) store: Rc<Shared>,
}

impl RowId {
    /// Reads one of a store's objects, or a row of a `TreeListModel` that wraps one.
    pub(super) fn with<R>(object: &glib::Object, read: impl FnOnce(&Self) -> R) -> Option<R> {
        if let Some(row) = object.downcast_ref::<gtk::TreeListRow>() {
            return Self::with(&row.item()?, read);
        }
        Some(read(&*object.downcast_ref::<glib::BoxedAnyObject>()?.try_borrow().ok()?))
    }
}

impl Drop for RowId {
    fn drop(&mut self) {
        if let Some(index) = self.place.index.take() {
            self.store.held.borrow_mut().remove(&index);
        }
    }
}

glib::wrapper! {
    pub(super) struct Store(ObjectSubclass<Inner>) @implements gio::ListModel;
}

#[derive(Default)]
pub(super) struct Inner {
    /// The number of rows that GTK has been told of.
    pub(super) len: Cell<usize>,
    pub(super) shared: Rc<Shared>,
    /// The rows that GTK has yet to be told of, in the middle of an announcement.
    pub(super) gap: RefCell<Gap>,
    /// Announces what has happened to the list. It keeps the items alive while their owner lives.
    pub(super) catch_up: OnceCell<Box<dyn Fn()>>,
}

#[glib::object_subclass]
impl ObjectSubclass for Inner {
    const NAME: &'static str = "EphemeronListModel";
    const ALLOW_NAME_CONFLICT: bool = true;
    type Type = Store;
    type Interfaces = (gio::ListModel,);
}

impl ObjectImpl for Inner {}

impl ListModelImpl for Inner {
    fn item_type(&self) -> glib::Type {
        glib::Object::static_type()
    }

    fn n_items(&self) -> u32 {
        position(self.len.get())
    }

    fn item(&self, position: u32) -> Option<glib::Object> {
        let index = self.index_at(position)?;
        let held = self.shared.held.borrow().get(&index).and_then(|place| place.object.upgrade());
        let object = held.unwrap_or_else(|| {
            let place = Rc::new(Place { index: Cell::new(Some(index)), ..Place::default() });
            let store = Rc::clone(&self.shared);
            let object = glib::BoxedAnyObject::new(RowId { place: Rc::clone(&place), store });
            place.object.set(Some(&object));
            self.shared.held.borrow_mut().insert(index, place);
            object
        });
        Some(object.upcast())
    }
}

impl Inner {
    /// The index in the list of the row that GTK knows at `position`.
    pub(super) fn index_at(&self, position: u32) -> Option<usize> {
        let position = position as usize;
        (position < self.len.get()).then(|| self.gap.borrow().index_at(position))
    }
}

impl Store {
    /// The row that `object` stands for, if it is one of this model's and has not been removed.
    pub(super) fn index_of(&self, object: &glib::Object) -> Option<usize> {
        let is_ours = |id: &RowId| Rc::ptr_eq(&id.store, &self.imp().shared);
        RowId::with(object, |id| id.place.index.get().filter(|_| is_ours(id)))?
    }

    /// Has GTK told of the list's changes, as soon as it can take them.
    pub(super) fn catch_up(self) {
        update_queue::run(move || self.imp().catch_up.get().into_iter().for_each(|it| it()));
    }

    pub(super) fn emit(&self, index: usize, removed: usize, added: usize) {
        self.imp().len.update(|len| len - removed + added);
        if removed + added > 0 {
            self.items_changed(position(index), position(removed), position(added));
        }
    }
}

/// GTK counts rows in 32 bits, as live lists do.
pub(super) fn position(index: usize) -> u32 {
    u32::try_from(index).expect("a list model holds fewer than 2^32 rows")
}
