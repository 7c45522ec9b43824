//! Which operations run on which thread, and the simpler scenarios that a failure may shrink to.

use std::fmt;

use fastrand::Rng;

/// The most operations that set the collection up.
const MAX_BEFORE: usize = 4;
/// The operations that show what the race left in the collection.
const AFTER: usize = 6;

/// An operation is its position in the user's list.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Scenario {
    pub(super) before: Vec<usize>,
    pub(super) threads: Vec<Vec<usize>>,
    pub(super) after: Vec<usize>,
    /// Whether a thread opens a scope for each operation, so that the collector can come between two.
    /// With one scope, nothing but the collection's own atomics orders the threads.
    pub(super) has_scope_each: bool,
    pub(super) has_collector: bool,
}

impl Scenario {
    pub(super) fn random(random: &mut Rng, operations: usize, threads: usize, each: usize) -> Self {
        let before = random.usize(..=MAX_BEFORE);
        let mut draw = |count| Vec::from_iter((0..count).map(|_| random.usize(..operations)));
        let (before, threads) = (draw(before), (0..threads).map(|_| draw(each)).collect());
        let mut all = Vec::from_iter(0..operations);
        random.shuffle(&mut all);
        let after = all.into_iter().cycle().take(AFTER).collect();
        Self { before, threads, after, has_scope_each: random.bool(), has_collector: true }
    }

    pub(super) fn len(&self) -> usize {
        self.parts().map(Vec::len).sum()
    }

    fn parts(&self) -> impl Iterator<Item = &Vec<usize>> {
        [&self.before].into_iter().chain(&self.threads).chain([&self.after])
    }

    fn changed(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut scenario = self.clone();
        change(&mut scenario);
        scenario.threads.retain(|thread| !thread.is_empty());
        scenario
    }

    fn without(&self, positions: &[usize]) -> Self {
        self.changed(|Self { before, threads, after, .. }| {
            let mut position = 0..;
            for part in [before].into_iter().chain(threads).chain([after]) {
                part.retain(|_| position.next().is_some_and(|it| !positions.contains(&it)));
            }
        })
    }

    /// The scenarios with fewer operations, or with less racing, in the order in which to try them.
    pub(super) fn simpler(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        simpler.push(self.changed(|it| it.has_collector = false));
        simpler.extend((0..self.len()).rev().map(|position| self.without(&[position])));
        for thread in 0..self.threads.len() {
            simpler.push(self.changed(|it| it.before.push(it.threads[thread].remove(0))));
            simpler.push(self.changed(|it| _ = it.after.splice(..0, it.threads[thread].pop())));
        }
        // An insertion and its removal may each be needed only because of the other.
        for last in 0..self.len() {
            simpler.extend((0..last).map(|first| self.without(&[first, last])));
        }
        simpler.push(self.changed(|it| it.has_scope_each = false));
        simpler.retain(|scenario| scenario != self);
        simpler
    }

    /// Reads what `Display` wrote, for a list of so many `operations`.
    pub(super) fn parse(text: &str, operations: usize) -> Option<Self> {
        let part = |text: &str| -> Option<Vec<usize>> {
            let operation = |text: &str| text.parse().ok().filter(|&index| index < operations);
            text.split_terminator('.').map(operation).collect()
        };
        let (flags, parts) = text.split_once('/')?;
        let parts = parts.split('/').map(part).collect::<Option<Vec<_>>>()?;
        let [before, threads @ .., after] = &parts[..] else { return None };
        ["", "s", "c", "sc"].contains(&flags).then(|| Self {
            before: before.clone(),
            threads: threads.to_vec(),
            after: after.clone(),
            has_scope_each: flags.contains('s'),
            has_collector: flags.contains('c'),
        })
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.has_scope_each { "s" } else { "" })?;
        f.write_str(if self.has_collector { "c" } else { "" })?;
        self.parts().try_for_each(|part| {
            write!(f, "/{}", Vec::from_iter(part.iter().map(usize::to_string)).join("."))
        })
    }
}
