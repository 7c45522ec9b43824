//! Putting values into the heap.

use std::alloc::Layout;
use std::any::{TypeId, type_name};
use std::marker::PhantomData;
use std::mem::needs_drop;
use std::ptr::{self, NonNull};

use crate::collector::VTable;
use crate::collector::trace::Role;
use crate::heap::pause::garbage;
use crate::heap::{HeapFull, Mutation};
use crate::space::{BLOCK_BYTES, Class, Kind, ObjectPtr, Vacancy};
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

    /// Moves `items` into one object.
    ///
    /// A slice of cells suits a large array of fixed length: it is marked in pieces, and a write
    /// rescans one element, where a `Vec` in a cell is always traced whole. That holds for a cell in
    /// the element itself, and not for one behind a `Box` or `Vec`.
    #[track_caller]
    pub fn alloc_slice<T>(&self, items: impl IntoIterator<Item = T>) -> Gc<'gc, [T]>
    where
        T: Trace<'gc> + Fits<M>,
    {
        or_panic(self.try_alloc_slice(items))
    }

    /// Like [`alloc_slice`](Self::alloc_slice), if there is room.
    ///
    /// # Errors
    ///
    /// If the heap is at its limit or the system is out of memory. The items are dropped.
    pub fn try_alloc_slice<T: Trace<'gc> + Fits<M>>(
        &self,
        items: impl IntoIterator<Item = T>,
    ) -> Result<Gc<'gc, [T]>, HeapFull> {
        // The iterator may allocate or panic, so it finishes before its items are an object.
        let (mut items, vtable) = (items.into_iter(), const { &VTable::of_slice::<T>() });
        let (least, most) = items.size_hint();
        let bytes = least.saturating_mul(size_of::<T>());
        let mut collected;
        if most == Some(least) && bytes > Class::MOST_BYTES {
            let mut slice = self.begin_slice(least)?;
            slice.fill(&mut items);
            let extra = slice.is_full().then(|| items.next());
            if let Some(None) = extra {
                // SAFETY: I5, I10. It is the vtable of `[T]`, which fits.
                let gc = unsafe { self.place_large_slice(slice, vtable) }?;
                self.count_owned(gc, vtable);
                return Ok(gc);
            }
            // The iterator was wrong about its length.
            collected = slice.into_vec();
            if let Some(Some(extra)) = extra {
                collected.extend(std::iter::once(extra).chain(items));
            }
        } else {
            if bytes > BLOCK_BYTES {
                self.check_room(bytes)?;
            }
            collected = Vec::from_iter(items);
        }
        // SAFETY: I5, I10. It is the vtable of `[T]`, which fits. The vector gives its items up.
        let gc = unsafe { self.place_slice(&collected, vtable).inspect(|_| collected.set_len(0)) }?;
        self.count_owned(gc, vtable);
        Ok(gc)
    }

    /// Copies `text` into one object.
    #[track_caller]
    pub fn alloc_str(&self, text: &str) -> Gc<'gc, str> {
        let vtable = const { &VTable::of_slice::<u8>().shown_as(type_name::<str>, Role::User) };
        // SAFETY: I5. The object is a `[u8]` that holds UTF-8 and never changes.
        unsafe {
            let bytes = or_panic(self.place_slice(text.as_bytes(), vtable)).pointer();
            Gc::from_pointer(NonNull::new_unchecked(bytes.as_ptr() as *mut str))
        }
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

    #[track_caller]
    pub(crate) fn alloc_copies<T>(&self, items: &[T]) -> Gc<'gc, [T]>
    where
        T: Trace<'gc> + Copy + Send + Sync,
    {
        // SAFETY: I5, I10. It is the vtable of `[T]`, which fits every mode and is `Copy`.
        or_panic(unsafe { self.place_slice(items, const { &VTable::of_slice::<T>() }) })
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

    /// # Safety
    ///
    /// As for [`Self::place`], for `[T]`. On success the items have moved.
    #[inline]
    unsafe fn place_slice<T: 'gc>(
        &self,
        items: &[T],
        vtable: &'static VTable,
    ) -> Result<Gc<'gc, [T]>, HeapFull> {
        let with_length = Layout::for_value(items).extend(Layout::new::<usize>());
        let (layout, _) = with_length.map_err(|_| self.full(size_of_val(items)))?;
        let class = Class::of(layout, vtable.kind);
        let object = self.take_cell(class, layout, vtable.kind)?;
        // SAFETY: I5. The cell is unused, and has room for the items and, at its end, their number.
        unsafe {
            write_header::<M>(object, vtable);
            object.length().write(items.len());
            ptr::copy_nonoverlapping(items.as_ptr(), object.payload().as_ptr(), items.len());
            Ok(Gc::from_pointer(NonNull::slice_from_raw_parts(object.payload(), items.len())))
        }
    }

    fn begin_slice<T>(&self, len: usize) -> Result<LargeSlice<T>, HeapFull> {
        let full = || self.full(len.saturating_mul(size_of::<T>()));
        let layout = Layout::array::<T>(len).and_then(|it| it.extend(Layout::new::<usize>()));
        let vacancy = layout.ok().and_then(|(layout, _)| self.find_vacancy(layout));
        Ok(LargeSlice { vacancy: Some(vacancy.ok_or_else(full)?), len, filled: 0, of: PhantomData })
    }

    /// # Safety
    ///
    /// As for [`Self::place`], for `[T]`. The slice is full.
    unsafe fn place_large_slice<T: 'gc>(
        &self,
        mut slice: LargeSlice<T>,
        vtable: &'static VTable,
    ) -> Result<Gc<'gc, [T]>, HeapFull> {
        let vacancy = slice.vacancy.take().expect("a slice is placed once");
        let object = self.occupy(vacancy, vtable.kind).map_err(|vacancy| {
            slice.vacancy = Some(vacancy);
            self.full(slice.len * size_of::<T>())
        })?;
        // SAFETY: I5. The cell has the items, and room for their number at its end.
        unsafe {
            write_header::<M>(object, vtable);
            object.length().write(slice.len);
            Ok(Gc::from_pointer(NonNull::slice_from_raw_parts(object.payload(), slice.len)))
        }
    }

    #[inline(never)]
    fn find_vacancy(&self, layout: Layout) -> Option<Vacancy> {
        let allowance = self.allowance();
        self.core().space.lock().find_vacancy(layout, allowance)
    }

    #[inline(never)]
    fn occupy(&self, vacancy: Vacancy, kind: Kind) -> Result<ObjectPtr, Vacancy> {
        let allowance = self.allowance();
        self.news().garbage.update(|bits| bits | garbage::YOUNG);
        let object = self.core().with_space(|space| space.occupy(vacancy, kind, allowance))?;
        self.context.cursors.note_large(object);
        Ok(object)
    }

    #[inline(always)]
    fn take_cell(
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
            Some(class) => self.context.cursors.resume(class).or_else(|| self.find_run(class)),
            None => self.occupy(self.find_vacancy(layout)?, kind).ok(),
        }
    }

    #[inline(never)]
    fn find_run(&self, class: Class) -> Option<ObjectPtr> {
        let cursors = &self.context.cursors;
        // A pause empties every cursor, so the first allocation after a collection comes here.
        self.news().garbage.update(|bits| bits | garbage::YOUNG);
        if !cursors.advance(class) {
            let allowance = self.allowance();
            self.core().with_space(|space| cursors.refill(class, space, allowance));
        }
        cursors.resume(class)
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

/// A large slice that is being filled where it will stay. Dropping it drops the items.
struct LargeSlice<T> {
    vacancy: Option<Vacancy>,
    len: usize,
    filled: usize,
    of: PhantomData<T>,
}

impl<T> LargeSlice<T> {
    fn start(&self) -> Option<*mut T> {
        self.vacancy.as_ref().map(|vacancy| vacancy.payload().cast())
    }

    #[inline]
    fn fill(&mut self, items: &mut impl Iterator<Item = T>) {
        let Some(start) = self.start() else { return };
        let mut filled = 0;
        while filled < self.len
            && let Some(item) = items.next()
        {
            // SAFETY: I5. The vacancy has room for `len` items.
            unsafe { start.add(filled).write(item) };
            filled += 1;
            // Only a destructor needs the count in memory, which would keep the loop from being vectorised.
            if needs_drop::<T>() {
                self.filled = filled;
            }
        }
        self.filled = filled;
    }

    fn is_full(&self) -> bool {
        self.filled == self.len
    }

    #[cold]
    fn into_vec(mut self) -> Vec<T> {
        let (start, filled) = (self.start(), std::mem::take(&mut self.filled));
        // SAFETY: I5. These items were written, and the slice no longer counts them.
        let read = |start: *mut T| (0..filled).map(|at| unsafe { start.add(at).read() }).collect();
        start.map(read).unwrap_or_default()
    }
}

impl<T> Drop for LargeSlice<T> {
    fn drop(&mut self) {
        if let Some(start) = self.start() {
            // SAFETY: I9. These items were written, and are in no object.
            unsafe { ptr::slice_from_raw_parts_mut(start, self.filled).drop_in_place() }
        }
    }
}

/// # Safety
///
/// `object` is an unused cell, about to get a value of the type of `vtable`.
#[inline(always)]
#[cfg_attr(not(loom), expect(clippy::extra_unused_type_parameters))]
unsafe fn write_header<M: Mode>(object: ObjectPtr, vtable: &'static VTable) {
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
