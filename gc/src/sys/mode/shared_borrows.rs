//! A shared cell's borrows: a read-write lock that refuses to wait for its own thread.

use std::cell::RefCell;
use std::sync::{LockResult, PoisonError, TryLockError, TryLockResult};

use super::primitives::Borrows;
use crate::sys::sync::{self, RwLock, RwLockReadGuard, RwLockWriteGuard};

sync::thread_local! {
    /// The addresses of the locks that this thread holds.
    #[allow(clippy::missing_const_for_thread_local, reason = "loom's macro has no `const` form")]
    static HELD: RefCell<Vec<usize>> = RefCell::new(Vec::new());
}

/// A guard that is listed in [`HELD`], unless its thread's locals are already gone.
#[derive(Debug)]
pub struct Held<G> {
    _guard: G,
    lock: usize,
}

impl Borrows for RwLock<()> {
    type Read<'a> = Held<RwLockReadGuard<'a, ()>>;
    type Write<'a> = Held<RwLockWriteGuard<'a, ()>>;

    fn read(&self, wait: bool) -> Option<Self::Read<'_>> {
        acquire(self, self.try_read(), wait.then_some(|| RwLock::read(self)))
    }

    fn write(&self, wait: bool) -> Option<Self::Write<'_>> {
        acquire(self, self.try_write(), wait.then_some(|| RwLock::write(self)))
    }
}

fn acquire<G>(
    lock: &RwLock<()>,
    attempt: TryLockResult<G>,
    wait: Option<impl FnOnce() -> LockResult<G>>,
) -> Option<Held<G>> {
    let lock = std::ptr::from_ref(lock).addr();
    let is_ours = || HELD.try_with(|held| held.borrow().contains(&lock)).unwrap_or(false);
    let guard = match attempt {
        Ok(guard) => guard,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => {
            wait.filter(|_| !is_ours())?().unwrap_or_else(PoisonError::into_inner)
        }
    };
    let _ = HELD.try_with(|held| held.borrow_mut().push(lock));
    Some(Held { _guard: guard, lock })
}

impl<G> Drop for Held<G> {
    fn drop(&mut self) {
        let _ = HELD.try_with(|held| {
            let mut held = held.borrow_mut();
            held.iter().rposition(|&lock| lock == self.lock).map(|index| held.swap_remove(index))
        });
    }
}
