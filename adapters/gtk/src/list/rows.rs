//! Row widgets that are built once and shown with one item after another.
//!
//! GTK 4.8 tears down the row of every item that a change removes, and sets up new rows for the items
//! that come into view. Building widgets is most of the cost of that, so a row that has been torn down
//! is kept until the end of the update, for the next item that needs one.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use ephemeron::reactive::{Computed, Property, batch, effect};
use ephemeron::{Delegate, Gc, GcCell, GcRefCell, Leaf, Mutation, Storable, Trace};
use ephemeron::{adapter, adopt, close, closure};
use gtk::glib;
use gtk::prelude::*;

use super::items::Items;
use super::store::{Place, RowId};
use super::tree::Node;
use crate::signal::connection;
use crate::update_queue;

/// How far each level of a tree is indented, in pixels.
const INDENT: i32 = 18;

/// One recycled row of a list widget, and the owner of that row's bindings and handlers.
///
/// It is closed when it has no more items to show, or with the owner of its
/// [factory](crate::ListModel::factory).
#[derive(Trace)]
pub struct Row<'gc, T: 'gc> {
    item: Property<'gc, T>,
    /// Set before `item`, so it needs no property of its own.
    node: GcCell<'gc, Option<Gc<'gc, Node<'gc, T>>>>,
    widget: Leaf<OnceCell<gtk::Widget>>,
}

impl<'gc, T> Row<'gc, T> {
    /// The item that the row shows now. It changes as the list scrolls, so bind to it.
    pub fn item(&self) -> Computed<'gc, T> {
        self.item.into()
    }
}

impl<'gc, T: Trace<'gc> + Clone> Row<'gc, T> {
    /// Puts `child` behind the indentation and the arrow of a row of a [tree](crate::ListModel::tree).
    ///
    /// The arrow is a button that expands and folds the row. It shows only while the item has children.
    #[track_caller]
    pub fn expander(
        this: Gc<'gc, Self>,
        mc: &Mutation<'gc>,
        child: &impl IsA<gtk::Widget>,
    ) -> gtk::Box {
        let arrow = gtk::Button::builder().has_frame(false).focus_on_click(false).build();
        let toggle = closure!(mc, [this], |mc, _| {
            let node = this.node.get()?;
            Node::set_expanded(node, mc, !node.is_expanded(mc));
            None
        });
        connection::connect(mc, this, arrow.upcast_ref(), "clicked", toggle);
        let expander = gtk::Box::new(gtk::Orientation::Horizontal, 2);
        expander.append(&arrow);
        expander.append(child);

        let children = closure!(mc, [this], |mc, ()| {
            this.item.with(mc, |_| {});
            this.node.get().map(|node| node.children(mc))
        });
        let children = Computed::with_equality(mc, children, |_, _| false);
        effect!(mc, this, [this, children], {
            let has_children = children.get(mc).is_some_and(|children| !children.is_empty(mc));
            let is_expanded = this.node.get().is_some_and(|node| node.is_expanded(mc));
            let depth = this.node.get().map_or(0, |node| node.depth);
            // GTK refuses a margin that does not fit in 16 bits.
            arrow.set_margin_start(INDENT * depth.min(1000) as i32);
            arrow.set_icon_name(if is_expanded { "pan-down-symbolic" } else { "pan-end-symbolic" });
            arrow.set_opacity(has_children.into());
            arrow.set_sensitive(has_children);
        });
        expander
    }
}

impl<T> fmt::Debug for Row<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Row").finish_non_exhaustive()
    }
}

/// The rows that one factory has built.
#[derive(Trace)]
struct Rows<'gc, T> {
    build: Delegate<'gc, Gc<'gc, Row<'gc, T>>, gtk::Widget>,
    /// By the address of their `ListItem`s, which GTK tears down before it frees them.
    placed: GcRefCell<'gc, HashMap<usize, Gc<'gc, Row<'gc, T>>>>,
    spare: GcRefCell<'gc, Vec<Gc<'gc, Row<'gc, T>>>>,
    slots: Leaf<Rc<Slots>>,
}

/// What each `ListItem` with a row is bound to. It is outside the heap, because GTK unbinds and binds
/// every row again after each change, and nearly all of them to the same object.
#[derive(Default)]
struct Slots {
    by_address: RefCell<HashMap<usize, Slot>>,
    is_sweep_queued: Cell<bool>,
}

struct Slot {
    list_item: glib::WeakRef<gtk::ListItem>,
    place: Rc<Place>,
    /// A `TreeListRow` does not hold the object that it wraps.
    _object: glib::Object,
    is_bound: bool,
}

/// A factory for the objects of any [`ListModel`](crate::ListModel) of `T`.
#[track_caller]
pub(super) fn factory<'gc, O: ?Sized, T: Storable<'gc> + Clone>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    build: Delegate<'gc, Gc<'gc, Row<'gc, T>>, gtk::Widget>,
) -> gtk::SignalListItemFactory {
    let (placed, spare, slots) = (GcRefCell::default(), GcRefCell::default(), Rc::default());
    let rows = mc.alloc(Rows { build, placed, spare, slots: Leaf(Rc::clone(&slots)) });
    adopt(mc, owner, rows);
    let bind = closure!(mc, [rows], |mc, slot: &gtk::ListItem| Rows::bind(rows, mc, slot));
    let retire = closure!(mc, [rows], |mc, slot: &gtk::ListItem| rows.retire(mc, slot));
    let sweep = closure!(mc, [rows], |mc, ()| rows.sweep(mc));
    let [bind, retire] = [bind, retire].map(|it| adapter::callback(mc, owner, it));
    connect(slots, bind, retire, adapter::callback(mc, owner, sweep))
}

