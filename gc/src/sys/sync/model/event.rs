//! What the library tells the loom kit of a run.

use super::Word;

/// Something that a thread has done.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// The code under test has used an atomic or taken a lock.
    Step {
        /// The address of the atomic or lock.
        cell: usize,
        /// The name of the operation.
        method: &'static str,
        /// Its arguments, without the orderings.
        arguments: [Option<Value>; 2],
        /// What it returned, if anything. An error is what a failed exchange found.
        result: Option<Result<Value, Value>>,
    },
    /// An object was made.
    Allocated {
        /// Where its value starts.
        address: usize,
        /// The room that its value has.
        size: usize,
        /// The name of its type.
        name: &'static str,
    },
    /// A scope has opened.
    ScopeOpened,
    /// A scope is about to end.
    ScopeEnding,
    /// The thread has asked for a pause.
    PauseRequested,
    /// The thread has worked on a collection, in a pause.
    Collected {
        /// The oldest generation that is being collected.
        generation: usize,
        /// Whether the collection has ended.
        is_finished: bool,
    },
}

/// What an atomic holds.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    /// Any integer.
    Number(i128),
    /// A `bool`.
    Flag(bool),
    /// A pointer's address, with its tag.
    Pointer(usize),
}

/// What an atomic operation returns.
pub trait Returned {
    /// The `result` of an [`Event::Step`].
    fn result(&self) -> Option<Result<Value, Value>>;
}

impl Returned for () {
    fn result(&self) -> Option<Result<Value, Value>> {
        None
    }
}

impl<T: Word> Returned for T {
    fn result(&self) -> Option<Result<Value, Value>> {
        Some(Ok(self.value()))
    }
}

impl<T: Word> Returned for Result<T, T> {
    fn result(&self) -> Option<Result<Value, Value>> {
        Some(self.map(T::value).map_err(T::value))
    }
}
