//! The collector's side of an ephemeron array.
//!
//! Entries are only appended, so two marks say which are old, and a young collection skips them.
//! The rest are scanned, and later cleared, a chunk at a time.

use std::ptr::NonNull;

use super::Retention;
use super::buffer::{Buffer, Entry};
use super::storage::{Storage, Watermark, is_sparse};
use crate::collector::trace::visit::{Label, Visit};
use crate::collector::trace::{Meter, Role};
use crate::collector::walker::{Strength, Walker};
use crate::collector::{Clearing, Marker, Reason, Scan, VTable};
use crate::delegate::{Callee, deliver};
use crate::space::ObjectPtr;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Relaxed;
use crate::{Mode, Mutation, Trace, Tracer};

const CHUNK: u32 = if cfg!(any(miri, fuzzing)) { 2 } else { 128 };

impl<'gc, K: ?Sized, V: Trace<'gc> + Copy, M: Mode> Scan for Storage<'gc, K, V, M> {
    const ROLE: Role = Role::Storage("{entries}");

    fn type_name() -> &'static str {
        std::any::type_name::<super::EphemeronArray<'gc, K, V, M>>()
    }

    fn trace(&self, marker: &mut Marker) {
        self.on_emptied.trace(marker);
        self.is_traced.set(true);
        if !self.is_enrolled.replace(true) {
            let skipped = [Watermark::Survived, Watermark::Old].get(marker.generation()).copied();
            let floor = skipped.map_or(0, |mark| self.watermark(mark).get());
            self.watermark(Watermark::Floor).set(floor);
            self.watermark(Watermark::Scanned).set(floor);
            marker.hold();
        } else if marker.reason() == Reason::Upgraded {
            self.watermark(Watermark::Scanned).set(self.watermark(Watermark::Floor).get());
        }
        self.defer_scan(marker);
    }

    fn resume(&self, _: std::ops::Range<usize>, marker: &mut Marker) {
        self.scan(marker);
    }

    fn settle(&self, clearing: Option<&mut Clearing<'_>>) -> bool {
        self.settle_some(clearing)
    }

    fn walk(&self, walker: &mut Walker<'_>) {
        self.walk_entries(walker);
    }

    fn measure(&self, meter: &mut Meter) {
        // Pacing counts it as external.
        if let Some(buffer) = self.buffer().filter(|_| meter.is_exact()) {
            meter.add(Buffer::<K, V, M>::size(buffer.capacity(), buffer.index()));
        }
    }

    fn free_external(&mut self) -> usize {
        // SAFETY: I9, I13. The array is dead, so no scope can be reading its buffer.
        self.buffer().map_or(0, |buffer| unsafe { buffer.into_allocation() }.size())
    }
}

impl<'gc, K: ?Sized, V: Trace<'gc> + Copy, M: Mode> Storage<'gc, K, V, M> {
    pub(super) const VTABLE: VTable = VTable::of_scanned::<Self>();

    fn entries(&self) -> &[Entry<'gc, K, V, M>] {
        self.buffer().map_or(&[], |buffer| buffer.read().0)
    }

    fn defer_scan(&self, marker: &mut Marker) {
        if (self.watermark(Watermark::Scanned).get() as usize) < self.entries().len() {
            marker.defer();
        }
    }

    fn scan(&self, marker: &mut Marker) {
        let (entries, start) = (self.entries(), self.watermark(Watermark::Scanned).get());
        let end = (start + CHUNK).min(entries.len() as u32);
        self.watermark(Watermark::Scanned).set(end);
        self.defer_scan(marker);
        marker.spend((end - start) as usize);
        for entry in entries[start as usize..end as usize].iter().filter(|e| e.is_present()) {
            match entry.key.map(|key| key.object()) {
                Some(key) if self.retention == Retention::Strong => {
                    marker.pointer(key);
                    entry.value.trace(marker);
                }
                Some(key) => marker.ephemeron(key, &entry.value),
                None => entry.value.trace(marker),
            }
        }
    }

    /// Removes a chunk of entries with lost keys, and says whether that was the last.
    fn settle_some(&self, clearing: Option<&mut Clearing<'_>>) -> bool {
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
            clearing.release(old);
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
        *clearing.removed += (counts.removed - before.removed) as usize;
        // SAFETY: I13. Nothing was appended.
        unsafe { buffer.publish(counts) };
        if let Some(hook) = self.on_emptied.filter(|_| counts != before && counts.present() == 0) {
            clearing.queue_hook(hook.object(), run_hook::<M>);
        }
    }

    fn walk_entries(&self, walker: &mut Walker<'_>) {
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
