//! How a task can fail.

use std::error::Error;
use std::fmt;
use std::ops::Deref;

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
}

impl TaskError {
    /// Whether the task's own code went wrong, which somebody has to hear of.
    pub(super) fn is_failure(&self) -> bool {
        matches!(self, Self::Panicked(_) | Self::Failed(_))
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
