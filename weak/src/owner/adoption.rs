//! Which owners close with which.
//!
//! Each object that has a parent or a child has a node, which a table keeps for as long as the
//! object lives. A node holds its parent's node, and its object and children weakly. So no object
//! keeps another alive, and yet closing reaches a grandchild whose parent has been collected: what
//! is closed does not depend on when the collector ran.
//!
//! The nodes of collected ancestors would pile up above a live object, so now and then they are
//! bypassed. Everything here runs under the lock of the table of nodes.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use ephemeron_gc::internal::{self, Admitted, EphemeronArray, Identity, LazyArray, Writer};
use ephemeron_gc::{Gc, GcVec, GcWeak, Mode, Mutation, Trace};

use super::{Owner, table};

type Link<'gc, M> = Gc<'gc, Node<'gc, M>>;
type Nodes<'a, 'gc, M> = Writer<'a, 'gc, Identity, Link<'gc, M>, M>;

#[derive(Trace)]
#[trace(role = Index)]
pub(super) struct Forest<'gc, M: Mode> {
    nodes: EphemeronArray<'gc, Identity, Link<'gc, M>, M>,
    parents: EphemeronArray<'gc, Node<'gc, M>, Link<'gc, M>, M>,
    /// The adoptions left before the next pruning.
    until_pruning: AtomicUsize,
}

#[derive(Trace)]
#[trace(role = Index)]
struct Node<'gc, M: Mode> {
    object: GcWeak<'gc, Identity>,
    /// It is cleared when the object is found dead, even if a finalizer then keeps it.
    while_reachable: GcWeak<'gc, Identity>,
    /// Whether the object has adopted, or been adopted, since then, as one from a pool is.
    is_reused: AtomicBool,
    /// Whether a search is among its descendants. That ends a cycle.
    is_being_searched: AtomicBool,
    /// Whether the object has been closed on request, after it was closed for being dead.
    has_closed_descendants: AtomicBool,
    children: LazyArray<'gc, Node<'gc, M>, (), M>,
}

/// A walk over the descendants of a dead owner. The program may run between any two steps.
#[derive(Trace)]
pub(super) struct Search<'gc, M: Mode> {
    /// The owners that it has closed, parents first.
    pub(super) closed: GcVec<'gc, Owner<'gc>, M>,
    path: GcVec<'gc, Place<'gc, M>, M>,
}

