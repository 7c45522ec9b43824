//! How a task can fail, and the outputs in which an error can be seen.

use std::any::Any;
use std::convert::Infallible;
use std::error::Error;
use std::fmt;
use std::ops::Deref;

use ephemeron_gc::internal::Thrown;

use crate::HandlerPanic;

pub(super) type BoxError = Box<dyn Error + Send + Sync>;

/// Why a task has no result.
#[derive(Debug)]
#[non_exhaustive]
pub enum TaskError {
    /// Its owner was closed or collected, its heap was dropped, or it was
    /// [cancelled](super::Task::cancel).
    Cancelled,
    /// The executor dropped it unfinished.
    Abandoned,
    /// It panicked, while it ran or as it was dropped.
    Panicked(HandlerPanic),
    /// It returned this error.
    Failed(Box<dyn Error + Send + Sync>),
    /// A clean-up spawned it for an owner that was closed, or that ended before the task could start.
    /// Only the [failure hook](super::on_failure) gets this.
    OwnerClosing,
    /// It cannot finish before the task that awaits it does, as when an
    /// [`InTurn`](super::Overlap::InTurn) handler awaits a raise of its own event. It goes on,
    /// unless it is a [`Bound`](super::Bound) that is then dropped.
    Deadlock,
}

impl TaskError {
    /// What was caught from `name`, which on the web may be a JavaScript exception.
    pub(super) fn panicked(name: &'static str, payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<Thrown>().map(|thrown| Box::new(thrown.to_string()) as _);
        Self::Panicked(HandlerPanic::new(name, text.unwrap_or(payload)))
    }

    /// Whether the task's own code went wrong, which somebody has to hear of.
    pub(super) fn is_failure(&self) -> bool {
        matches!(self, Self::Panicked(_) | Self::Failed(_))
    }

    /// An error with the same message. The original's value or payload cannot be cloned.
    pub(super) fn duplicate(&self) -> Self {
        match self {
            Self::Panicked(panic) => {
                let message = panic.message().unwrap_or_default().to_owned();
                Self::Panicked(HandlerPanic::new(panic.method_name(), Box::new(message)))
            }
            other => Self::Failed(other.to_string().into()),
        }
    }
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cancelled => f.write_str("the task was cancelled, or its owner is gone"),
            Self::Abandoned => {
                f.write_str("the executor dropped the task unfinished: keep it until tasks end")
            }
            Self::Panicked(panic) => panic.fmt(f),
            Self::Failed(error) => error.fmt(f),
            Self::OwnerClosing => f.write_str(
                "a clean-up spawned the task for an owner that has ended, so it never ran: spawn \
                 it for an owner that stays open",
            ),
            Self::Deadlock => f.write_str(
                "the task waits for the one that awaits it: an `InTurn` handler should `raise` its \
                 own event without awaiting the raise",
            ),
        }
    }
}

impl Error for TaskError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Failed(error) => error.source(),
            _ => None,
        }
    }
}

/// The failures among the [`Handlers`](super::Handlers) of a raise. There is at least one.
#[derive(Debug)]
pub struct Failures(pub(super) Vec<TaskError>);

impl Deref for Failures {
    type Target = [TaskError];

    fn deref(&self) -> &[TaskError] {
        &self.0
    }
}

impl IntoIterator for Failures {
    type Item = TaskError;
    type IntoIter = std::vec::IntoIter<TaskError>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Failures {
    type Item = &'a TaskError;
    type IntoIter = std::slice::Iter<'a, TaskError>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0[..] {
            [only] => write!(f, "a handler failed: {only}"),
            all => {
                write!(f, "{} handlers failed:", all.len())?;
                all.iter().try_for_each(|failure| write!(f, "\n- {failure}"))
            }
        }
    }
}

impl Error for Failures {}

/// What an async handler may return.
///
/// | Type | It has failed if |
/// |---|---|
/// | `()` | never |
/// | `Option<()>`, so that `owner.with(..)?` can end it | never |
/// | `Result<(), E>`, for an error type, a string or a boxed `Send + Sync` error | it is `Err` |
#[diagnostic::on_unimplemented(
    message = "an async handler cannot return `{Self}`",
    note = "return `()`, `Option<()>`, or `Result<(), E>` with an error that is `Send + Sync`"
)]
pub trait HandlerOutput: TaskOutput {}

impl HandlerOutput for () {}
impl HandlerOutput for Never {}
impl HandlerOutput for Option<()> {}
impl<E: Into<BoxError> + 'static> HandlerOutput for Result<(), E> {}

/// What a task from [`spawn`](super::spawn) may return: a type in which an error cannot hide.
///
/// | Type | It has failed if |
/// |---|---|
/// | `()`, `!`, a number, `bool`, `char` or a string | never |
/// | `Result<T, E>`, for an error type, a string or a boxed `Send + Sync` error | it is `Err` |
/// | an `Option` of one of these, as `owner.with(..)` returns | its content has |
#[diagnostic::on_unimplemented(
    message = "`task::spawn` cannot tell whether `{Self}` is an error",
    note = "return `()`, or `Result<T, E>` with an error that is `Send + Sync`",
    note = "for any other output, use `task::spawn_value` and await the task"
)]
pub trait TaskOutput: sealed::Sealed + 'static {}

pub(super) mod sealed {
    pub trait Sealed: Sized {
        const CAN_FAIL: bool = false;

        fn into_error(self) -> Option<super::BoxError> {
            None
        }
    }

    pub trait Returns {
        type Output;
    }

    impl<R> Returns for fn() -> R {
        type Output = R;
    }
}

/// The output of an endless loop, which stable Rust can name only as a function's return type.
type Never = <fn() -> ! as sealed::Returns>::Output;

macro_rules! never_errors {
    ($($type:ty),+) => {$(
        impl TaskOutput for $type {}
        impl sealed::Sealed for $type {}
    )+};
}
never_errors!((), Never, Infallible, bool, char, &'static str, String, f32, f64);
never_errors!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);

impl<T: TaskOutput> TaskOutput for Option<T> {}
impl<T: TaskOutput> sealed::Sealed for Option<T> {
    const CAN_FAIL: bool = T::CAN_FAIL;

    fn into_error(self) -> Option<BoxError> {
        self?.into_error()
    }
}

impl<T: 'static, E: Into<BoxError> + 'static> TaskOutput for Result<T, E> {}
impl<T, E: Into<BoxError>> sealed::Sealed for Result<T, E> {
    const CAN_FAIL: bool = true;

    fn into_error(self) -> Option<BoxError> {
        self.err().map(E::into)
    }
}
