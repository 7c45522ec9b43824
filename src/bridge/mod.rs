//! Listeners and callbacks that live outside the heap, for adopting it piece by piece.
//!
//! | To | Use |
//! |---|---|
//! | let an `Rc` or `Arc` listen weakly | [`listen_rc`](SubscribeExt::listen_rc), [`listen_arc`](SubscribeExt::listen_arc) |
//! | give a toolkit a plain `Fn` | [`Callback`] |
//! | await an event | [`next_raise`](SubscribeExt::next_raise), [`stream`](SubscribeExt::stream) |
//! | handle an event with a future | [`listen_async`](SubscribeExt::listen_async) |
//! | let the objects of a `gc_arena::Arena` listen weakly | the module `arena`, with the feature `gc-arena` |

#[cfg(feature = "gc-arena")]
pub mod arena;
mod callback;
mod counted;
mod mailbox;
mod raises;
mod subscribe_ext;

pub use callback::Callback;
pub use counted::{disconnect_arc, disconnect_rc};
pub use raises::{NextRaise, RaiseStream};
pub use subscribe_ext::SubscribeExt;

/// Implements `Debug`, and gc-arena's `Collect`, with no bound on the payload.
macro_rules! handles {
    ($($name:ident<$($param:ident $(: ?$sized:ident)?),+>),+) => {$(
        impl<$($param $(: ?$sized)?),+, M: crate::Mode> std::fmt::Debug for $name<$($param),+, M> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }

        #[cfg(feature = "gc-arena")]
        gc_arena::static_collect!(
            <$($param),+, M> $name<$($param),+, M> where $($param: $(?$sized)?,)+ M: crate::Mode
        );
    )+};
}
handles!(Callback<A: ?Sized, R>, NextRaise<T>, RaiseStream<T>);
