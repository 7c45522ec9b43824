//! Effects that wait for the frame loop.

use crate::{Gc, GcCell, GcRefCell, Mutation, Trace};

use super::Effect;
use super::graph::{AnyNode, Behavior, Description, Graph, Kind, Node};
use crate::{Event, EventView};

#[derive(Trace, Default)]
#[trace(role = Service("{deferred effects}"))]
pub(super) struct Frame<'gc> {
    /// Handles, so that waiting keeps no owner alive.
    due: GcRefCell<'gc, Vec<Effect<'gc>>>,
    flush_needed: Event<'gc, ()>,
    request: GcCell<'gc, Option<AnyNode<'gc>>>,
}

/// Raises `flush_needed` as an effect, since a push may not call listeners.
#[derive(Trace)]
#[trace(role = Service("{deferred effects}"))]
struct Request;

impl<'gc> Frame<'gc> {
    fn of(mc: &Mutation<'gc>) -> &'gc Self {
        Gc::get_ref(mc.singleton())
    }

    /// Allocates what [`add`](Self::add) needs.
    pub(super) fn prepare(mc: &Mutation<'gc>) {
        let request = &Self::of(mc).request;
        if request.get().is_none() {
            request.set(mc, Some(Node::erase(Node::new(mc, Kind::Effect, Request))));
        }
    }

    /// Keeps `effect` for the next flush. If it is the first, returns the node that asks for one.
    pub(super) fn add(mc: &Mutation<'gc>, effect: Effect<'gc>) -> Option<AnyNode<'gc>> {
        let frame = Self::of(mc);
        let mut due = frame.due.borrow_mut(mc);
        let is_first = due.is_empty();
        if due.len() == due.capacity() {
            // A program may draw no frames for a long time, and still open and close views.
            due.retain(|effect| effect.is_active(mc));
            let kept = due.len();
            due.reserve(kept);
        }
        due.push(effect);
        frame.request.get().filter(|_| is_first)
    }
}

impl<'gc> Behavior<'gc> for Request {
    fn describe(&self) -> Description {
        Description::new("event", None).named("flush_needed")
    }

    fn run(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>) {
        node.graph.untracked(|| Frame::of(mc).flush_needed.raise(mc, &()));
    }
}

/// Runs the [deferred effects](super::deferred_effect) that are due, each at most once. Call it
/// before drawing a frame.
///
/// One that becomes due after its turn, by its own write or another's, waits for the next flush.
/// Inside a batch or an effect, they run when that ends.
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
/// use ephemeron::reactive::{flush, flush_needed};
/// use std::cell::{Cell, RefCell};
///
/// #[derive(Trace)]
/// struct Ball<'gc> { x: Property<'gc, u32>, drawn: RefCell<Vec<u32>>, requests: Cell<u32> }
///
/// Heap::new().mutate(|mc| {
///     let x = Property::new(mc, 0);
///     let ball = mc.alloc(Ball { x, drawn: RefCell::default(), requests: Cell::new(0) });
///     flush_needed(mc).listen(mc, ball, |ball, _, ()| ball.requests.set(ball.requests.get() + 1));
///     deferred_effect(mc, ball, |ball, mc| ball.drawn.borrow_mut().push(ball.x.get(mc)));
///     (1..=3).for_each(|step| _ = x.set(mc, step));
///     flush(mc);
///     assert_eq!((ball.requests.get(), ball.drawn.take()), (1, vec![3]));
/// });
/// ```
///
/// # Panics
///
/// If an effect does, once the others have run.
#[track_caller]
pub fn flush(mc: &Mutation<'_>) {
    let frame = Frame::of(mc);
    if frame.due.borrow().is_empty() {
        return;
    }
    let graph = Graph::of(mc);
    for node in frame.due.borrow_mut(mc).drain(..).filter_map(|effect| effect.node(mc)) {
        graph.enqueue(mc, Node::erase(node));
    }
    graph.finish(mc);
}

/// The event that asks for a [`flush`]. It is raised when the first deferred effect since the last
/// flush becomes due, so a frame loop that listens can sleep until then.
pub fn flush_needed<'gc>(mc: &Mutation<'gc>) -> &'gc EventView<'gc, ()> {
    Frame::of(mc).flush_needed.view()
}
