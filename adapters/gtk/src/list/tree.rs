//! A tree as a flat list of the nodes whose ancestors are all expanded.
//!
//! GTK's `TreeListModel` forgets a row's object and its expansion whenever that row moves, so it cannot
//! keep them through a sort. Here each list of children is mapped to nodes, which a live view keeps
//! however their items move, and a node's place in the old flat list gives its object to the new one.
//! An item that is taken out and put back in one update gets a new node, which stands for its old one.

use std::cell::Cell;
use std::collections::HashMap;

use ephemeron::reactive::{Computed, Effect, ListView, LiveList, Property, untracked};
use ephemeron::{Delegate, Gc, GcCell, GcRefCell, Mutation, Trace, adapter, closure};

use super::store::Store;
use super::update::{Span, Update};

type LiveNodes<'gc, T> = ListView<'gc, Gc<'gc, Node<'gc, T>>>;
type Nodes<'gc, T> = Gc<'gc, Vec<Gc<'gc, Node<'gc, T>>>>;

#[derive(Trace)]
pub(super) struct Tree<'gc, T> {
    /// The rows as they should be, and as GTK has been told of them.
    latest: Computed<'gc, Nodes<'gc, T>>,
    shown: GcCell<'gc, Nodes<'gc, T>>,
}

/// What the nodes of a tree share.
#[derive(Trace)]
struct Shape<'gc, T> {
    children: Delegate<'gc, T, ListView<'gc, T>>,
    /// Changes when any node is expanded or folded, which spares each node a property.
    toggled: Property<'gc, ()>,
}

#[derive(Trace)]
pub(super) struct Node<'gc, T> {
    pub(super) item: T,
    pub(super) depth: u32,
    shape: Gc<'gc, Shape<'gc, T>>,
    /// `None` while it is folded, so that folding lets go of all that is below.
    below: GcCell<'gc, Option<Gc<'gc, Level<'gc, T>>>>,
    /// The node that is shown for it, usually itself. `None` until its level has been read.
    stands_for: GcCell<'gc, Option<Gc<'gc, Self>>>,
    /// Set only while its level is being read.
    has_left: Cell<bool>,
    /// Its index when it was last shown.
    index: Cell<usize>,
}

/// The roots, or the children of one expanded node.
#[derive(Trace)]
struct Level<'gc, T> {
    live: Computed<'gc, LiveNodes<'gc, T>>,
    last_read: GcRefCell<'gc, Vec<Gc<'gc, Node<'gc, T>>>>,
}

impl<'gc, T: Trace<'gc> + Clone> Tree<'gc, T> {
    /// `changed` is invoked, as an effect of `owner`, when there is something to catch up with.
    #[track_caller]
    pub(super) fn new<O: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        roots: ListView<'gc, T>,
        children: Delegate<'gc, T, ListView<'gc, T>>,
        changed: Delegate<'gc, ()>,
    ) -> Gc<'gc, Self> {
        let toggled = Property::with_equality(mc, (), |(), ()| false).named("expanded");
        let roots = Node::of_all(mc, mc.alloc(Shape { children, toggled }), roots, 0);
        let roots = Level::new(mc, closure!(mc, [roots], |_, ()| roots));
        let flatten = closure!(mc, [roots, toggled], |mc, ()| {
            toggled.get(mc);
            let (mut rows, mut levels) = (Vec::new(), vec![roots.read(mc).into_iter()]);
            while let Some(level) = levels.last_mut() {
                if let Some(node) = level.next() {
                    rows.push(node);
                    levels.extend(node.below.get().map(|it| it.read(mc).into_iter()));
                } else {
                    levels.pop();
                }
            }
            mc.alloc(rows)
        });
        let latest = Computed::with_equality(mc, flatten, |_, _| false).named("tree");
        let this = mc.alloc(Self { latest, shown: GcCell::new(latest.peek(mc)) });
        this.shown.get().iter().enumerate().for_each(|(index, node)| node.index.set(index));
        let watch = closure!(mc, [this, changed], |mc, ()| {
            if !Gc::ptr_eq(this.latest.get(mc), this.shown.get()) {
                changed.invoke(mc, &());
            }
        });
        Effect::new(mc, owner, watch).named(mc, "tree");
        this
    }

    pub(super) fn len(&self) -> usize {
        self.shown.get().len()
    }

    pub(super) fn node(&self, index: usize) -> Option<Gc<'gc, Node<'gc, T>>> {
        self.shown.get().get(index).copied()
    }

    pub(super) fn is_up_to_date(&self, mc: &Mutation<'gc>) -> bool {
        Gc::ptr_eq(self.latest.get(mc), self.shown.get())
    }

    pub(super) fn catch_up(&self, mc: &Mutation<'gc>, store: &Store) {
        let new = self.latest.peek(mc);
        let old = self.shown.replace(mc, new);
        new.iter().enumerate().for_each(|(index, node)| node.index.set(index));
        let is_same = |(a, b): &(&Gc<'gc, _>, &Gc<'gc, _>)| Gc::ptr_eq(**a, **b);
        let start = old.iter().zip(new.iter()).take_while(is_same).count();
        let (old, new) = (&old[start..], &new[start..]);
        let end = old.iter().rev().zip(new.iter().rev()).take_while(is_same).count();

        let mut update = Update::new(store);
        let span = Span { index: start, removed: old.len() - end, added: new.len() - end };
        update.rearrange(span, |offset| {
            let to = old[offset].index.get().checked_sub(start)?;
            Gc::ptr_eq(*new.get(to)?, old[offset]).then_some(to)
        });
        update.announce();
    }
}

