//! Why an object is alive: the steps from a root to it, which step is the likeliest mistake, and the
//! words for each.

mod step;
mod wording;

use std::fmt;

use ephemeron_gc::internal::Site;

use crate::testing::graph::names::{Plain, counted};
use crate::testing::graph::{Model, Reached};
pub(crate) use step::suspicion;
pub use step::{Step, StepKind};

/// The steps shown at each end of a long path, and on each side of its culprit.
const ENDS: usize = 8;
const CONTEXT: usize = 1;

/// The most paths to tables and sources that one report shows.
const MOST_SIDE_PATHS: usize = 8;

/// A shortest chain of objects from a root to one that is alive. It keeps none of them alive.
///
/// Its `Display` form has one object a line, root first, marks the likeliest culprit with `>`, and
/// says how to let go. The middle of a long path is left out.
///
/// A table's value needs both its key and the table. The path goes through the key, and the table
/// has a [side path](Self::side_paths). The same goes for a weak handler's owner and source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RetentionPath {
    pub(crate) steps: Vec<Step>,
    /// The place of each step in the whole path.
    pub(crate) positions: Vec<usize>,
    pub(crate) culprit: usize,
    side_paths: Vec<Self>,
    omitted_side_paths: usize,
    help: String,
    /// False if it only shows where an object is, and none of its steps is the mistake.
    has_culprit: bool,
}

impl RetentionPath {
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn new(model: &Model, node: u32) -> Self {
        Self::with_side_paths(model, Self::alone(model, node, suspicion))
    }

    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn blaming_last_step(model: &Model, node: u32) -> Self {
        Self::with_side_paths(model, Self::alone(model, node, |_, _| 0))
    }

    /// The path to an object that may well live, but on which something else piles up.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn showing(model: &Model, node: u32, help: String) -> Self {
        Self { help, has_culprit: false, ..Self::alone(model, node, |_, _| 0) }
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn with_side_paths(model: &Model, mut path: Self) -> Self {
        let mut shown = path.steps.clone();
        let mut next = 0;
        while let Some(step) = shown.get(next) {
            next += 1;
            let Some(table) = step.table() else { continue };
            if shown.iter().any(|step| step.node == table) {
                continue;
            }
            if path.side_paths.len() == MOST_SIDE_PATHS {
                path.omitted_side_paths += 1;
            } else {
                let side_path = Self::alone(model, table, suspicion);
                shown.extend(side_path.steps.iter().cloned());
                path.side_paths.push(side_path);
            }
        }
        path
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn alone(model: &Model, node: u32, suspicion: fn(&Model, Reached) -> u8) -> Self {
        let mut whole = vec![(node, model.reached[node as usize])];
        while let Some(&(_, Reached::Link(link))) = whole.last() {
            let before = model.before(link);
            whole.push((before, model.reached[before as usize]));
        }
        whole.reverse();
        let last = whole.len() - 1;
        let culprit = (0..=last).max_by_key(|&at| suspicion(model, whole[at].1)).unwrap_or(last);
        let is_shown = |&at: &usize| {
            last < 3 * ENDS || at < ENDS || last - at < ENDS || at.abs_diff(culprit) <= CONTEXT
        };
        let positions: Vec<_> = (0..=last).filter(is_shown).collect();
        let steps: Vec<_> =
            positions.iter().map(|&at| Step::new(model, whole[at].0, whole[at].1)).collect();
        let culprit = positions.partition_point(|&at| at < culprit);
        let help = steps[culprit].cure.clone();
        Self {
            steps,
            positions,
            culprit,
            side_paths: Vec::new(),
            omitted_side_paths: 0,
            help,
            has_culprit: true,
        }
    }

    /// The objects, root first. Of a long path, only the ends and the culprit's neighbours.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// How many objects [`steps`](Self::steps) leaves out.
    pub fn elided(&self) -> usize {
        self.positions[self.steps.len() - 1] + 1 - self.steps.len()
    }

    /// The step most likely to be the mistake.
    pub fn culprit(&self) -> &Step {
        &self.steps[self.culprit]
    }

    /// How to undo the [`culprit`](Self::culprit).
    pub fn help(&self) -> &str {
        &self.help
    }

    /// Why the tables and event sources that this path needs are alive, unless it shows that itself.
    pub fn side_paths(&self) -> &[Self] {
        &self.side_paths
    }

    pub(crate) fn target(&self) -> &Step {
        &self.steps[self.steps.len() - 1]
    }

    /// The line nearest to the object.
    pub(crate) fn location(&self) -> Option<Site> {
        self.steps.iter().rev().find_map(Step::location)
    }

    /// How many objects are left out just before the step at `index`.
    pub(crate) fn gap_before(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.positions[index] - self.positions[before] - 1)
    }

    /// All but the headline.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn write_body(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_steps(f, self.has_culprit.then_some(self.culprit))?;
        for path in &self.side_paths {
            let needs = |step: &&Step| step.table() == Some(path.target().node);
            let all = self.steps.iter().chain(self.side_paths.iter().flat_map(Self::steps));
            let what = match all.into_iter().find(needs).map(Step::kind) {
                Some(StepKind::WeakSubscription) => "event",
                Some(StepKind::Callback) => "target",
                _ => "table",
            };
            writeln!(f, "and the {} with that {what} is alive:", Plain(path.target().type_name()))?;
            path.write_steps(f, None)?;
        }
        if self.omitted_side_paths > 0 {
            writeln!(f, "and {} not shown", counted(self.omitted_side_paths, "more table"))?;
        }
        write!(f, "help: {}", Plain(&self.help))
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn write_steps(&self, f: &mut fmt::Formatter<'_>, culprit: Option<usize>) -> fmt::Result {
        let names: Vec<_> = self.steps.iter().map(|s| Plain(s.type_name()).to_string()).collect();
        let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(32);
        for (index, (step, name)) in self.steps.iter().zip(names).enumerate() {
            if self.gap_before(index) > 0 {
                writeln!(f, "    ... {} ...", counted(self.gap_before(index), "more object"))?;
            }
            let mark = if culprit == Some(index) { '>' } else { ' ' };
            writeln!(f, "  {mark} {name:width$}  {}", Plain(step.reason()))?;
        }
        Ok(())
    }
}

impl fmt::Display for RetentionPath {
    #[cfg_attr(not(debug_assertions), inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = Plain(self.target().type_name());
        writeln!(f, "{name} is still alive (> marks the likeliest culprit):")?;
        self.write_body(f)
    }
}
