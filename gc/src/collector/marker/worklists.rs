//! The work that the marker has yet to do.

use std::ops::Range;

use super::Reason;
use crate::collector::Written;
use crate::space::ObjectPtr;
use crate::sys::Segmented;

/// The most grey objects on the stack, so that it is never costly to grow or free.
pub(super) const STACK_LIMIT: usize = 8192;

#[derive(Clone)]
pub(super) enum Task {
    /// Follow a pointer to an object that may not be marked.
    Reach(ObjectPtr),
    Trace(ObjectPtr, Reason),
    Resume(ObjectPtr, Range<usize>),
    Rescan(Written),
    /// Go on with the long containers in an object, or in this part of it.
    Revisit(ObjectPtr, Range<usize>),
    /// The values parked on a key, from this link back.
    Release(usize),
}

#[derive(Default)]
pub(super) struct Worklists {
    pub(super) stack: Vec<ObjectPtr>,
    pub(super) overflow: Segmented<ObjectPtr>,
    pub(super) tasks: Segmented<Task>,
    /// Objects to resume only when there is nothing else to do.
    pub(super) deferred: Segmented<ObjectPtr>,
}

impl Worklists {
    pub(super) fn split_stack(&mut self) {
        let excess = self.stack.len() - STACK_LIMIT / 2;
        self.stack.drain(..excess).for_each(|object| self.overflow.push(object));
    }

    pub(super) fn refill_stack(&mut self) {
        self.stack.extend(std::iter::from_fn(|| self.overflow.pop()).take(STACK_LIMIT / 8));
        self.stack.reverse();
    }

    pub(super) fn has_work(&self) -> bool {
        !(self.stack.is_empty() && self.overflow.is_empty() && self.tasks.is_empty())
    }
}