impl<'gc, T: Trace<'gc> + Clone> Level<'gc, T> {
    fn new(mc: &Mutation<'gc>, nodes: Delegate<'gc, (), LiveNodes<'gc, T>>) -> Gc<'gc, Self> {
        let live = Computed::with_equality(mc, nodes, |_, _| false).named("children");
        mc.alloc(Self { live, last_read: GcRefCell::default() })
    }

    /// The nodes to show.
    fn read(&self, mc: &Mutation<'gc>) -> Vec<Gc<'gc, Node<'gc, T>>> {
        let mut nodes = self.live.get(mc).to_vec(mc);
        let mut left = HashMap::new();
        if nodes.iter().any(|node| node.stands_for.get().is_none()) {
            let before = self.last_read.borrow();
            before.iter().for_each(|node| node.has_left.set(true));
            nodes.iter().filter_map(|it| it.stands_for.get()).for_each(|it| it.has_left.set(false));
            let gone = before.iter().filter(|node| node.has_left.take());
            left.extend(gone.filter_map(|&node| Some((adapter::address_of(&node.item)?, node))));
        }
        for node in &mut nodes {
            *node = node.stands_for.get().unwrap_or_else(|| {
                let address = (!left.is_empty()).then(|| adapter::address_of(&node.item)).flatten();
                let shown = address.and_then(|it| left.remove(&it)).unwrap_or(*node);
                node.stands_for.set(mc, Some(shown));
                shown
            });
        }
        self.last_read.replace(mc, nodes.clone());
        nodes
    }
}

impl<'gc, T: Trace<'gc> + Clone> Node<'gc, T> {
    fn of_all(
        mc: &Mutation<'gc>,
        shape: Gc<'gc, Shape<'gc, T>>,
        items: ListView<'gc, T>,
        depth: u32,
    ) -> LiveNodes<'gc, T> {
        let node = closure!(mc, [shape], |mc, item: &T| {
            let (below, stands_for) = (GcCell::new(None), GcCell::new(None));
            let (has_left, index) = (Cell::new(false), Cell::new(0));
            mc.alloc(Node { item: item.clone(), depth, shape, below, stands_for, has_left, index })
        });
        items.map(mc, node)
    }

    /// The item's children. What the program's function reads is tracked.
    pub(super) fn children(&self, mc: &Mutation<'gc>) -> ListView<'gc, T> {
        self.shape.children.invoke(mc, &self.item)
    }

    pub(super) fn is_expanded(&self, mc: &Mutation<'gc>) -> bool {
        self.shape.toggled.get(mc);
        self.below.get().is_some()
    }

    pub(super) fn set_expanded(this: Gc<'gc, Self>, mc: &Mutation<'gc>, is_expanded: bool) {
        if is_expanded == untracked(mc, || this.is_expanded(mc)) {
            return;
        }
        let below = is_expanded.then(|| {
            let nodes = closure!(mc, [this], |mc, ()| {
                Node::of_all(mc, this.shape, this.children(mc), this.depth + 1)
            });
            Level::new(mc, nodes)
        });
        this.below.set(mc, below);
        this.shape.toggled.set(mc, ());
    }
}
