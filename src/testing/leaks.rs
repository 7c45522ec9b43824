//! What a stretch of code left alive, by cause.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;

use rustc_hash::FxHashSet;

use super::allowed::Allowed;
use super::causes::{Cause, Causes, Tally};
use super::model::Model;
use super::names::{Plain, counted};
use super::ties::{Description, Repeats, Tie};
use super::{LifetimeError, RetentionPath};

/// The most causes that a report prints, and the most types that it names for each.
const MOST_CAUSES: usize = 10;
pub(super) const MOST_TYPES: usize = 5;

/// What was left behind since a [`Checkpoint`](super::Checkpoint), by cause: new objects that still
/// live, and subscriptions and handles that piled up on old ones. It keeps nothing alive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeakReport {
    causes: Vec<LeakCause>,
}

/// One root, field or line of code through which new objects are held, or one line that ties the
/// same old objects together again and again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeakCause {
    kind: LeakKind,
    location: Option<&'static Location<'static>>,
    path: RetentionPath,
    tally: Tally,
    dependant_types: Vec<(String, usize)>,
    /// For any kind but objects.
    words: Option<Description>,
}

/// What it is that piles up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LeakKind {
    /// Objects in the heap. Effects, bindings and tasks are objects.
    Objects,
    /// Handlers of events, and what [`on_close`](crate::on_close) has registered.
    Subscriptions,
    /// [`Root`](crate::Root)s.
    Roots,
    /// [`WeakRoot`](crate::WeakRoot)s.
    WeakRoots,
    /// Entries of a [`ConditionalWeakTable`](crate::ConditionalWeakTable).
    TableEntries,
    /// Posts that wait in a [`Dispatcher`](crate::threads::Dispatcher).
    Posts,
    /// Bytes that objects own outside the heap.
    Bytes,
}

impl LeakReport {
    pub(super) fn new(model: &Model, is_new: &[bool], before: &Repeats, allowed: &Allowed) -> Self {
        let mut objects = Causes::new(model, is_new).list;
        objects.retain(|cause| cause.example.is_some());
        let is_wanted = |tie: &Tie<'_>| {
            !allowed.has_line(tie.site) && !tie.nodes().any(|node| model.is_excused(node))
        };
        let mut ties = before.added(model, is_new, is_wanted);
        // A handler with state is a new object, and has been counted as one.
        let lines: FxHashSet<_> =
            objects.iter().flat_map(|cause| cause.signature.lines()).collect();
        ties.retain(|(tie, _)| !lines.contains(tie.site));

        let objects = objects.into_iter().filter_map(|cause| LeakCause::of_objects(model, cause));
        let ties = ties.iter().filter_map(|(tie, count)| LeakCause::of_ties(model, tie, *count));
        let mut causes: Vec<_> = objects.chain(ties).collect();
        causes.sort_by_cached_key(|cause| {
            let repeats = if cause.words.is_some() { cause.instances() } else { 0 };
            (Reverse((cause.bytes(), repeats)), cause.path.to_string())
        });
        Self { causes }
    }

    pub(super) fn into_result(self) -> Result<(), LifetimeError> {
        if self.is_empty() { Ok(()) } else { Err(LifetimeError::Leaked(self)) }
    }

    /// Whether nothing leaked.
    pub fn is_empty(&self) -> bool {
        self.causes.is_empty()
    }

    /// The causes, with the most bytes first.
    pub fn causes(&self) -> &[LeakCause] {
        &self.causes
    }

    /// How many objects leaked.
    pub fn objects(&self) -> usize {
        let causes = self.causes.iter().filter(|cause| cause.kind == LeakKind::Objects);
        causes.map(|cause| cause.instances() + cause.dependants()).sum()
    }

    /// Their size, with what they own: buffers, reported pressure, and their events and tables.
    pub fn bytes(&self) -> usize {
        self.causes.iter().map(LeakCause::bytes).fold(0, usize::saturating_add)
    }
}

