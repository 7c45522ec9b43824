//! Making ephemeron arrays whose hooks and values are callees.

#![forbid(unsafe_code)]

use super::Callee;
use crate::array::{EphemeronArray, Numbered, Retention};
use crate::heap::Identity;
use crate::sys::mode::Admitted;
use crate::{Mode, Mutation, Trace};

type List<'gc, T, M> = EphemeronArray<'gc, Identity, Numbered<T>, M>;

impl<'gc, K: ?Sized, V: Trace<'gc> + Copy, M: Mode> EphemeronArray<'gc, K, V, M> {
    /// An empty array. `on_emptied` runs after a collection that finds its last entry dead or ended.
    #[track_caller]
    pub fn new(
        mc: &Mutation<'gc, M>,
        retention: Retention,
        proof: Admitted<V, M>,
        on_emptied: Option<Callee<'gc, (), (), M>>,
    ) -> Self {
        Self::of_values(mc, retention, proof, on_emptied.map(Callee::into_hook))
    }
}

impl<'gc, A: ?Sized, M: Mode> List<'gc, Callee<'gc, A, (), M>, M> {
    /// As [`new`](Self::new), for subscriptions, which also end when their key is disconnected.
    #[inline]
    #[track_caller]
    pub fn for_listeners(
        mc: &Mutation<'gc, M>,
        retention: Retention,
        on_emptied: Option<Callee<'gc, (), (), M>>,
    ) -> Self {
        let on_emptied = on_emptied.map(Callee::into_hook);
        Self::of_subscriptions(mc, retention, Admitted::thread_safe(), on_emptied)
    }
}
