//! Asynchronous calls.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ephemeron::Collection;
use ephemeron::sync::prelude::*;
use ephemeron::threads::{AsyncResult, BeginInvoke, BeginWork, Dispatcher, InvokeError, Job, Pool};
use futures::executor::block_on;

use crate::{Count, FOREVER, Mortal, collect, until};

/// Keeps its jobs until it is told to run them.
#[derive(Default)]
struct Held(RefCell<Vec<Job>>);

impl Pool for Held {
    fn spawn(&self, job: Job) {
        self.0.borrow_mut().push(job);
    }
}

impl Held {
    fn run(&self) {
        self.0.take().into_iter().for_each(Job::run);
    }
}

impl Mortal {
    fn double(&self, _: &Mutation<'_>, number: &u32) -> u32 {
        number * 2
    }

    fn refuse(&self, _: &Mutation<'_>, number: &u32) -> u32 {
        panic!("not {number}")
    }
}

fn double_21(heap: &Heap, pool: &Held, drops: &Count, callbacks: &Count) -> AsyncResult<u32> {
    let callbacks = callbacks.clone();
    heap.mutate(|mc| {
        let double = Delegate::new(mc, mc.alloc(drops.mortal()), Mortal::double);
        double.begin_invoke_on(mc, pool, 21, move |_, _| callbacks.bump(), ())
    })
}

#[test]
fn a_call_runs_on_the_pool_and_its_callback_gets_the_state_and_result() {
    let (heap, (report, reported)) = (Heap::shared(), mpsc::channel());
    let call = heap.mutate(|mc| {
        Delegate::from_fn(mc, |_, name: &&str| (name.len(), thread::current().id())).begin_invoke(
            mc,
            "four",
            move |_, call| report.send((*call.state(), call.end_invoke().unwrap())).unwrap(),
            'x',
        )
    });
    let (state, (length, thread)) = reported.recv_timeout(FOREVER).unwrap();
    assert_eq!((state, length, *call.state()), ('x', 4, 'x'));
    assert_ne!(thread, thread::current().id());
    assert!(matches!(call.end_invoke(), Err(InvokeError::AlreadyEnded)));
}

#[test]
fn the_target_lives_exactly_until_the_call_ends() {
    let (heap, pool, drops, callbacks) =
        (Heap::shared(), Held::default(), Count::default(), Count::default());
    let call = double_21(&heap, &pool, &drops, &callbacks);
    collect(&heap);
    assert!(!call.is_completed() && !call.wait(Duration::from_millis(1)) && drops.get() == 0);
    pool.run();
    assert!(call.is_completed() && call.wait(Duration::ZERO));
    collect(&heap);
    assert_eq!((drops.get(), callbacks.get(), heap.stats().objects), (1, 1, 0));
    assert_eq!(call.end_invoke().unwrap(), 42);
}

#[test]
fn end_invoke_names_the_entry_that_panicked() {
    let heap = Heap::shared();
    let call = heap.mutate(|mc| {
        let target = mc.alloc(Count::default().mortal());
        let chain = Delegate::new(mc, target, Mortal::refuse);
        chain.combine(mc, Delegate::new(mc, target, Mortal::double)).begin_invoke(
            mc,
            3,
            |_, _| {},
            (),
        )
    });
    let Err(InvokeError::Panicked(panic)) = call.end_invoke() else { panic!("it returned") };
    assert_eq!(panic.message(), Some("not 3"));
    assert!(panic.method_name().ends_with("refuse"));
}

#[test]
fn a_call_whose_pool_or_heap_is_gone_still_completes() {
    let (heap, pool, drops, callbacks) =
        (Heap::shared(), Held::default(), Count::default(), Count::default());
    let abandoned = double_21(&heap, &pool, &drops, &callbacks);
    pool.0.take();
    assert!(abandoned.is_completed());
    assert!(matches!(abandoned.end_invoke(), Err(InvokeError::Abandoned)));
    assert_eq!(callbacks.get(), 1);

    let late = double_21(&heap, &pool, &drops, &callbacks);
    let work = heap.begin_work_on(&pool, || 7, |_, _| {}, ());
    drop(heap);
    pool.run();
    assert!(matches!(late.end_invoke(), Err(InvokeError::HeapDropped)));
    assert_eq!((work.end_invoke().unwrap(), callbacks.get(), drops.get()), (7, 1, 2));
}

#[test]
fn a_panic_in_a_callback_or_a_strangers_destructor_costs_no_result() {
    #[derive(Trace)]
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("destructor");
        }
    }
    let (heap, pool) = (Heap::shared(), Held::default());
    let call = heap.mutate(|mc| {
        let litter = Delegate::from_fn(mc, |mc, ()| (mc.alloc(Bomb), mc.heap().collect()).1);
        litter.begin_invoke_on(mc, &pool, (), |_, _| panic!("callback"), ())
    });
    pool.run();
    assert_eq!(call.end_invoke().unwrap(), Collection::Deferred);
}

#[test]
fn a_call_can_be_ended_inside_the_scope_that_began_it() {
    Heap::shared().mutate(|mc| {
        let churn = Delegate::from_fn(mc, |mc, ()| (0..50).map(|_| crate::litter(mc)).count());
        for _ in 0..3 {
            assert_eq!(churn.begin_invoke(mc, (), |_, _| {}, ()).end_invoke().unwrap(), 50);
        }
    });
}