/// A node, and the last of its children that has been looked at, with that child's index.
type Place<'gc, M> = (Link<'gc, M>, Option<(usize, Link<'gc, M>)>);

/// The fewest adoptions between two prunings.
const PRUNING_INTERVAL: usize = if cfg!(any(miri, fuzzing)) { 2 } else { 64 };

impl<'gc, M: Mode> Forest<'gc, M> {
    pub(super) fn new(mc: &Mutation<'gc, M>) -> Self {
        Self { nodes: table(mc), parents: table(mc), until_pruning: AtomicUsize::new(0) }
    }

    /// Makes `parent` the one parent of `child`, unless either is closed. Returns what that closes.
    pub(super) fn adopt(
        &self,
        mc: &Mutation<'gc, M>,
        parent: Owner<'gc>,
        child: Owner<'gc>,
    ) -> Vec<Owner<'gc>> {
        self.nodes.write(mc, |nodes| {
            if internal::is_marked_closed(mc, parent) || internal::is_marked_closed(mc, child) {
                return self.close_under(mc, nodes, child);
            }
            let (parent, child) = (Node::of(mc, nodes, parent), Node::of(mc, nodes, child));
            self.set_parent(mc, child, Some(parent));
            let left = self.until_pruning.load(Relaxed).checked_sub(1).unwrap_or_else(|| {
                let live = self.nodes.snapshot(mc).map(|(item, _)| item.value);
                let prune = || live.map(|node| self.prune(mc, node)).count();
                internal::without_limit(mc, prune).max(PRUNING_INTERVAL)
            });
            self.until_pruning.store(left, Relaxed);
            Vec::new()
        })
    }

    /// Marks `owner` and its descendants as closed. Returns those that may have hooks to run, parents
    /// first.
    pub(super) fn close(&self, mc: &Mutation<'gc, M>, owner: Owner<'gc>) -> Vec<Owner<'gc>> {
        self.nodes.write(mc, |nodes| self.close_under(mc, nodes, owner))
    }

    /// Marks `owner` as closed, and if it was open, begins a search of its descendants.
    pub(super) fn close_dead(&self, mc: &Mutation<'gc, M>, owner: Owner<'gc>) -> Search<'gc, M> {
        let search = Search { closed: GcVec::new(), path: GcVec::new() };
        self.nodes.write(mc, |nodes| {
            if internal::mark_closed(mc, owner) {
                search.closed.push(mc, owner);
                nodes.find_newest(owner).inspect(|&(_, top)| search.enter(mc, top));
            }
        });
        search
    }

    /// Looks at up to `most` more descendants, and marks the dead ones as closed. Says whether it has
    /// finished. The nodes stay, so that the live ones still close with a higher ancestor.
    /// `is_dead` knows of the owners that have a watch.
    pub(super) fn search(
        &self,
        mc: &Mutation<'gc, M>,
        search: &Search<'gc, M>,
        most: usize,
        is_dead: impl Fn(Owner<'gc>) -> Option<bool>,
    ) -> bool {
        self.nodes.write(mc, |_| {
            for node in std::iter::from_fn(|| search.step(mc)).take(most).flatten() {
                let object = node.object.upgrade(mc);
                // What is under a closed owner has been seen to.
                if !object.is_some_and(|object| internal::is_marked_closed(mc, object)) {
                    let dead = object.filter(|&it| is_dead(it).unwrap_or_else(|| node.is_dead(mc)));
                    if let Some(dead) = dead.filter(|&it| internal::mark_closed(mc, it)) {
                        search.closed.push(mc, dead);
                    }
                    search.enter(mc, node);
                }
            }
        });
        search.path.is_empty()
    }

    fn close_under(
        &self,
        mc: &Mutation<'gc, M>,
        nodes: &mut Nodes<'_, 'gc, M>,
        owner: Owner<'gc>,
    ) -> Vec<Owner<'gc>> {
        let Some((_, top)) = nodes.find_newest(owner) else {
            return Vec::from_iter(internal::mark_closed(mc, owner).then_some(owner));
        };
        // One that was found dead may be closed, and still have hooks. It keeps its node and its parent
        // until an open ancestor is closed, since those hooks must run first.
        if !internal::is_marked_closed(mc, owner) {
            self.set_parent(mc, top, None);
        } else if top.has_closed_descendants.swap(true, Relaxed) {
            return Vec::new();
        }
        let (mut closed, mut stack) = (Vec::new(), Vec::new());
        // While the walk is under an owner that was open, the length of the stack at that owner.
        let mut under_open = None;
        let mut next = Some(top);
        while let Some(node) = next {
            under_open = under_open.filter(|&depth| stack.len() >= depth);
            if let Some(object) = node.object.upgrade(mc)
                && (internal::mark_closed(mc, object) || under_open.is_some())
            {
                under_open.get_or_insert(stack.len());
                nodes.remove_newest(object);
                closed.push(object);
            }
            node.push_children(mc, &mut stack);
            // A cycle that the walk could enter passes through the top.
            next = std::iter::from_fn(|| stack.pop()).find(|&node| !Gc::ptr_eq(node, top));
        }
        closed
    }

    /// The steps that can fail come first, so that a full heap changes nothing.
    #[inline(never)]
    fn set_parent(&self, mc: &Mutation<'gc, M>, node: Link<'gc, M>, parent: Option<Link<'gc, M>>) {
        self.parents.write(mc, |parents| {
            if let Some(parent) = parent {
                parents.reserve(1);
                parent.children.get_or_init(mc, || table(mc)).write(mc, |children| {
                    // Searching keeps an index, which the first `close` would otherwise build.
                    children.find_newest(node);
                    children.push(Some(node), ());
                });
            }
            if let Some(siblings) = parents.remove_newest(node).and_then(|old| old.children.get(mc))
            {
                siblings.write(mc, |siblings| siblings.remove_newest(node));
            }
            parent.into_iter().for_each(|parent| parents.push(Some(node), parent));
        });
    }

    /// Moves `node`, and the collected ancestors on the way, under its nearest live ancestor.
    fn prune(&self, mc: &Mutation<'gc, M>, node: Link<'gc, M>) {
        let (mut passed, mut above) = (Vec::new(), self.parents.get(mc, node));
        while let Some(collected) = above.filter(|above| above.object.upgrade(mc).is_none()) {
            above = self.parents.get(mc, collected);
            // Cutting each link on the way up ends a cycle of collected ancestors too.
            self.set_parent(mc, collected, None);
            passed.push(collected);
        }
        if !passed.is_empty() {
            passed.into_iter().chain([node]).for_each(|node| self.set_parent(mc, node, above));
        }
    }
}

