//! A slot map in pages, which the collector visits a page at a time.
//!
//! Pages are to handles what blocks are to objects. Each is filed under its youngest slot, so that
//! a young collection skips the rest. One is filled again only when a quarter of it is free, so that
//! a new slot costs a few visits at most. An empty one is freed.

use slotmap::{DefaultKey, Key as _, SlotMap};

use crate::MAX_GENERATION;

const PAGE_SLOTS: usize = if cfg!(any(test, miri, fuzzing)) { 4 } else { 127 };

const NO_PAGE: u32 = u32::MAX;

/// Names a slot for as long as its handle lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    page: u32,
    slot: DefaultKey,
}

impl Key {
    /// A word that tells apart the keys in use, in all but the largest tables.
    #[inline]
    pub(super) fn bits(self) -> u64 {
        self.slot.data().as_ffi() ^ u64::from(self.page) << 8
    }
}

struct Page<T> {
    slots: Option<SlotMap<DefaultKey, T>>,
    generation: u8,
    /// Whether it is current or in `with_room`, and whether it is in `unvisited`.
    is_offered: bool,
    is_unvisited: bool,
}

pub(super) struct Slots<T> {
    pages: Vec<Page<T>>,
    /// The page that is being filled, if that is one of `pages`, and the next ones to be.
    current: u32,
    with_room: Vec<u32>,
    /// The pages that have been in generations 0 and 1 since those were last collected.
    by_generation: [Vec<u32>; MAX_GENERATION],
    unvisited: Vec<u32>,
    /// Whether a page has to be visited again when it gains a slot, and how many are waiting so.
    revisits: Option<usize>,
    freed_pages: usize,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self {
            pages: Vec::new(),
            current: NO_PAGE,
            with_room: Vec::new(),
            by_generation: Default::default(),
            unvisited: Vec::new(),
            revisits: None,
            freed_pages: 0,
        }
    }
}

impl<T> Slots<T> {
    #[inline(always)]
    pub(super) fn insert(&mut self, value: T) -> Key {
        if self.current as usize >= self.pages.len() {
            self.next_page();
        }
        let index = self.current;
        let page = &mut self.pages[index as usize];
        let slots = page.slots.get_or_insert_with(|| Self::new_page(index));
        let slot = slots.insert(value);
        if slots.len() == PAGE_SLOTS || page.generation > 0 || self.revisits.is_some() {
            self.refile_fuller(index);
        }
        Key { page: index, slot }
    }

    #[cold]
    fn new_page(index: u32) -> SlotMap<DefaultKey, T> {
        // Most heaps have few handles, so only the first page grows by steps.
        SlotMap::with_capacity(if index == 0 { 3 } else { PAGE_SLOTS })
    }

    /// Brings the lists up to date for a page that has gained a slot.
    #[inline(never)]
    fn refile_fuller(&mut self, index: u32) {
        let page = &mut self.pages[index as usize];
        if page.slots.as_ref().is_some_and(|slots| slots.len() == PAGE_SLOTS) {
            page.is_offered = false;
            self.current = NO_PAGE;
        }
        if std::mem::take(&mut page.generation) > 0 {
            self.by_generation[0].push(index);
        }
        if let Some(revisits) = &mut self.revisits
            && !std::mem::replace(&mut page.is_unvisited, true)
        {
            self.unvisited.push(index);
            *revisits += 1;
        }
    }

    #[cold]
    fn next_page(&mut self) {
        self.current = self.with_room.pop().unwrap_or_else(|| {
            let generation = MAX_GENERATION as u8;
            self.pages.push(Page {
                slots: None,
                generation,
                is_offered: true,
                is_unvisited: false,
            });
            u32::try_from(self.pages.len()).expect("a heap has under 2^38 handles") - 1
        });
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, key: Key) -> Option<T> {
        let page = self.pages.get_mut(key.page as usize)?;
        let slots = page.slots.as_mut()?;
        let value = slots.remove(key.slot)?;
        // The current page is kept, or one handle coming and going would allocate.
        if slots.is_empty() && key.page != self.current {
            self.free_page(key.page);
        } else if !page.is_offered && slots.len() <= PAGE_SLOTS * 3 / 4 {
            self.offer(key.page);
        }
        Some(value)
    }

    #[cold]
    fn free_page(&mut self, index: u32) {
        self.pages[index as usize].slots = None;
        self.freed_pages = self.freed_pages.saturating_add(1);
        self.offer(index);
    }

    #[cold]
    fn offer(&mut self, index: u32) {
        if !std::mem::replace(&mut self.pages[index as usize].is_offered, true) {
            self.with_room.push(index);
        }
    }

