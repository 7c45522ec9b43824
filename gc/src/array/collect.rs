//! The collector's side of an ephemeron array: scanning, then clearing, a chunk at a time.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::ops::Range;

use super::Retention;
use super::buffer::CHUNK;
use super::entry::Entry;
use super::storage::{Hook, IS_TRACED, LOST_KEYS, Locked, OWES_HOOK, Phase, Storage};
use crate::collector::trace::visit::{Label, Visit};
use crate::collector::trace::{Meter, Role};
use crate::collector::walker::{Strength, Walker};
use crate::collector::{Clearing, Marker, Reason, Scan};
use crate::sys::Allocation;
use crate::{Mode, Trace, Tracer};

impl<'gc, K: ?Sized, V: Trace<'gc> + Copy, M: Mode> Scan for Storage<'gc, K, V, M> {
    const ROLE: Role = Role::Storage("{entries}");

    fn type_name() -> &'static str {
        std::any::type_name::<super::EphemeronArray<'gc, K, V, M>>()
    }

    fn trace(&self, marker: &mut Marker) {
        self.on_emptied().trace(marker);
        self.set(IS_TRACED);
        let is_first = self.phase.replace(Phase::Enrolled) == Phase::Idle;
        if is_first {
            marker.hold();
        }
        let Some(buffer) = self.protected_buffer() else { return };
        let scanned = &buffer.header().scanned;
        if is_first || marker.reason() == Reason::Upgraded {
            scanned.set(self.floor(marker.generation()));
        }
        if scanned.get() < buffer.counts().appended() {
            marker.defer();
        }
    }

    fn resume(&self, _: Range<usize>, marker: &mut Marker) {
        let Some(buffer) = self.protected_buffer() else { return };
        let ((entries, counts), scanned) = (buffer.read(), &buffer.header().scanned);
        let end = counts.appended().min(scanned.get() + CHUNK);
        let chunk = scanned.replace(end) as usize..end as usize;
        if end < counts.appended() {
            marker.defer();
        }
        marker.spend(chunk.len());
        // One hold of the latch serves all the removals.
        let mut array = None;
        for (index, entry) in chunk.clone().zip(&entries[chunk]).filter(|(_, it)| it.is_present()) {
            match entry.key.map(|key| key.object()) {
                _ if self.has_ended(entry) => {
                    // It stays ended, so this need not wait for the end of marking.
                    array.get_or_insert_with(|| self.lock()).remove(index);
                    self.set(OWES_HOOK);
                }
                Some(key) if self.retention == Retention::Strong => {
                    marker.pointer(key);
                    entry.value.trace(marker);
                }
                Some(key) => marker.ephemeron(key, &entry.value),
                None => entry.value.trace(marker),
            }
        }
    }

    fn settle(&self, clearing: Option<&mut Clearing<'_>>) -> bool {
        let mut array = self.lock();
        if let Some(clearing) = clearing {
            if !(array.clear_some(clearing) && array.compact_some(clearing)) {
                return false;
            }
        } else {
            drop(array.compaction().map(Cell::take));
        }
        self.phase.set(Phase::Idle);
        true
    }

    fn walk(&self, walker: &mut Walker<'_>) {
        walker.field("on_emptied", &self.on_emptied());
        let entries = self.protected_buffer().map_or(&[][..], |buffer| buffer.read().0).iter();
        let is_held = |it: &&Entry<'gc, K, V, M>| it.is_present() && !self.has_ended(it);
        for (index, entry) in entries.filter(is_held).enumerate() {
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

    fn measure(&self, meter: &mut Meter) {
        // Pacing counts it as external.
        if meter.is_exact() {
            meter.add(self.protected_buffer().map_or(0, |buffer| buffer.shape().size::<K, V, M>()));
        }
    }

    fn take_external(&mut self) -> Option<Allocation> {
        self.take_buffer()
    }
}

impl<K: ?Sized, V: Copy, M: Mode> Storage<'_, K, V, M> {
    /// The first entry that a collection of `generation` has to look at.
    fn floor(&self, generation: usize) -> u32 {
        [&self.survived, &self.old].get(generation).map_or(0, |position| position.get())
    }
}

impl<K: ?Sized, V: Copy, M: Mode> Locked<'_, '_, K, V, M> {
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
        let start = if storage.retention == Retention::Strong { scanned } else { start };
        let (end, before) = (scanned.min(start + CHUNK), self.counts().removed());
        for (index, entry) in (start..end).zip(&self.entries()[start as usize..]) {
            if entry.is_present() && storage.is_lost(entry.key) {
                self.stamp(index as usize);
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
