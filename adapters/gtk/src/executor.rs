//! Futures on the main loop, each polled by a plain source.
//!
//! GLib's own executor aborts if one future is woken while another runs a nested main loop, as a
//! print operation does.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use gtk::glib;

struct Spawned {
    /// Borrowed while it is polled.
    future: RefCell<Pin<Box<dyn Future<Output = ()>>>>,
    was_woken_in_nested_loop: Cell<bool>,
}

thread_local! {
    /// Never dropped: as with GLib's executor, a future that is left at exit is forgotten.
    static FUTURES: ManuallyDrop<RefCell<HashMap<u64, Rc<Spawned>>>> = ManuallyDrop::default();
}

pub(crate) fn spawn(future: Pin<Box<dyn Future<Output = ()>>>) {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    let spawned = Spawned { future: future.into(), was_woken_in_nested_loop: Cell::new(false) };
    FUTURES.with(|all| all.borrow_mut().insert(id, Rc::new(spawned)));
    Arc::new(Handle { id, is_queued: AtomicBool::new(false) }).wake();
}

/// Names a future on any thread.
struct Handle {
    id: u64,
    is_queued: AtomicBool,
}

impl Wake for Handle {
    fn wake(self: Arc<Self>) {
        if !self.is_queued.swap(true, Ordering::AcqRel) {
            glib::idle_add_full(glib::Priority::DEFAULT, move || {
                self.poll();
                glib::ControlFlow::Break
            });
        }
    }
}

impl Handle {
    fn poll(self: &Arc<Self>) {
        self.is_queued.swap(false, Ordering::AcqRel);
        let Some(spawned) = FUTURES.with(|all| all.borrow().get(&self.id).cloned()) else { return };
        let Ok(mut future) = spawned.future.try_borrow_mut() else {
            return spawned.was_woken_in_nested_loop.set(true);
        };
        let waker = Waker::from(Arc::clone(self));
        // Tasks report their own panics, but a failure hook can have one too, which must not reach C.
        let poll = AssertUnwindSafe(|| future.as_mut().poll(&mut Context::from_waker(&waker)));
        if !matches!(catch_unwind(poll), Ok(Poll::Pending)) {
            FUTURES.with(|all| all.borrow_mut().remove(&self.id));
        } else if spawned.was_woken_in_nested_loop.take() {
            waker.wake();
        }
    }
}
