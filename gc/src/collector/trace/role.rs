//! What the library's own objects tell leak reports about themselves.

#![forbid(unsafe_code)]

use std::panic::Location;

use super::Trace;

/// What kind of object a type makes. A type of the library's declares it with
/// `#[trace(role = Storage("{entries}"))]`, so that reports never show a private name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// A type that users can name. It is shown by that name.
    User,
    /// An object that the user asked for and holds by a handle, such as a computed value. It counts
    /// as one of theirs, under the name given.
    Named(&'static str),
    /// An effect or binding. What one of its runs registers replaces what the run before did.
    Effect,
    /// The insides of whatever holds it. With one holder it is shown as part of that object, and
    /// otherwise under the name given.
    Storage(&'static str),
    /// A singleton of the library's, which is never a leak itself.
    Service(&'static str),
    /// A closure with its captures.
    Closure,
    /// A delegate or one of its parts.
    Delegate,
    /// The delegate of a `Callback`, which is called from outside the heap.
    Callback,
    /// The weak listeners of one property.
    Group {
        /// The field that leads back to what holds it, which reports do not follow.
        back: &'static str,
    },
    /// A manager's record of one source, which it holds weakly.
    Attachment {
        /// The field that has the source's listeners.
        list: &'static str,
    },
    /// What stands for a listener in an `Rc` or `Arc`.
    StandIn,
    /// An index by owner, whose entries only repeat what other objects say.
    Index,
    /// The value of an index's entry, which lists what belongs to the entry's key. Reports show its
    /// members as belonging to that key.
    Members,
}

impl Role {
    /// The role of `T`, for a wrapper that takes the role of its content.
    pub const fn of<'gc, T: Trace<'gc> + ?Sized>() -> Self {
        T::__ROLE
    }
}

/// As a field, tells reports which line made the object: "an effect, made at src/tab.rs:12".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct MadeAt(pub &'static Location<'static>);

impl MadeAt {
    /// The line that called the outermost `#[track_caller]` function.
    #[track_caller]
    pub fn caller() -> Self {
        Self(Location::caller())
    }
}
