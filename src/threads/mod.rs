//! Work that crosses threads: calls on a thread pool, and ports to the thread of a dispatcher.
//!
//! | To | Use |
//! |---|---|
//! | send values from any thread to an object or event, on a dispatcher's thread | [`Dispatcher`] and [`Port`] |
//! | run a closure on that thread | [`CallPort`] |
//! | have a shared heap's listener called on its own thread | [`SharedDispatcher`] |
//! | unsubscribe, and wait for the calls that other threads are making | [`listen_joinable`](crate::bridge::SubscribeExt::listen_joinable) |
//! | run a delegate of a shared heap on a pool | [`BeginInvoke`] |
//! | run long work on a pool, and only its callback in a scope | [`BeginWork`], [`Dispatcher::begin_work_on`] |

mod async_result;
mod begin;
mod dispatcher;
mod joinable;
mod owned_route;
mod pool;
mod port;
mod queue;
mod router;
mod shared_listeners;

pub use async_result::{AsyncResult, InvokeError};
pub use begin::BeginWork;
pub(crate) use begin::{begin, in_scope_of};
pub use dispatcher::Dispatcher;
pub use joinable::JoinableSubscription;
pub(crate) use joinable::listen_joinable;
#[cfg(feature = "thread-pool")]
pub use pool::DefaultPool;
pub(crate) use pool::contain;
pub use pool::{Job, Pool};
pub use port::{CallPort, Port, PostError};
pub(crate) use router::queued_posts;
pub use shared_listeners::SharedDispatcher;

#[doc(no_inline)]
pub use crate::bridge::SubscribeExt as SubscribeJoinable;
#[doc(no_inline)]
pub use crate::dotnet::BeginInvoke;

/// Without threads, nothing can change during a wait, so a timed one ends at once.
const HAS_THREADS: bool = !cfg!(all(target_family = "wasm", not(target_feature = "atomics")));