impl<'gc, M: Mode> Search<'gc, M> {
    fn enter(&self, mc: &Mutation<'gc, M>, node: Link<'gc, M>) {
        if node.children.get(mc).is_some() && !node.is_being_searched.swap(true, Relaxed) {
            self.path.push(mc, (node, None));
        }
    }

    /// Gives the next child of the last node of the path, or else leaves that node.
    fn step(&self, mc: &Mutation<'gc, M>) -> Option<Option<Link<'gc, M>>> {
        let (parent, last) = self.path.pop(mc)?;
        let next = parent.children.get(mc)?.write(mc, |children| {
            let child_at = |index| Some((index, children.get(index)?.key?));
            // If the children have moved, they are all looked at again.
            let last =
                last.filter(|&(at, last)| child_at(at).is_some_and(|it| Gc::ptr_eq(it.1, last)));
            (last.map_or(0, |(at, _)| at + 1)..children.end()).find_map(child_at)
        });
        match next {
            Some(_) => self.path.push(mc, (parent, next)),
            None => parent.is_being_searched.store(false, Relaxed),
        }
        Some(next.map(|(_, child)| child))
    }
}

impl<'gc, M: Mode> Node<'gc, M> {
    fn is_dead(&self, mc: &Mutation<'gc, M>) -> bool {
        self.while_reachable.upgrade(mc).is_none() && !self.is_reused.load(Relaxed)
    }

    /// Puts the oldest child on top.
    fn push_children(&self, mc: &Mutation<'gc, M>, stack: &mut Vec<Link<'gc, M>>) {
        let first = stack.len();
        stack.extend(self.children.snapshot(mc).filter_map(|(item, _)| item.key));
        stack[first..].reverse();
    }

    fn of(
        mc: &Mutation<'gc, M>,
        nodes: &mut Nodes<'_, 'gc, M>,
        object: Owner<'gc>,
    ) -> Link<'gc, M> {
        if let Some((_, node)) = nodes.find_newest(object) {
            node.is_reused.store(node.while_reachable.upgrade(mc).is_none(), Relaxed);
            return node;
        }
        let (long, while_reachable) = (mc.downgrade_long(object), mc.downgrade(object));
        let node = Self {
            object: long,
            while_reachable,
            is_reused: AtomicBool::new(false),
            is_being_searched: AtomicBool::new(false),
            has_closed_descendants: AtomicBool::new(false),
            children: LazyArray::default(),
        };
        let node = internal::alloc(mc, node, Admitted::thread_safe());
        nodes.push(Some(object), node);
        node
    }
}
