//! Entries for the library's own code, which is generic over the mode and cannot prove `Fits`.

use super::Callee;
use super::method::sealed::ByReference;
use crate::{Fits, Gc, Mode, Mutation, Rootable};

impl<'gc, A: ?Sized, R, M: Mode> Callee<'gc, A, R, M> {
    /// As [`method`](Self::method), for a function item.
    #[track_caller]
    pub fn thread_safe_method<T, F>(mc: &Mutation<'gc, M>, target: Gc<'gc, T>, method: F) -> Self
    where
        T: Rootable<'gc> + ?Sized,
        F: Fn(&T, &Mutation<'gc, M>, &A) -> R + Copy + Send + Sync + 'gc,
    {
        const { assert!(size_of::<F>() == 0) };
        // SAFETY: I2, I10. Being zero-sized and `Copy`, it has no pointer or destructor. It fits.
        unsafe { Self::on::<T, F, ByReference>(mc, target, method) }
    }

    /// As [`function`](Self::function), for a function item.
    pub fn thread_safe_function<F>(body: F) -> Self
    where
        F: Fn(&Mutation<'gc, M>, &A) -> R + Copy + Send + Sync + 'static,
    {
        const { assert!(size_of::<F>() == 0) };
        // SAFETY: I10, I12. It is zero-sized, `Copy` and thread-safe.
        unsafe { Self::stateless(body) }
    }

    /// `body`, called on `target` the first time that the entry is, and never again.
    #[track_caller]
    pub fn once<T, F>(mc: &Mutation<'gc, M>, target: Gc<'gc, T>, body: F) -> Self
    where
        T: ?Sized,
        F: FnOnce(Gc<'gc, T>, &Mutation<'gc, M>) + Fits<M> + 'static,
        R: Default,
    {
        let body = std::sync::Mutex::new(Some(body));
        let call = move |target, mc: &Mutation<'gc, M>, _: &A| {
            let body = body.lock().ok().and_then(|mut body| body.take());
            body.into_iter().for_each(|body| body(target, mc));
            R::default()
        };
        // SAFETY: I2, I10. `body` is `'static` and fits the mode, and `target` is in this heap.
        unsafe { Self::closure::<_, _, F>(mc, target, call) }
    }

    /// `body`, called with a value of the user's.
    #[track_caller]
    pub fn with_value<S, F>(mc: &Mutation<'gc, M>, value: S, body: F) -> Self
    where
        S: Fits<M> + 'static,
        F: Fn(&S, &Mutation<'gc, M>, &A) -> R + Send + Sync + 'static,
    {
        // SAFETY: I2, I10. Both parts are `'static` and fit the mode.
        unsafe { Self::closure::<_, _, S>(mc, (), move |(), mc, args| body(&value, mc, args)) }
    }

    /// `body`, called with a function item of the user's, which need not be `'static`.
    #[track_caller]
    pub fn with_item<S, F>(mc: &Mutation<'gc, M>, item: S, body: F) -> Self
    where
        S: Copy + Fits<M> + 'gc,
        F: Fn(S, &Mutation<'gc, M>, &A) -> R + Send + Sync + 'static,
    {
        const { assert!(size_of::<S>() == 0, "a method must be a function item") };
        // SAFETY: I2, I10. `item` has no pointer or destructor, `body` is `'static`, and both fit.
        unsafe { Self::closure::<_, _, S>(mc, (), move |(), mc, args| body(item, mc, args)) }
    }
}
