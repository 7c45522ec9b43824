//! Delegates and events as plain closures.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ephemeron::bridge::Callback;
use ephemeron::prelude::*;
use ephemeron::sync;

use crate::{Token, manual_heap};

/// A toolkit's type, which knows nothing of the heap.
struct Click(u32);

#[derive(Trace, Default)]
struct Window<'gc> {
    clicks: Cell<u32>,
    resized: Event<'gc, u32>,
    button: RefCell<Option<Callback<Click, u32>>>,
    token: Token,
}

impl<'gc> Window<'gc> {
    fn on_click(&self, _: &Mutation<'gc>, click: &Click) -> u32 {
        self.clicks.set(self.clicks.get() + click.0);
        self.clicks.get()
    }
}

fn new_window<'gc>(mc: &Mutation<'gc>, token: &Token) -> Gc<'gc, Window<'gc>> {
    mc.alloc(Window { token: token.clone(), ..Window::default() })
}

#[test]
fn a_strong_callback_keeps_its_target_until_its_last_clone_is_dropped() {
    let (heap, token) = (manual_heap(), Token::default());
    let callback = heap.mutate(|mc| {
        let once = Delegate::new(mc, new_window(mc, &token), Window::on_click);
        Callback::new(mc, once.combine(mc, once))
    });
    let boxed: Box<dyn Fn(&Click) -> u32> = Box::new(callback.clone().into_fn());
    drop(callback);
    heap.collect();
    assert_eq!((boxed(&Click(2)), token.clones()), (4, 1));
    drop(boxed);
    heap.collect();
    assert_eq!(heap.stats().objects, 0);
}

#[test]
fn a_weak_callback_lives_as_long_as_the_owner_that_it_captures_and_that_stores_it() {
    let (heap, token) = (manual_heap(), Token::default());
    let (window, callback) = heap.mutate(|mc| {
        let window = new_window(mc, &token);
        let delegate = closure!(mc, [window], |mc, click| window.on_click(mc, click));
        let callback = Callback::weak(mc, window, delegate);
        window.button.replace(Some(callback.clone()));
        (mc.root(window), callback)
    });
    heap.collect();
    assert_eq!((callback.call(&Click(3)), callback.is_alive()), (Some(3), true));
    drop(window);
    heap.collect();
    assert_eq!((callback.call(&Click(3)), callback.is_alive(), token.clones()), (None, false, 0));
    assert_eq!(callback.into_fn()(&Click(3)), 0);
}

#[test]
fn a_weak_callback_never_reaches_a_target_that_is_being_collected() {
    for slices in 0..40 {
        let (heap, token) = (manual_heap(), Token::default());
        let (watch, callback) = heap.mutate(|mc| {
            let window = new_window(mc, &token);
            let delegate = Delegate::new(mc, window, Window::on_click);
            (mc.weak_root(window), Callback::weak(mc, window, delegate))
        });
        (0..slices).for_each(|_| _ = heap.collect_slice(2, 1));
        assert_eq!(callback.call(&Click(1)).is_some(), watch.is_alive(), "after {slices} slices");
    }
}

#[test]
fn raising_callbacks_name_the_sender_and_only_the_strong_one_keeps_it() {
    let (heap, token, width) = (manual_heap(), Token::default(), Rc::new(Cell::new(0)));
    let (strong, weak) = heap.mutate(|mc| {
        let (window, width) = (new_window(mc, &token), width.clone());
        window.resized.listen(mc, window, move |window, mc, by| {
            assert!(Gc::ptr_eq(mc.sender().unwrap(), window));
            width.set(width.get() + by);
        });
        let strong = Callback::raising(mc, window, |window| &window.resized);
        (strong.into_fn(), Callback::raising_weak(mc, window, |window| &window.resized).into_fn())
    });
    heap.collect();
    strong(&1);
    weak(&10);
    drop(strong);
    heap.collect();
    weak(&100);
    assert_eq!((width.get(), token.clones()), (11, 0));
}

#[test]
fn a_callback_may_reenter_itself_collect_and_drop_itself() {
    let (heap, slot) = (manual_heap(), Rc::new(RefCell::new(None::<Callback<u32, u32>>)));
    let inner = slot.clone();
    let factorial = heap.mutate(|mc| {
        let delegate = Delegate::from_fn(mc, move |mc, n: &u32| {
            mc.heap().collect();
            let this = inner.borrow().clone().unwrap();
            if *n > 1 { n * this.call(&(n - 1)).unwrap() } else { inner.take().map_or(0, |_| 1) }
        });
        Callback::new(mc, delegate)
    });
    slot.replace(Some(factorial.clone()));
    assert_eq!(factorial.call(&5), Some(120));
}

#[test]
fn a_callback_works_again_after_a_panic_and_does_nothing_without_its_heap() {
    let heap = manual_heap();
    let divide = heap.mutate(|mc| Callback::new(mc, Delegate::from_fn(mc, |_, by: &u32| 12 / by)));
    assert!(catch_unwind(AssertUnwindSafe(|| divide.call(&0))).is_err());
    assert_eq!(divide.call(&4), Some(3));
    drop(heap);
    assert_eq!((divide.clone().call(&4), divide.is_alive()), (None, false));
}

#[test]
fn the_closure_of_a_shared_heap_is_send_and_sync() {
    let heap = sync::Heap::shared();
    let add: Box<dyn Fn(&u32) -> u32 + Send + Sync> = Box::new(heap.mutate(|mc| {
        let total = mc.alloc(AtomicU32::new(0));
        let add =
            sync::Delegate::bound(mc, total, |total, _, n: &u32| total.fetch_add(*n, Relaxed));
        Callback::new(mc, add).into_fn()
    }));
    std::thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| (0..100).for_each(|_| _ = (add(&1), heap.collect_generation(0))));
        }
    });
    assert_eq!(add(&0), 300);
}
