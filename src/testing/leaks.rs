//! What a stretch of code left alive, by cause.

use std::cmp::Reverse;
use std::fmt;
use std::panic::Location;

use ephemeron_gc::internal::graph::{Hold, Label, RootKind};
use rustc_hash::FxHashMap;

use super::RetentionPath;
use super::model::{Model, Reached};
use super::names::{Plain, counted};

/// The most causes that a report prints, and the most types that it names for each.
const MOST_CAUSES: usize = 10;
const MOST_TYPES: usize = 5;

/// The objects that were allocated after a [`Checkpoint`](super::Checkpoint) and still live,
/// grouped by what keeps them. It keeps none of them alive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeakReport {
    causes: Vec<LeakCause>,
}

/// One root, field or line of subscribing code through which new objects are held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeakCause {
    path: RetentionPath,
    tally: Tally,
    dependant_types: Vec<(String, usize)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Tally {
    instances: usize,
    dependants: usize,
    retained_bytes: usize,
    shared_bytes: usize,
}

/// What makes two holds on new objects the same mistake. Positions in collections do not count.
#[derive(PartialEq, Eq, Hash)]
struct Signature {
    held_type: u32,
    root: Option<RootKind>,
    holder_type: Option<u32>,
    fields: Vec<Label>,
    method: Option<&'static str>,
    site: Option<&'static Location<'static>>,
}

impl Signature {
    fn of(model: &Model, node: u32, how: Reached) -> Self {
        let link = if let Reached::Link(link) = how { Some(link) } else { None };
        let call = link.map(|link| model.call(link)).unwrap_or_default();
        let labels = link.map(|link| model.path(link)).unwrap_or_default().iter().copied();
        Self {
            held_type: model.type_index(node),
            root: match how {
                Reached::Root(root) => Some(model.graph.roots[root as usize].kind),
                _ => None,
            },
            holder_type: link.map(|link| model.type_index(model.link(link).from)),
            fields: labels.filter(|label| matches!(label, Label::Field(_))).collect(),
            method: call.method.map(|name| name()),
            site: call.site,
        }
    }
}

/// Stand-ins for the number of a cause.
const NO_CAUSE: u32 = u32::MAX;
const SEVERAL: u32 = u32::MAX - 1;

struct Analysis<'a> {
    model: &'a Model,
    /// Whether each node is new, reachable and the user's.
    is_leak: Vec<bool>,
    numbers: FxHashMap<Signature, u32>,
}

impl Analysis<'_> {
    /// The leaked object that `link` depends on, if it depends on one.
    fn leaked_holder(&self, link: u32) -> Option<u32> {
        let holders = [self.model.before(link), self.model.link(link).from];
        holders.into_iter().find(|&holder| self.is_leak[holder as usize])
    }

    fn number(&mut self, node: u32, how: Reached) -> u32 {
        let next = self.numbers.len() as u32;
        *self.numbers.entry(Signature::of(self.model, node, how)).or_insert(next)
    }

    /// For each leaked node, the one cause that leads to it, or `SEVERAL`. A node changes at most
    /// twice, so this is linear.
    fn sole_causes(&mut self) -> Vec<u32> {
        let model = self.model;
        let holds = |&link: &u32| model.hold(link) != Hold::Weak && model.is_live(link);
        let roots = model.outer_roots().map(|(number, root)| (root.node, Reached::Root(number)));
        let links = (0..model.links.len() as u32).filter(holds);
        let links = links.filter(|&link| self.leaked_holder(link).is_none());
        let entries = roots.chain(links.map(|link| (model.link(link).to, Reached::Link(link))));
        let entries: Vec<_> = entries.filter(|&(node, _)| self.is_leak[node as usize]).collect();
        let mut pending: Vec<_> =
            entries.into_iter().map(|(node, how)| (node, self.number(node, how))).collect();

        let mut sole = vec![NO_CAUSE; self.is_leak.len()];
        while let Some((node, cause)) = pending.pop() {
            let was = sole[node as usize];
            if !self.is_leak[node as usize] || was == cause || was == SEVERAL {
                continue;
            }
            let cause = if was == NO_CAUSE { cause } else { SEVERAL };
            sole[node as usize] = cause;
            let onward = model.links_of(node).chain(model.links_keyed_by(node).iter().copied());
            let onward = onward.filter(holds).filter(|&l| self.leaked_holder(l) == Some(node));
            pending.extend(onward.map(|link| (model.link(link).to, cause)));
        }
        sole
    }
}

impl LeakReport {
    pub(super) fn new(model: &Model, is_new: &[bool]) -> Self {
        let mut is_leak = vec![false; is_new.len()];
        model.user_objects().for_each(|node| is_leak[node as usize] = is_new[node as usize]);
        let mut analysis = Analysis { model, is_leak, numbers: FxHashMap::default() };
        let sole = analysis.sole_causes();

        // Each object counts once, under the cause on its shortest path.
        let mut found =
            vec![(None, Tally::default(), FxHashMap::default()); analysis.numbers.len()];
        let mut cause_of = vec![NO_CAUSE; is_new.len()];
        for &node in &model.order {
            if !analysis.is_leak[node as usize] {
                continue;
            }
            let how = model.reached[node as usize];
            let holder = if let Reached::Link(l) = how { analysis.leaked_holder(l) } else { None };
            let cause = holder.map_or_else(|| analysis.number(node, how), |h| cause_of[h as usize]);
            cause_of[node as usize] = cause;
            let (first, tally, types) = &mut found[cause as usize];
            if holder.is_some() {
                tally.dependants += 1;
                *types.entry(model.name(node)).or_insert(0) += 1;
            } else {
                tally.instances += 1;
                first.get_or_insert(node);
            }
            match sole[node as usize] {
                SEVERAL => tally.shared_bytes += model.size(node),
                _ => tally.retained_bytes += model.size(node),
            }
        }

        let finish = |(first, tally, types): (Option<u32>, Tally, FxHashMap<&str, usize>)| {
            let path = first.map(|node| RetentionPath::blaming_last_step(model, node))?;
            let mut types: Vec<_> = types.into_iter().map(|(n, c)| (n.to_owned(), c)).collect();
            types.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
            Some(LeakCause { path, tally, dependant_types: types })
        };
        let mut causes: Vec<_> = found.into_iter().filter_map(finish).collect();
        causes.sort_by_cached_key(|cause| (Reverse(cause.bytes()), cause.path.to_string()));
        Self { causes }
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
        self.causes.iter().map(|cause| cause.instances() + cause.dependants()).sum()
    }

    /// Their size in the heap. What they own outside it, such as a `Vec`'s buffer, is not counted.
    pub fn bytes(&self) -> usize {
        self.causes.iter().map(LeakCause::bytes).sum()
    }
}

impl LeakCause {
    /// The path to one of the objects that it holds directly. The last step is the cause.
    pub fn path(&self) -> &RetentionPath {
        &self.path
    }

    /// How many new objects it holds directly: 100, if one line subscribed 100 pages.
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
        self.retained_bytes() + self.shared_bytes()
    }
}

impl fmt::Display for LeakCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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
        let (objects, causes) =
            (counted(self.objects(), "object"), counted(self.causes.len(), "cause"));
        write!(f, "{objects} ({} bytes) leaked, from {causes}", self.bytes())?;
        for (number, cause) in (1..).zip(self.causes.iter().take(MOST_CAUSES)) {
            write!(f, "\n\ncause {number}: {cause}")?;
        }
        match self.causes.len().saturating_sub(MOST_CAUSES) {
            0 => Ok(()),
            rest => write!(f, "\n\nand {}", counted(rest, "smaller cause")),
        }
    }
}
