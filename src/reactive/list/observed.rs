//! An `ObservableProperty` or `ObservableList` as a source of the graph.

use std::cell::Cell;

use crate::{Gc, Local, Mutation, Trace};
use ephemeron_gc::internal::Callee;

use super::observable::{Phase, Watchers};
use crate::ObservableList;
use crate::reactive::graph::{self, AnyNode, Behavior, Description, Kind, Node};

/// The body of the node that stands for an observable, for as long as any reader holds it.
#[derive(Trace)]
#[trace(role = Storage("{dependency}"))]
pub(crate) struct Observed {
    kind: &'static str,
    /// The announcements that effects are waiting for. One may have begun before this was made.
    holds: Cell<usize>,
}

impl Behavior<'_> for Observed {
    fn describe(&self) -> Description {
        Description::new(self.kind, None)
    }
}

impl Observed {
    /// Makes the node among `watchers` a source of the run in progress.
    #[track_caller]
    pub(crate) fn track<'gc>(
        mc: &Mutation<'gc>,
        watchers: &Watchers<'gc, Phase, Local>,
        kind: &'static str,
    ) {
        graph::track(mc, Self::node(mc, watchers, kind));
    }

    /// The node among `watchers`, which is made if there is none.
    #[track_caller]
    pub(super) fn node<'gc>(
        mc: &Mutation<'gc>,
        watchers: &Watchers<'gc, Phase, Local>,
        kind: &'static str,
    ) -> AnyNode<'gc> {
        Node::erase(watchers.targets::<Node<'gc, Self>>(mc).next().unwrap_or_else(|| {
            let node = Node::new(mc, Kind::Source, Self { kind, holds: Cell::new(0) });
            watchers.add(mc, node, Callee::method(mc, node, Self::follow));
            node
        }))
    }

    fn follow<'gc>(node: Gc<'gc, Node<'gc, Self>>, mc: &Mutation<'gc>, phase: &Phase) {
        let holds = &node.body.holds;
        match phase {
            Phase::Changed => {
                holds.set(holds.get() + 1);
                node.graph.hold();
                node.advance();
                node.graph.notify_readers(mc, Node::erase(node));
            }
            Phase::Announced if holds.get() > 0 => {
                holds.set(holds.get() - 1);
                node.graph.resume(mc);
            }
            Phase::Announced => {}
        }
    }
}

impl<'gc, T> ObservableList<'gc, T> {
    /// Makes the running effect or computed value depend on every change to this list.
    #[track_caller]
    pub fn track(&self, mc: &Mutation<'gc>) {
        graph::track(mc, Observed::node(mc, &self.graph, "`ObservableList`"));
    }

    /// [Borrows](Self::borrow) the items, on which the running effect or computed value then
    /// depends. Effects run after the list's own handlers.
    #[track_caller]
    pub fn read(&self, mc: &Mutation<'gc>) -> crate::GcRef<'_, Vec<T>> {
        self.track(mc);
        self.borrow()
    }
}
