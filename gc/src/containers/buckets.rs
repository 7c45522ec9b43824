//! Finding a map's entries by hash, with no rehash of the whole table.
//!
//! This is linear hashing. There are two buckets for each entry, and each new entry
//! splits two buckets, so no insertion takes longer as the map grows. Entries are known by their
//! index and chained through `links`, apart from the keys and values, which therefore never move.

#![forbid(unsafe_code)]

use std::hint::select_unpredictable;

use crate::collector::trace::Meter;

/// With fewer, too many lookups follow a chain, at a mispredicted branch each.
const BUCKETS_PER_ENTRY: usize = 2;
const END: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Buckets {
    /// The first entry of each bucket.
    heads: Vec<u32>,
    /// The bits of a hash that tell all the buckets apart.
    mask: usize,
    /// By entry.
    links: Vec<Link>,
}

#[derive(Clone, Copy)]
struct Link {
    hash: u32,
    next: u32,
}

impl Buckets {
    #[inline]
    pub(super) fn find(&self, hash: u32, mut matches: impl FnMut(usize) -> bool) -> Option<usize> {
        let mut entry = *self.heads.get(self.bucket(hash))? as usize;
        loop {
            let link = self.links.get(entry)?;
            if link.hash == hash && matches(entry) {
                return Some(entry);
            }
            entry = link.next as usize;
        }
    }

    /// Adds an entry after the last.
    #[inline]
    #[track_caller]
    pub(super) fn push(&mut self, hash: u32) {
        assert!(self.links.len() < END as usize, "a `GcMap` holds fewer than 2^32 entries");
        if self.links.len() * BUCKETS_PER_ENTRY == self.heads.len() {
            (0..BUCKETS_PER_ENTRY).for_each(|_| self.split());
        }
        self.links.push(Link { hash, next: END });
        self.chain(self.links.len() as u32 - 1);
    }

    /// Removes `entry`, whose index the last one takes.
    #[inline]
    pub(super) fn swap_remove(&mut self, entry: usize) {
        let last = self.links.len() - 1;
        *self.pointer_to(entry) = self.links[entry].next;
        if entry != last {
            *self.pointer_to(last) = entry as u32;
        }
        self.links.swap_remove(entry);
    }

    pub(super) fn reserve(&mut self, additional: usize) {
        self.links.reserve(additional);
        self.heads
            .reserve((self.links.capacity() * BUCKETS_PER_ENTRY).saturating_sub(self.heads.len()));
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.links.shrink_to_fit();
        self.heads = vec![END; self.links.len() * BUCKETS_PER_ENTRY];
        self.mask = self.heads.len().next_power_of_two() - 1;
        (0..self.links.len() as u32).for_each(|entry| self.chain(entry));
    }

    pub(super) fn measure(&self, meter: &mut Meter) {
        meter.add_slots::<u32>(self.links.len() * BUCKETS_PER_ENTRY, self.heads.capacity());
        meter.add_slots::<Link>(self.links.len(), self.links.capacity());
    }

    /// A bucket that has yet to be split off is still part of the one half a table earlier.
    #[inline]
    fn bucket(&self, hash: u32) -> usize {
        let bucket = hash as usize & self.mask;
        // Either is as likely, so a branch would often be mispredicted.
        select_unpredictable(bucket < self.heads.len(), bucket, bucket & self.mask >> 1)
    }

    fn split(&mut self) {
        let new = self.heads.len();
        let parent = new.checked_ilog2().map_or(0, |top| new - (1 << top));
        self.heads.push(END);
        self.mask = self.heads.len().next_power_of_two() - 1;
        let mut entry = std::mem::replace(&mut self.heads[parent], END);
        while let Some(&Link { next, .. }) = self.links.get(entry as usize) {
            self.chain(entry);
            entry = next;
        }
    }

    #[inline]
    fn chain(&mut self, entry: u32) {
        let bucket = self.bucket(self.links[entry as usize].hash);
        self.links[entry as usize].next = std::mem::replace(&mut self.heads[bucket], entry);
    }

    #[inline]
    fn pointer_to(&mut self, entry: usize) -> &mut u32 {
        let bucket = self.bucket(self.links[entry].hash);
        let (mut before, mut at) = (None, self.heads[bucket] as usize);
        while at != entry {
            (before, at) = (Some(at), self.links[at].next as usize);
        }
        before.map_or(&mut self.heads[bucket], |before| &mut self.links[before].next)
    }
}
