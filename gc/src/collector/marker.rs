//! Marking, with an explicit stack so that it can stop anywhere and never recurses.
//!
//! An ephemeron whose key is unmarked is *parked*: the pointers in its value are chained into the
//! key's header word, and marked when that header is read to trace the key. Each entry is therefore
//! visited once, in whatever order keys are reached. Entries wait until the stack is empty, by which
//! time most keys are marked and need no parking.

use std::ptr;

use super::{Budget, Clearing, recycle};
use crate::collector::Barrier;
use crate::collector::trace::visit::Visit;
use crate::space::{ObjectPtr, VTable};
use crate::{Mode, Trace};

/// A piece of tracing for later. `run` may assume that `object` has the type it was made for.
#[derive(Clone, Copy)]
pub(crate) struct Task {
    pub(crate) run: unsafe fn(ObjectPtr, usize, &mut Marker),
    pub(crate) object: ObjectPtr,
    pub(crate) index: usize,
}

/// A marked object with weak references, which must hear how marking ends.
pub(crate) struct Holder {
    pub(crate) object: ObjectPtr,
    /// Clears references to the dead and says whether it finished. `None` means marking was given up.
    pub(crate) settle: unsafe fn(ObjectPtr, Option<&mut Clearing<'_>>) -> bool,
}

struct Parked {
    key: ObjectPtr,
    /// What the header held before: an earlier `Parked`, or the vtable.
    previous: *const VTable,
    value: ObjectPtr,
}

/// Parks each pointer that it is shown.
struct Parker<'a> {
    key: ObjectPtr,
    parked: &'a mut Vec<Parked>,
}

impl Visit for Parker<'_> {
    #[inline]
    fn pointer(&mut self, value: ObjectPtr) {
        // The usual handler points only to its own key.
        if value != self.key {
            let tagged = ptr::without_provenance(self.parked.len() << 1 | 1);
            // SAFETY: I3. Only a pause touches the header of an object that has not been swept.
            let previous = unsafe { self.key.header().replace(tagged) };
            self.parked.push(Parked { key: self.key, previous, value });
        }
    }

    fn cell<M: Mode>(&mut self, _: &Barrier<M>) {
        unreachable!("a `Copy` value has no cells")
    }
}

#[derive(Default)]
pub(crate) struct Marker {
    /// Marked objects that have not been traced.
    stack: Vec<ObjectPtr>,
    tasks: Vec<Task>,
    /// Tasks that run only when there are no others.
    deferred: Vec<Task>,
    parked: Vec<Parked>,
    holders: Vec<Holder>,
    /// The object being traced, which owns the cells that it shows.
    current: Option<ObjectPtr>,
    pub(super) generation: usize,
    pub(super) budget: Budget,
}

impl Visit for Marker {
    #[inline]
    fn pointer(&mut self, object: ObjectPtr) {
        if object.mark() {
            self.stack.push(object);
        }
    }

    #[inline]
    fn cell<M: Mode>(&mut self, owner: &Barrier<M>) {
        owner.record(self.current);
    }
}

impl Marker {
    /// The oldest generation being collected.
    pub(crate) fn generation(&self) -> usize {
        self.generation
    }

    pub(crate) fn spend(&mut self, work: usize) {
        self.budget.spend(work);
    }

    pub(crate) fn resume_later(&mut self, task: Task) {
        self.tasks.push(task);
    }

    pub(crate) fn defer(&mut self, task: Task) {
        self.deferred.push(task);
    }

    pub(crate) fn hold(&mut self, holder: Holder) {
        self.holders.push(holder);
    }

    /// Marks what `value` points to, if and when the unmarked `key` is reached.
    #[inline]
    pub(crate) fn park<'gc>(&mut self, key: ObjectPtr, value: &(impl Trace<'gc> + Copy)) {
        value.trace(&mut Parker { key, parked: &mut self.parked });
    }

    /// Starts on the marked `object`, releasing whatever waited for it.
    #[inline]
    pub(super) fn open(&mut self, object: ObjectPtr) -> &'static VTable {
        self.current = Some(object);
        if parked_index(header(object)).is_some() {
            self.release(object);
        }
        // SAFETY: I3, I5. This is a pause, and nothing is parked there now.
        unsafe { object.vtable() }
    }

    #[inline(never)]
    fn release(&mut self, key: ObjectPtr) {
        let mut word = header(key);
        while let Some(index) = parked_index(word) {
            self.pointer(self.parked[index].value);
            word = self.parked[index].previous;
            self.spend(1);
        }
        // SAFETY: I3, I5. The chain ends in the object's own vtable.
        unsafe { key.header().write(word) };
    }

    /// Traces until the budget is spent, and says whether no work is left.
    pub(super) fn drain(&mut self) -> bool {
        while !self.budget.is_spent() {
            self.budget.spend(1);
            if let Some(object) = self.stack.pop() {
                let vtable = self.open(object);
                // SAFETY: I5. It is this object's vtable.
                unsafe { (vtable.trace)(object, self) };
            } else if let Some(task) = self.tasks.pop().or_else(|| self.deferred.pop()) {
                self.current = Some(task.object);
                // SAFETY: I5. The task was made for this object, which is marked.
                unsafe { (task.run)(task.object, task.index, self) };
            } else {
                return true;
            }
        }
        false
    }

    /// After marking: restores headers and clears weak references. Says whether it finished.
    pub(super) fn clear(&mut self, clearing: &mut Clearing<'_>) -> bool {
        while !clearing.budget.is_spent() {
            clearing.budget.spend(1);
            if self.unpark_last() {
                continue;
            }
            let Some(holder) = self.holders.last() else {
                self.recycle();
                return true;
            };
            // SAFETY: I5. The holder was made for this object, which is marked.
            if unsafe { (holder.settle)(holder.object, Some(clearing)) } {
                self.holders.pop();
            }
        }
        false
    }

    /// Forgets a marking that will not be finished.
    pub(super) fn abandon(&mut self) {
        while self.unpark_last() {}
        for holder in &self.holders {
            // SAFETY: I5. The holder was made for this object, and nothing has been swept since.
            unsafe { (holder.settle)(holder.object, None) };
        }
        self.recycle();
    }

    fn unpark_last(&mut self) -> bool {
        let Some(Parked { key, previous, .. }) = self.parked.pop() else { return false };
        if parked_index(header(key)).is_some() {
            // SAFETY: I3, I5. Newest first, this unwinds the chain down to the vtable.
            unsafe { key.header().write(previous) };
        }
        true
    }

    fn recycle(&mut self) {
        recycle(&mut self.stack);
        recycle(&mut self.tasks);
        recycle(&mut self.deferred);
        recycle(&mut self.parked);
        recycle(&mut self.holders);
    }
}

#[inline]
fn header(object: ObjectPtr) -> *const VTable {
    // SAFETY: I3. Only a pause touches the header of an object that has not been swept.
    unsafe { object.header().read() }
}

#[inline]
fn parked_index(header: *const VTable) -> Option<usize> {
    (header.addr() & 1 == 1).then_some(header.addr() >> 1)
}
