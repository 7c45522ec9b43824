//! What every check reports: the causes of what leaked.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;

use ephemeron_gc::internal::Site;

use super::graph::causes::{Group, Tally};
use super::graph::names::{self, Plain, counted, plural};
use super::graph::{Description, LeakKind, Model};
use super::path::RetentionPath;

/// The most causes that a report prints, and the most types that it names for each.
const MOST_CAUSES: usize = 10;
const MOST_TYPES: usize = 5;

/// What was left behind since a [`Checkpoint`](super::Checkpoint), or what kept growing in
/// [`check_steady`](super::check_steady), by cause. It keeps nothing alive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeakReport {
    causes: Vec<LeakCause>,
    /// How often a steady check repeated its action.
    repeats: Option<usize>,
}

/// One root, field or line of code through which something leaks. It keeps nothing alive.
///
/// A [`LeakReport`] lists these, and a [`LeakWatcher`](super::LeakWatcher) reports them one by one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeakCause {
    kind: LeakKind,
    location: Option<Site>,
    path: Option<RetentionPath>,
    tally: Tally,
    /// The names of the dependants' types with their numbers, the most first.
    dependant_types: Vec<(String, usize)>,
    /// For any kind but objects.
    words: Option<Description>,
    symptom: Symptom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Symptom {
    /// It was not there at a checkpoint.
    Left,
    /// It gained this many in that many repeats.
    Growing { gain: u64, repeats: usize },
    /// It was closed at this line, and is still alive.
    Closed(Site),
}

impl LeakReport {
    /// The report of what was left behind.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn left(mut causes: Vec<LeakCause>) -> Self {
        causes.sort_by_cached_key(|cause| {
            let duplicates = if cause.words.is_some() { cause.instances() } else { 0 };
            let path = cause.path().map(RetentionPath::to_string).unwrap_or_default();
            (Reverse((cause.bytes(), duplicates)), path)
        });
        Self { causes, repeats: None }
    }

    /// The report of what kept growing.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn growing(mut causes: Vec<LeakCause>, repeats: usize) -> Self {
        causes.sort_by_cached_key(|it| (it.kind as u8, Reverse(it.gain().0), it.to_string()));
        Self { causes, repeats: Some(repeats) }
    }

    /// Whether nothing leaked.
    pub fn is_empty(&self) -> bool {
        self.causes.is_empty()
    }

    /// The causes, with the most bytes first. Those of a steady check are in the order of
    /// [`LeakKind`], and then have the fastest first.
    ///
    /// What only follows from another cause is left out, such as the subscriptions of leaked objects.
    pub fn causes(&self) -> &[LeakCause] {
        &self.causes
    }

    /// How many objects leaked.
    pub fn objects(&self) -> usize {
        let causes = self.causes.iter().filter(|cause| cause.kind == LeakKind::Objects);
        causes.map(|cause| cause.instances() + cause.dependants()).sum()
    }

    /// Their size, with what they own: buffers, reported pressure, and their events and tables.
    #[cfg_attr(not(debug_assertions), inline)]
    pub fn bytes(&self) -> usize {
        self.causes.iter().map(LeakCause::bytes).fold(0, usize::saturating_add)
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn totals(&self) -> String {
        let mut totals = Vec::new();
        if self.objects() > 0 {
            totals.push(format!("{} ({} bytes)", counted(self.objects(), "object"), self.bytes()));
        }
        let mut others = BTreeMap::<&str, usize>::new();
        for cause in &self.causes {
            if let Some(words) = &cause.words {
                *others.entry(words.noun).or_default() += cause.instances();
            }
        }
        totals.extend(others.into_iter().map(|(noun, count)| counted(count, noun)));
        totals.join(" and ")
    }
}

