//! The values that nodes had before the update in progress.
//!
//! A node that is set and set back has not changed, so its first value has to be kept until the update
//! ends. Room for that in every node would double it, and a box would allocate on every write. So
//! values of all types lie end to end in one buffer. They are only ever moved in and out of it, and so
//! need no alignment.

use std::cell::{RefCell, RefMut};
use std::mem::MaybeUninit;

use rustc_hash::FxHashMap;

use super::{Node, Value, Workspace};

/// The room that the buffer keeps after a pause.
const KEPT_BYTES: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Earlier<'gc>(RefCell<Store<'gc>>);

#[derive(Default)]
struct Store<'gc> {
    bytes: Vec<MaybeUninit<u8>>,
    entries: Vec<Entry<'gc>>,
    /// Where each node's entry is. Few nodes are set twice, so it is filled only when one is.
    positions: FxHashMap<Node<'gc>, usize>,
    indexed: usize,
}

#[derive(Clone, Copy)]
struct Entry<'gc> {
    node: Node<'gc>,
    version: u64,
    offset: usize,
    /// Moves the value out, lets go of the store and drops the value. `None` once it has been taken.
    discard: Option<unsafe fn(RefMut<'_, Store<'gc>>, usize)>,
}

impl<'gc> Store<'gc> {
    /// # Safety
    ///
    /// A `T` was written at `offset`, and has not been read.
    unsafe fn read<T>(&self, offset: usize) -> T {
        // SAFETY: I18. Passed on from the caller.
        unsafe { self.bytes.as_ptr().add(offset).cast::<T>().read_unaligned() }
    }

    /// # Safety
    ///
    /// There is room for a `T` at `offset`, which no entry's value is using.
    unsafe fn write<T>(&mut self, offset: usize, value: T) {
        // SAFETY: I18. Passed on from the caller.
        unsafe { self.bytes.as_mut_ptr().add(offset).cast::<T>().write_unaligned(value) }
    }

    fn position(&mut self, node: Node<'gc>) -> Option<usize> {
        let new = self.entries.iter().enumerate().skip(self.indexed);
        self.positions.extend(new.map(|(position, entry)| (entry.node, position)));
        self.indexed = self.entries.len();
        self.positions.get(&node).copied()
    }

    /// The entry at `position`, if that is one of `node`.
    fn entry(&mut self, position: usize, node: Node<'gc>) -> Option<&mut Entry<'gc>> {
        self.entries.get_mut(position).filter(|entry| entry.node == node)
    }
}

impl Earlier<'_> {
    /// Forgets the values, whose destructors may not run in a pause.
    pub(super) fn leak(&self) {
        // A borrow that was forgotten keeps the store out of use for good.
        if let Ok(mut store) = self.0.try_borrow_mut()
            && (!store.entries.is_empty() || store.bytes.capacity() > KEPT_BYTES)
        {
            *store = Store::default();
        }
    }
}

impl<'gc> Workspace<'gc> {
    /// Keeps `value`, which `node` had at `version`.
    #[inline]
    pub fn keep_earlier<T, D: ?Sized>(&self, node: Value<'gc, T, D>, value: T, version: u64) {
        let mut store = self.earlier.0.borrow_mut();
        let offset = store.bytes.len();
        store.bytes.resize(offset + size_of::<T>(), MaybeUninit::uninit());
        // SAFETY: I18. There is room for it at `offset`.
        unsafe { store.write(offset, value) };
        let discard: unsafe fn(RefMut<'_, Store<'gc>>, usize) = |store, offset| {
            // SAFETY: I18. The entry that had this function is gone, so the value is read once.
            let value = unsafe { store.read::<T>(offset) };
            drop(store);
            drop(value);
        };
        store.entries.push(Entry { node: node.node(), version, offset, discard: Some(discard) });
    }

    /// The version of the value that was kept for `node`, if that value `is_wanted`.
    pub fn earlier_version<T, D: ?Sized>(
        &self,
        node: Value<'gc, T, D>,
        is_wanted: impl FnOnce(&T) -> bool,
    ) -> Option<u64> {
        let (node, mut store) = (node.node(), self.earlier.0.borrow_mut());
        let position = store.position(node)?;
        let entry = store.entry(position, node)?;
        let (discard, Entry { version, offset, .. }) = (entry.discard.take()?, *entry);
        // SAFETY: I17, I18. A node has one type of value, and the entry has given this one up.
        let value = unsafe { store.read::<T>(offset) };
        // User code may use the store, so it runs while the value is out of it.
        drop(store);
        let is_wanted = is_wanted(&value);
        let mut store = self.earlier.0.borrow_mut();
        if let Some(entry) = store.entry(position, node).filter(|it| it.discard.is_none()) {
            (entry.version, entry.discard) = (version, Some(discard));
            let offset = entry.offset;
            // SAFETY: I17, I18. An entry of this node has room for a `T`, and this one was empty.
            unsafe { store.write(offset, value) };
        }
        is_wanted.then_some(version)
    }

    /// Drops the value that was kept last, after showing `forget` its node. Says whether there was one.
    #[inline]
    pub fn drop_earlier(&self, forget: impl FnOnce(Node<'gc>)) -> bool {
        let mut store = self.earlier.0.borrow_mut();
        let Some(entry) = store.entries.pop() else {
            store.bytes.clear();
            if std::mem::take(&mut store.indexed) > 0 {
                store.positions.clear();
            }
            return false;
        };
        if store.indexed > store.entries.len() {
            store.indexed = store.entries.len();
            store.positions.remove(&entry.node);
        }
        forget(entry.node);
        if let Some(discard) = entry.discard {
            // SAFETY: I18. The function was made for the value at this offset, and its entry is gone.
            unsafe { discard(store, entry.offset) };
        }
        true
    }
}
