//! Finding a shortest way from a root to each object of a [`Model`].
//!
//! The search is breadth first, with three refinements.
//!
//! - An ephemeron's value is reached with the later of its table and its key.
//! - A root that is stored in an object counts as a pointer from that object, since this tells the
//!   user more. Stored roots that are left over afterwards keep their own holders alive.
//! - A new object that is reached through something that the check allows waits until no other way
//!   is left. So it is excused only if nothing else holds it.

use std::collections::VecDeque;

use ephemeron_gc::internal::graph::{Hold, RootKind};
use rustc_hash::FxHashSet;

use super::allowed::Allowed;
use super::role::{self, Role};
use super::{Model, Reached};

/// What decides whether an object is excused.
#[derive(Clone, Copy)]
pub(crate) struct Excuses<'a> {
    pub(crate) allowed: &'a Allowed,
    /// The links to new objects that only take the place of earlier ones.
    pub(crate) replacements: &'a FxHashSet<u32>,
    pub(crate) is_new: &'a [bool],
}

impl Model {
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn search(&mut self, excuses: Option<Excuses<'_>>) {
        if let Some(Excuses { allowed, .. }) = excuses {
            self.excused = allowed.objects_of(self);
        }
        let unstored = (0..).zip(&self.graph.roots).filter(|(_, root)| !root.is_stored);
        let (services, others): (Vec<_>, Vec<_>) =
            unstored.partition(|(_, root)| role::is_bookkeeping(self.role(root.node)));
        let others = others
            .into_iter()
            .filter(|(_, root)| !self.is_own(root) || !self.links_keyed_by(root.node).is_empty());
        let roots: Vec<u32> = others.chain(services).map(|(number, _)| number).collect();
        self.spread(&roots, excuses);
        for (root, link) in self.stranded_roots().into_iter().rev() {
            if !self.is_reached(self.link(link).to) {
                self.self_sustaining.insert(root, link);
                self.spread(&[root], excuses);
            }
        }
        self.forget_idle_bookkeeping();
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn spread(&mut self, roots: &[u32], excuses: Option<Excuses<'_>>) {
        // The second queue has the ways that are allowed.
        let mut queues = [VecDeque::new(), VecDeque::new()];
        let is_excused =
            |model: &Self, node, how| excuses.is_some_and(|e| e.cover(model, node, how));
        for &root in roots {
            let (node, how) = (self.graph.roots[root as usize].node, Reached::Root(root));
            queues[usize::from(is_excused(self, node, how))].push_back((node, how));
        }
        while let Some(queue) = queues.iter().position(|queue| !queue.is_empty()) {
            let next = queues[queue].pop_front().filter(|&(node, _)| !self.is_reached(node));
            let Some((node, how)) = next else { continue };
            self.reached[node as usize] = how;
            self.order.push(node);
            if queue == 1 {
                self.excused[node as usize] = true;
            }
            for link in self.onward_links(node) {
                let (from, to) = (self.link(link).from, self.link(link).to);
                let holds = match self.hold(link) {
                    Hold::Weak => false,
                    Hold::Ephemeron(key) => self.is_reached(key) && self.is_reached(from),
                    Hold::Strong | Hold::Root(_) => true,
                };
                if holds && !self.is_reached(to) {
                    let how = Reached::Link(link);
                    queues[usize::from(is_excused(self, to, how))].push_back((to, how));
                }
            }
        }
    }

    /// The stored roots that no outside root leads to, with their links. None of them leads to a later
    /// one, so searching from the last one first blames the root that keeps the others alive.
    #[cfg_attr(not(debug_assertions), inline)]
    fn stranded_roots(&self) -> Vec<(u32, u32)> {
        let mut seen: Vec<_> = self.reached.iter().map(|&how| how != Reached::No).collect();
        let (mut stranded, mut pending) = (Vec::new(), Vec::new());
        for link in 0..self.links.len() as u32 {
            let (Hold::Root(root), to) = (self.hold(link), self.link(link).to) else { continue };
            if !seen[to as usize] {
                stranded.push((root, link));
                pending.push(to);
            }
            while let Some(node) = pending.pop() {
                if std::mem::replace(&mut seen[node as usize], true) {
                    continue;
                }
                let holds = |&link: &u32| match self.hold(link) {
                    Hold::Weak => false,
                    Hold::Ephemeron(key) => {
                        seen[key as usize] && seen[self.link(link).from as usize]
                    }
                    Hold::Strong | Hold::Root(_) => true,
                };
                pending.extend(self.onward_links(node).filter(holds).map(|l| self.link(l).to));
            }
        }
        stranded
    }

    /// Leaves out the library's own objects, but for those that lead to something of the user's.
    #[cfg_attr(not(debug_assertions), inline)]
    fn forget_idle_bookkeeping(&mut self) {
        let mut is_idle = vec![false; self.reached.len()];
        for &node in &self.order {
            is_idle[node as usize] = match (self.role(node), self.reached[node as usize]) {
                (Role::Storage(_), Reached::Link(link)) => is_idle[self.link(link).from as usize],
                (role, _) => role::is_bookkeeping(role),
            };
        }
        for &node in self.order.iter().rev() {
            let has_site = |link| self.call(link).site.is_some();
            if is_idle[node as usize] && !self.onward_links(node).any(has_site) {
                continue;
            }
            is_idle[node as usize] = false;
            if let Reached::Link(link) = self.reached[node as usize] {
                is_idle[self.link(link).from as usize] = false;
                is_idle[self.before(link) as usize] = false;
            }
        }
        for &node in self.order.iter().filter(|&&node| is_idle[node as usize]) {
            self.reached[node as usize] = Reached::No;
        }
        self.order.retain(|&node| !is_idle[node as usize]);
    }
}

impl Excuses<'_> {
    /// Whether `node` is new, and `how` is a way to it that the check allows.
    #[cfg_attr(not(debug_assertions), inline)]
    fn cover(self, model: &Model, node: u32, how: Reached) -> bool {
        let is_allowed_root = |root: u32| match model.graph.roots[root as usize].kind {
            RootKind::Handle(site) => self.allowed.has_line(site),
            RootKind::Singleton | RootKind::Finalizer => false,
        };
        self.is_new[node as usize]
            && match how {
                Reached::No => false,
                Reached::Root(root) => is_allowed_root(root),
                Reached::Link(link) => {
                    self.replacements.contains(&link)
                        || model.is_excused(model.link(link).from)
                        || model.is_excused(model.before(link))
                        || model.call(link).site.is_some_and(|site| self.allowed.has_line(site))
                        || matches!(model.hold(link), Hold::Root(root) if is_allowed_root(root))
                }
            }
    }
}
