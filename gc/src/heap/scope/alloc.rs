//! Putting values into the heap.

use std::alloc::Layout;
use std::any::TypeId;
use std::ptr;

use crate::collector::VTable;
use crate::heap::pause::garbage;
use crate::heap::{HeapFull, Mutation};
use crate::space::{Class, Kind, ObjectPtr, Vacancy};
use crate::sys::Restore;
use crate::sys::mode::Admitted;
use crate::{Fits, Gc, MAX_GENERATION, Mode, Rootable, Trace};

impl<'gc, M: Mode> Mutation<'gc, M> {
    /// Moves `value` into the heap.
    ///
    /// # Panics
    ///
    /// If the heap is at its [limit](crate::HeapBuilder::limit), as every allocating call does.
    #[inline(always)]
    #[track_caller]
    pub fn alloc<T: Trace<'gc> + Fits<M>>(&self, value: T) -> Gc<'gc, T> {
        self.alloc_admitted(value, Admitted::checked())
    }

    /// Moves `value` into the heap, if there is room.
    ///
    /// # Errors
    ///
    /// If the heap is at its limit or the system is out of memory. The value is dropped.
    #[inline]
    pub fn try_alloc<T: Trace<'gc> + Fits<M>>(&self, value: T) -> Result<Gc<'gc, T>, HeapFull> {
        self.try_alloc_admitted(value, Admitted::checked())
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn alloc_admitted<T: Trace<'gc>>(
        &self,
        value: T,
        proof: Admitted<T, M>,
    ) -> Gc<'gc, T> {
        or_panic(self.try_alloc_admitted(value, proof))
    }

    #[inline(always)]
    pub(crate) fn try_alloc_admitted<T: Trace<'gc>>(
        &self,
        value: T,
        _: Admitted<T, M>,
    ) -> Result<Gc<'gc, T>, HeapFull> {
        let vtable = const { &VTable::of::<T>() };
        // SAFETY: I5, I10. It is the vtable of `T`, which fits the mode.
        let gc = unsafe { self.place(value, vtable) }?;
        self.count_owned(gc, vtable);
        Ok(gc)
    }

    /// The heap's one `T`. The statistics leave out `hidden` objects for it.
    #[inline]
    pub(crate) fn singleton_with<T: Trace<'gc> + Rootable<'gc>>(
        &self,
        hidden: usize,
        make: impl FnOnce() -> T,
        proof: Admitted<T, M>,
    ) -> Gc<'gc, T> {
        let make = || self.alloc_admitted(make(), proof).object();
        let object = self.interned(TypeId::of::<T::Static>(), hidden, make);
        // SAFETY: I1, I7. Only a `T` is stored under this key, and it is a root.
        unsafe { Gc::from_pointer(object.payload()) }
    }

    /// # Safety
    ///
    /// `vtable` describes `T`, and `T` is safe to keep in a heap of this mode.
    #[inline(always)]
    pub(crate) unsafe fn place<T: 'gc>(
        &self,
        value: T,
        vtable: &'static VTable,
    ) -> Result<Gc<'gc, T>, HeapFull> {
        let class = match vtable.kind {
            Kind::Leaf => const { Class::of(Layout::new::<T>(), Kind::Leaf) },
            Kind::Traced => const { Class::of(Layout::new::<T>(), Kind::Traced) },
            Kind::Dropped => const { Class::of(Layout::new::<T>(), Kind::Dropped) },
        };
        let object = self.take_cell(class, Layout::new::<T>(), vtable.kind)?;
        // SAFETY: I5. The cell is unused, and has the size and alignment of `T` after its header.
        unsafe {
            write_header::<M>(object, vtable);
            object.payload().write(value);
            Ok(Gc::from_pointer(object.payload()))
        }
    }

    #[inline(never)]
    pub(super) fn find_vacancy(&self, layout: Layout) -> Option<Vacancy> {
        let allowance = self.allowance();
        self.core().space.lock().find_vacancy(layout, allowance)
    }

    #[inline(never)]
    pub(super) fn occupy(&self, vacancy: Vacancy, kind: Kind) -> Result<ObjectPtr, Vacancy> {
        let allowance = self.allowance();
        self.news().garbage.update(|bits| bits | garbage::YOUNG);
        let object = self.core().with_space(|space| space.occupy(vacancy, kind, allowance))?;
        self.context.cursors.note_large(object);
        Ok(object)
    }

    #[inline(always)]
    pub(super) fn take_cell(
        &self,
        class: Option<Class>,
        layout: Layout,
        kind: Kind,
    ) -> Result<ObjectPtr, HeapFull> {
        // No closures here: their captures would be stored on the stack before the test.
        if let Some(class) = class
            && let Some(object) = self.context.cursors.bump(class)
        {
            return Ok(object);
        }
        match self.find_cell(class, layout, kind) {
            Some(object) => Ok(object),
            None => Err(self.full(layout.size())),
        }
    }

    #[cold]
    #[inline(never)]
    fn find_cell(&self, class: Option<Class>, layout: Layout, kind: Kind) -> Option<ObjectPtr> {
        match class {
            Some(class) => self.find_run(class),
            None => self.find_large(layout, kind),
        }
    }

    #[inline(never)]
    fn find_large(&self, layout: Layout, kind: Kind) -> Option<ObjectPtr> {
        self.occupy(self.find_vacancy(layout)?, kind).ok()
    }

    #[inline(always)]
    fn find_run(&self, class: Class) -> Option<ObjectPtr> {
        let cursors = &self.context.cursors;
        if cursors.is_used_up(class) && !cursors.advance(class) {
            self.find_block(class);
        }
        cursors.resume(class)
    }

    #[inline(never)]
    fn find_block(&self, class: Class) {
        // A pause takes every block back, so the first allocation after a collection comes here.
        self.news().garbage.update(|bits| bits | garbage::YOUNG);
        let allowance = self.allowance();
        self.core().with_space(|space| self.context.cursors.refill(class, space, allowance));
    }

    /// What the limit leaves for blocks.
    fn allowance(&self) -> usize {
        let limit = self.core().settings.limit;
        if limit == usize::MAX || self.context.is_limit_waived.get() {
            return usize::MAX;
        }
        limit.saturating_sub(self.core().external())
    }

    /// Refuses `bytes` more outside the blocks in use, if they would pass the limit.
    pub(crate) fn check_room(&self, bytes: usize) -> Result<(), HeapFull> {
        let allowance = self.allowance();
        let used =
            if allowance == usize::MAX { 0 } else { self.core().space.lock().usage.block_bytes };
        if isize::try_from(bytes).is_ok() && used.saturating_add(bytes) <= allowance {
            return Ok(());
        }
        Err(self.full(bytes))
    }

    /// Runs `body` without the limit, for the bookkeeping of letting go, which must not fail.
    pub(crate) fn without_limit<R>(&self, body: impl FnOnce() -> R) -> R {
        let _waived = Restore::after(&self.context.is_limit_waived, true);
        body()
    }

    #[cold]
    pub(crate) fn full(&self, requested: usize) -> HeapFull {
        self.core().gate.request(MAX_GENERATION);
        self.core().gate.make_urgent();
        let settings = &self.core().settings;
        HeapFull {
            requested,
            limit: settings.limit,
            defers_destructors: settings.defer_destructors,
        }
    }
}

/// # Safety
///
/// `object` is an unused cell, about to get a value of the type of `vtable`.
#[inline(always)]
#[cfg_attr(not(loom), expect(clippy::extra_unused_type_parameters))]
pub(super) unsafe fn write_header<M: Mode>(object: ObjectPtr, vtable: &'static VTable) {
    #[cfg(loom)]
    {
        use crate::sys::sync::model::{Event, record};
        crate::space::liveness::begin(object, M::SHARED);
        let (address, name) = (object.addr(), (vtable.type_name)());
        record(Event::Allocated { address, size: object.size() - size_of::<u64>(), name });
    }
    // SAFETY: I5. Passed on from the caller.
    unsafe { object.header().write(ptr::from_ref(vtable).cast()) };
}

#[inline(always)]
#[track_caller]
pub(crate) fn or_panic<T>(result: Result<T, HeapFull>) -> T {
    match result {
        Ok(value) => value,
        Err(full) => full.panic(),
    }
}
