//! The `gio::ListModel` itself, which knows positions and nothing of the heap.
//!
//! Its items are objects that hold only their position. They are made when GTK asks, and remembered
//! weakly, since GTK tells rows apart by their objects: one that is held follows its row as that moves.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use ephemeron::adapter::RowChange;
use gtk::prelude::*;
use gtk::subclass::prelude::*;
use gtk::{gio, glib};

type Held = Rc<RefCell<BTreeMap<usize, glib::WeakRef<glib::BoxedAnyObject>>>>;

/// What an item holds.
struct Place {
    /// `None` once the row has been removed.
    index: Cell<Option<usize>>,
    held: Held,
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(index) = self.index.get() {
            self.held.borrow_mut().remove(&index);
        }
    }
}

glib::wrapper! {
    pub(super) struct Store(ObjectSubclass<Inner>) @implements gio::ListModel;
}

#[derive(Default)]
pub(super) struct Inner {
    len: Cell<usize>,
    held: Held,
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
        let index = Some(position as usize).filter(|&index| index < self.len.get())?;
        let held = self.held.borrow().get(&index).and_then(glib::WeakRef::upgrade);
        let item = held.unwrap_or_else(|| {
            let place = Place { index: Cell::new(Some(index)), held: Rc::clone(&self.held) };
            let item = glib::BoxedAnyObject::new(place);
            self.held.borrow_mut().insert(index, item.downgrade());
            item
        });
        Some(item.upcast())
    }
}

impl Store {
    /// The row that `item` stands for, if it is one of this model's and has not been removed.
    pub(super) fn index_of(&self, item: &glib::Object) -> Option<usize> {
        let place = item.downcast_ref::<glib::BoxedAnyObject>()?.try_borrow::<Place>().ok()?;
        place.index.get().filter(|_| Rc::ptr_eq(&place.held, &self.imp().held))
    }

    pub(super) fn announce(&self, change: RowChange<'_>) {
        let (index, removed, added) = match change {
            RowChange::Spliced { index, removed, added } => {
                self.renumber(index, |offset| Some(offset.checked_sub(removed)? + added));
                (index, removed, added)
            }
            RowChange::Reordered { index, from } => {
                let mut to = vec![0; from.len()];
                from.iter().enumerate().for_each(|(new, &old)| to[old] = new);
                self.renumber(index, |offset| Some(to.get(offset).copied().unwrap_or(offset)));
                (index, from.len(), from.len())
            }
        };
        self.imp().len.update(|len| len - removed + added);
        if removed + added > 0 {
            self.items_changed(position(index), position(removed), position(added));
        }
    }

    /// Moves the items from `start` on. `to` maps offsets from `start`.
    fn renumber(&self, start: usize, to: impl Fn(usize) -> Option<usize>) {
        let held = &self.imp().held;
        let moving = held.borrow_mut().split_off(&start);
        for (old, weak) in moving {
            let Some(item) = weak.upgrade() else { continue };
            let new = to(old - start).map(|offset| start + offset);
            item.borrow::<Place>().index.set(new);
            held.borrow_mut().extend(new.map(|new| (new, weak)));
        }
    }
}

/// GTK counts rows in 32 bits, as live lists do.
pub(super) fn position(index: usize) -> u32 {
    u32::try_from(index).expect("a list model holds fewer than 2^32 rows")
}
