use std::cell::{Cell, RefCell};
use std::rc::Rc;

use ephemeron::adapter::{self, When};
use ephemeron::reactive::prelude::*;
use ephemeron::{Leaf, close, task};

use crate::toolkit::Loop;

#[test]
fn garbage_is_dropped_when_idle_and_then_the_loop_sleeps() {
    let ((mut ui, heap), resource) = (Loop::new(), Rc::new(()));
    let kept = heap.mutate(|mc| mc.root(mc.alloc(Leaf(Rc::clone(&resource)))));
    ui.run();
    kept.with(|_, _| {});
    assert_eq!(ui.turn(), None, "reading makes no work");
    drop(kept);
    heap.mutate(|mc| _ = mc.alloc(0));
    assert_eq!(Rc::strong_count(&resource), 2, "destructors wait");
    ui.run();
    assert_eq!(Rc::strong_count(&resource), 1);
}

#[test]
fn each_burst_of_posts_wakes_the_loop() {
    let (mut ui, heap) = Loop::new();
    let (sum, port) = heap.mutate(|mc| {
        let sum = mc.alloc(Cell::new(0));
        (mc.root(sum), adapter::dispatcher(mc).port(mc, sum, |sum, _, n| sum.set(sum.get() + n)))
    });
    for total in [3, 6] {
        ui.run();
        [1, 2].into_iter().for_each(|n| port.post(n).unwrap());
        ui.run();
        assert_eq!(sum.with(|_, sum| sum.get()), total);
    }
}

#[test]
fn a_loop_that_ends_with_work_queued_is_freed() {
    let (ui, heap) = Loop::new();
    let queue = Rc::downgrade(&ui.queue);
    heap.mutate(|mc| _ = mc.alloc(0));
    assert!(!ui.queue.borrow().is_empty());
    drop((ui, heap));
    assert_eq!(queue.strong_count(), 0);
}

#[test]
fn dropping_the_heap_leaves_nothing_on_the_loop() {
    let (mut ui, heap) = Loop::new();
    ui.run();
    drop(heap);
    assert!(ui.pool.try_run_one(), "the future that waits for posts has ended");
    assert_eq!((ui.turn(), Rc::strong_count(&ui.failures)), (None, 1));
}

#[test]
fn a_deferred_effect_runs_before_the_frame_and_cannot_hold_it_up() {
    let (mut ui, heap) = Loop::new();
    ui.run();
    let x = heap.mutate(|mc| {
        let x = mc.alloc(Property::new(mc, 0));
        deferred_effect(mc, x, |x, mc| _ = x.set(mc, (x.get(mc) + 1).min(3)));
        mc.root(x)
    });
    let turns = Vec::from_iter(std::iter::from_fn(|| ui.turn()));
    assert_eq!(turns.iter().filter(|&&when| when == When::BeforeFrame).count(), 1);
    assert_eq!(x.with(|mc, x| x.get(mc)), 3);
}

#[test]
fn no_panic_reaches_the_loop() {
    #[derive(Trace)]
    struct Bomb;

    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("destructor");
        }
    }

    let (mut ui, heap) = Loop::new();
    let (_owner, callback) = heap.mutate(|mc| {
        let owner = mc.alloc(());
        mc.alloc(Bomb);
        deferred_effect(mc, owner, |_, _| panic!("effect"));
        task::spawn(mc, owner, |_| async { panic!("task") });
        adapter::dispatcher(mc).port(mc, owner, |_, _, ()| panic!("port")).post(()).unwrap();
        let handler = Delegate::<(), u8>::from_fn(mc, |_, ()| panic!("handler"));
        (mc.root(owner), adapter::callback(mc, owner, handler))
    });
    assert_eq!(callback(&()), None);
    ui.run();
    let failures = ui.failures.take();
    for source in ["destructor", "effect", "task", "port", "handler"] {
        assert_eq!(failures.iter().filter(|it| it.contains(source)).count(), 1, "{failures:?}");
    }
}

#[test]
fn a_callback_answers_until_its_owner_is_closed() {
    let (_ui, heap) = Loop::new();
    heap.mutate(|mc| {
        let owner = mc.alloc(10);
        let add = adapter::callback(mc, owner, closure!(mc, [owner], |_, n: &i32| *owner + n));
        assert_eq!(add(&1), Some(11));
        close(mc, owner);
        assert_eq!(add(&1), None);
    });
}

#[test]
fn a_failure_prints_no_control_characters_and_a_hook_may_panic() {
    let ((_ui, heap), text) = (Loop::new(), Rc::new(RefCell::new(String::new())));
    let seen = Rc::clone(&text);
    adapter::on_failure(&heap, move |failure| {
        seen.replace(failure.to_string());
        panic!("the hook");
    });
    let site = std::panic::Location::caller();
    assert_eq!(
        heap.mutate(|mc| adapter::isolate(mc, "drawing", site, || panic!("\x1b[2J"))),
        None::<()>
    );
    assert_eq!(text.take(), format!("drawing ({site}) failed: \\u{{1b}}[2J"));
}
