//! Which owners close with which.
//!
//! Each object that has a parent or a child has a node, which a table keeps for as long as the
//! object lives. A node holds its parent's node, and its object and children weakly. So no object
//! keeps another alive, and yet closing reaches a grandchild whose parent has been collected: what
//! is closed does not depend on when the collector ran.
//!
//! The nodes of collected ancestors would pile up above a live object, so now and then they are
//! bypassed. Everything here runs under the lock of the table of nodes.

use ephemeron_gc::internal::{
    self, Admitted, EphemeronArray, Identity, LazyArray, Retention, Writer,
};
use ephemeron_gc::{Gc, GcWeak, Mode, Mutation, Trace};

type Owner<'gc> = Gc<'gc, Identity>;
type Link<'gc, M> = Gc<'gc, Node<'gc, M>>;
type Nodes<'a, 'gc, M> = Writer<'a, 'gc, Identity, Link<'gc, M>, M>;

#[derive(Trace)]
#[trace(role = Index)]
pub(crate) struct Forest<'gc, M: Mode> {
    /// Its tag is the number of adoptions left before the next pruning.
    nodes: EphemeronArray<'gc, Identity, Link<'gc, M>, M>,
    parents: EphemeronArray<'gc, Node<'gc, M>, Link<'gc, M>, M>,
}

#[derive(Trace)]
#[trace(role = Index)]
struct Node<'gc, M: Mode> {
    object: GcWeak<'gc, Identity>,
    children: LazyArray<'gc, Node<'gc, M>, (), M>,
}

/// The fewest adoptions between two prunings.
const PRUNING_INTERVAL: usize = if cfg!(any(miri, fuzzing)) { 2 } else { 64 };

impl<'gc, M: Mode> Forest<'gc, M> {
    pub(crate) fn of(mc: &Mutation<'gc, M>) -> Gc<'gc, Self> {
        let make = || Self { nodes: table(mc), parents: table(mc) };
        internal::without_limit(mc, || internal::hidden_singleton(mc, 2, make))
    }

    /// Makes `parent` the one parent of `child`, unless either is closed. Returns what that closes.
    pub(crate) fn adopt(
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
            nodes.set_tag(nodes.tag().checked_sub(1).unwrap_or_else(|| {
                let live = self.nodes.snapshot(mc).map(|(item, _)| item.value);
                let prune = || live.map(|node| self.prune(mc, node)).count();
                internal::without_limit(mc, prune).max(PRUNING_INTERVAL) as u64
            }));
            Vec::new()
        })
    }

    /// Marks `owner` and its descendants as closed. Returns those that were open, parents first.
    pub(crate) fn close(&self, mc: &Mutation<'gc, M>, owner: Owner<'gc>) -> Vec<Owner<'gc>> {
        self.nodes.write(mc, |nodes| self.close_under(mc, nodes, owner))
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
        // A cycle that the walk could enter passes through the top, so this breaks it.
        self.set_parent(mc, top, None);
        let (mut closed, mut stack) = (Vec::new(), vec![top]);
        while let Some(node) = stack.pop() {
            let first_child = stack.len();
            stack.extend(node.children.snapshot(mc).filter_map(|(item, _)| item.key));
            stack[first_child..].reverse();
            if let Some(object) = node.object.upgrade(mc) {
                nodes.remove_newest(object);
                closed.extend(internal::mark_closed(mc, object).then_some(object));
            }
        }
        closed
    }

    /// The steps that can fail come first, so that a full heap changes nothing.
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

impl<'gc, M: Mode> Node<'gc, M> {
    fn of(
        mc: &Mutation<'gc, M>,
        nodes: &mut Nodes<'_, 'gc, M>,
        object: Owner<'gc>,
    ) -> Link<'gc, M> {
        if let Some((_, node)) = nodes.find_newest(object) {
            return node;
        }
        let node = Self { object: mc.downgrade_long(object), children: LazyArray::default() };
        let node = internal::alloc(mc, node, Admitted::thread_safe());
        nodes.push(Some(object), node);
        node
    }
}

fn table<'gc, K: ?Sized, V, M: Mode>(mc: &Mutation<'gc, M>) -> EphemeronArray<'gc, K, V, M>
where
    V: Trace<'gc> + Copy + Send + Sync,
{
    EphemeronArray::new(mc, Retention::UntilFreed, Admitted::thread_safe(), None)
}