impl LeakCause {
    fn of_objects(model: &Model, cause: Cause) -> Option<Self> {
        let path = RetentionPath::blaming_last_step(model, cause.example?);
        Some(Self {
            kind: LeakKind::Objects,
            location: path.location(),
            path,
            dependant_types: cause.dependant_names(model),
            tally: cause.tally,
            words: None,
        })
    }

    fn of_ties(model: &Model, tie: &Tie<'_>, instances: usize) -> Option<Self> {
        let words = tie.describe(model);
        Some(Self {
            kind: tie.kind,
            location: Some(tie.site),
            path: RetentionPath::showing(model, tie.subject(model)?, words.help.clone()),
            tally: Tally { instances, ..Tally::default() },
            dependant_types: Vec::new(),
            words: Some(words),
        })
    }

    /// What leaked: objects, subscriptions, roots or weak roots.
    pub fn kind(&self) -> LeakKind {
        self.kind
    }

    /// The line that leaked. Storing into a field leaves no trace of its line, so for that it is the
    /// nearest line on the [`path`](Self::path).
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.location
    }

    /// The path to one of the objects that it holds directly, whose last step is the cause. For
    /// subscriptions and handles, it leads to an object that they pile up on.
    pub fn path(&self) -> &RetentionPath {
        &self.path
    }

    /// How many new objects it holds directly: 100, if one line subscribed 100 pages. For
    /// subscriptions and handles, how many the line added.
    pub fn instances(&self) -> usize {
        self.tally.instances
    }

    /// How many more new objects those hold.
    pub fn dependants(&self) -> usize {
        self.tally.dependants
    }

    /// The bytes of new objects that removing this cause alone would free.
    pub fn retained_bytes(&self) -> usize {
        self.tally.retained_bytes
    }

    /// The bytes of its objects that something else holds as well.
    pub fn shared_bytes(&self) -> usize {
        self.tally.shared_bytes
    }

    fn bytes(&self) -> usize {
        self.retained_bytes().saturating_add(self.shared_bytes())
    }
}

impl fmt::Display for LeakCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Description { noun, detail, .. }) = &self.words {
            writeln!(f, "{}: {}", counted(self.instances(), noun), Plain(detail))?;
            return self.path.write_body(f);
        }
        write!(f, "{} {}", self.instances(), Plain(self.path.target().type_name()))?;
        if self.dependants() > 0 {
            let named = self.dependant_types.iter().take(MOST_TYPES);
            let named: Vec<_> = named.map(|(name, n)| format!("{n} {}", Plain(name))).collect();
            let rest = if self.dependant_types.len() > MOST_TYPES { ", ..." } else { "" };
            let dependants = counted(self.dependants(), "dependant");
            write!(f, " with {dependants} ({}{rest})", named.join(", "))?;
        }
        write!(f, ", retaining {} bytes", self.retained_bytes())?;
        if self.shared_bytes() > 0 {
            write!(f, ", and {} that something else holds too", self.shared_bytes())?;
        }
        writeln!(f)?;
        self.path.write_body(f)
    }
}

impl fmt::Display for LeakReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("nothing leaked");
        }
        let mut totals = Vec::new();
        if self.objects() > 0 {
            totals.push(format!("{} ({} bytes)", counted(self.objects(), "object"), self.bytes()));
        }
        let mut ties = BTreeMap::<&str, usize>::new();
        for cause in &self.causes {
            cause
                .words
                .iter()
                .for_each(|it| *ties.entry(&it.noun).or_default() += cause.instances());
        }
        totals.extend(ties.into_iter().map(|(noun, count)| counted(count, noun)));
        write!(f, "{} leaked, from {}", totals.join(" and "), counted(self.causes.len(), "cause"))?;
        write_causes(f, &self.causes)
    }
}

pub(super) fn write_causes(
    f: &mut fmt::Formatter<'_>,
    causes: &[impl fmt::Display],
) -> fmt::Result {
    for (number, cause) in (1..).zip(causes.iter().take(MOST_CAUSES)) {
        write!(f, "\n\ncause {number}: {cause}")?;
    }
    match causes.len().saturating_sub(MOST_CAUSES) {
        0 => Ok(()),
        rest => write!(f, "\n\nand {}", counted(rest, "smaller cause")),
    }
}
