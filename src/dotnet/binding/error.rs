//! Why a name could not be registered or bound.

use std::error::Error;
use std::fmt;

use super::Member;

/// The most candidates that a message spells out.
const SHOWN: usize = 32;

/// A name could not be registered or bound. The message lists what the table has instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BindError {
    pub(super) kind: BindErrorKind,
    pub(super) name: String,
    /// What was asked for, as in "method fn(&u32) -> ()".
    pub(super) wanted: String,
    pub(super) candidates: Vec<Member>,
}

/// The cause of a [`BindError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BindErrorKind {
    /// Nothing has the name.
    UnknownName,
    /// Nothing of that name has the signature, or suits the object given.
    Mismatch,
    /// The name is already registered with that signature and receiver.
    Duplicate,
}

impl BindError {
    /// The cause.
    pub fn kind(&self) -> BindErrorKind {
        self.kind
    }

    /// The name that was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What has that name or, if nothing does, all methods or all events.
    pub fn candidates(&self) -> &[Member] {
        &self.candidates
    }
}

impl fmt::Display for BindError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, wanted, candidates, .. } = self;
        match self.kind {
            BindErrorKind::Duplicate => write!(f, "{name:?} is already registered as {wanted}")?,
            _ => write!(f, "{name:?} is not registered as {wanted}")?,
        }
        f.write_str(if candidates.is_empty() {
            "; the table has none"
        } else {
            "; the table has:"
        })?;
        candidates.iter().take(SHOWN).try_for_each(|member| write!(f, "\n  {member}"))?;
        match candidates.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}

impl Error for BindError {}
