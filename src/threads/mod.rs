//! Work that crosses threads: calls on a thread pool, and ports to the thread of a local heap.
//!
//! | To | Use |
//! |---|---|
//! | send values from any thread to an object or event of a local heap | [`Dispatcher`] and [`Port`] |
//! | run a closure on that heap's thread | [`CallPort`] |
//! | run a delegate of a shared heap on a pool | [`BeginInvoke`] |
//! | run long work on a pool, and only its callback in a scope | [`BeginWork`], [`Dispatcher::begin_work_on`] |

mod async_result;
mod begin;
mod dispatcher;
mod pool;
mod port;
mod queue;

pub use async_result::{AsyncResult, InvokeError};
pub use begin::{BeginInvoke, BeginWork};
pub use dispatcher::Dispatcher;
#[cfg(all(feature = "thread-pool", not(loom)))]
pub use pool::DefaultPool;
pub use pool::{Job, Pool};
pub use port::{CallPort, Port, PostError};
