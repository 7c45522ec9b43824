//! Weak listener lists by name, each of which exists only while it has listeners.
//!
//! Locks nest in the order directory, then names or a group's list.

use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::{Gc, Mode, Mutation, Trace};
use ephemeron_gc::internal::{
    self, Admitted, Callee, EphemeronArray, Identity, LazyArray, Numbered, Retention, Writer,
};

use crate::SubscriptionId;
use ephemeron_weak::internal::Pending;
use ephemeron_weak::internal::Subscribers;
use ephemeron_weak::internal::{Array, LazyList};

type Entry<'gc, M> = Numbered<Gc<'gc, Group<'gc, M>>>;
type Directory<'gc, M> = EphemeronArray<'gc, Identity, Entry<'gc, M>, M>;
type Entries<'a, 'gc, M> = Writer<'a, 'gc, Identity, Entry<'gc, M>, M>;

/// Each group's serial in the directory. Only the directory's writer locks it, so nobody waits.
#[derive(Default)]
struct Names(Mutex<BTreeMap<Arc<str>, u64>>);

impl Names {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<Arc<str>, u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Trace)]
pub(super) struct Groups<'gc, M: Mode> {
    /// In order of creation.
    #[trace(flatten)]
    directory: LazyArray<'gc, Identity, Entry<'gc, M>, M>,
    names: OnceLock<Arc<Names>>,
}

#[derive(Trace)]
#[trace(role = Group)]
struct Group<'gc, M: Mode> {
    listeners: LazyList<'gc, str, M>,
    name: Arc<str>,
    serial: u64,
    directory: Directory<'gc, M>,
    names: Arc<Names>,
}

impl<'gc, M: Mode> Groups<'gc, M> {
    pub(super) fn new() -> Self {
        Self { directory: LazyArray::default(), names: OnceLock::new() }
    }

    pub(super) fn len(&self, mc: &Mutation<'gc, M>) -> usize {
        self.directory.get(mc).map_or(0, |directory| directory.len(mc))
    }

    pub(super) fn get(
        &self,
        mc: &Mutation<'gc, M>,
        name: &str,
    ) -> Option<Subscribers<'gc, str, M>> {
        let group = self.directory.get(mc)?.write(mc, |entries| self.find(entries, name))?;
        Some(group.list(mc))
    }

    /// Lets `add` append to the group of `name`, which cannot be deleted meanwhile.
    pub(super) fn adding(
        &self,
        mc: &Mutation<'gc, M>,
        name: &str,
        add: impl FnOnce(Subscribers<'gc, str, M>) -> SubscriptionId,
    ) -> SubscriptionId {
        let make = || Directory::new(mc, Retention::UntilFreed, Admitted::thread_safe(), None);
        let directory = self.directory.get_or_init(mc, make);
        directory.write(mc, |entries| {
            if let Some(group) = self.find(entries, name) {
                return add(group.list(mc));
            }
            // All that can fail comes first, so that a full heap leaves no empty group behind.
            entries.reserve(1);
            let group = Group::new(mc, name, directory, self.names.get_or_init(Arc::default));
            let id = add(group.list(mc));
            let (serial, site) = (group.serial, Location::caller());
            entries.push(None, Numbered { value: group, serial, site });
            group.names.lock().insert(group.name.clone(), serial);
            id
        })
    }

    /// Removes every listener, and so every group.
    pub(super) fn clear(&self, mc: &Mutation<'gc, M>) {
        for (item, _) in self.directory.snapshot(mc) {
            item.value.value.list(mc).clear(mc);
        }
    }

    /// One snapshot of the groups of `names`, in that order.
    pub(super) fn pending<'a>(
        &self,
        mc: &'a Mutation<'gc, M>,
        names: [&str; 2],
    ) -> [Option<Pending<'a, 'gc, str, M>>; 2] {
        let Some(directory) = self.directory.get(mc) else { return [None, None] };
        directory.write(mc, |entries| {
            names.map(|name| Some(Pending::of(&self.find(entries, name)?.listeners, mc)))
        })
    }

    /// One snapshot of every group, oldest first.
    pub(super) fn all_pending<'a>(
        &self,
        mc: &'a Mutation<'gc, M>,
    ) -> Vec<Pending<'a, 'gc, str, M>> {
        let Some(directory) = self.directory.get(mc) else { return Vec::new() };
        directory.write(mc, |_| {
            let mut groups = Vec::from_iter(directory.snapshot(mc).map(|(item, _)| item.value));
            // A group that was refilled before its deletion could run counts as new.
            groups.sort_by_cached_key(|entry| entry.value.list(mc).in_use_since(mc));
            groups.iter().map(|entry| Pending::of(&entry.value.listeners, mc)).collect()
        })
    }

    fn find(&self, entries: &Entries<'_, 'gc, M>, name: &str) -> Option<Gc<'gc, Group<'gc, M>>> {
        let serial = *self.names.get()?.lock().get(name)?;
        Some(entries.get(entries.find_serial(serial)?)?.value.value)
    }
}

impl<'gc, M: Mode> Group<'gc, M> {
    fn new(
        mc: &Mutation<'gc, M>,
        name: &str,
        directory: Directory<'gc, M>,
        names: &Arc<Names>,
    ) -> Gc<'gc, Self> {
        let group = Self {
            listeners: LazyList::default(),
            name: name.into(),
            serial: internal::take_serials(mc, 1),
            directory,
            names: names.clone(),
        };
        let group = internal::alloc(mc, group, Admitted::thread_safe());
        let on_emptied = Callee::opaque::<(), _, _>(group, |this, mc, ()| this.delete_if_empty(mc));
        group.listeners.get_or_init(mc, || {
            Array::new(mc, Retention::UntilUnreachable, Admitted::thread_safe(), Some(on_emptied))
        });
        group
    }

    fn list(&self, mc: &Mutation<'gc, M>) -> Subscribers<'gc, str, M> {
        Subscribers(self.listeners.get(mc).expect("it is made with the group"))
    }

    fn delete_if_empty(&self, mc: &Mutation<'gc, M>) {
        self.directory.write(mc, |entries| {
            if let Some(index) = entries.find_serial(self.serial)
                && self.list(mc).0.len(mc) == 0
            {
                entries.remove(index);
                self.names.lock().remove(&self.name);
            }
        });
    }
}
