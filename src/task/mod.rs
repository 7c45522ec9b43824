//! Tasks that belong to an owner, and async handlers, on any executor.
//!
//! A future that holds a [`Root`](crate::Root) of a listener keeps that listener alive. A task
//! here gets a [`WeakRoot`](crate::WeakRoot) instead, and its future is dropped when the owner
//! is [closed](crate::close) or collected, whatever it is waiting for.
//!
//! ```
//! use ephemeron::prelude::*;
//! use ephemeron::task::{self, Overlap};
//! use futures::{executor::LocalPool, task::LocalSpawnExt};
//! use std::cell::RefCell;
//!
//! async fn search(query: &str) -> String { format!("results for {query}") }
//!
//! let (heap, mut pool) = (Heap::new(), LocalPool::new());
//! let spawner = pool.spawner();
//! task::set_executor(&heap, move |task| _ = spawner.spawn_local(task));
//!
//! let label = heap.mutate(|mc| {
//!     let (typed, label) = (Event::<str>::new(), mc.alloc(RefCell::new(String::new())));
//!     typed.listen_async(mc, label, Overlap::Latest, |label, query| async move {
//!         let results = search(&query).await;
//!         label.with(|_, label| *label.borrow_mut() = results);
//!     });
//!     typed.raise(mc, "r");
//!     typed.raise(mc, "rust");
//!     mc.root(label)
//! });
//! pool.run();
//! assert_eq!(label.with(|_, label| label.take()), "results for rust");
//! ```
//!
//! | To | Use |
//! |---|---|
//! | give a heap its executor | [`set_executor`] |
//! | start a task for an owner | [`spawn`] or [`spawn_value`], or [`bind`] for a future that you run yourself |
//! | handle an event with a future | [`listen_async`](crate::bridge::SubscribeExt::listen_async) |
//! | await the handlers of a raise | [`raise_async`](RaiseAsync::raise_async), [`gather`] |
//! | hear of failures that nobody awaits | [`on_failure`] |

mod error;
mod failure;
mod gather;
mod handle;
mod lane;
mod listen;
mod mode;
mod owner;
mod runtime;
mod state;
mod waiting;

use ephemeron_gc::internal::Site;

pub use error::{Failures, HandlerOutput, TaskError, TaskOutput};
pub use failure::{Failure, on_failure};
pub(crate) use failure::{Reporter, report_thrown, reporting_thrown};
pub use gather::{Handlers, RaiseAsync, gather};
pub(crate) use gather::{Waiters, wait_for_announcer};
pub(crate) use handle::spawn_handler;
pub use handle::{Bound, Task, bind, spawn, spawn_value};
pub use listen::Overlap;
pub(crate) use listen::listen;
pub use mode::{TaskFn, TaskFuture, TaskMode};
pub use runtime::{Runnable, set_executor};

#[doc(no_inline)]
pub use crate::bridge::SubscribeExt as ListenAsync;
