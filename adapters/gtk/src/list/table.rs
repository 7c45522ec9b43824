//! The columns of a `ColumnView`, and the order that its header asks for.

use std::any::Any;
use std::cell::Cell;
use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::rc::Rc;
use std::str::FromStr;

use ephemeron::reactive::{Computed, ListView, LiveList, Property, effect};
use ephemeron::{Delegate, Gc, GcRefCell, Leaf, Mutation, Storable, Trace, closure};
use gtk::glib::{self, Value};
use gtk::prelude::*;

use super::{Row, cell, rows};
use crate::signal::connection;

/// Adds columns to a [`gtk::ColumnView`], and sorts a live list as its header asks.
///
/// The handle is `Copy`. The columns can show any [`ListModel`](crate::ListModel) of `T`. Sort first
/// and filter afterwards, so that a search has nothing to sort. A table that is scrolled to its top
/// stays there when rows arrive, unless a cell is being typed in.
///
/// ```no_run
/// use ephemeron::ObservableList;
/// use ephemeron_gtk::prelude::*;
///
/// #[derive(Trace)]
/// struct Part<'gc> { number: u32, name: Property<'gc, String> }
///
/// fn parts<'gc>(mc: &Mutation<'gc>, parts: &ObservableList<'gc, Gc<'gc, Part<'gc>>>) -> gtk::ColumnView {
///     let widget = gtk::ColumnView::default();
///     let (this, table) = (view(mc, &widget, ()), Table::<Gc<Part>>::new(mc, &widget));
///     table.text_column(mc, this, "Number", |_, part| part.number);
///     table.edit_column(mc, this, "Name", |part| part.name);
///     let model = ListModel::new(mc, this, &table.sorted(mc, parts));
///     widget.set_model(Some(&gtk::NoSelection::new(Some(model.model()))));
///     widget
/// }
/// ```
#[derive(Trace)]
pub struct Table<'gc, T: 'gc>(Gc<'gc, State<'gc, T>>);

#[derive(Trace)]
struct State<'gc, T> {
    #[trace(skip)]
    widget: glib::WeakRef<gtk::ColumnView>,
    keys: GcRefCell<'gc, Vec<Delegate<'gc, T, Rc<dyn AnyKey>>>>,
    /// The index of the key to sort by, and whether the order is descending.
    order: Property<'gc, Option<(usize, bool)>>,
    /// The index of the key whose column's sorter was called last.
    asked: Leaf<Rc<Cell<Option<usize>>>>,
}

impl<'gc, T: Storable<'gc> + Clone> Table<'gc, T> {
    /// A table of `widget`, with no columns of its own yet.
    #[track_caller]
    pub fn new(mc: &Mutation<'gc>, widget: &gtk::ColumnView) -> Self {
        let state = mc.alloc(State {
            widget: widget.downgrade(),
            keys: GcRefCell::default(),
            order: Property::new(mc, None).named("order"),
            asked: Leaf::default(),
        });
        // GTK 4.8 does not say which column it sorts by, but shows it by calling that column's sorter.
        let changed = closure!(mc, [state], |mc, values: &[Value]| {
            let [a, b] = [(); 2].map(|()| glib::Object::new::<glib::Object>());
            let answer = connection::emitter::<gtk::Sorter>(values).compare(&a, &b);
            state
                .order
                .set(mc, state.asked.take().map(|key| (key, answer == gtk::Ordering::Larger)));
            None
        });
        let sorter = widget.sorter().expect("a column view has a sorter");
        connection::connect(mc, state, sorter.upcast_ref(), "changed", changed);
        stay_at_top(widget);
        Self(state)
    }

    /// `list` in the order that the header asks for. Rows that compare equal keep the list's order, as
    /// all do until a header is clicked.
    #[track_caller]
    pub fn sorted(&self, mc: &Mutation<'gc>, list: &impl LiveList<'gc, T>) -> ListView<'gc, T> {
        let key = closure!(mc, [state = self.0], |mc, item: &T| {
            let (index, is_descending) = state.order.get(mc)?;
            let key = state.keys.borrow()[index];
            Some(Leaf(Key { value: key.invoke(mc, item), is_descending }))
        });
        list.sort_by_key(mc, key)
    }

    /// Appends a column whose cells `build` makes, as for a [factory](crate::ListModel::factory). To
    /// sort by it, pass it to [`sort_by`](Self::sort_by).
    #[track_caller]
    pub fn column<O: ?Sized, W: IsA<gtk::Widget>>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        title: &str,
        build: impl Fn(Gc<'gc, O>, &Mutation<'gc>, Gc<'gc, Row<'gc, T>>) -> W + 'static,
    ) -> gtk::ColumnViewColumn {
        let build = closure!(mc, [owner], |mc, row| build(owner, mc, *row).upcast());
        self.append(title, rows::factory(mc, owner, build))
    }

    /// Appends a column that shows `value` as text, and sorts by it. What `value` reads is tracked.
    #[track_caller]
    pub fn text_column<O: ?Sized, V: Display + PartialOrd + 'static>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        title: &str,
        value: impl Fn(&Mutation<'gc>, &T) -> V + 'static,
    ) -> gtk::ColumnViewColumn {
        let value: Delegate<'gc, T, V> = closure!(mc, [], |mc, item| value(mc, item));
        let build = closure!(mc, [value], |mc, &row: &Gc<'gc, Row<'gc, T>>| {
            let (label, item) = (cell::label(), row.item());
            let shown = label.clone();
            effect!(
                mc,
                row,
                [value, item],
                shown.set_label(&value.invoke(mc, &item.get(mc)).to_string())
            );
            label.upcast()
        });
        let column = self.append(title, rows::factory(mc, owner, build));
        self.sort_by_delegate(mc, &column, value);
        column
    }

    /// Appends a column that shows the property `field` of each item as text, and sorts by it.
    ///
    /// A double click, Enter or F2 starts an [edit](crate::Edits::bind_edit).
    #[track_caller]
    pub fn edit_column<O: ?Sized, V>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        title: &str,
        field: impl Fn(&T) -> Property<'gc, V> + 'static,
    ) -> gtk::ColumnViewColumn
    where
        V: Trace<'gc> + Clone + Display + FromStr<Err: Display> + PartialOrd + 'static,
    {
        let field: Delegate<'gc, T, Property<'gc, V>> = closure!(mc, [], |_, item| field(item));
        let build = closure!(mc, [field], |mc, &row: &Gc<'gc, Row<'gc, T>>| {
            let field = closure!(mc, [field, row], |mc, ()| field.invoke(mc, &row.item().get(mc)));
            cell::editable(mc, row, Computed::new(mc, field)).upcast()
        });
        let column = self.append(title, rows::factory(mc, owner, build));
        let value = closure!(mc, [field], |mc, item: &T| field.invoke(mc, item).get(mc));
        self.sort_by_delegate(mc, &column, value);
        column
    }

    /// Has a click on the header of `column` sort by `key`. What `key` reads is tracked. Keys that
    /// cannot be compared with themselves, such as NaN, count as the largest.
    #[track_caller]
    pub fn sort_by<K: PartialOrd + 'static>(
        &self,
        mc: &Mutation<'gc>,
        column: &gtk::ColumnViewColumn,
        key: impl Fn(&Mutation<'gc>, &T) -> K + 'static,
    ) {
        self.sort_by_delegate(mc, column, closure!(mc, [], |mc, item| key(mc, item)));
    }

    fn sort_by_delegate<K: PartialOrd + 'static>(
        &self,
        mc: &Mutation<'gc>,
        column: &gtk::ColumnViewColumn,
        key: Delegate<'gc, T, K>,
    ) {
        let erased =
            closure!(mc, [key], |mc, item| Rc::new(key.invoke(mc, item)) as Rc<dyn AnyKey>);
        let (index, asked) = (self.0.keys.borrow().len(), Rc::clone(&self.0.asked));
        self.0.keys.borrow_mut(mc).push(erased);
        column.set_sorter(Some(&gtk::CustomSorter::new(move |_, _| {
            asked.set(Some(index));
            gtk::Ordering::Smaller
        })));
    }

    fn append(&self, title: &str, factory: gtk::SignalListItemFactory) -> gtk::ColumnViewColumn {
        let column = gtk::ColumnViewColumn::new(Some(title), Some(factory));
        column.set_resizable(true);
        self.0.widget.upgrade().inspect(|widget| widget.append_column(&column));
        column
    }
}

