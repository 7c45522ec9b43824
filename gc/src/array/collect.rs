//! The collector's side of an ephemeron array.
//!
//! Entries are only appended, so two marks say which are old, and a young collection skips them.
//! The rest are scanned, and later cleared, a chunk at a time.

use std::ptr::NonNull;

use super::Retention;
use super::buffer::{Buffer, Entry};
use super::storage::{Storage, Watermark, is_sparse};
use crate::collector::trace::visit::{Label, Visit};
use crate::collector::{Clearing, Holder, Marker, Task};
use crate::delegate::{Callee, deliver};
use crate::inspect::{Strength, Walker};
use crate::space::{ObjectPtr, VTable};
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Relaxed;
use crate::{Mode, Mutation, Trace, Tracer};

const CHUNK: u32 = if cfg!(any(miri, fuzzing)) { 2 } else { 128 };

impl<'gc, K: ?Sized, V: Trace<'gc> + Copy, M: Mode> Storage<'gc, K, V, M> {
    pub(super) const VTABLE: VTable = VTable {
        // SAFETY: I3, I5. The object is a `Self`, and this is a pause.
        trace: |object, marker| unsafe { Self::at(object) }.trace(object, marker),
        trace_around: |_, _, _| false,
        // SAFETY: I3, I5. As above.
        walk: |object, walker| unsafe { Self::at(object) }.walk(walker),
        drop: Some(|object| {
            // SAFETY: I9, I13. The array is dead, so no scope can be reading its buffer.
            unsafe {
                let freed = Self::at(object).buffer().map_or(0, |b| b.into_allocation().size());
                object.payload::<Self>().drop_in_place();
                freed
            }
        }),
        type_name: std::any::type_name::<super::EphemeronArray<'gc, K, V, M>>,
    };

    /// # Safety
    ///
    /// `object` is a `Self`, and no scope can reach it during `'a`.
    unsafe fn at<'a>(object: ObjectPtr) -> &'a Self {
        // SAFETY: I5. Passed on from the caller.
        unsafe { object.payload().as_ref() }
    }

    fn entries(&self) -> &[Entry<'gc, K, V, M>] {
        self.buffer().map_or(&[], |buffer| buffer.read().0)
    }

    fn trace(&self, object: ObjectPtr, marker: &mut Marker) {
        self.on_emptied.trace(marker);
        self.is_traced.set(true);
        if !self.is_enrolled.replace(true) {
            let skipped = [Watermark::Survived, Watermark::Old].get(marker.generation()).copied();
            let floor = skipped.map_or(0, |mark| self.watermark(mark).get());
            self.watermark(Watermark::Floor).set(floor);
            self.watermark(Watermark::Scanned).set(floor);
            let settle = |object, clearing: Option<&mut Clearing<'_>>| {
                // SAFETY: I3, I5. The holder is for this object, and runs in a pause.
                unsafe { Self::at(object) }.settle(clearing)
            };
            marker.hold(Holder { object, settle });
        }
        self.defer_scan(object, marker);
    }

    fn defer_scan(&self, object: ObjectPtr, marker: &mut Marker) {
        if (self.watermark(Watermark::Scanned).get() as usize) < self.entries().len() {
            // SAFETY: I3, I5. The task is for this object, and runs in a pause.
            let run =
                |object, _, marker: &mut Marker| unsafe { Self::at(object) }.scan(object, marker);
            marker.defer(Task { run, object, index: 0 });
        }
    }

    fn scan(&self, object: ObjectPtr, marker: &mut Marker) {
        let (entries, start) = (self.entries(), self.watermark(Watermark::Scanned).get());
        let end = (start + CHUNK).min(entries.len() as u32);
        self.watermark(Watermark::Scanned).set(end);
        self.defer_scan(object, marker);
        marker.spend((end - start) as usize);
        for entry in entries[start as usize..end as usize].iter().filter(|e| e.is_present()) {
            match entry.key.map(|key| key.object()) {
                Some(key) if self.retention == Retention::Strong => {
                    marker.pointer(key);
                    entry.value.trace(marker);
                }
                Some(key) if V::NEEDS_TRACE && !key.is_marked() => marker.park(key, &entry.value),
                _ => entry.value.trace(marker),
            }
        }
    }

    /// Removes a chunk of entries with lost keys, and says whether that was the last.
    fn settle(&self, clearing: Option<&mut Clearing<'_>>) -> bool {
        let Some(clearing) = clearing else {
            self.is_enrolled.set(false);
            return true;
        };
        let (start, scanned) =
            (self.watermark(Watermark::Floor).get(), self.watermark(Watermark::Scanned).get());
        let end = (start + CHUNK).min(scanned);
        self.watermark(Watermark::Floor).set(end);
        if let Some(buffer) = self.buffer() {
            self.clear(buffer, start as usize..end as usize, clearing);
        }
        if end < scanned {
            return false;
        }
        let survived = self.watermark(Watermark::Survived).replace(scanned);
        if clearing.generation > 0 {
            self.watermark(Watermark::Old).set(survived);
        }
        self.is_enrolled.set(false);

        let counts = self.buffer().map(Buffer::counts).unwrap_or_default();
        if (is_sparse(counts) || (counts.removed > 0 && counts.present() == 0))
            // SAFETY: I13. This is a pause, so the old buffer has no readers either.
            && let Some((new_size, old)) = unsafe { self.compact() }
        {
            clearing.budget.spend(if new_size == 0 { 1 } else { counts.appended as usize });
            *clearing.external = (*clearing.external + new_size).saturating_sub(old.size());
        }
        true
    }

    fn clear(
        &self,
        buffer: Buffer<'_, 'gc, K, V, M>,
        range: std::ops::Range<usize>,
        clearing: &mut Clearing<'_>,
    ) {
        let Some(weakness) = self.retention.weakness() else { return };
        let (entries, before) = buffer.read();
        let mut counts = before;
        clearing.budget.spend(range.len());
        for entry in &entries[range] {
            if entry.is_present() && entry.key.is_some_and(|key| key.object().is_lost_to(weakness))
            {
                counts.removed += 1;
                entry.stamp.store(counts.removed, Relaxed);
            }
        }
        // SAFETY: I13. Nothing was appended.
        unsafe { buffer.publish(counts) };
        if let Some(hook) = self.on_emptied.filter(|_| counts != before && counts.present() == 0) {
            clearing.handles.queue_hook(hook.object(), run_hook::<M>);
        }
    }

    fn walk(&self, walker: &mut Walker<'_>) {
        walker.field("on_emptied", &self.on_emptied);
        for (index, entry) in self.entries().iter().filter(|entry| entry.is_present()).enumerate() {
            walker.enter(Label::Index(index));
            let value_strength = match entry.key.map(|key| key.object()) {
                Some(key) if self.retention != Retention::Strong => {
                    walker.with_strength(Strength::Weak, |walker| walker.pointer(key));
                    Strength::Ephemeron { key }
                }
                _ => Strength::Strong,
            };
            walker.with_strength(value_strength, |walker| {
                entry.value.trace(walker);
                entry.key.filter(|_| self.retention == Retention::Strong).trace(walker);
            });
            walker.leave();
        }
    }
}

/// # Safety
///
/// `hook` is a live `Callee<(), (), M>`, and `mc` is a scope of its heap.
unsafe fn run_hook<M: Mode>(hook: ObjectPtr, mc: NonNull<()>) {
    // SAFETY: I1. Passed on from the caller.
    let (hook, mc) = unsafe {
        (hook.payload::<Callee<'_, (), (), M>>().read(), mc.cast::<Mutation<'_, M>>().as_ref())
    };
    deliver(mc, None, || hook.call(mc, &()));
}
