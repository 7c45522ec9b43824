//! The heap in the user's terms, and the shortest way to each object.
//!
//! Events, tables, delegates and weak pointers have objects of their own. One that has a single
//! holder is folded into it, so that its pointers appear to leave the user's field.

use std::collections::VecDeque;
use std::ops::Range;

use ephemeron_gc::internal::graph::{Call, Graph, GraphRoot, Hold, Label, RootKind};
use rustc_hash::FxHashMap;

use super::role::Role;

/// A pointer between two objects that are not folded.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub(super) from: u32,
    pub(super) to: u32,
    /// The edge that leaves `from`, and the edge that arrives at `to`.
    outer: u32,
    inner: u32,
}

/// The last step of a shortest way to an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reached {
    No,
    Root(u32),
    Link(u32),
}

pub(super) struct Model {
    pub(super) graph: Graph,
    types: Vec<(Role, String)>,
    pub(super) links: Vec<Link>,
    link_ends: Vec<u32>,
    /// The ephemeron links that depend on each key.
    by_key: FxHashMap<u32, Vec<u32>>,
    /// For each folded node, its holder and the edge that leaves the holder.
    folded: FxHashMap<u32, (u32, u32)>,
    folded_bytes: FxHashMap<u32, usize>,
    pub(super) reached: Vec<Reached>,
    /// The reachable nodes, each after all that its shortest way depends on.
    pub(super) order: Vec<u32>,
    /// For each root that only keeps itself, the link that stores it.
    pub(super) self_sustaining: FxHashMap<u32, u32>,
}

impl Model {
    pub(super) fn new(graph: Graph) -> Self {
        Self::with_new_objects(graph, &[])
    }

    /// A new delegate in an old holder is not folded, because it may be the leak.
    pub(super) fn with_new_objects(graph: Graph, is_new: &[bool]) -> Self {
        let mut model = Self {
            types: graph.type_names.iter().map(|name| Role::of(name)).collect(),
            links: Vec::with_capacity(graph.edges.len()),
            link_ends: Vec::with_capacity(graph.nodes.len()),
            by_key: FxHashMap::default(),
            folded: FxHashMap::default(),
            folded_bytes: FxHashMap::default(),
            reached: vec![Reached::No; graph.nodes.len()],
            order: Vec::new(),
            self_sustaining: FxHashMap::default(),
            graph,
        };
        model.fold(is_new);
        model.search();
        model
    }

    pub(super) fn role(&self, node: u32) -> Role {
        self.types[self.type_index(node) as usize].0
    }

    pub(super) fn type_index(&self, node: u32) -> u32 {
        self.graph.nodes[node as usize].type_index
    }

    pub(super) fn name(&self, node: u32) -> &str {
        &self.types[self.type_index(node) as usize].1
    }

    pub(super) fn own_size(&self, node: u32) -> usize {
        self.graph.nodes[node as usize].size
    }

    /// The bytes of its cell and of those folded into it.
    pub(super) fn size(&self, node: u32) -> usize {
        self.own_size(node) + self.folded_bytes.get(&node).unwrap_or(&0)
    }

    pub(super) fn is_reached(&self, node: u32) -> bool {
        self.reached[node as usize] != Reached::No
    }

    /// The reachable node at `address`.
    pub(super) fn find(&self, address: usize) -> Option<u32> {
        let node = self.graph.nodes.iter().position(|node| node.address == address)? as u32;
        self.is_reached(node).then_some(node)
    }

    pub(super) fn links_of(&self, node: u32) -> Range<u32> {
        let start = node.checked_sub(1).map_or(0, |before| self.link_ends[before as usize]);
        start..self.link_ends[node as usize]
    }

    pub(super) fn links_keyed_by(&self, key: u32) -> &[u32] {
        self.by_key.get(&key).map_or(&[], Vec::as_slice)
    }