impl<T> Clone for Table<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Table<'_, T> {}

impl<T> fmt::Debug for Table<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").finish_non_exhaustive()
    }
}

/// GTK scrolls with the first visible row, which would hide what a search or a sort puts above it.
/// A row that is being typed in is left to be followed, since out of sight it would lose the focus.
fn stay_at_top(widget: &gtk::ColumnView) {
    let watched = Cell::new(None::<(glib::WeakRef<gtk::SelectionModel>, glib::SignalHandlerId)>);
    let watch = move |widget: &gtk::ColumnView| {
        if let Some((model, handler)) = watched.take()
            && let Some(model) = model.upgrade()
        {
            model.disconnect(handler);
        }
        let (Some(model), widget) = (widget.model(), widget.downgrade()) else { return };
        let handler = model.connect_local("items-changed", true, move |values| {
            let widget = widget.upgrade()?;
            let has_new_top = values[1].get() == Ok(0_u32) && values[3].get() != Ok(0_u32);
            if has_new_top && widget.vadjustment()?.value() < 1.0 && !is_typed_in(&widget) {
                let top = 0_u32.to_variant();
                widget.last_child()?.activate_action("list.scroll-to-item", Some(&top)).ok()?;
            }
            None
        });
        watched.set(Some((model.downgrade(), handler)));
    };
    watch(widget);
    widget.connect_model_notify(watch);
}

fn is_typed_in(widget: &gtk::ColumnView) -> bool {
    let focus = widget.root().and_then(|root| root.focus()).filter(|it| it.is_ancestor(widget));
    focus.is_some_and(|focus| focus.is::<gtk::Editable>() || focus.is::<gtk::TextView>())
}

/// The key of any column, so that one live view serves every order and rows keep their identity.
trait AnyKey: Any {
    fn order(&self, other: &dyn Any) -> Ordering;
}

impl<K: PartialOrd + 'static> AnyKey for K {
    fn order(&self, other: &dyn Any) -> Ordering {
        // Keys of two columns meet while the view replaces them.
        let Some(other) = other.downcast_ref() else { return self.type_id().cmp(&other.type_id()) };
        let is_unordered = |key: &K| key.partial_cmp(key).is_none();
        self.partial_cmp(other).unwrap_or_else(|| is_unordered(self).cmp(&is_unordered(other)))
    }
}

#[derive(Clone)]
struct Key {
    value: Rc<dyn AnyKey>,
    is_descending: bool,
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        self.is_descending.cmp(&other.is_descending).then_with(|| {
            let order = (*self.value).order(&*other.value);
            if self.is_descending { order.reverse() } else { order }
        })
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Key {}
