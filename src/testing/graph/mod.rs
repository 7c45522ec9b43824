//! The heap in the user's terms: a [`Model`] of its objects, the shortest way to each, and what the
//! checks read from that. Nothing here touches a heap or gives a verdict.
//!
//! The library's own objects are known only by the [`Role`] that each declares.
//! Events, tables, delegates and weak pointers have objects of their own. One that has a single
//! holder is folded into it, so that its pointers appear to leave the user's field.

pub(crate) mod allowed;
pub(crate) mod causes;
mod kind;
pub(crate) mod names;
pub(crate) mod registrations;
pub(crate) mod replaced;
pub(crate) mod role;
mod search;
mod subscription;

use std::ops::Range;

use ephemeron_gc::internal::Site;
use ephemeron_gc::internal::graph::{Call, Graph, GraphRoot, Hold, Label, RootKind};
use rustc_hash::FxHashMap;

use allowed::Allowed;
use replaced::Replaceable;
use role::Role;
use search::Excuses;

pub(crate) use kind::Description;
pub use kind::LeakKind;
pub use subscription::SubscriptionInfo;

/// A pointer between two objects that are not folded.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub(crate) from: u32,
    pub(crate) to: u32,
    /// The edge that leaves `from`, and the edge that arrives at `to`.
    outer: u32,
    inner: u32,
}

/// The last step of a shortest way to an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reached {
    No,
    Root(u32),
    Link(u32),
}

pub(crate) struct Model {
    pub(crate) graph: Graph,
    /// What to call each type.
    names: Vec<String>,
    pub(crate) links: Vec<Link>,
    link_ends: Vec<u32>,
    /// The ephemeron links that depend on each key.
    by_key: FxHashMap<u32, Vec<u32>>,
    /// For each folded node, its holder and the edge that leaves the holder.
    folded: FxHashMap<u32, (u32, u32)>,
    folded_bytes: FxHashMap<u32, usize>,
    pub(crate) reached: Vec<Reached>,
    /// The reachable nodes, each after all that its shortest way depends on.
    pub(crate) order: Vec<u32>,
    /// Whether the check allows each node. It is empty if the check allows nothing.
    pub(crate) excused: Vec<bool>,
    /// For each root that only keeps itself, the link that stores it.
    pub(crate) self_sustaining: FxHashMap<u32, u32>,
}

impl Model {
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn new(graph: Graph) -> Self {
        Self::since_checkpoint(graph, &[], &Allowed::default(), &Replaceable::default())
    }

