//! What a repeated action keeps adding.

use std::cmp::Reverse;
use std::fmt;
use std::panic::Location;

use super::leaks::write_causes;
use super::names::{Plain, counted, plural};
use super::ties::Description;
use super::{LeakKind, RetentionPath};

/// What kept growing in [`check_steady`](super::check_steady). It keeps nothing alive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GrowthReport {
    causes: Vec<Growth>,
    repeats: usize,
}

/// One thing that keeps growing, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Growth {
    kind: LeakKind,
    words: Description,
    location: Option<&'static Location<'static>>,
    path: Option<RetentionPath>,
    /// It gained this many in that many repeats.
    gain: u64,
    repeats: usize,
}

impl GrowthReport {
    /// `None` if nothing grew.
    pub(super) fn new(mut causes: Vec<Growth>, repeats: usize) -> Option<Self> {
        causes
            .sort_by_cached_key(|cause| (cause.kind as u8, Reverse(cause.gain), cause.to_string()));
        (!causes.is_empty()).then_some(Self { causes, repeats })
    }

    /// The causes, by [`LeakKind`] and then with the fastest first. There is at least one.
    ///
    /// What only follows from another cause is left out, such as the subscriptions and the bytes of
    /// objects that pile up.
    pub fn causes(&self) -> &[Growth] {
        &self.causes
    }

    /// How often the action was repeated, after its first run.
    pub fn repeats(&self) -> usize {
        self.repeats
    }
}

impl Growth {
    pub(super) fn new(
        kind: LeakKind,
        words: Description,
        location: Option<&'static Location<'static>>,
        path: Option<RetentionPath>,
        gain: u64,
        repeats: usize,
    ) -> Self {
        Self { kind, words, location, path, gain, repeats }
    }

    /// What it is that grows.
    pub fn kind(&self) -> LeakKind {
        self.kind
    }

    /// How many objects, subscriptions, bytes or the like each repeat adds, on average over the
    /// second half of the repeats. Objects count with those that they hold.
    pub fn per_repeat(&self) -> f64 {
        self.gain as f64 / self.repeats as f64
    }

    /// The line that adds them. Storing into a field leaves no trace of its line, so for that it is
    /// the nearest line on the [`path`](Self::path).
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.location
    }

    /// The path to one of the objects, or to one that the rest pile up on. Queued posts and cleared
    /// handles have none.
    pub fn path(&self) -> Option<&RetentionPath> {
        self.path.as_ref()
    }
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Description { noun, detail, help } = &self.words;
        let rate = format!("{:.2}", self.per_repeat());
        let rate = rate.trim_end_matches('0').trim_end_matches('.');
        let noun = if rate == "1" { noun.clone() } else { plural(noun) };
        writeln!(f, "{rate} {noun} each repeat: {}", Plain(detail))?;
        match &self.path {
            Some(path) => path.write_body(f),
            None => write!(f, "help: {}", Plain(help)),
        }
    }
}

impl fmt::Display for GrowthReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let causes = counted(self.causes.len(), "cause");
        write!(f, "the heap was still growing after {} repeats, from {causes}", self.repeats)?;
        write_causes(f, &self.causes)
    }
}
