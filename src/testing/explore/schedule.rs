//! When a run collects.

use std::error::Error;
use std::fmt;
use std::str::FromStr;

use crate::MAX_GENERATION;

/// The scope exits at which a heap collects, and the generation of each collection.
///
/// As text, `2:0,5:2` collects generation 0 when the second outermost scope ends, and generation 2
/// when the fifth does. The schedule with no collections is `never`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Schedule(pub(crate) Vec<(usize, usize)>);

impl Schedule {
    /// Each collection as `(scope, generation)`, in order. Scopes count from 1.
    pub fn collections(&self) -> &[(usize, usize)] {
        &self.0
    }

    pub(crate) fn generation_after(&self, scope: usize) -> Option<usize> {
        self.0.binary_search_by_key(&scope, |&(scope, _)| scope).ok().map(|at| self.0[at].1)
    }

    /// The first schedule with `size` collections, in the order of [`Self::next`].
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn first(size: usize) -> Self {
        Self((1..=size).map(|scope| (scope, 0)).collect())
    }

    /// The next schedule of the same size within `scopes`.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn next(&self, scopes: usize) -> Option<Self> {
        let size = self.0.len();
        let (kept, advanced) =
            self.0.iter().enumerate().rev().find_map(|(at, &(scope, old))| {
                if old < MAX_GENERATION {
                    Some((at, (scope, old + 1)))
                } else {
                    (scope + size - at <= scopes).then_some((at, (scope + 1, 0)))
                }
            })?;
        let rest = (advanced.0 + 1..).map(|scope| (scope, 0));
        Some(Self(
            self.0[..kept].iter().copied().chain([advanced]).chain(rest).take(size).collect(),
        ))
    }
}

impl fmt::Display for Schedule {
    #[cfg_attr(not(debug_assertions), inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.0.iter().map(|(scope, old)| format!("{scope}:{old}")).collect();
        if parts.is_empty() { f.write_str("never") } else { f.write_str(&parts.join(",")) }
    }
}

impl FromStr for Schedule {
    type Err = ParseScheduleError;

    #[cfg_attr(not(debug_assertions), inline)]
    fn from_str(text: &str) -> Result<Self, ParseScheduleError> {
        if text.trim() == "never" {
            return Ok(Self::default());
        }
        let mut previous = 0;
        let parse = |part: &str| {
            let (scope, generation) = part.trim().split_once(':')?;
            let (scope, generation) = (scope.parse().ok()?, generation.parse().ok()?);
            let is_later = std::mem::replace(&mut previous, scope) < scope;
            (is_later && generation <= MAX_GENERATION).then_some((scope, generation))
        };
        text.split(',').map(parse).collect::<Option<_>>().map(Self).ok_or(ParseScheduleError)
    }
}

/// Text was not a [`Schedule`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ParseScheduleError;

impl fmt::Display for ParseScheduleError {
    #[cfg_attr(not(debug_assertions), inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a schedule is `never`, or `scope:generation` pairs such as `2:0,5:2`, with scopes \
             rising from 1 and generations up to {MAX_GENERATION}",
        )
    }
}

impl Error for ParseScheduleError {}
