//! Putting slices and strings into the heap. A slice keeps its length at the end of its cell.

use std::alloc::Layout;
use std::any::type_name;
use std::marker::PhantomData;
use std::mem::needs_drop;
use std::ptr::{self, NonNull};

use super::alloc::{or_panic, write_header};
use crate::collector::VTable;
use crate::collector::trace::Role;
use crate::space::{BLOCK_BYTES, Class, Vacancy};
use crate::{Fits, Gc, HeapFull, Mode, Mutation, Trace};

impl<'gc, M: Mode> Mutation<'gc, M> {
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
        let gc = unsafe {
            self.place_slice([&collected, &[]], vtable).inspect(|_| collected.set_len(0))
        }?;
        self.count_owned(gc, vtable);
        Ok(gc)
    }

    /// Copies `text` into one object.
    #[track_caller]
    pub fn alloc_str(&self, text: &str) -> Gc<'gc, str> {
        let vtable = const { &VTable::of_slice::<u8>().shown_as(type_name::<str>, Role::User) };
        // SAFETY: I5. The object is a `[u8]` that holds UTF-8 and never changes.
        unsafe {
            let bytes = or_panic(self.place_slice([text.as_bytes(), &[]], vtable)).pointer();
            Gc::from_pointer(NonNull::new_unchecked(bytes.as_ptr() as *mut str))
        }
    }

    #[track_caller]
    pub(crate) fn alloc_copies<T>(&self, items: &[T]) -> Gc<'gc, [T]>
    where
        T: Trace<'gc> + Copy + Send + Sync,
    {
        self.alloc_joined(items, &[])
    }

    /// A copy of `first` and then of `second`.
    #[inline]
    #[track_caller]
    pub(crate) fn alloc_joined<T>(&self, first: &[T], second: &[T]) -> Gc<'gc, [T]>
    where
        T: Trace<'gc> + Copy + Send + Sync,
    {
        // SAFETY: I5, I10. It is the vtable of `[T]`, which fits every mode and is `Copy`.
        or_panic(unsafe { self.place_slice([first, second], const { &VTable::of_slice::<T>() }) })
    }

    /// # Safety
    ///
    /// As for [`Self::place`], for `[T]`. On success the items have moved.
    #[inline(always)]
    unsafe fn place_slice<T: 'gc>(
        &self,
        [first, second]: [&[T]; 2],
        vtable: &'static VTable,
    ) -> Result<Gc<'gc, [T]>, HeapFull> {
        let len = first.len().checked_add(second.len()).expect("only one part can be that long");
        let with_length = Layout::array::<T>(len).and_then(|it| it.extend(Layout::new::<usize>()));
        let (layout, _) = with_length.map_err(|_| self.full(len.saturating_mul(size_of::<T>())))?;
        let class = Class::of(layout, vtable.kind);
        let object = self.take_cell(class, layout, vtable.kind)?;
        // SAFETY: I5. The cell is unused, and has room for the items and, at its end, their number.
        unsafe {
            write_header::<M>(object, vtable);
            object.length(class).write(len);
            let start = object.payload::<T>();
            ptr::copy_nonoverlapping(first.as_ptr(), start.as_ptr(), first.len());
            ptr::copy_nonoverlapping(
                second.as_ptr(),
                start.add(first.len()).as_ptr(),
                second.len(),
            );
            Ok(Gc::from_pointer(NonNull::slice_from_raw_parts(start, len)))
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
            object.length(None).write(slice.len);
            Ok(Gc::from_pointer(NonNull::slice_from_raw_parts(object.payload(), slice.len)))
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
