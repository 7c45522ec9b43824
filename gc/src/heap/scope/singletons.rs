//! The objects that a heap has one of, by type.
//!
//! They are roots for as long as the heap lives, so a context can remember where they are.

#![forbid(unsafe_code)]

use std::any::TypeId;
use std::cell::Cell;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::collector::handles::Origin;
use crate::space::ObjectPtr;
use crate::{Mode, Mutation};

/// A key can be in one pair of entries, so two keys that are used in turn cannot displace each other.
#[derive(Default)]
pub(super) struct SingletonCache([[Entry; 2]; 8]);

type Entry = Cell<Option<(TypeId, ObjectPtr)>>;

impl SingletonCache {
    /// The key is a constant, and so is the place of its pair.
    #[inline(always)]
    fn pair(&self, key: TypeId) -> &[Entry; 2] {
        &self.0[FxBuildHasher.hash_one(key) as usize % self.0.len()]
    }
}

impl<M: Mode> Mutation<'_, M> {
    /// Whether there is a permanent object under `key`.
    #[inline]
    pub(crate) fn has_interned(&self, key: TypeId) -> bool {
        let mut cached = self.context.singletons.pair(key).iter().filter_map(Cell::get);
        cached.any(|(cached, _)| cached == key)
            || self.core().handles.lock().singletons.contains_key(&key)
    }

    /// The permanent object under `key`. The statistics leave out `hidden` objects for it.
    #[inline(always)]
    pub(crate) fn interned(
        &self,
        key: TypeId,
        hidden: usize,
        make: impl FnOnce() -> ObjectPtr,
    ) -> ObjectPtr {
        for entry in self.context.singletons.pair(key) {
            if let Some((cached, object)) = entry.get()
                && cached == key
            {
                return object;
            }
        }
        let mut make = Some(make);
        self.intern(key, hidden, &mut || make.take().expect("it is called once")())
    }

    #[cold]
    #[inline(never)]
    fn intern(&self, key: TypeId, hidden: usize, make: &mut dyn FnMut() -> ObjectPtr) -> ObjectPtr {
        let known = self.core().handles.lock().singletons.get(&key).copied();
        let object = known.unwrap_or_else(|| {
            let made = make();
            // Another thread may have made one meanwhile.
            let mut handles = self.core().handles.lock();
            let object = *handles.singletons.entry(key).or_insert(made);
            if object == made {
                handles.add_root(object, Origin::Singleton);
                handles.hidden_objects += hidden;
            }
            object
        });
        let [newer, older] = self.context.singletons.pair(key);
        older.set(newer.replace(Some((key, object))));
        object
    }
}
