//! Work that crosses threads: calls on a thread pool, and ports to the thread of a dispatcher.
//!
//! | To | Use |
//! |---|---|
//! | send values from any thread to an object or event of a local heap | [`Dispatcher`] and [`Port`] |
//! | run a closure on that heap's thread | [`CallPort`] |
//! | have a shared heap's listener called on its own thread | [`SharedDispatcher`] |
//! | unsubscribe, and wait for the calls that other threads are making | [`SubscribeJoinable`] |
//! | run a delegate of a shared heap on a pool | [`BeginInvoke`] |
//! | run long work on a pool, and only its callback in a scope | [`BeginWork`], [`Dispatcher::begin_work_on`] |

mod async_result;
mod begin;
mod dispatcher;
mod joinable;
mod pool;
mod port;
mod queue;
mod router;
mod shared_dispatcher;

pub use async_result::{AsyncResult, InvokeError};
pub use begin::{BeginInvoke, BeginWork};
pub use dispatcher::Dispatcher;
pub use joinable::{JoinableSubscription, SubscribeJoinable};
#[cfg(feature = "thread-pool")]
pub use pool::DefaultPool;
pub use pool::{Job, Pool};
pub use port::{CallPort, Port, PostError, SharedCallPort};
pub(crate) use router::queued_posts;
pub use shared_dispatcher::SharedDispatcher;

/// Without threads, nothing can change during a wait, so a timed one ends at once.
const HAS_THREADS: bool = !cfg!(all(target_family = "wasm", not(target_feature = "atomics")));
