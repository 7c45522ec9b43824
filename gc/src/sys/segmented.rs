//! A queue in short segments. Unlike a `Vec`, it never copies or frees much at once, so a pause can
//! use one of any length.

use std::collections::VecDeque;
use std::ops::Index;

const SEGMENT: usize = if cfg!(any(test, miri, fuzzing)) { 4 } else { 1024 };

pub(crate) struct Segmented<T> {
    /// None of these is empty.
    earlier: VecDeque<VecDeque<T>>,
    last: VecDeque<T>,
    len: usize,
}

impl<T> Default for Segmented<T> {
    fn default() -> Self {
        Self { earlier: VecDeque::new(), last: VecDeque::new(), len: 0 }
    }
}

impl<T> Segmented<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub(crate) fn push(&mut self, item: T) {
        if self.last.len() == SEGMENT {
            self.start_segment();
        }
        self.last.push_back(item);
        self.len += 1;
    }

    #[cold]
    fn start_segment(&mut self) {
        self.earlier.push_back(std::mem::replace(&mut self.last, VecDeque::with_capacity(SEGMENT)));
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        if self.last.is_empty() {
            self.last = self.earlier.pop_back()?;
        }
        self.last.pop_back()
    }

    #[inline(always)]
    pub(crate) fn pop_front(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        let Some(first) = self.earlier.front_mut() else { return self.last.pop_front() };
        let item = first.pop_front();
        if first.is_empty() {
            self.drop_first_segment();
        }
        item
    }

    #[cold]
    fn drop_first_segment(&mut self) {
        self.earlier.pop_front();
    }

    /// Moves all of `other` to the end, a segment at a time.
    pub(crate) fn append(&mut self, other: &mut Self) {
        if !other.earlier.is_empty() {
            if !self.last.is_empty() {
                self.earlier.push_back(std::mem::take(&mut self.last));
            }
            self.len += other.len - other.last.len();
            while let Some(segment) = other.earlier.pop_front() {
                self.earlier.push_back(segment);
            }
        }
        while let Some(item) = other.last.pop_front() {
            self.push(item);
        }
        other.len = 0;
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.earlier.iter().flatten().chain(&self.last)
    }
}

/// Only for a queue that changes by `push` and `pop` alone, whose earlier segments are all full.
impl<T> Index<usize> for Segmented<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.earlier.get(index / SEGMENT).unwrap_or(&self.last)[index % SEGMENT]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn acts_as_a_deque_across_segments() {
        for (first, second) in (0..12).flat_map(|a| (0..12).map(move |b| (a, b))) {
            let (mut queue, mut other) = (Segmented::default(), Segmented::default());
            (0..first).for_each(|n| queue.push(n));
            assert!((0..first).all(|n| queue[n] == n));
            (first..first + second).for_each(|n| other.push(n));
            queue.append(&mut other);
            assert_eq!((other.len(), other.pop()), (0, None));

            let mut model = VecDeque::from_iter(0..first + second);
            assert!(queue.iter().eq(&model));
            while !model.is_empty() {
                assert_eq!(queue.len(), model.len());
                assert_eq!((queue.pop_front(), queue.pop()), (model.pop_front(), model.pop_back()));
            }
            assert!(queue.is_empty());
        }
    }
}