    pub(super) fn take_freed_bytes(&mut self) -> usize {
        std::mem::take(&mut self.freed_pages).saturating_mul(PAGE_SLOTS * size_of::<T>())
    }

    #[inline]
    pub(super) fn get(&self, key: Key) -> Option<&T> {
        self.pages.get(key.page as usize)?.slots.as_ref()?.get(key.slot)
    }

    pub(super) fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        self.pages.get_mut(key.page as usize)?.slots.as_mut()?.get_mut(key.slot)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Key, &T)> {
        (0..).zip(&self.pages).flat_map(|(page, Page { slots, .. })| {
            let slots = slots.iter().flat_map(|slots| slots.iter());
            slots.map(move |(slot, value)| (Key { page, slot }, value))
        })
    }

    /// Begins a visit of the slots whose objects may be of `generation` or younger, and with
    /// `includes_new` of those that are made until it ends.
    pub(super) fn begin_visit(&mut self, generation: usize, includes_new: bool) {
        self.revisits = includes_new.then_some(0);
        let count = if generation == MAX_GENERATION { self.pages.len() as u32 } else { 0 };
        let listed = self.by_generation.iter().take(generation + 1).flatten().copied();
        for index in (0..count).chain(listed) {
            let page = &mut self.pages[index as usize];
            if page.slots.is_some() && !std::mem::replace(&mut page.is_unvisited, true) {
                self.unvisited.push(index);
            }
        }
    }

    pub(super) fn has_unvisited(&self) -> bool {
        !self.unvisited.is_empty()
    }

    /// How many pages have gained slots since the last call. They are visited next.
    pub(super) fn take_revisits(&mut self) -> usize {
        self.revisits.as_mut().map_or(0, std::mem::take)
    }

    /// Visits one page, and returns the steps taken.
    pub(super) fn visit_page(&mut self, mut visit: impl FnMut(Key, &mut T)) -> usize {
        let Some(index) = self.unvisited.pop() else { return 0 };
        let page = &mut self.pages[index as usize];
        page.is_unvisited = false;
        let slots = page.slots.iter_mut().flat_map(|slots| slots.iter_mut());
        slots.map(|(slot, value)| visit(Key { page: index, slot }, value)).count().max(1)
    }

    pub(super) fn end_visit(&mut self) {
        self.revisits = None;
        self.unvisited.drain(..).for_each(|index| self.pages[index as usize].is_unvisited = false);
    }

    /// Notes that the objects of all slots have survived a collection of `generation`.
    pub(super) fn age(&mut self, generation: usize) {
        let [young, middle] = &mut self.by_generation;
        if generation > 0 {
            for index in middle.drain(..) {
                let page = &mut self.pages[index as usize];
                page.generation += u8::from(page.generation == 1);
            }
        } else if middle.len() > 2 * self.pages.len() {
            let mut is_listed = vec![false; self.pages.len()];
            middle.retain(|&index| !std::mem::replace(&mut is_listed[index as usize], true));
        }
        young.iter().for_each(|&index| self.pages[index as usize].generation = 1);
        middle.append(young);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn visited(slots: &mut Slots<usize>, generation: usize) -> Vec<usize> {
        let mut seen = Vec::new();
        slots.begin_visit(generation, false);
        while slots.visit_page(|_, value| seen.push(*value)) > 0 {}
        slots.age(generation);
        seen.sort_unstable();
        seen
    }

    #[test]
    fn a_page_is_visited_until_its_youngest_slot_has_outgrown_the_collection() {
        let mut slots = Slots::default();
        (0..PAGE_SLOTS).for_each(|n| _ = slots.insert(n));
        assert_eq!([0, 0, 1, 1, 2].map(|g| visited(&mut slots, g).len()), [4, 0, 4, 0, 4]);
        slots.insert(9);
        assert_eq!(visited(&mut slots, 0), [9]);
        slots.insert(10);
        assert_eq!([1, 1, 1].map(|g| visited(&mut slots, g).len()), [2, 2, 0]);
    }

    #[test]
    fn empty_pages_are_freed_and_used_again() {
        let mut slots = Slots::default();
        let keys = Vec::from_iter((0..10 * PAGE_SLOTS).map(|n| slots.insert(n)));
        keys[1..].iter().for_each(|&key| _ = slots.remove(key).unwrap());
        assert_eq!(slots.pages.iter().filter(|page| page.slots.is_some()).count(), 1);
        (1..10 * PAGE_SLOTS).for_each(|n| _ = slots.insert(n));
        assert_eq!((slots.pages.len(), slots.get(keys[0])), (10, Some(&0)));
    }
}
