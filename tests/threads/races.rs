//! Small races, run many times.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::thread;

use ephemeron::sync::prelude::*;
use ephemeron::{HeapBuilder, adopt, on_close};

use crate::{Count, FOREVER, collect, until};

#[test]
fn no_call_reaches_a_freed_listener_when_raise_unsubscribe_and_collect_race() {
    let heap = HeapBuilder::new().verify(true).build_shared();
    let event = heap.mutate(|mc| mc.root(mc.alloc(Event::<()>::new())));
    let (calls, late_calls, is_done) = (Count::default(), Count::default(), AtomicBool::new(false));
    let lives = Vec::from_iter((0..2000).map(|_| Count::default()));
    let repeat = |action: &dyn Fn()| {
        while !is_done.load(SeqCst) {
            action();
            thread::yield_now();
        }
    };
    thread::scope(|threads| {
        threads.spawn(|| repeat(&|| event.with(|mc, event| event.raise(mc, &()))));
        threads.spawn(|| repeat(&|| _ = heap.collect_slice(2, 20)));
        for (round, drops) in lives.iter().enumerate() {
            let (drops, counted, late_calls) = (drops.clone(), calls.clone(), late_calls.clone());
            let before = calls.get();
            let (root, id) = event.with(|mc, event| {
                let listener = mc.alloc(drops.mortal());
                let id = event.listen(mc, listener, move |_, _, ()| {
                    if drops.get() == 0 { counted.bump() } else { late_calls.bump() }
                });
                (mc.root(listener), id)
            });
            if round % 20 == 0 {
                until(|| calls.get() > before);
            }
            drop(root);
            if round % 2 == 0 {
                event.with(|mc, event| event.unsubscribe(mc, id));
            }
        }
        is_done.store(true, SeqCst);
    });
    collect(&heap);
    assert_eq!(late_calls.get(), 0);
    assert!(lives.iter().all(|drops| drops.get() == 1));
}

#[test]
fn a_raise_hears_each_remaining_row_once_while_others_are_removed_by_handler() {
    const ROWS: usize = 200;
    type Heard = RefCell<Vec<usize>>;
    for _ in 0..20 {
        let heap = HeapBuilder::new().verify(true).build_shared();
        let (event, rows) = heap.mutate(|mc| {
            let (event, grid) = (mc.alloc(Event::<Heard>::new()), mc.alloc(()));
            let subscribe = |row| {
                let handler = Delegate::bound(mc, grid, move |_, _, heard: &Heard| {
                    heard.borrow_mut().push(row);
                });
                event.add_weak_delegate(mc, handler);
                mc.root(mc.alloc(handler))
            };
            (mc.root(event), Vec::from_iter((0..ROWS).map(subscribe)))
        });
        let start = Barrier::new(2);
        thread::scope(|threads| {
            let remover = threads.spawn(|| {
                start.wait();
                for row in &rows {
                    event.with(|mc, event| assert!(event.remove_weak_delegate(mc, *row.get(mc))));
                    heap.collect_slice(2, 20);
                }
            });
            start.wait();
            while !remover.is_finished() {
                let heard = Heard::default();
                event.with(|mc, event| event.raise(mc, &heard));
                let heard = heard.into_inner();
                assert_eq!(heard, Vec::from_iter(ROWS - heard.len()..ROWS));
            }
        });
        assert!(event.with(|mc, event| event.is_empty(mc)));
    }
}

#[test]
fn racing_get_or_insert_with_calls_all_get_the_same_value() {
    const THREADS: usize = 4;
    let heap = Heap::shared();
    let (table, keys) = heap.mutate(|mc| {
        let table = mc.alloc(ConditionalWeakTable::<u32, Gc<usize>>::new());
        (mc.root(table), Vec::from_iter((0..100_u32).map(|key| mc.root(mc.alloc(key)))))
    });
    // Every thread has missed before any inserts, which also shows that `make` holds no lock.
    let all_missed = Barrier::new(THREADS);
    let insert = |thread: usize, key: &Root<u32>| {
        table.with(|mc, table| {
            let make = || (all_missed.wait(), mc.alloc(thread)).1;
            *table.get_or_insert_with(mc, key.get(mc), make)
        })
    };
    let insert_all = |thread| Vec::from_iter(keys.iter().map(|key| insert(thread, key)));
    let seen = thread::scope(|threads| {
        let racers: [_; THREADS] = std::array::from_fn(|i| threads.spawn(move || insert_all(i)));
        racers.map(|racer| racer.join().unwrap())
    });
    assert!(seen.iter().all(|values| *values == seen[0]));
    assert_eq!(table.with(|mc, table| table.len(mc)), keys.len());
}

