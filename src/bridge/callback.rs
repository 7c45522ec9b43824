//! Delegates and events as plain functions.

use ephemeron_gc::internal::bridge::HeldCallees;
use ephemeron_gc::internal::{self, Callee, Identity};

use crate::{Delegate, Event, Gc, Local, Mode, Mutation, Root, Rootable, Trace};

/// A delegate or an event that can be called with no scope open, for toolkits that take closures.
///
/// | To | Keeping the target alive | Not keeping it alive |
/// |---|---|---|
/// | invoke a delegate | [`new`](Self::new) | [`weak`](Self::weak) |
/// | raise an event | [`raising`](Self::raising) | [`raising_weak`](Self::raising_weak) |
///
/// Each call opens a scope, and may come from inside another, or from inside the callback itself.
/// Once the target or the heap is gone, a call does nothing. On a shared heap it is `Send + Sync`.
///
/// A strong callback is a [`Root`]. If its target owns the widget that holds it, that is a cycle
/// which is never collected: use a weak one.
///
/// ```
/// use ephemeron::{bridge::Callback, prelude::*};
///
/// #[derive(Trace, Default)]
/// struct Form<'gc> { submitted: Event<'gc, str> }
///
/// let heap = Heap::new();
/// let (form, submit) = heap.mutate(|mc| {
///     let form = mc.alloc(Form::default());
///     form.submitted.listen(mc, form, |_, _, text| println!("{text}"));
///     (mc.root(form), Callback::raising_weak(mc, form, |form| &form.submitted))
/// });
/// let on_enter: Box<dyn Fn(&str)> = Box::new(submit.clone().into_fn());
/// on_enter("printed");
///
/// drop(form);
/// heap.collect();
/// on_enter("ignored");
/// assert!(!submit.is_alive());
/// ```
#[derive(Trace)]
pub struct Callback<A: ?Sized + 'static, R: 'static = (), M: Mode = Local> {
    #[trace(flatten)]
    callees: Root<HeldCallees<'static, A, R, M>, M>,
}

impl<A: ?Sized, R, M: Mode> Callback<A, R, M> {
    /// A callback that invokes `delegate` and keeps it, and so its targets, alive.
    #[track_caller]
    pub fn new<'gc>(mc: &Mutation<'gc, M>, delegate: Delegate<'gc, A, R, M>) -> Self {
        Self::holding(mc, None, delegate.callees(mc))
    }

    /// A callback that invokes `delegate` for as long as `owner` lives, and does not keep `owner`
    /// alive. The delegate may target or capture `owner`.
    #[track_caller]
    pub fn weak<'gc, T: ?Sized>(
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        delegate: Delegate<'gc, A, R, M>,
    ) -> Self {
        Self::holding(mc, Some(internal::identity(owner)), delegate.callees(mc))
    }

    #[track_caller]
    fn holding<'gc>(
        mc: &Mutation<'gc, M>,
        owner: Option<Gc<'gc, Identity>>,
        callees: &[Callee<'gc, A, R, M>],
    ) -> Self {
        Self { callees: mc.root(HeldCallees::alloc(mc, owner, callees)) }
    }

    /// Makes the call, or returns `None` if the target or the heap is gone. Panics pass through.
    ///
    /// What the target reads is no dependency of an effect that happens to be running.
    pub fn call(&self, args: &A) -> Option<R> {
        self.callees.try_with(|mc, callees| callees.invoke(mc, args)).ok().flatten()
    }

    /// Whether a call would still reach its target.
    pub fn is_alive(&self) -> bool {
        self.callees.try_with(|mc, callees| callees.is_alive(mc)).unwrap_or(false)
    }

    /// The callback as a closure, which returns `R::default()` once the target or the heap is gone.
    ///
    /// For another fallback or signature, wrap [`call`](Self::call) in a closure of your own.
    pub fn into_fn(self) -> impl Fn(&A) -> R + Clone + 'static
    where
        R: Default,
    {
        move |args| self.call(args).unwrap_or_default()
    }
}

impl<A: ?Sized, M: Mode> Callback<A, (), M> {
    /// A callback that raises an event of `source`, with `source` as the sender, and keeps `source`
    /// alive. `event` picks the field, as in `|form| &form.submitted`, and captures nothing.
    #[track_caller]
    pub fn raising<'gc, S: Rootable<'gc>>(
        mc: &Mutation<'gc, M>,
        source: Gc<'gc, S>,
        event: impl Fn(&S) -> &Event<'gc, A, M> + Copy + Send + Sync + 'gc,
    ) -> Self {
        Self::holding(mc, None, &[raiser(source, event)])
    }

    /// Like [`raising`](Self::raising), but does not keep `source` alive.
    #[track_caller]
    pub fn raising_weak<'gc, S: Rootable<'gc>>(
        mc: &Mutation<'gc, M>,
        source: Gc<'gc, S>,
        event: impl Fn(&S) -> &Event<'gc, A, M> + Copy + Send + Sync + 'gc,
    ) -> Self {
        Self::holding(mc, Some(internal::identity(source)), &[raiser(source, event)])
    }
}

fn raiser<'gc, S: Rootable<'gc>, A: ?Sized + 'static, M: Mode, F>(
    source: Gc<'gc, S>,
    event: F,
) -> Callee<'gc, A, (), M>
where
    F: Fn(&S) -> &Event<'gc, A, M> + Copy + Send + Sync + 'gc,
{
    const {
        let message = "the closure that picks the event must capture nothing: for one that does, \
                       raise the event in a delegate and use `Callback::new` or `Callback::weak`";
        assert!(size_of::<F>() == 0, "{}", message);
    }
    Callee::opaque::<Identity, _, _>(source, move |source, mc, args| {
        event(&source).raise_from(mc, source, args);
    })
}

impl<A: ?Sized, R, M: Mode> Clone for Callback<A, R, M> {
    #[track_caller]
    fn clone(&self) -> Self {
        Self { callees: self.callees.clone() }
    }
}
