//! The collector's side of an ephemeron array: scanning, then clearing, a chunk at a time.

#![forbid(unsafe_code)]

use std::cell::Cell;

use super::buffer::CHUNK;
use super::storage::{
    AnyArray, HAS_DOUBTFUL_KEYS, IS_TRACED, LOST_KEYS, Locked, OWES_HOOK, Phase, Storage,
};
use super::{Hook, Retention};
use crate::collector::trace::Meter;
use crate::collector::trace::visit::{Label, Visit};
use crate::collector::walker::{Strength, Walker};
use crate::collector::{Clearing, Marker, Reason};
use crate::space::ObjectPtr;
use crate::{Mode, Trace, Tracer};

/// These are the methods of [`Scan`](crate::collector::Scan).
impl<M: Mode> AnyArray<'_, '_, M> {
    #[inline(never)]
    pub(super) fn enrol(self, marker: &mut Marker) {
        let storage = self.storage;
        storage.on_emptied().trace(marker);
        storage.set(IS_TRACED);
        let is_first = storage.phase.replace(Phase::Enrolled) == Phase::Idle;
        if is_first {
            marker.hold();
            storage.take(HAS_DOUBTFUL_KEYS);
        }
        let Some(buffer) = self.protected_buffer() else { return };
        let scanned = &buffer.header().scanned;
        if is_first || marker.reason() == Reason::Upgraded {
            scanned.set(storage.floor(marker.generation()));
        }
        if scanned.get() < buffer.counts().appended() {
            marker.defer();
        }
    }

    /// `mark_value` is given the index of an entry, and its key unless that is known to live.
    #[inline(never)]
    pub(super) fn scan_some(
        self,
        marker: &mut Marker,
        mark_value: &dyn Fn(&mut Marker, Option<ObjectPtr>, usize),
    ) {
        let (storage, Some(buffer)) = (self.storage, self.protected_buffer()) else { return };
        let ((entries, counts), scanned) = (buffer.read(), &buffer.header().scanned);
        // The entries that no collection has seen stay recent.
        let last = if marker.is_sorting() { storage.survived.get() } else { counts.appended() };
        let end = last.clamp(scanned.get(), scanned.get() + CHUNK).min(counts.appended());
        let chunk = scanned.replace(end)..end;
        if end < last {
            marker.defer();
        } else if end < counts.appended() {
            marker.defer_as_recent();
        }
        marker.spend(chunk.len());
        // One hold of the latch serves all the removals.
        let mut array = None;
        for (index, entry) in entries.present_in(chunk) {
            if storage.has_ended(entry) {
                // It stays ended, so this need not wait for the end of marking.
                array.get_or_insert_with(|| self.lock()).remove(index);
                storage.set(OWES_HOOK);
                continue;
            }
            let mut key = entry.key();
            if let Some(key) = key.take_if(|_| storage.retention == Retention::Strong) {
                marker.pointer(key);
            }
            key.take_if(|key| marker.has_reached(*key));
            if key.is_some() {
                storage.set(HAS_DOUBTFUL_KEYS);
            }
            mark_value(marker, key, index);
        }
    }

    #[inline(never)]
    pub(super) fn settle(self, clearing: Option<&mut Clearing<'_>>) -> bool {
        let mut array = self.lock();
        if let Some(clearing) = clearing {
            if !(array.clear_some(clearing) && array.compact_some(clearing)) {
                return false;
            }
        } else {
            drop(array.compaction().map(Cell::take));
        }
        self.storage.phase.set(Phase::Idle);
        true
    }

    #[inline(never)]
    pub(super) fn walk(self, walker: &mut Walker<'_>, walk_value: &dyn Fn(&mut Walker<'_>, usize)) {
        let storage = self.storage;
        walker.field("on_emptied", &storage.on_emptied());
        let Some((entries, counts)) = self.protected_buffer().map(|it| it.read()) else { return };
        let held =
            entries.present_in(0..counts.appended()).filter(|&(_, it)| !storage.has_ended(it));
        for (position, (index, entry)) in held.enumerate() {
            walker.enter(Label::Index(position));
            let (strong_key, value_strength) = match entry.key() {
                Some(key) if storage.retention != Retention::Strong => {
                    walker.with_strength(Strength::Weak, |walker| walker.pointer(key));
                    (None, Strength::Ephemeron { key })
                }
                key => (key, Strength::Strong),
            };
            walker.with_strength(value_strength, |walker| {
                walk_value(walker, index);
                strong_key.into_iter().for_each(|key| walker.pointer(key));
            });
            walker.leave();
        }
    }

    #[inline(never)]
    pub(super) fn measure(self, meter: &mut Meter) {
        // Pacing counts it as external.
        if meter.is_exact() {
            meter.add(self.protected_buffer().map_or(0, |buffer| buffer.shape().size::<M>()));
        }
    }
}

impl<M: Mode> Storage<'_, M> {
    /// The first entry that a collection of `generation` has to look at.
    fn floor(&self, generation: usize) -> u32 {
        [&self.survived, &self.old].get(generation).map_or(0, |position| position.get())
    }
}

impl<M: Mode> Locked<'_, '_, M> {
    /// Removes a chunk of entries with lost keys, and says whether none is left.
    fn clear_some(&mut self, clearing: &mut Clearing<'_>) -> bool {
        let (storage, header) = (self.storage, self.buffer().map(|buffer| buffer.header()));
        if storage.phase.replace(Phase::Clearing) == Phase::Enrolled {
            let survived = storage.survived.replace(storage.floor(clearing.generation));
            if clearing.generation > 0 {
                storage.old.set(survived);
            }
        }
        let (start, scanned) = (storage.survived.get(), header.map_or(0, |it| it.scanned.get()));
        let start = if storage.has(HAS_DOUBTFUL_KEYS) { start } else { scanned };
        let (end, before) = (scanned.min(start + CHUNK), self.counts().removed());
        if let Some(entries) = self.slots() {
            for (index, _) in
                entries.present_in(start..end).filter(|(_, it)| storage.is_lost(it.key()))
            {
                self.stamp(index);
            }
        }
        storage.survived.set(end);
        let removed = (self.counts().removed() - before) as usize;
        *clearing.removed += removed;
        if removed > 0 {
            storage.set(LOST_KEYS);
        }
        clearing.budget.spend((end - start) as usize);
        if (storage.take(OWES_HOOK) || removed > 0) && self.counts().present() == 0 {
            storage.on_emptied().inspect(|&hook| Hook::call_after_pause(hook, clearing));
        }
        end == scanned
    }
}