impl LeakCause {
    /// The cause of a group of new objects, unless shorter paths lead to them all.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn of_objects(model: &Model, group: &Group) -> Option<Self> {
        let path = RetentionPath::blaming_last_step(model, group.example?);
        let dependant_types = group.dependant_names(model);
        Some(Self { tally: group.tally.clone(), dependant_types, ..Self::at_end_of(path) })
    }

    /// The cause that keeps `instances` closed owners alive, of which `node` is one.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn of_closed(model: &Model, node: u32, closed_at: Site, instances: usize) -> Self {
        let tally = Tally { instances, ..Tally::default() };
        let cause = Self::at_end_of(RetentionPath::new(model, node));
        Self { tally, symptom: Symptom::Closed(closed_at), ..cause }
    }

    /// The cause of `instances` things that are not objects, and that pile up on `subject`.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn of_others(
        model: &Model,
        kind: LeakKind,
        words: Description,
        site: Option<Site>,
        subject: Option<u32>,
        instances: usize,
    ) -> Self {
        let path = subject.map(|node| RetentionPath::showing(model, node, words.help.clone()));
        Self {
            kind,
            location: site.or_else(|| path.as_ref()?.location()),
            path,
            tally: Tally { instances, ..Tally::default() },
            dependant_types: Vec::new(),
            words: Some(words),
            symptom: Symptom::Left,
        }
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn at_end_of(path: RetentionPath) -> Self {
        Self {
            kind: LeakKind::Objects,
            location: path.location(),
            path: Some(path),
            tally: Tally::default(),
            dependant_types: Vec::new(),
            words: None,
            symptom: Symptom::Left,
        }
    }

    /// The same cause, found to add `gain` in `repeats` repeats.
    pub(crate) fn growing(self, gain: u64, repeats: usize) -> Self {
        Self { symptom: Symptom::Growing { gain, repeats }, ..self }
    }

    /// What it is that leaks.
    pub fn kind(&self) -> LeakKind {
        self.kind
    }

    /// The line that leaked. Storing into a field leaves no trace of its line, so for that it is the
    /// nearest line on the [`path`](Self::path).
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.location
    }

    /// The path to one of the objects, or to an object on which the other kinds pile up. Queued posts
    /// and cleared handles have none.
    pub fn path(&self) -> Option<&RetentionPath> {
        self.path.as_ref()
    }

    /// The type of the object at the end of the [`path`](Self::path), or the empty string.
    pub fn type_name(&self) -> &str {
        self.path().map_or("", |path| path.target().type_name())
    }

    /// How many objects it holds directly: 100, if one line subscribed 100 pages. For the other kinds
    /// it is how many were added, which in a steady check is in the second half of the repeats.
    pub fn instances(&self) -> usize {
        self.tally.instances
    }

    /// How many more new objects those hold. A watcher does not count them.
    pub fn dependants(&self) -> usize {
        self.tally.dependants
    }

    /// The bytes of new objects that removing this cause alone would free. A watcher does not count
    /// them.
    pub fn retained_bytes(&self) -> usize {
        self.tally.retained_bytes
    }

    /// The bytes of its new objects that something else holds as well.
    pub fn shared_bytes(&self) -> usize {
        self.tally.shared_bytes
    }

    /// How many objects, subscriptions, bytes or the like each run of the checked code adds. Objects
    /// count with their dependants. A steady check averages over the second half of its repeats.
    pub fn per_repeat(&self) -> f64 {
        let (gain, repeats) = self.gain();
        gain as f64 / repeats as f64
    }

    /// Where the owner was closed, if a [`LeakWatcher`](super::LeakWatcher) found this.
    pub fn closed_at(&self) -> Option<&'static Location<'static>> {
        if let Symptom::Closed(site) = self.symptom { Some(site) } else { None }
    }

    /// How many were added, and in how many runs.
    fn gain(&self) -> (u64, usize) {
        match self.symptom {
            Symptom::Growing { gain, repeats } => (gain, repeats),
            _ => ((self.instances() + self.dependants()) as u64, 1),
        }
    }

    fn bytes(&self) -> usize {
        self.retained_bytes().saturating_add(self.shared_bytes())
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn headline(&self) -> String {
        let (name, instances) = (self.type_name(), self.instances());
        let types = self.dependant_types.iter().take(MOST_TYPES);
        match (self.symptom, &self.words) {
            (Symptom::Closed(site), _) => {
                let more = (instances > 1).then(|| format!(", as have {} more", instances - 1));
                format!(
                    "{name} was closed at {} and has survived a full collection{} (> marks the \
                     likeliest culprit):",
                    names::line(site),
                    more.unwrap_or_default(),
                )
            }
            (Symptom::Growing { .. }, Some(words)) => {
                format!("{}: {}", self.rate(words.noun), words.detail)
            }
            (Symptom::Growing { .. }, None) => {
                let held: Vec<_> = types.map(|(name, _)| name.as_str()).collect();
                let with = if held.is_empty() { "" } else { ", with " };
                format!("{}: {name}{with}{}", self.rate("object"), held.join(", "))
            }
            (Symptom::Left, Some(words)) => {
                format!("{}: {}", counted(instances, words.noun), words.detail)
            }
            (Symptom::Left, None) => {
                let mut text = format!("{instances} {name}");
                if self.dependants() > 0 {
                    let held: Vec<_> = types.map(|(name, n)| format!("{n} {name}")).collect();
                    let rest = if self.dependant_types.len() > MOST_TYPES { ", ..." } else { "" };
                    let dependants = counted(self.dependants(), "dependant");
                    text += &format!(" with {dependants} ({}{rest})", held.join(", "));
                }
                text += &format!(", retaining {} bytes", self.retained_bytes());
                if self.shared_bytes() > 0 {
                    text += &format!(", and {} that something else holds too", self.shared_bytes());
                }
                text
            }
        }
    }

    /// As in "0.5 objects each repeat".
    #[cfg_attr(not(debug_assertions), inline)]
    fn rate(&self, noun: &str) -> String {
        let rate = format!("{:.2}", self.per_repeat());
        let rate = rate.trim_end_matches('0').trim_end_matches('.');
        format!("{rate} {} each repeat", if rate == "1" { noun.to_owned() } else { plural(noun) })
    }
}

impl fmt::Display for LeakCause {
    #[cfg_attr(not(debug_assertions), inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", Plain(&self.headline()))?;
        match (&self.path, &self.words) {
            (Some(path), _) => path.write_body(f),
            (None, Some(words)) => write!(f, "help: {}", Plain(&words.help)),
            (None, None) => Ok(()),
        }
    }
}

impl fmt::Display for LeakReport {
    #[cfg_attr(not(debug_assertions), inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let causes = counted(self.causes.len(), "cause");
        match self.repeats {
            _ if self.is_empty() => return f.write_str("nothing leaked"),
            Some(n) => write!(f, "the heap was still growing after {n} repeats, from {causes}")?,
            None => write!(f, "{} leaked, from {causes}", self.totals())?,
        }
        for (number, cause) in (1..).zip(self.causes.iter().take(MOST_CAUSES)) {
            write!(f, "\n\ncause {number}: {cause}")?;
        }
        match self.causes.len().saturating_sub(MOST_CAUSES) {
            0 => Ok(()),
            rest => write!(f, "\n\nand {}", counted(rest, "smaller cause")),
        }
    }
}