    pub(super) fn link(&self, link: u32) -> Link {
        self.links[link as usize]
    }

    pub(super) fn hold(&self, link: u32) -> Hold {
        self.graph.edges[self.link(link).inner as usize].hold
    }

    pub(super) fn call(&self, link: u32) -> Call {
        self.graph.call(self.link(link).inner)
    }

    pub(super) fn path(&self, link: u32) -> &[Label] {
        let Link { from, outer, .. } = self.link(link);
        if self.role(from).is_plumbing() { &[] } else { self.graph.path(outer) }
    }

    /// Whether both ends of the link, and its key if it has one, are reachable.
    pub(super) fn is_live(&self, link: u32) -> bool {
        let Link { from, to, .. } = self.link(link);
        let key = if let Hold::Ephemeron(key) = self.hold(link) { key } else { from };
        [from, to, key].into_iter().all(|node| self.is_reached(node))
    }

    /// The object that has the folded `node`, and the field.
    pub(super) fn holder(&self, node: u32) -> Option<(u32, &[Label])> {
        self.folded.get(&node).map(|&(holder, edge)| (holder, self.graph.path(edge)))
    }

    /// Maps each manager's record of a source, and the list in it, to that record.
    pub(super) fn attachments(&self) -> FxHashMap<u32, u32> {
        let mut attachments = FxHashMap::default();
        for &node in self.order.iter().filter(|&&node| self.role(node) == Role::Attachment) {
            attachments.insert(node, node);
            let lists =
                self.links_of(node).filter(|&l| self.path(l) == [Label::Field("listeners")]);
            attachments.extend(lists.map(|link| (self.link(link).to, node)));
        }
        attachments
    }

    /// The reachable objects that the user made, without those that the library keeps for itself.
    pub(super) fn user_objects(&self) -> impl Iterator<Item = u32> {
        let mut hidden = self.attachments();
        let own_roots = self.graph.roots.iter().filter(|root| self.is_own(root));
        hidden.extend(own_roots.map(|root| (root.node, root.node)));
        self.order.iter().copied().filter(move |node| !hidden.contains_key(node))
    }

    /// Whether it is a singleton of the library's, or the cached delegate of a static function.
    fn is_own(&self, root: &GraphRoot) -> bool {
        root.kind == RootKind::Singleton && self.role(root.node) != Role::User
    }

    /// The roots that keep objects from outside the heap, or that nothing else keeps. Of the
    /// library's own, only those that own subscriptions matter.
    pub(super) fn outer_roots(&self) -> impl Iterator<Item = (u32, &GraphRoot)> {
        (0..).zip(&self.graph.roots).filter(|(number, root)| {
            let matters = !self.is_own(root) || self.by_key.contains_key(&root.node);
            matters && (!root.is_stored || self.self_sustaining.contains_key(number))
        })
    }

    /// The edges of `from`, but for those by which a property's list finds what holds it.
    fn forward_edges(&self, from: u32) -> impl DoubleEndedIterator<Item = u32> {
        let role = self.role(from);
        self.graph.edges_of(from).filter(move |&edge| match role {
            Role::Group => self.graph.path(edge) != [Label::Field("directory")],
            Role::Delegate => self.role(self.graph.edges[edge as usize].to) != Role::Group,
            _ => true,
        })
    }

    fn foldable(&self, is_new: &[bool]) -> Vec<bool> {
        let graph = &self.graph;
        let mut holders = vec![0_u8; graph.nodes.len()];
        let mut add = |node: u32, count| {
            holders[node as usize] = holders[node as usize].saturating_add(count);
        };
        graph.roots.iter().for_each(|root| add(root.node, 2));
        let is_new = |node: u32| is_new.get(node as usize) == Some(&true);
        for from in 0..graph.nodes.len() as u32 {
            for edge in self.forward_edges(from).map(|edge| &graph.edges[edge as usize]) {
                let stands_out =
                    is_new(edge.to) && !is_new(from) && self.role(edge.to) == Role::Delegate;
                match edge.hold {
                    Hold::Strong if !stands_out => add(edge.to, 1),
                    Hold::Weak => {}
                    Hold::Ephemeron(key) => [key, edge.to].into_iter().for_each(|n| add(n, 2)),
                    _ => add(edge.to, 2),
                }
            }
        }
        (0..)
            .zip(holders)
            .map(|(node, holders)| holders == 1 && self.role(node).is_plumbing())
            .collect()
    }