    /// A new delegate in an old holder is not folded, because it may be the leak.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn since_checkpoint(
        mut graph: Graph,
        is_new: &[bool],
        allowed: &Allowed,
        earlier: &Replaceable,
    ) -> Self {
        role::index_members(&mut graph);
        let types = std::iter::zip(&graph.roles, &graph.type_names);
        let mut model = Self {
            names: types.map(|(&role, name)| role::shown_name(role, name)).collect(),
            links: Vec::with_capacity(graph.edges.len()),
            link_ends: Vec::with_capacity(graph.nodes.len()),
            by_key: FxHashMap::default(),
            folded: FxHashMap::default(),
            folded_bytes: FxHashMap::default(),
            reached: vec![Reached::No; graph.nodes.len()],
            order: Vec::new(),
            excused: Vec::new(),
            self_sustaining: FxHashMap::default(),
            graph,
        };
        model.fold(is_new);
        let replacements = &earlier.replacements(&model, is_new);
        let has_excuses = !allowed.excuses_nothing() || !replacements.is_empty();
        model.search(has_excuses.then_some(Excuses { allowed, replacements, is_new }));
        model
    }

    pub(crate) fn role(&self, node: u32) -> Role {
        self.graph.roles[self.type_index(node) as usize]
    }

    pub(crate) fn type_index(&self, node: u32) -> u32 {
        self.graph.nodes[node as usize].type_index
    }

    pub(crate) fn name(&self, node: u32) -> &str {
        self.name_of_type(self.type_index(node))
    }

    pub(crate) fn name_of_type(&self, type_index: u32) -> &str {
        &self.names[type_index as usize]
    }

    /// The compiler's name, which tells namesakes apart and is not for showing.
    pub(crate) fn type_name(&self, node: u32) -> &'static str {
        self.graph.type_names[self.type_index(node) as usize]
    }

    /// The line that made it, if it is an effect, a task or the like.
    pub(crate) fn made_at(&self, node: u32) -> Option<Site> {
        self.graph.origins.get(&node).copied()
    }

    /// The way to a pointer, such as `tabs[2].page`.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn field(&self, path: &[Label]) -> String {
        names::field(&self.graph, path)
    }

    pub(crate) fn is_excused(&self, node: u32) -> bool {
        self.excused.get(node as usize) == Some(&true)
    }

    /// The bytes of its cell, and those that it owns outside the heap.
    pub(crate) fn own_size(&self, node: u32) -> usize {
        let node = &self.graph.nodes[node as usize];
        node.cell.saturating_add(node.owned)
    }

    /// Its own bytes and those of the nodes folded into it.
    pub(crate) fn size(&self, node: u32) -> usize {
        self.own_size(node).saturating_add(self.folded_bytes.get(&node).copied().unwrap_or(0))
    }

    pub(crate) fn is_reached(&self, node: u32) -> bool {
        self.reached[node as usize] != Reached::No
    }

    /// The reachable node at `address`.
    pub(crate) fn find(&self, address: usize) -> Option<u32> {
        let node = self.graph.nodes.iter().position(|node| node.address == address)? as u32;
        self.is_reached(node).then_some(node)
    }

    pub(crate) fn links_of(&self, node: u32) -> Range<u32> {
        let start = node.checked_sub(1).map_or(0, |before| self.link_ends[before as usize]);
        start..self.link_ends[node as usize]
    }

    pub(crate) fn links_keyed_by(&self, key: u32) -> &[u32] {
        self.by_key.get(&key).map_or(&[], Vec::as_slice)
    }

    /// The links that depend on `node`: its own, and those that it is the key of.
    pub(crate) fn onward_links(&self, node: u32) -> impl Iterator<Item = u32> {
        self.links_of(node).chain(self.links_keyed_by(node).iter().copied())
    }

    pub(crate) fn link(&self, link: u32) -> Link {
        self.links[link as usize]
    }

    pub(crate) fn hold(&self, link: u32) -> Hold {
        self.graph.edges[self.link(link).inner as usize].hold
    }

    pub(crate) fn call(&self, link: u32) -> Call {
        self.graph.call(self.link(link).inner)
    }

    pub(crate) fn path(&self, link: u32) -> &[Label] {
        let Link { from, outer, .. } = self.link(link);
        if role::is_foldable(self.role(from)) { &[] } else { self.graph.path(outer) }
    }

    /// Whether both ends of the link, and its key if it has one, are reachable.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn is_live(&self, link: u32) -> bool {
        let Link { from, to, .. } = self.link(link);
        let key = if let Hold::Ephemeron(key) = self.hold(link) { key } else { from };
        [from, to, key].into_iter().all(|node| self.is_reached(node))
    }

    /// The object that has the folded `node`, and the field.
    pub(crate) fn holder(&self, node: u32) -> Option<(u32, &[Label])> {
        self.folded.get(&node).map(|&(holder, edge)| (holder, self.graph.path(edge)))
    }

    pub(crate) fn folded_nodes(&self) -> impl Iterator<Item = u32> {
        self.folded.keys().copied()
    }

    /// The object and field that the user would say have `node`, if that object is reachable.
    pub(crate) fn reached_holder(&self, node: u32) -> Option<(u32, &[Label])> {
        let (holder, field) = self.holder(node).unwrap_or((node, &[]));
        self.is_reached(holder).then(|| self.outermost(holder, field))
    }

    /// Returns `node` and `field`. If `node` is storage that several objects share, it returns the
    /// object and field through which the shortest path reaches that storage.
    pub(crate) fn outermost<'a>(&'a self, node: u32, field: &'a [Label]) -> (u32, &'a [Label]) {
        match (self.role(node), self.reached[node as usize]) {
            (Role::Storage(_), Reached::Link(link)) => (self.link(link).from, self.path(link)),
            _ => (node, field),
        }
    }

    /// Maps each manager's record of a source, and the list in it, to that record.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn attachments(&self) -> FxHashMap<u32, u32> {
        let mut attachments = FxHashMap::default();
        for &node in &self.order {
            let Role::Attachment { list } = self.role(node) else { continue };
            attachments.insert(node, node);
            let lists = self.links_of(node).filter(|&l| self.path(l) == [Label::Field(list)]);
            attachments.extend(lists.map(|link| (self.link(link).to, node)));
        }
        attachments
    }

    /// The reachable objects that the user made, without those that the library keeps for itself.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn user_objects(&self) -> impl Iterator<Item = u32> {
        let mut hidden = self.attachments();
        let own_roots = self.graph.roots.iter().filter(|root| self.is_own(root));
        hidden.extend(own_roots.map(|root| (root.node, root.node)));
        self.order.iter().copied().filter(move |&node| {
            !hidden.contains_key(&node) && !role::is_bookkeeping(self.role(node))
        })
    }

    /// Whether it is a singleton of the library's, or the cached delegate of a static function.
    pub(crate) fn is_own(&self, root: &GraphRoot) -> bool {
        root.kind == RootKind::Singleton && self.role(root.node) != Role::User
    }

    /// The roots that lie outside the heap, and the stored roots that keep their own holders alive.
    /// A root of the library's is included only if a path starts at it.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn outer_roots(&self) -> impl Iterator<Item = (u32, &GraphRoot)> {
        (0..).zip(&self.graph.roots).filter(|(number, root)| {
            let matters =
                !self.is_own(root) || self.reached[root.node as usize] == Reached::Root(*number);
            matters && (!root.is_stored || self.self_sustaining.contains_key(number))
        })
    }

    /// The edges of `from`, without those that lead from a property's listeners back to their holder.
    #[cfg_attr(not(debug_assertions), inline)]
    fn forward_edges(&self, from: u32) -> impl DoubleEndedIterator<Item = u32> {
        let role = self.role(from);
        self.graph.edges_of(from).filter(move |&edge| match role {
            Role::Group { back } => self.graph.path(edge) != [Label::Field(back)],
            Role::Delegate => {
                !matches!(self.role(self.graph.edges[edge as usize].to), Role::Group { .. })
            }
            _ => true,
        })
    }

    #[cfg_attr(not(debug_assertions), inline)]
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
            .map(|(node, holders)| holders == 1 && role::is_foldable(self.role(node)))
            .collect()
    }

    #[cfg_attr(not(debug_assertions), inline)]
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
                        let size = self.own_size(edge.to);
                        let bytes = self.folded_bytes.entry(from).or_default();
                        *bytes = bytes.saturating_add(size);
                        pending.extend(self.forward_edges(edge.to).rev());
                    }
                }
            }
            self.link_ends.push(self.links.len() as u32);
        }
    }

    /// The object before `link.to` on its path. For a table's value, that is the key.
    pub(crate) fn before(&self, link: u32) -> u32 {
        if let Hold::Ephemeron(key) = self.hold(link) { key } else { self.link(link).from }
    }
}
