//! Weak listener lists by name, each of which exists only while it has listeners.
//!
//! Locks nest in the order directory, then names or a group's list.

use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use ephemeron_gc::internal::{
    self, Admitted, Callee, EphemeronArray, Identity, LazyArray, Numbered, Retention, Serial,
    Writer,
};
use ephemeron_weak::internal::{Raise, SubscriberLists, Subscribers, subscribers_with_hook};

use crate::{Gc, ListenerList, Mode, Mutation, SubscriptionId, Trace};

type Entry<'gc, M> = Numbered<Gc<'gc, Group<'gc, M>>>;
type Directory<'gc, M> = EphemeronArray<'gc, Identity, Entry<'gc, M>, M>;
type Entries<'a, 'gc, M> = Writer<'a, 'gc, Identity, Entry<'gc, M>, M>;

/// Each group's serial in the directory. Only the directory's writer locks it, so nobody waits.
#[derive(Default)]
struct Names(Mutex<BTreeMap<Arc<str>, Serial>>);

impl Names {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<Arc<str>, Serial>> {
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
#[trace(role = Group { back: "directory" })]
struct Group<'gc, M: Mode> {
    listeners: ListenerList<'gc, str, M>,
    name: Arc<str>,
    serial: Serial,
    directory: Directory<'gc, M>,
    names: Arc<Names>,
}

impl<'gc, M: Mode> Groups<'gc, M> {
    pub(super) fn new() -> Self {
        Self { directory: LazyArray::default(), names: OnceLock::new() }
    }

    /// Whether no name has a listener. It deletes the groups that closing has emptied on its way.
    pub(super) fn is_empty(&self, mc: &Mutation<'gc, M>) -> bool {
        self.directory.snapshot(mc).all(|(item, _)| item.value.value.delete_if_empty(mc))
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
            // An empty group that is waiting for its deletion does not keep its place in the order.
            let existing = self.find(entries, name);
            if let Some(group) = existing.filter(|group| !group.delete_under(mc, entries)) {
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

    /// One raise for each of the groups of `names`, in that order.
    pub(super) fn begin<'a>(
        &self,
        mc: &'a Mutation<'gc, M>,
        names: [&str; 2],
    ) -> [Option<Raise<'a, 'gc, str, M>>; 2] {
        let Some(directory) = self.directory.get(mc) else { return [None, None] };
        directory.write(mc, |entries| {
            names.map(|name| Some(Raise::begin(mc, &self.find(entries, name)?.listeners)))
        })
    }

    /// One raise for each group, oldest first.
    pub(super) fn begin_all<'a>(&self, mc: &'a Mutation<'gc, M>) -> Vec<Raise<'a, 'gc, str, M>> {
        let Some(directory) = self.directory.get(mc) else { return Vec::new() };
        directory.write(mc, |_| {
            let groups = directory.snapshot(mc).map(|(item, _)| item.value.value);
            groups.map(|group| Raise::begin(mc, &group.listeners)).collect()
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
            listeners: ListenerList::new(),
            name: name.into(),
            serial: Serial::take(mc),
            directory,
            names: names.clone(),
        };
        let group = internal::alloc(mc, group, Admitted::thread_safe());
        let on_emptied =
            Callee::opaque::<(), _, _>(group, |this, mc, ()| _ = this.delete_if_empty(mc));
        subscribers_with_hook(mc, &group.listeners, on_emptied);
        group
    }

    fn list(&self, mc: &Mutation<'gc, M>) -> Subscribers<'gc, str, M> {
        self.listeners.weak(mc).expect("it is made with the group")
    }

    /// Says whether it was empty.
    fn delete_if_empty(&self, mc: &Mutation<'gc, M>) -> bool {
        self.directory.write(mc, |entries| self.delete_under(mc, entries))
    }

    /// As [`Self::delete_if_empty`], with the directory locked.
    fn delete_under(&self, mc: &Mutation<'gc, M>, entries: &mut Entries<'_, 'gc, M>) -> bool {
        let is_empty = self.list(mc).is_empty(mc);
        if is_empty && let Some(index) = entries.find_serial(self.serial) {
            entries.remove(index);
            self.names.lock().remove(&self.name);
        }
        is_empty
    }
}
