//! Finalizers and hooks that wait to run after a pause.
//!
//! A job keeps its object alive. Most run before the next collection begins, so a job takes a root
//! only when a marking finds it still waiting.

use super::slots::{Key, Slots};
use crate::collector::Callback;
use crate::space::ObjectPtr;
use crate::sys::Segmented;

#[derive(Clone, Copy)]
pub(crate) struct Job {
    pub(crate) object: ObjectPtr,
    pub(crate) run: Callback,
}

/// A queue, whose rooted jobs come first.
#[derive(Default)]
pub(super) struct Jobs {
    rooted: Segmented<(Job, Key)>,
    unrooted: Segmented<Job>,
}

impl Jobs {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.rooted.is_empty() && self.unrooted.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        self.rooted.len() + self.unrooted.len()
    }

    /// For an object that a scope holds, or that a marking which has ended has kept.
    #[inline]
    pub(super) fn push(&mut self, job: Job) {
        self.unrooted.push(job);
    }

    /// The oldest job, and whether it had a root, which is removed from `roots`.
    #[inline]
    pub(super) fn pop<T>(&mut self, roots: &mut Slots<T>) -> Option<(Job, bool)> {
        match self.rooted.pop_front() {
            Some((job, root)) => Some((job, roots.remove(root).is_some())),
            None => Some((self.unrooted.pop_front()?, false)),
        }
    }

    pub(super) fn has_unrooted(&self) -> bool {
        !self.unrooted.is_empty()
    }

    pub(super) fn unrooted(&self) -> impl Iterator<Item = ObjectPtr> {
        self.unrooted.iter().map(|job| job.object)
    }

    /// Has `add_root` root up to `most` jobs, and counts them.
    pub(super) fn root_some(
        &mut self,
        most: usize,
        mut add_root: impl FnMut(ObjectPtr) -> Key,
    ) -> usize {
        let count = self.unrooted.len().min(most);
        for job in std::iter::from_fn(|| self.unrooted.pop_front()).take(count) {
            self.rooted.push((job, add_root(job.object)));
        }
        count
    }
}
