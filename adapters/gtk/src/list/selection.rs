//! A selection model that is bound both ways to the selected items.
//!
//! Several lists may share one property. An item that one of them lacks is simply not selected there.
//! An item is taken out of the property only when it leaves a list that had it selected, and no other
//! list that is bound to the property has it.

use std::collections::HashMap;

use ephemeron::reactive::{Effect, Identical, Property, untracked};
use ephemeron::{Gc, GcRefCell, GcWeak, Mutation, Storable, Trace, adapter, closure, is_closed};
use gtk::glib;
use gtk::prelude::*;

use super::items::Items;
use super::store::position;
use crate::watcher::Watcher;

/// The property that holds the selected items.
#[derive(Trace)]
pub(super) enum Selected<'gc, T> {
    One(Property<'gc, Option<T>>),
    Many(Property<'gc, Vec<T>>),
}

impl<'gc, T: Trace<'gc> + Clone> Selected<'gc, T> {
    fn get(&self, mc: &Mutation<'gc>) -> Vec<T> {
        match self {
            Self::One(property) => Vec::from_iter(property.get(mc)),
            Self::Many(property) => property.get(mc),
        }
    }

    fn set(&self, mc: &Mutation<'gc>, mut items: Vec<T>) {
        // `update`, because a different item may be equal to the last.
        match self {
            Self::One(property) => property.update(mc, |it| *it = items.pop()),
            Self::Many(property) => property.update(mc, |it| *it = items),
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::One(a), Self::One(b)) => a == b,
            (Self::Many(a), Self::Many(b)) => a == b,
            _ => false,
        }
    }
}

#[derive(Trace)]
struct Selection<'gc, T> {
    watcher: Gc<'gc, Watcher>,
    items: Gc<'gc, Items<'gc, T>>,
    selected: Selected<'gc, T>,
    /// The selected items that this list is answerable for, should it not have them any more.
    shown: GcRefCell<'gc, Vec<T>>,
}

/// A heap's selections of `T`, among which those that share a property find each other.
#[derive(Trace)]
struct All<'gc, T>(GcRefCell<'gc, Vec<GcWeak<'gc, Selection<'gc, T>>>>);

impl<T> Default for All<'_, T> {
    fn default() -> Self {
        Self(GcRefCell::default())
    }
}

#[track_caller]
pub(super) fn bind<'gc, O: ?Sized, T: Storable<'gc> + Clone + Identical>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    model: &gtk::SelectionModel,
    items: Gc<'gc, Items<'gc, T>>,
    selected: Selected<'gc, T>,
) {
    let watcher = Watcher::new(mc, owner, model.upcast_ref());
    let this = mc.alloc(Selection { watcher, items, selected, shown: GcRefCell::default() });
    let mut all = Gc::get_ref(mc.singleton::<All<'gc, T>>()).0.borrow_mut(mc);
    if all.len() == all.capacity() {
        all.retain(|selection| selection.upgrade(mc).is_some());
    }
    all.push(mc.downgrade(this));
    drop(all);

    // GTK does not emit this when the selection changes because the list has.
    let picked = closure!(mc, [this], |mc, model| {
        let picked = this.picked(model);
        this.shown.replace(mc, picked.clone());
        this.selected.set(mc, picked);
    });
    Watcher::listen(watcher, mc, "selection-changed", picked);
    let follow = closure!(mc, [this], |mc, ()| {
        let wanted = this.selected.get(mc);
        if this.items.is_up_to_date(mc) {
            untracked(mc, || this.follow(mc, wanted));
        }
    });
    Effect::new(mc, watcher, follow).named(mc, "selection");
}

impl<'gc, T: Storable<'gc> + Clone + Identical> Selection<'gc, T> {
    fn picked(&self, model: &glib::Object) -> Vec<T> {
        let positions = as_selection(model).selection();
        let iter = gtk::BitsetIter::init_first(&positions);
        let positions = iter.into_iter().flat_map(|(rest, first)| [first].into_iter().chain(rest));
        Vec::from_iter(positions.filter_map(|position| self.items.at(position)))
    }

    fn follow(&self, mc: &Mutation<'gc>, mut wanted: Vec<T>) {
        let Some(model) = self.watcher.object() else { return };
        let (mut picked, is_wanted) = (self.picked(&model), Set::of(&wanted));
        if picked.len() != wanted.len() || !picked.iter().all(|item| is_wanted.has(item)) {
            let rows = self.items.iter().enumerate().filter(|(_, item)| is_wanted.has(item));
            let mut positions =
                rows.take(if wanted.is_empty() { 0 } else { usize::MAX }).map(|it| position(it.0));
            self.watcher.write(mc, |model| match model.downcast_ref::<gtk::SingleSelection>() {
                Some(model) => {
                    model.set_selected(positions.next().unwrap_or(gtk::INVALID_LIST_POSITION))
                }
                None => {
                    let (model, chosen) = (as_selection(model), gtk::Bitset::new_empty());
                    positions.for_each(|position| _ = chosen.add(position));
                    model.set_selection(&chosen, &gtk::Bitset::new_range(0, model.n_items()));
                }
            });
            picked = self.picked(&model);
        }

        let mut lost = self.shown.replace(mc, picked.clone());
        let is_picked = Set::of(&picked);
        lost.retain(|item| is_wanted.has(item) && !is_picked.has(item));
        if !lost.is_empty() {
            let lost = self.without_those_elsewhere(mc, lost);
            if !lost.is_empty() {
                let is_lost = Set::of(&lost);
                wanted.retain(|item| !is_lost.has(item));
                self.selected.set(mc, wanted);
            }
        }
    }

    fn without_those_elsewhere(&self, mc: &Mutation<'gc>, mut lost: Vec<T>) -> Vec<T> {
        let all = mc.singleton::<All<'gc, T>>().0.borrow().clone();
        for other in all.iter().filter_map(|other| other.upgrade(mc)) {
            let is_open = !is_closed(mc, other.watcher) && other.watcher.object().is_some();
            if std::ptr::eq(self, &*other) || !is_open || !self.selected.is(&other.selected) {
                continue;
            }
            if other.items.is_up_to_date(mc) {
                let is_lost = Set::of(&lost);
                let found = Vec::from_iter(other.items.iter().filter(|item| is_lost.has(item)));
                let is_found = Set::of(&found);
                lost.retain(|item| !is_found.has(item));
            } else {
                // The items may be on their way into that list, so it decides when it has caught up.
                other.shown.borrow_mut(mc).append(&mut lost);
            }
        }
        lost
    }
}

fn as_selection(model: &glib::Object) -> &gtk::SelectionModel {
    model.dynamic_cast_ref().expect("a selection's watcher has a selection model")
}

/// Items by identity. Those that are a single pointer are found in constant time.
struct Set<T>(HashMap<Option<usize>, Vec<T>>);

impl<'gc, T: Trace<'gc> + Clone + Identical> Set<T> {
    fn of(items: &[T]) -> Self {
        let mut set = HashMap::<_, Vec<T>>::new();
        items
            .iter()
            .for_each(|it| set.entry(adapter::address_of(it)).or_default().push(it.clone()));
        Self(set)
    }

    fn has(&self, item: &T) -> bool {
        let alike = self.0.get(&adapter::address_of(item));
        alike.is_some_and(|alike| alike.iter().any(|other| other.is_identical(item)))
    }
}