#[test]
fn calls_that_wait_for_calls_cannot_use_up_the_pool() {
    fn nest(heap: ephemeron::sync::HeapRef, depth: u32) -> AsyncResult<u32> {
        let inner = heap.clone();
        let work =
            move || if depth == 0 { 0 } else { nest(inner, depth - 1).end_invoke().unwrap() + 1 };
        heap.begin_work(work, |_, _| {}, ())
    }
    let heap = Heap::shared();
    let call = nest(heap.downgrade(), 200);
    assert!(call.wait(FOREVER));
    assert_eq!(call.end_invoke().unwrap(), 200);
}

#[test]
fn long_work_holds_up_no_collection_and_can_be_awaited() {
    let (heap, (started, has_started), (finish, finished)) =
        (Heap::shared(), mpsc::channel(), mpsc::channel());
    let work = move || started.send(()).map(|()| finished.recv().unwrap()).unwrap();
    let mut call = heap.begin_work(work, |_, _| {}, ());
    has_started.recv_timeout(FOREVER).unwrap();
    assert_eq!((heap.collect(), heap.stats().stalls), (Collection::Done, 0));
    let result = block_on(async {
        assert!(futures::FutureExt::now_or_never(&mut call).is_none());
        finish.send(9).unwrap();
        call.await
    });
    assert_eq!(result.unwrap(), 9);
}

#[test]
fn on_a_local_heap_the_callback_runs_in_a_drain_even_if_the_queue_was_full() {
    let heap = ephemeron::Heap::new();
    let (dispatcher, pool) = (Dispatcher::bounded(&heap, 1), Held::default());
    dispatcher.call_port().post(|_| {}).unwrap();
    let log = heap.mutate(|mc| mc.root(mc.alloc(RefCell::new(String::new()))));
    let shown = log.clone();
    let call = dispatcher.begin_work_on(
        &pool,
        || -> u32 { panic!("no luck") },
        move |mc, call| *shown.get(mc).borrow_mut() = call.end_invoke().unwrap_err().to_string(),
        (),
    );
    let job = pool.0.take().remove(0);
    thread::spawn(|| job.run()).join().unwrap();
    assert!(call.is_completed() && log.with(|_, log| log.borrow().is_empty()));
    assert_eq!(dispatcher.drain(), 2);
    assert!(log.with(|_, log| log.borrow().ends_with("panicked: no luck")));
}

#[test]
fn work_outlives_its_dispatcher_whose_callback_is_dropped() {
    let (heap, pool, drops) = (ephemeron::Heap::new(), Held::default(), Count::default());
    let (dispatcher, mortal) = (Dispatcher::new(&heap), drops.mortal());
    let call = dispatcher.begin_work_on(&pool, || 5, move |_, _| drop(mortal), ());
    drop(dispatcher);
    assert_eq!(drops.get(), 1);
    pool.run();
    assert_eq!(call.end_invoke().unwrap(), 5);
}

#[test]
fn a_callback_gets_the_delegate_that_was_called_and_a_kept_handle_lets_it_go() {
    let (heap, pool, drops) = (Heap::shared(), Held::default(), Count::default());
    let (report, reported) = mpsc::channel();
    let call = heap.mutate(|mc| {
        let double = Delegate::new(mc, mc.alloc(drops.mortal()), Mortal::double);
        let callback = move |mc: &Mutation<'_>, call: &AsyncResult<u32>| {
            let again = call.delegate::<u32>(mc).unwrap().invoke(mc, &call.end_invoke().unwrap());
            let miscast = catch_unwind(AssertUnwindSafe(|| call.delegate::<u8>(mc))).unwrap_err();
            report.send((again, *miscast.downcast::<String>().unwrap())).unwrap();
        };
        let call = double.begin_invoke_on(mc, &pool, 21, callback, ());
        assert_eq!(call.delegate(mc), Some(double));
        call
    });
    pool.run();
    let (again, miscast) = reported.try_recv().unwrap();
    assert!(again == 84 && miscast.contains("does not take `u8`"), "{again}, {miscast}");
    collect(&heap);
    assert_eq!(drops.get(), 1);
    assert!(heap.mutate(|mc| call.delegate::<u32>(mc).is_none()));
}

/// A worker that stole while it waited in `join` would start another call inside its borrow.
#[test]
fn handlers_on_the_default_pool_may_use_rayon() {
    let (heap, halves) = (Heap::shared(), Count::default());
    let total = heap.mutate(|mc| mc.root(mc.alloc(GcRefCell::new(0))));
    let begun = Count::default();
    let begin = |is_first: bool| {
        let (halves, all_begun) = (halves.clone(), begun.clone());
        let call = total.with(|mc, total| {
            let add = closure!(mc, [total], |mc, ()| {
                let mut total = total.borrow_mut(mc);
                let half = |is_slow: bool| {
                    halves.bump();
                    until(|| !is_first || all_begun.get() == 20);
                    thread::sleep(Duration::from_millis(if is_first && is_slow { 50 } else { 0 }));
                };
                rayon_core::join(|| half(false), || half(true));
                *total += 1;
            });
            add.begin_invoke(mc, (), |_, _| {}, ())
        });
        begun.bump();
        call
    };
    let mut calls = vec![begin(true)];
    until(|| halves.get() >= rayon_core::current_num_threads().min(2));
    calls.extend((1..20).map(|_| begin(false)));
    calls.iter().for_each(|call| call.end_invoke().unwrap());
    assert_eq!(total.with(|_, total| *total.borrow()), 20);
}
