//! Finding an open scope from code that was given no [`Mutation`].
//!
//! The local heaps that have a scope open on this thread are in a list. The first is the one whose scope
//! or run is innermost: a heap comes forward for a nested scope or a run, and then goes back. It leaves
//! the list when its outermost scope ends, wherever coroutines have left it by then.

use std::cell::Cell;
use std::ptr::NonNull;

use super::{Node, detached};
use crate::heap::scope::context::Context;
use crate::sys::finally;
use crate::{Local, Mode, Mutation};

type ContextPointer = NonNull<Context<Local>>;

std::thread_local! {
    static LATEST: Cell<Option<ContextPointer>> = const { Cell::new(None) };
}

/// A context's place in the list: the context that was opened before it.
#[derive(Default)]
pub(in crate::heap) struct OpenScope(Cell<Option<ContextPointer>>);

/// The context that another followed in the list. It is only compared, since its scope may have ended.
#[derive(Clone, Copy)]
pub(in crate::heap) struct Place(ContextPointer);

impl OpenScope {
    /// Puts `context` in the list, as its outermost scope opens.
    #[inline(always)]
    pub(in crate::heap) fn open<M: Mode>(context: &Context<M>) {
        if !M::SHARED {
            context.outer.0.set(LATEST.replace(Some(NonNull::from(context).cast())));
        }
    }

    /// Takes `context` out, as its outermost scope ends.
    #[inline(always)]
    pub(in crate::heap) fn close<M: Mode>(context: &Context<M>) {
        if !M::SHARED {
            let (this, outer) = (NonNull::from(context).cast(), context.outer.0.get());
            if LATEST.get() == Some(this) { LATEST.set(outer) } else { Self::bypass(this, outer) }
        }
    }

    /// Makes `context`, which is in the list, the first. Returns its place, unless it was the first.
    #[inline(always)]
    pub(in crate::heap) fn come_forward<M: Mode>(context: &Context<M>) -> Option<Place> {
        if Self::is_first(context) { None } else { Self::move_to_front(context) }
    }

    /// Undoes [`come_forward`](Self::come_forward).
    #[cold]
    pub(in crate::heap) fn go_back<M: Mode>(context: &Context<M>, Place(inner): Place) {
        if let Some(inner) = open_contexts().find(|&open| NonNull::from(open) == inner) {
            Self::close(context);
            context.outer.0.set(inner.outer.0.replace(Some(NonNull::from(context).cast())));
        }
    }

    #[inline(always)]
    fn is_first<M: Mode>(context: &Context<M>) -> bool {
        M::SHARED || LATEST.get() == Some(NonNull::from(context).cast())
    }

    #[cold]
    fn move_to_front<M: Mode>(context: &Context<M>) -> Option<Place> {
        let this = NonNull::from(context).cast();
        let inner = open_contexts().find(|open| open.outer.0.get() == Some(this))?;
        inner.outer.0.set(context.outer.0.get());
        Self::open(context);
        Some(Place(NonNull::from(inner)))
    }

    #[cold]
    fn bypass(this: ContextPointer, outer: Option<ContextPointer>) {
        let inner = open_contexts().find(|context| context.outer.0.get() == Some(this));
        inner.inspect(|inner| inner.outer.0.set(outer));
    }
}

/// The references are good until foreign code runs, which could end their scopes.
#[inline(always)]
fn open_contexts<'a>() -> impl Iterator<Item = &'a Context<Local>> {
    // SAFETY: I10, I18. A context in the list is local, has a scope open, and is this thread's.
    let follow = |pointer: Option<ContextPointer>| pointer.map(|it| unsafe { it.as_ref() });
    std::iter::successors(follow(LATEST.get()), move |context| follow(context.outer.0.get()))
}

/// Runs `body` as a scope nested in the open one of `context`.
///
/// # Safety
///
/// `'gc` is a new brand, or that of a scope of this context.
#[inline]
unsafe fn nest<'gc, R>(context: &Context<Local>, body: impl FnOnce(&Mutation<'gc>) -> R) -> R {
    context.nested.update(|count| count + 1);
    // SAFETY: I1. `Mutation` is a transparent `Context`, and the count keeps its scope from ending.
    let mc = unsafe { NonNull::from(context).cast().as_ref() };
    finally(|| body(mc), || context.nested.update(|count| count - 1))
}

/// Whether no other heap's scope is open inside this one.
#[inline(always)]
pub fn is_innermost(mc: &Mutation<'_>) -> bool {
    OpenScope::is_first(&mc.context)
}

/// Calls `body` as if this were the innermost scope, so that reads with no [`Mutation`] find its runs.
pub fn as_innermost<R>(mc: &Mutation<'_>, body: impl FnOnce() -> R) -> R {
    let place = OpenScope::come_forward(&mc.context);
    finally(body, || place.into_iter().for_each(|place| OpenScope::go_back(&mc.context, place)))
}

/// Gives `body` the innermost scope, if a node of its graph is running.
#[inline]
pub fn in_running_scope<R>(body: impl for<'gc> FnOnce(Option<&Mutation<'gc>>) -> R) -> R {
    match open_contexts().next().filter(|context| context.graph.running().is_some()) {
        // SAFETY: I1. The brand is new, since `body` takes any.
        Some(context) => unsafe { nest(context, |mc| body(Some(mc))) },
        None => body(None),
    }
}

/// As [`detached`], for code that has no [`Mutation`].
#[inline]
pub fn detached_here<R>(body: impl FnOnce() -> R) -> R {
    in_running_scope(|mc| match mc {
        Some(mc) => detached(mc, body),
        None => body(),
    })
}

/// Gives `body` the scope that `node` came from.
pub(super) fn in_scope_of<'gc>(node: Node<'gc>, body: impl FnOnce(&Mutation<'gc>)) {
    let epoch = node.0.object().epoch();
    // SAFETY: I1. The brand is new, and nothing that has it is kept.
    let is_own = |context| unsafe { nest(context, |mc| mc.epoch() == epoch) };
    let mut with_nodes = open_contexts().filter(|context| context.graph.clock.get() > 0);
    if let Some(context) = with_nodes.find(|&context| is_own(context)) {
        // SAFETY: I1. No two heaps share an epoch, and a local heap has one context.
        unsafe { nest(context, body) }
    }
}
