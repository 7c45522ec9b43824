//! Finding out whether old objects depend on recent pointers.
//!
//! A clock stores a pointer on each tick and overwrites it on the next. If every object of generation 2
//! is reachable without such pointers, then overwriting one can only kill younger objects, and an idle
//! heap needs no full collection to be sure that it has no garbage.
//!
//! A pointer is *recent* until a collection of generation 1 or 2 finds that an earlier one has seen it:
//!
//! | Where it is | Is recent while |
//! |---|---|
//! | a cell | the cell's barrier is due in a collection. |
//! | an entry of an array | the entry is not in generation 2. |
//! | a root | no marking had seen it when the latest such collection began. |
//! | a link of the graph | the link is not in generation 2, and for good once it has changed its source. |
//!
//! So a marking that wants to know follows those last. If they then lead to an unmarked object that
//! is about to be in generation 2, the answer is yes. It is also yes whenever the marking cannot tell.

use super::{Marker, Task};
use crate::space::ObjectPtr;
use crate::sys::Segmented;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    /// Nothing is being asked, or the answer is in.
    #[default]
    Off,
    /// Recent pointers wait.
    Sorting,
    /// The same, and each pointer that is shown now is one.
    InRecent,
    /// All the others have been followed.
    Checking,
}

#[derive(Default)]
pub(super) struct Recent {
    stage: Stage,
    waiting: Segmented<Task>,
    may_hold_old: bool,
}

impl Recent {
    /// Whether every pointer has to go to [`Marker::reach_recent`].
    #[inline(always)]
    pub(super) fn sees_every_pointer(&self) -> bool {
        matches!(self.stage, Stage::InRecent | Stage::Checking)
    }

    /// A collection of generation 0 makes no object old, so it leaves the answer as it was.
    pub(super) fn begin(&mut self, generation: usize, is_asked: bool) {
        self.stage = if is_asked && generation > 0 { Stage::Sorting } else { Stage::Off };
        self.may_hold_old = !is_asked && generation > 0;
    }

    pub(super) fn give_up(&mut self) {
        (self.stage, self.may_hold_old) = (Stage::Off, true);
    }
}

impl Marker {
    /// Whether this marking has left some object of generation 2 that only recent pointers may hold.
    pub(in crate::collector) fn may_old_depend_on_recent(&self) -> bool {
        self.recent.may_hold_old
    }

    /// Whether recent pointers have to be told from others.
    #[inline(always)]
    pub(crate) fn is_sorting(&self) -> bool {
        self.recent.stage == Stage::Sorting
    }

    /// Traces `part` of the current object. It can be recent only while [sorting](Self::is_sorting).
    #[inline(always)]
    pub(super) fn trace_part(&mut self, is_recent: bool, part: impl FnOnce(&mut Self)) {
        if is_recent {
            self.recent.stage = Stage::InRecent;
            self.distant.forget_place();
        }
        part(self);
        if is_recent && self.recent.stage == Stage::InRecent {
            self.recent.stage = Stage::Sorting;
        }
    }

    /// Reaches the object of a root.
    #[inline]
    pub(in crate::collector) fn root(&mut self, object: ObjectPtr, is_recent: bool) {
        if self.is_sorting() && is_recent {
            return self.recent.waiting.push(Task::Reach(object));
        }
        super::Visit::pointer(self, object);
    }

    /// Has the current object resumed, with an empty range, when recent pointers are followed.
    pub(crate) fn defer_as_recent(&mut self) {
        self.recent.waiting.push(Task::Resume(self.current(), 0..0));
    }

    #[cold]
    pub(super) fn reach_recent(&mut self, object: ObjectPtr) {
        if object.is_marked() {
            return;
        } else if self.recent.stage == Stage::InRecent {
            return self.recent.waiting.push(Task::Reach(object));
        } else if object.generation() > 0 {
            self.recent.give_up();
        }
        self.reach(object);
    }

    pub(in crate::collector) fn has_recent(&self) -> bool {
        !self.recent.waiting.is_empty()
    }

    /// Follows one recent pointer. Only when all else that is reachable has been marked.
    pub(in crate::collector) fn follow_recent(&mut self) {
        if self.is_sorting() {
            self.recent.stage = Stage::Checking;
            self.distant.forget_place();
        }
        if let Some(task) = self.recent.waiting.pop() {
            self.run(task);
        }
    }
}
