//! Checks on a heap that other threads are using.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use ephemeron::sync::prelude::*;
use ephemeron::testing::*;
use ephemeron::{close, task};

#[test]
fn answers_are_exact_while_another_thread_allocates_and_raises() {
    let (heap, is_done) = (Heap::shared(), AtomicBool::new(false));
    let tick: Root<Event<()>> = heap.mutate(|mc| mc.root(mc.alloc(Event::new())));
    let (detector, log) = (ZombieDetector::start(&heap), SubscriptionLog::start(&heap, 8));
    let answers: Vec<_> = thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(Relaxed) {
                tick.with(|mc, tick| {
                    let owner = mc.alloc(0_u32);
                    tick.listen(mc, owner, |_, _, _| {});
                    tick.raise(mc, &());
                    disconnect(mc, owner);
                });
            }
        });
        let check = |_| {
            let root = heap.mutate(|mc| mc.root(mc.alloc(1_u32)));
            let watched = root.downgrade();
            let steps = retention_path(&watched).map(|path| path.map(|path| path.steps().len()));
            drop(root);
            (steps, check_collected(&watched))
        };
        let answers = (0..100).map(check).collect();
        is_done.store(true, Relaxed);
        answers
    });
    assert_eq!(answers, vec![(Ok(Some(1)), Ok(())); 100]);
    detector.assert_none();
    assert!(log.records().iter().all(|record| record.ending() == Some(Ending::Disconnected)));
}

#[test]
fn a_scope_that_stays_open_is_an_error_and_not_a_hang() {
    let (heap, barrier) = (Heap::shared(), Barrier::new(2));
    let watched = heap.mutate(|mc| mc.weak_root(mc.alloc(1_u32)));
    let answer = thread::scope(|threads| {
        threads.spawn(|| heap.mutate(|_| [barrier.wait(), barrier.wait()]));
        barrier.wait();
        let answer = check_collected(&watched);
        barrier.wait();
        answer
    });
    assert_eq!(answer, Err(LifetimeError::Busy));
    assert_collected(&watched);
}

/// Says that it has begun to drop, and then waits until a check has collected.
struct SlowDrop {
    has_begun: mpsc::Sender<()>,
    heap: ephemeron::HeapRef<ephemeron::Shared>,
}

impl Drop for SlowDrop {
    fn drop(&mut self) {
        let before = self.heap.stats().collections;
        self.has_begun.send(()).unwrap();
        while self.heap.stats().collections == before {
            thread::yield_now();
        }
        // A check that does not wait needs a moment to give its wrong answer.
        thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn a_check_waits_for_a_destructor_on_another_thread() {
    #[derive(Trace)]
    struct Connection(#[trace(skip)] SlowDrop, Root<u32>);

    let (heap, (has_begun, begun)) = (Heap::shared(), mpsc::channel());
    let account = heap.mutate(|mc| {
        let account = mc.alloc(1_u32);
        mc.alloc(Connection(SlowDrop { has_begun, heap: mc.heap() }, mc.root(account)));
        mc.weak_root(account)
    });
    thread::scope(|threads| {
        threads.spawn(|| heap.collect());
        begun.recv().unwrap();
        assert_collected(&account);
    });
}

#[test]
fn a_check_after_close_waits_for_the_poll_that_another_thread_is_in() {
    let (heap, (has_begun, begun)) = (Heap::shared(), mpsc::channel());
    task::set_executor(&heap, |task| _ = thread::spawn(|| futures::executor::block_on(task)));
    let (owner, buffer) = heap.mutate(|mc| {
        let (owner, buffer) = (mc.alloc(1_u32), mc.root(mc.alloc(2_u32)));
        let (watched, slow) = (buffer.downgrade(), SlowDrop { has_begun, heap: mc.heap() });
        task::spawn(mc, owner, |_| async move {
            drop(slow);
            std::future::pending::<()>().await;
            drop(buffer);
        });
        (mc.root(owner), watched)
    });
    begun.recv().unwrap();
    owner.with(|mc, owner| close(mc, owner));
    assert_collected(&buffer);
}