#[test]
fn a_blocked_handler_holds_no_lock_and_disconnect_stops_the_rest_of_its_raise() {
    let heap = Heap::shared();
    let (calls, turn, (entered, has_entered)) =
        (Count::default(), Arc::new(Barrier::new(2)), mpsc::channel());
    let handlers_turn = turn.clone();
    let (event, page) = heap.mutate(|mc| {
        let (event, page) = (mc.alloc(Event::<bool>::new()), mc.alloc(calls.clone()));
        event.listen(mc, event, move |_, _, &blocks| {
            if blocks {
                entered.send(()).unwrap();
                handlers_turn.wait();
            }
        });
        event.listen(mc, page, |calls, _, _| calls.bump());
        (mc.root(event), mc.root(page))
    });
    thread::scope(|threads| {
        threads.spawn(|| event.with(|mc, event| event.raise(mc, &true)));
        has_entered.recv_timeout(FOREVER).unwrap();
        event.with(|mc, event| {
            event.listen(mc, page.get(mc), |calls, _, _| calls.bump());
            event.raise(mc, &false);
            disconnect(mc, page.get(mc));
        });
        turn.wait();
    });
    assert_eq!(calls.get(), 2);
}

#[test]
fn a_heap_dropped_under_busy_threads_drops_each_object_once() {
    for _ in 0..50 {
        let (heap, made, drops) = (Heap::shared(), Count::default(), Count::default());
        let reference = heap.downgrade();
        let allocate = |mc: &Mutation<'_>| {
            mc.alloc(drops.mortal());
            made.bump();
        };
        thread::scope(|threads| {
            threads.spawn(|| while reference.try_mutate(allocate).is_ok() {});
            threads.spawn(|| {
                while reference.try_mutate(allocate).is_ok() {
                    reference.collect_generation(0);
                }
            });
            until(|| made.get() > 100);
            drop(heap);
        });
        assert_eq!(drops.get(), made.get());
    }
}

#[test]
fn a_dead_parent_is_cleaned_up_after_its_child_though_another_thread_runs_finalizers() {
    for is_child_older in [false, true] {
        let heap = HeapBuilder::new().verify(true).defer_finalizers(true).build_shared();
        let ((log, logged), (resume, resumed)) = (mpsc::channel(), mpsc::channel());
        let (others, resumed) = (Count::default(), Mutex::new(resumed));
        heap.mutate(|mc| {
            let [parent, child] = [(); 2].map(|()| mc.alloc(0_u8));
            adopt(mc, parent, child);
            on_close(mc, if is_child_older { child } else { parent }, |_, _| {});
            let log_of_parent = log.clone();
            on_close(mc, parent, move |_, _| log_of_parent.send("parent").unwrap());
            on_close(mc, child, move |_, _| {
                log.send("child begins").unwrap();
                resumed.lock().unwrap().recv_timeout(FOREVER).unwrap();
                log.send("child ends").unwrap();
            });
            for others in vec![others.clone(); 100] {
                on_close(mc, mc.alloc(0_u8), move |_, _| others.bump());
            }
        });
        heap.collect();
        thread::scope(|threads| {
            threads.spawn(|| heap.run_finalizers());
            assert_eq!(logged.recv_timeout(FOREVER), Ok("child begins"));
            heap.run_finalizers();
            resume.send(()).unwrap();
        });
        assert_eq!(Vec::from_iter(logged.try_iter()), ["child ends", "parent"]);
        heap.collect();
        assert_eq!((others.get(), heap.stats().objects), (100, 0));
    }
}
