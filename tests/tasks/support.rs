//! An executor that a test steps, and things for tasks to wait on and to leave traces in.

use std::cell::RefCell;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use ephemeron::{HeapBuilder, Pacing};
use futures::executor::{LocalPool, LocalSpawner};
use futures::task::LocalSpawnExt;

pub fn settings() -> HeapBuilder {
    HeapBuilder::new().pacing(Pacing::Manual).verify(true)
}

thread_local! {
    static SPAWNER: RefCell<Option<LocalSpawner>> = const { RefCell::new(None) };
}

/// A pool that [`spawn_here`] feeds. Going through the thread makes that function `Send`.
pub fn pool() -> LocalPool {
    let pool = LocalPool::new();
    SPAWNER.set(Some(pool.spawner()));
    pool
}

pub fn spawn_here(task: impl Future<Output = ()> + 'static) {
    SPAWNER.with_borrow(|spawner| _ = spawner.as_ref().unwrap().spawn_local(task));
}

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn push(&self, line: impl ToString) {
        self.0.lock().unwrap().push(line.to_string());
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    pub fn on_drop(&self, line: impl ToString) -> LogsDrop {
        LogsDrop(self.clone(), line.to_string())
    }
}

pub struct LogsDrop(Log, String);

impl Drop for LogsDrop {
    fn drop(&mut self) {
        self.0.push(&self.1);
    }
}

/// Numbered gates, each shut until the test opens it.
#[derive(Clone, Default)]
pub struct Gates(Arc<Mutex<(Vec<u32>, Vec<Waker>)>>);

impl Gates {
    pub fn open(&self, gate: u32) {
        let mut state = self.0.lock().unwrap();
        state.0.push(gate);
        state.1.drain(..).for_each(Waker::wake);
    }

    pub fn pass(&self, gate: u32) -> impl Future<Output = ()> + Send + use<> {
        let gates = self.clone();
        poll_fn(move |context| {
            let mut state = gates.0.lock().unwrap();
            state.1.push(context.waker().clone());
            if state.0.contains(&gate) { Poll::Ready(()) } else { Poll::Pending }
        })
    }
}

pub struct PanicsOnDrop;

impl Drop for PanicsOnDrop {
    fn drop(&mut self) {
        panic!("dropped badly");
    }
}

/// Panics, and has the type of a handler's result.
pub fn fail(message: &str) {
    panic!("{message}");
}
