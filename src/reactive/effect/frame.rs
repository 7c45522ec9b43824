//! Effects that wait for the frame loop.

use std::cell::RefCell;
use std::fmt;
use std::ops::Deref;

use ephemeron_gc::internal::detached;
use ephemeron_weak::internal::{SubscriberLists, Subscribers};

use super::Effect;
use crate::reactive::graph::{self, Body, DIRTY, Interface, Node, Title, Value};
use crate::{
    Event, EventView, Gc, GcCell, GcVec, Local, Mutation, Subscribe, SubscriptionId, Trace,
};

/// The effects that can wait for a frame. Those that are waiting are known by their positions, so that
/// a frame writes no pointer, and does not make an idle heap look for garbage.
#[derive(Trace, Default)]
#[trace(role = Service("{deferred effects}"))]
pub(super) struct Frame<'gc> {
    /// Handles, so that waiting keeps no owner alive.
    effects: GcVec<'gc, Effect<'gc>>,
    positions: RefCell<Positions>,
    flush_needed: Event<'gc, ()>,
    request: GcCell<'gc, Option<Node<'gc>>>,
}

#[derive(Default)]
struct Positions {
    due: Vec<u32>,
    is_due: Vec<bool>,
    /// Those of effects that have ended.
    free: Vec<u32>,
    /// How many positions there may be before free ones are looked for again.
    limit: usize,
}

/// Raises `flush_needed` as an effect, since a push may not call listeners.
#[derive(Trace)]
#[trace(role = Service("{deferred effects}"))]
struct Request;

impl<'gc> Frame<'gc> {
    fn of(mc: &Mutation<'gc>) -> &'gc Self {
        Gc::get_ref(mc.singleton())
    }

    /// Gives `effect` a position, and allocates what [`add`](Self::add) needs.
    pub(super) fn register(mc: &Mutation<'gc>, effect: Effect<'gc>) -> u32 {
        let Self { effects, positions, request, .. } = Self::of(mc);
        if request.get().is_none() {
            request.set(mc, Some(graph::reaction(mc, Request).node()));
        }
        let Positions { is_due, free, limit, .. } = &mut *positions.borrow_mut();
        if free.is_empty() && effects.len() >= *limit {
            let handles = effects.borrow();
            free.extend((0..).zip(&*handles).filter(|(_, it)| !it.is_active(mc)).map(|(at, _)| at));
            *limit = 2 * (handles.len() - free.len()) + 8;
        }
        let Some(position) = free.pop() else {
            effects.push(mc, effect);
            is_due.push(false);
            return u32::try_from(is_due.len() - 1)
                .expect("a heap has under 2^32 deferred effects");
        };
        effects.replace(mc, position as usize, effect);
        position
    }

    /// Keeps the effect at `position` for the next flush. Returns the node that asks for one, if that
    /// has yet to be done.
    pub(super) fn add(mc: &Mutation<'gc>, position: u32) -> Option<Node<'gc>> {
        let frame = Self::of(mc);
        let Positions { due, is_due, .. } = &mut *frame.positions.borrow_mut();
        let is_first = !mc.graph().is_frame_due.replace(true);
        if !std::mem::replace(&mut is_due[position as usize], true) {
            due.push(position);
        }
        frame.request.get().filter(|_| is_first).inspect(|request| request.set(DIRTY))
    }
}

impl<'gc> Body<'gc> for Request {
    type Value = ();
    type Interface = Self;

    fn interface(&self) -> &Self {
        self
    }

    fn title(&self) -> Title {
        Title { name: Some("flush_needed"), ..Title::of("event") }
    }

    fn run(&self, mc: &Mutation<'gc>, _: Value<'gc, (), Self>) {
        detached(mc, || Frame::of(mc).flush_needed.raise(mc, &()));
    }
}

impl Interface<'_> for Request {
    type Annex = ();
}

/// Runs the [deferred effects](crate::reactive::deferred_effect) that are due, each at most once. Call it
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
    {
        let Positions { due, is_due, .. } = &mut *frame.positions.borrow_mut();
        mc.graph().is_frame_due.set(false);
        for position in due.drain(..).map(|position| position as usize) {
            is_due[position] = false;
            if let Some(effect) = frame.effects.get(position).and_then(|effect| effect.node(mc)) {
                graph::enqueue(mc, effect.node());
            }
        }
    }
    graph::finish(mc);
}

/// The event that asks for a [`flush`]. It is raised when the first deferred effect since the last
/// flush becomes due, so a frame loop that listens can sleep until then. It is also raised when it
/// gains a listener while effects are due.
pub fn flush_needed<'gc>(mc: &Mutation<'gc>) -> FlushNeeded<'gc> {
    FlushNeeded(Frame::of(mc))
}

/// The event that [`flush_needed`] returns. Listen through [`Subscribe`].
#[derive(Clone, Copy)]
pub struct FlushNeeded<'gc>(&'gc Frame<'gc>);

impl<'gc> SubscriberLists<'gc, (), Local> for FlushNeeded<'gc> {
    fn weak(&self, mc: &Mutation<'gc>) -> Option<Subscribers<'gc, (), Local>> {
        self.0.flush_needed.weak(mc)
    }

    fn strong(&self, mc: &Mutation<'gc>) -> Option<Subscribers<'gc, (), Local>> {
        self.0.flush_needed.strong(mc)
    }

    fn adding(
        &self,
        mc: &Mutation<'gc>,
        add: impl FnOnce(Subscribers<'gc, (), Local>) -> SubscriptionId,
    ) -> SubscriptionId {
        let id = self.0.flush_needed.adding(mc, add);
        let is_due = mc.graph().is_frame_due.get();
        if let Some(request) = self.0.request.get().filter(|_| is_due) {
            graph::force(mc, request);
            graph::finish(mc);
        }
        id
    }
}

impl<'gc> Subscribe<'gc, (), Local> for FlushNeeded<'gc> {}

impl<'gc> Deref for FlushNeeded<'gc> {
    type Target = EventView<'gc, ()>;

    fn deref(&self) -> &Self::Target {
        self.0.flush_needed.view()
    }
}

impl fmt::Debug for FlushNeeded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FlushNeeded").finish_non_exhaustive()
    }
}