    fn fold(&mut self, is_new: &[bool]) {
        let (foldable, mut pending) = (self.foldable(is_new), Vec::new());
        for from in 0..self.graph.nodes.len() as u32 {
            let own = if foldable[from as usize] { 0..0 } else { self.graph.edges_of(from) };
            for outer in own {
                pending.push(outer);
                while let Some(inner) = pending.pop() {
                    let edge = self.graph.edges[inner as usize];
                    if !foldable[edge.to as usize] {
                        if let Hold::Ephemeron(key) = edge.hold {
                            self.by_key.entry(key).or_default().push(self.links.len() as u32);
                        }
                        self.links.push(Link { from, to: edge.to, outer, inner });
                    } else if edge.hold == Hold::Strong {
                        self.folded.insert(edge.to, (from, outer));
                        *self.folded_bytes.entry(from).or_default() += self.own_size(edge.to);
                        pending.extend(self.forward_edges(edge.to).rev());
                    }
                }
            }
            self.link_ends.push(self.links.len() as u32);
        }
    }

    /// A root that is stored in an object counts as a pointer from it, since that tells the user
    /// more. Those that are left over afterwards keep their own holders alive.
    fn search(&mut self) {
        let roots: Vec<_> = self.outer_roots().map(|(number, _)| number).collect();
        self.spread(&roots);
        for (root, link) in self.stranded_roots().into_iter().rev() {
            if !self.is_reached(self.link(link).to) {
                self.self_sustaining.insert(root, link);
                self.spread(&[root]);
            }
        }
    }

    /// Breadth first. An ephemeron's value is reached with the later of its table and its key.
    fn spread(&mut self, roots: &[u32]) {
        let (mut reached, mut order) =
            (std::mem::take(&mut self.reached), std::mem::take(&mut self.order));
        let start = |&root: &u32| (self.graph.roots[root as usize].node, Reached::Root(root));
        let mut queue: VecDeque<_> = roots.iter().map(start).collect();
        while let Some((node, how)) = queue.pop_front() {
            if reached[node as usize] != Reached::No {
                continue;
            }
            reached[node as usize] = how;
            order.push(node);
            let is_reached = |node: u32| reached[node as usize] != Reached::No;
            for link in self.links_of(node).chain(self.links_keyed_by(node).iter().copied()) {
                let Link { from, to, .. } = self.link(link);
                let holds = match self.hold(link) {
                    Hold::Weak => false,
                    Hold::Ephemeron(key) => is_reached(key) && is_reached(from),
                    Hold::Strong | Hold::Root(_) => true,
                };
                if holds && !is_reached(to) {
                    queue.push_back((to, Reached::Link(link)));
                }
            }
        }
        (self.reached, self.order) = (reached, order);
    }

    /// Stored roots that nothing outside leads to, with their links. None leads to a later one, so
    /// the last is the cause and not an effect.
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
                if !std::mem::replace(&mut seen[node as usize], true) {
                    let own = self.links_of(node).filter(|&link| self.hold(link) != Hold::Weak);
                    pending.extend(own.map(|link| self.link(link).to));
                }
            }
        }
        stranded
    }

    /// The object before `link.to` on its path. For a table's value, that is the key.
    pub(super) fn before(&self, link: u32) -> u32 {
        if let Hold::Ephemeron(key) = self.hold(link) { key } else { self.link(link).from }
    }
}
