//! What the heap should hold, as plain data, and what that keeps alive.

use std::collections::{BTreeMap, BTreeSet};

use ephemeron::SubscriptionId;

pub type Id = u32;

/// One handler, as it identifies itself when called. The first number of a lambda is its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Method(Id),
    Lambda(u32, Id),
    Closure(u32, Id, Id),
    Static,
}

impl Call {
    pub fn target(self) -> Option<Id> {
        match self {
            Self::Method(target) | Self::Lambda(_, target) => Some(target),
            Self::Closure(..) | Self::Static => None,
        }
    }

    fn holds(self) -> impl Iterator<Item = Id> {
        let captures = if let Self::Closure(_, a, b) = self { Some([a, b]) } else { None };
        captures.into_iter().flatten().chain(self.target())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Listener {
    pub id: SubscriptionId,
    pub serial: u32,
    pub owner: Option<Id>,
    pub call: Call,
}

/// Indices into [`Object::lists`].
pub const STRONG: usize = 0;
pub const WEAK: usize = 1;
pub const MANAGED: usize = 2;

#[derive(Clone, Copy, Debug)]
pub struct Weak {
    pub target: Option<Id>,
    pub is_long: bool,
}

#[derive(Debug, Default)]
pub struct Object {
    pub fixed: Option<Id>,
    pub link: Option<Id>,
    pub slots: Vec<Option<Id>>,
    pub weak: Option<Weak>,
    pub table: Vec<(Id, Id)>,
    pub delegate: Vec<Call>,
    pub lists: [Vec<Listener>; 3],
    /// The serial at which the weak list last ceased to be empty: its turn in a delivery.
    pub weak_since: u32,
    /// Whether the collection in progress may have yet to remove its dead listeners.
    pub has_dead_listeners: bool,
    /// Whether closing may have emptied its managed list since the last full collection.
    pub may_keep_proxy: bool,
    pub is_closed: bool,
    pub clean_ups: usize,
    /// It was found dead with clean-ups to run, and waits to be closed.
    pub is_dying: bool,
    /// It was dying, and is held until its place in the queue of finalizers is reached.
    pub was_dying: bool,
    /// It was found dead, and nothing has adopted it since. Without clean-ups it closes with a dying parent.
    pub was_found_dead: bool,
    pub is_finalizable: bool,
    pub is_queued: bool,
    /// A suppressed finalizer holds its object until its turn in the queue.
    pub is_in_queue: bool,
}

/// What one collection did.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    pub unreachable: BTreeSet<Id>,
    /// The unreachable that were not kept for a finalizer.
    pub freed: BTreeSet<Id>,
}

impl Verdict {
    pub fn clear(&self, weak: &mut Weak) {
        let lost = if weak.is_long { &self.freed } else { &self.unreachable };
        weak.target.take_if(|target| lost.contains(target));
    }
}

#[derive(Default)]
pub struct Model {
    pub objects: BTreeMap<Id, Object>,
    /// Each adopted child's parent. Either may have been freed.
    pub parents: BTreeMap<Id, Id>,
}

impl Object {
    /// Each object that this one holds, with the key that must be alive for it to.
    fn edges(&self) -> impl Iterator<Item = (Option<Id>, Id)> {
        let links = [&self.fixed, &self.link].into_iter().chain(&self.slots).flatten().copied();
        let calls = self.delegate.iter().chain(self.lists[STRONG].iter().map(|l| &l.call));
        let strong = links.chain(calls.flat_map(|call| call.holds())).map(|to| (None, to));
        let entries = self.table.iter().map(|&(key, value)| (Some(key), value));
        let listeners = self.lists[WEAK..].iter().flatten();
        strong.chain(entries).chain(listeners.flat_map(|l| l.call.holds().map(|to| (l.owner, to))))
    }
}

impl Model {
    pub fn reachable(&self, roots: impl IntoIterator<Item = Id>) -> BTreeSet<Id> {
        let (mut seen, mut stack) = (BTreeSet::new(), Vec::from_iter(roots));
        let mut waiting = BTreeMap::<Id, Vec<Id>>::new();
        while let Some(id) = stack.pop() {
            if !seen.insert(id) {
                continue;
            }
            stack.extend(waiting.remove(&id).unwrap_or_default());
            for (key, to) in self.objects[&id].edges() {
                match key.filter(|key| !seen.contains(key)) {
                    Some(key) => waiting.entry(key).or_default().push(to),
                    None => stack.push(to),
                }
            }
        }
        seen
    }

    pub fn select(&self, wanted: impl Fn(&Object) -> bool) -> impl Iterator<Item = Id> {
        self.objects.iter().filter(move |(_, object)| wanted(object)).map(|(&id, _)| id)
    }

    /// The outcome of a whole collection that takes `roots` as alive.
    pub fn predict(&self, roots: impl Iterator<Item = Id>) -> Verdict {
        let reached = self.reachable(roots.chain(self.select(|it| it.is_in_queue || it.was_dying)));
        let finalizable = self.select(|it| it.is_finalizable || it.clean_ups > 0);
        let kept = self.reachable(reached.iter().copied().chain(finalizable));
        let all_but = |set: BTreeSet<Id>| self.select(|_| true).filter(move |id| !set.contains(id));
        Verdict { unreachable: all_but(reached).collect(), freed: all_but(kept).collect() }
    }

    /// Checks what any collection must respect, however it was sliced, and then follows it.
    pub fn apply(&mut self, verdict: &Verdict, roots: impl Iterator<Item = Id>) {
        let Verdict { unreachable, freed } = verdict;
        let reached = self.reachable(roots.chain(self.select(|it| it.is_queued || it.is_dying)));
        assert_eq!(reached.intersection(unreachable).next(), None, "a reachable object was lost");
        assert!(freed.is_subset(unreachable), "a short handle outlived its object");
        for id in freed {
            let object = self.objects.remove(id).unwrap();
            assert!(!object.is_finalizable, "{id} was freed without being finalized");
            assert_eq!(object.clean_ups, 0, "{id} was freed without being cleaned up");
        }
        for (id, object) in &mut self.objects {
            object.table.retain(|(key, _)| !freed.contains(key));
            for list in &mut object.lists[WEAK..] {
                let before = list.len();
                list.retain(|l| l.owner.is_none_or(|owner| !unreachable.contains(&owner)));
                object.has_dead_listeners |= list.len() < before;
            }
            object.weak.iter_mut().for_each(|weak| verdict.clear(weak));
            if object.is_finalizable && unreachable.contains(id) {
                (object.is_finalizable, object.is_queued, object.is_in_queue) = (false, true, true);
            }
            object.was_found_dead |= unreachable.contains(id);
            if object.clean_ups > 0 && unreachable.contains(id) {
                (object.is_dying, object.was_dying) = (true, true);
            }
            let dangling = object.edges().find(|(_, to)| freed.contains(to));
            assert_eq!(dangling, None, "{id} survives, and holds a freed object");
        }
    }
}
