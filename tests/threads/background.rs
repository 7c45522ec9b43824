//! The background collector.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread;

use ephemeron::Leaf;
use ephemeron::sync::prelude::*;

use crate::{Count, FOREVER, litter, until};

struct OnDrop(Option<Box<dyn FnOnce() + Send + Sync>>);

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// Leaves garbage whose destructor is `action`, and enough more to make one pause due.
fn doom(heap: &Heap, action: impl FnOnce() + Send + Sync + 'static) {
    heap.mutate(|mc| {
        mc.alloc(Leaf(OnDrop(Some(Box::new(action)))));
        (0..16).for_each(|_| litter(mc));
    });
}

fn thread_that_collects(heap: &Heap) -> thread::ThreadId {
    let (report, reported) = mpsc::channel();
    doom(heap, move || report.send(thread::current().id()).unwrap());
    reported.recv_timeout(FOREVER).unwrap()
}

#[test]
fn it_does_the_collecting_until_it_is_dropped() {
    let heap = Heap::shared();
    let collector = heap.collect_in_background().unwrap();
    assert_ne!(thread_that_collects(&heap), thread::current().id());
    drop(collector);
    assert_eq!(thread_that_collects(&heap), thread::current().id());
}

#[test]
fn a_destructors_panic_is_kept_and_collection_goes_on() {
    let heap = Heap::shared();
    let collector = heap.collect_in_background().unwrap();
    doom(&heap, || panic!("first"));
    until(|| collector.take_panic().is_some_and(|panic| panic.downcast_ref() == Some(&"first")));

    let panics = Count::default();
    let counted = panics.mortal();
    doom(&heap, move || {
        let _counted = counted;
        panic!("second")
    });
    until(|| panics.get() == 1);
    assert_ne!(thread_that_collects(&heap), thread::current().id());
    let untaken = catch_unwind(AssertUnwindSafe(|| drop(collector))).unwrap_err();
    assert_eq!(untaken.downcast_ref(), Some(&"second"));
}

#[test]
fn memory_stays_bounded_while_it_is_stuck_in_a_destructor() {
    let heap = Heap::shared();
    let _collector = heap.collect_in_background().unwrap();
    let ((stuck, is_stuck), (_release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = std::sync::Mutex::new(released);
    doom(&heap, move || _ = stuck.send(()).map(|()| released.lock().unwrap().recv()));
    is_stuck.recv_timeout(FOREVER).unwrap();
    for _ in 0..800 {
        heap.mutate(litter);
        assert!(heap.stats().total_memory < 24 << 20);
    }
}

#[test]
fn it_finishes_a_collection_when_the_program_goes_idle() {
    let heap = Heap::shared();
    let _kept = heap.mutate(|mc| mc.root(mc.alloc_slice((0..400_000).map(|n| mc.alloc(n)))));
    let _collector = heap.collect_in_background().unwrap();
    assert_eq!(heap.collect_slice(2, 1), ephemeron::Collection::InProgress);
    let before = heap.stats().collections[2];
    heap.mutate(|mc| (0..4).for_each(|_| litter(mc)));
    until(|| heap.stats().collections[2] > before);
}

#[test]
fn it_finishes_closing_a_dead_owner_when_the_program_goes_idle() {
    let (heap, (report, reported)) = (Heap::shared(), mpsc::channel());
    let _collector = heap.collect_in_background().unwrap();
    heap.mutate(|mc| {
        let owner = mc.alloc(0_u8);
        for number in 0..5000 {
            let report = report.clone();
            ephemeron::on_close(mc, owner, move |_, _| report.send(number).unwrap());
        }
    });
    for number in (0..5000).rev() {
        assert_eq!(reported.recv_timeout(FOREVER), Ok(number));
    }
}

#[test]
fn it_can_be_dropped_in_a_scope_by_its_own_thread_or_after_the_heap() {
    let (heap, drops) = (Heap::shared(), Count::default());
    let in_scope = heap.collect_in_background().unwrap();
    heap.mutate(|_| {
        thread::scope(|threads| _ = threads.spawn(|| doom(&heap, || {})));
        drop(in_scope);
    });

    let (own, mortal) = (heap.collect_in_background().unwrap(), drops.mortal());
    doom(&heap, move || {
        drop(own);
        drop(mortal);
    });
    until(|| drops.get() == 1);

    let late = heap.collect_in_background().unwrap();
    let _root = heap.mutate(|mc| mc.root(mc.alloc(drops.mortal())));
    drop((heap, late));
    until(|| drops.get() == 2);
}
