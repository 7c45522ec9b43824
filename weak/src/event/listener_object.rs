//! Listeners that are objects with one receiving method.

use std::panic::Location;

use ephemeron_gc::internal::Callee;
use ephemeron_gc::{Gc, Local, Mode, Mutation, Rootable};

use super::entry::target_of;
use crate::{Subscribe, SubscriptionId};

/// An object that receives events with `&A`: WPF's `IWeakEventListener`.
///
/// Implement it once for each type of argument, and subscribe through [`SubscribeListener`].
///
/// ```
/// use ephemeron::{WeakEventListener, prelude::*};
/// use std::cell::Cell;
///
/// #[derive(Trace, Default)]
/// struct Clock { ticks: Cell<u32> }
///
/// impl WeakEventListener<'_, u32> for Clock {
///     fn receive_weak_event(&self, _: &Mutation<'_>, ticks: &u32) { self.ticks.set(*ticks); }
/// }
///
/// Heap::new().mutate(|mc| {
///     let (tick, clock) = (Event::<u32>::new(), mc.alloc(Clock::default()));
///     tick.add_listener(mc, clock);
///     tick.raise(mc, &7);
///     assert_eq!(clock.ticks.get(), 7);
/// });
/// ```
pub trait WeakEventListener<'gc, A: ?Sized, M: Mode = Local> {
    /// Handles an event. [`Mutation::sender`] tells sources apart.
    fn receive_weak_event(&self, mc: &Mutation<'gc, M>, args: &A);
}

/// Subscribes a [`WeakEventListener`] to anything that has [`Subscribe`].
pub trait SubscribeListener<'gc, A: ?Sized + 'gc, M: Mode>: Subscribe<'gc, A, M> {
    /// Calls `listener` for as long as it lives.
    #[track_caller]
    fn add_listener<L>(&self, mc: &Mutation<'gc, M>, listener: Gc<'gc, L>) -> SubscriptionId
    where
        L: WeakEventListener<'gc, A, M> + Rootable<'gc> + ?Sized,
    {
        let handler = Callee::thread_safe_method(mc, listener, L::receive_weak_event);
        let site = Location::caller();
        self.adding(mc, |list| list.add(mc, &[handler], target_of, site))
    }

    /// Undoes the last [`add_listener`](Self::add_listener) of `listener` as an `L`, and says
    /// whether there was one.
    fn remove_listener<L>(&self, mc: &Mutation<'gc, M>, listener: Gc<'gc, L>) -> bool
    where
        L: WeakEventListener<'gc, A, M> + Rootable<'gc> + ?Sized,
    {
        let handler = Callee::thread_safe_method(mc, listener, L::receive_weak_event);
        self.weak(mc).is_some_and(|list| list.remove_run(mc, &[handler], None))
    }
}

impl<'gc, A: ?Sized + 'gc, M: Mode, E: Subscribe<'gc, A, M>> SubscribeListener<'gc, A, M> for E {}
