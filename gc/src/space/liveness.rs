//! Under loom, which cannot see plain memory, a cell that it can see stands for each object.
//!
//! Following a pointer reads the cell and freeing the object writes it. So a model fails if it
//! reads a freed object, or if nothing orders a read with the allocation and the sweep. A local
//! heap's objects get a plain flag, so that it also works outside a model.

use std::cell::RefCell;
use std::thread::panicking;

use loom::cell::Cell;
use rustc_hash::FxHashMap;

use super::ObjectPtr;

enum IsLive {
    Shared(Cell<bool>),
    Local(bool),
}

/// Visits the table of this real thread, on which all the threads of a model run.
fn with_table(visit: impl FnOnce(&mut FxHashMap<usize, IsLive>)) {
    std::thread_local!(static TABLE: RefCell<FxHashMap<usize, IsLive>> = RefCell::default());
    let _ = TABLE.try_with(|table| visit(&mut table.borrow_mut()));
}

pub(crate) fn begin(object: ObjectPtr, is_shared: bool) {
    let is_live = if is_shared { IsLive::Shared(Cell::new(true)) } else { IsLive::Local(true) };
    with_table(|table| _ = table.insert(object.addr(), is_live));
}

#[track_caller]
pub(crate) fn check(object: ObjectPtr) {
    let mut is_live = true;
    with_table(|table| match table.get(&object.addr()) {
        Some(IsLive::Shared(cell)) => is_live = panicking() || cell.get(),
        Some(IsLive::Local(flag)) => is_live = *flag,
        None => {}
    });
    assert!(is_live, "the model read a freed object: check the `Trace` impl of what held it");
}

pub(super) fn end(object: ObjectPtr) {
    with_table(|table| match table.get_mut(&object.addr()) {
        // A model that has failed can no longer be told anything.
        Some(IsLive::Shared(cell)) if !panicking() => cell.set(false),
        Some(IsLive::Local(flag)) => *flag = false,
        _ => {}
    });
}