type Call<A> = Box<dyn Fn(&A) -> Option<()>>;

fn connect(
    slots: Rc<Slots>,
    bind: Call<gtk::ListItem>,
    retire: Call<gtk::ListItem>,
    sweep: Call<()>,
) -> gtk::SignalListItemFactory {
    let (factory, sweep) = (gtk::SignalListItemFactory::new(), Rc::new(sweep));
    let shared = Rc::clone(&slots);
    let queue_sweep: Rc<dyn Fn()> = Rc::new(move || {
        if !shared.is_sweep_queued.replace(true) {
            let (slots, sweep) = (Rc::clone(&shared), Rc::clone(&sweep));
            update_queue::run(move || {
                slots.is_sweep_queued.set(false);
                sweep(&());
            });
        }
    });

    let (shared, on_removal) = (Rc::clone(&slots), Rc::downgrade(&queue_sweep));
    factory.connect_bind(move |_, list_item| {
        let Some(list_item) = list_item.downcast_ref::<gtk::ListItem>() else { return };
        let object = row_object(list_item);
        if let Some(place) = object.as_ref().and_then(|it| RowId::with(it, |id| id.place.clone())) {
            let mut slots = shared.by_address.borrow_mut();
            let slot = slots.get_mut(&address(list_item));
            if let Some(slot) = slot.filter(|slot| Rc::ptr_eq(&slot.place, &place)) {
                return slot.is_bound = true;
            }
            // A drop-down does not unbind the row in its button when that row's item is removed.
            let mut watchers = place.watchers.borrow_mut();
            watchers.retain(|it| it.strong_count() > 0 && !it.ptr_eq(&on_removal));
            watchers.push(on_removal.clone());
        }
        update_queue::hold(|| bind(list_item));
    });
    let (shared, queue) = (Rc::clone(&slots), Rc::clone(&queue_sweep));
    factory.connect_unbind(move |_, list_item| {
        if let Some(slot) = shared.by_address.borrow_mut().get_mut(&address(list_item)) {
            slot.is_bound = false;
        }
        update_queue::hold(&*queue);
    });
    factory.connect_teardown(move |_, list_item| {
        slots.by_address.borrow_mut().remove(&address(list_item));
        update_queue::hold(|| {
            list_item.downcast_ref().map(&retire);
            queue_sweep();
        });
    });
    factory
}

impl<'gc, T: Storable<'gc> + Clone> Rows<'gc, T> {
    fn bind(this: Gc<'gc, Self>, mc: &Mutation<'gc>, list_item: &gtk::ListItem) {
        let Some(object) = row_object(list_item) else { return };
        let found =
            RowId::with(&object, |id| Some((Items::<T>::of(mc, id)?, Rc::clone(&id.place))));
        let Some((items, place)) = found.flatten() else {
            let name = std::any::type_name::<T>();
            panic!(
                "this factory was given a row that is not from a `ListModel` of `{name}`: make it \
                 from the model that the list shows"
            )
        };
        let index = place.index.get();
        let Some(item) = index.and_then(|index| items.get(index)) else {
            return this.retire(mc, list_item);
        };
        let (node, key) = (index.and_then(|index| items.node(index)), address(list_item));
        let slot =
            Slot { list_item: list_item.downgrade(), place, _object: object, is_bound: true };
        let _replaced = this.slots.by_address.borrow_mut().insert(key, slot);

        let placed = this.placed.borrow().get(&key).copied();
        let row = if let Some(row) = placed.or_else(|| this.spare.borrow_mut(mc).pop()) {
            row.node.set(mc, node);
            row.item.set(mc, item);
            row
        } else {
            let item = Property::with_equality(mc, item, |_, _| false);
            let row = mc.alloc(Row { item, node: GcCell::new(node), widget: Leaf::default() });
            adopt(mc, this, row);
            row.widget.get_or_init(|| this.build.invoke(mc, &row));
            row
        };
        if placed.is_none() {
            this.placed.borrow_mut(mc).insert(key, row);
            list_item.set_child(row.widget.get());
        }
    }

    /// Takes the row out of `list_item`, and keeps it as a spare.
    fn retire(&self, mc: &Mutation<'gc>, list_item: &gtk::ListItem) {
        self.slots.by_address.borrow_mut().remove(&address(list_item));
        let Some(row) = self.placed.borrow_mut(mc).remove(&address(list_item)) else { return };
        list_item.set_child(gtk::Widget::NONE);
        self.spare.borrow_mut(mc).push(row);
    }

    /// Closes the rows that have been left without an item, so that they let go of their last one.
    fn sweep(&self, mc: &Mutation<'gc>) {
        let is_idle = |slot: &&Slot| !slot.is_bound || slot.place.index.get().is_none();
        let slots = self.slots.by_address.borrow();
        let idle = Vec::from_iter(slots.values().filter(is_idle).map(|it| it.list_item.upgrade()));
        drop(slots);
        idle.iter().flatten().for_each(|list_item| self.retire(mc, list_item));
        if self.spare.borrow().is_empty() {
            return;
        }
        let (spare, group) = (std::mem::take(&mut *self.spare.borrow_mut(mc)), mc.alloc(()));
        // Closing them as one keeps a clean-up that panics from leaving the others open.
        spare.iter().for_each(|&row| adopt(mc, group, row));
        batch(mc, || close(mc, group));
    }
}

fn row_object(list_item: &gtk::ListItem) -> Option<glib::Object> {
    let object = list_item.item()?;
    Some(object.downcast_ref().and_then(gtk::TreeListRow::item).unwrap_or(object))
}

fn address(list_item: &impl IsA<glib::Object>) -> usize {
    list_item.as_ptr().addr()
}
