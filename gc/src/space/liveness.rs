//! Under loom, which cannot see plain memory, a cell that it can see stands for each object.
//!
//! Following a pointer reads the cell and freeing the object writes it. So a model fails if it
//! reads a freed object, or if nothing orders a read with the allocation and the sweep.

use std::cell::RefCell;

use loom::cell::Cell;
use rustc_hash::FxHashMap;

use super::ObjectPtr;

std::thread_local! {
    /// All the threads of a model run on one real thread.
    static IS_LIVE: RefCell<FxHashMap<usize, Cell<bool>>> = RefCell::default();
}

pub(crate) fn begin(object: ObjectPtr) {
    IS_LIVE.with_borrow_mut(|cells| cells.insert(object.addr(), Cell::new(true)));
}

#[track_caller]
pub(crate) fn check(object: ObjectPtr) {
    let is_live = IS_LIVE.with_borrow(|cells| cells.get(&object.addr()).is_some_and(Cell::get));
    assert!(is_live, "the model read a freed object: check the `Trace` impl of what held it");
}

pub(super) fn end(object: ObjectPtr) {
    // A model that has failed can no longer be told anything.
    if !std::thread::panicking() {
        IS_LIVE.with_borrow(|cells| cells[&object.addr()].set(false));
    }
}
