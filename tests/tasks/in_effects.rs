//! Tasks, async handlers, ports, callbacks and streams, among effects and batches.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::rc::Rc;

use ephemeron::bridge::Callback;
use ephemeron::close;
use ephemeron::reactive::prelude::*;
use ephemeron::task::{self, Overlap, TaskError};
use ephemeron::threads::Dispatcher;
use futures::FutureExt;
use futures::executor::LocalPool;

use crate::support::{self, Gates, Log, spawn_here};

#[derive(Trace)]
struct Page<'gc> {
    own: Property<'gc, u32>,
    other: Property<'gc, u32>,
    tick: Event<'gc, ()>,
    count: Cell<u32>,
}

fn setup() -> (Heap, LocalPool, Root<Page<'static>>) {
    let (heap, pool) = (support::settings().build(), support::pool());
    task::set_executor(&heap, spawn_here);
    let page = heap.mutate(|mc| {
        let [own, other] = [0, 0].map(|value| Property::new(mc, value));
        mc.root(mc.alloc(Page { own, other, tick: Event::new(), count: Cell::new(0) }))
    });
    (heap, pool, page)
}

fn read<'gc>(page: Gc<'gc, Page<'gc>>, mc: &Mutation<'gc>, (): &()) {
    page.other.get(mc);
    page.count.set(page.count.get() + 1);
}

struct ReadsOnDrop(WeakRoot<Page<'static>>);

impl Drop for ReadsOnDrop {
    fn drop(&mut self) {
        self.0.with(|mc, page| read(page, mc, &()));
    }
}

#[test]
fn what_they_read_is_no_dependency_of_the_effect_that_caused_them() {
    type Cause = for<'gc> fn(&Mutation<'gc>, Gc<'gc, Page<'gc>>);
    let causes: [(&str, Cause); 9] = [
        ("a first poll", |mc, page| {
            task::spawn(mc, page, |page| async move { page.with(|mc, page| read(page, mc, &())) });
        }),
        ("a future's destructor", |mc, page| {
            drop(task::bind(mc, page, |page| std::future::ready(ReadsOnDrop(page))));
        }),
        ("an output's destructor", |mc, page| {
            drop(task::spawn_value(mc, page, |page| async { ReadsOnDrop(page) }));
        }),
        ("an async handler", |mc, page| {
            page.tick.listen_async_with(mc, page, Overlap::All, |page, mc, ()| {
                read(page.get(mc).unwrap(), mc, &());
                async {}
            });
            page.tick.raise(mc, &());
        }),
        ("the failure hook", |mc, page| {
            let weak = mc.weak_root(page);
            task::on_failure(&mc.heap(), move |_, _| drop(ReadsOnDrop(weak.clone())));
            task::spawn(mc, page, |_| async { Err::<(), _>("no") });
        }),
        ("a port", |mc, page| {
            let dispatcher = Dispatcher::new(&mc.heap());
            dispatcher.port(mc, page, |page, mc, ()| read(page, mc, &())).post(()).unwrap();
            dispatcher.drain();
        }),
        ("a dispatcher's callback", |mc, page| {
            let (dispatcher, reads) =
                (Dispatcher::new(&mc.heap()), ReadsOnDrop(mc.weak_root(page)));
            dispatcher.begin_work_on(&ephemeron::threads::Job::run, || (), |_, _| drop(reads), ());
            dispatcher.drain();
        }),
        ("a callback", |mc, page| {
            let delegate = Delegate::bound(mc, page, |page, mc, ()| read(page, mc, &()));
            Callback::new(mc, delegate).call(&());
        }),
        ("a stream's function", |mc, page| {
            let weak = mc.weak_root(page);
            let _stream =
                page.tick.stream_map(mc, page, 1, move |_, ()| drop(ReadsOnDrop(weak.clone())));
            page.tick.raise(mc, &());
        }),
    ];
    for (name, cause) in causes {
        let (heap, _pool, page) = setup();
        task::set_executor(&heap, |task| _ = task.now_or_never());
        page.with(|mc, page| {
            effect(mc, page, move |page, mc| cause(mc, page));
            page.other.set(mc, 1);
            assert_eq!(page.count.get(), 1, "{name}");
        });
    }
}

#[test]
fn what_an_effect_makes_for_its_own_owner_ends_before_it_runs_again_and_nothing_else_does() {
    type IsLive = Box<dyn Fn() -> bool>;
    type Make = for<'gc> fn(&Mutation<'gc>, Gc<'gc, Page<'gc>>, &Dispatcher) -> IsLive;
    let kinds: [(&str, Make); 6] = [
        ("task", |mc, owner, _| {
            let task = task::spawn(mc, owner, |_| pending::<()>());
            Box::new(move || !task.is_finished())
        }),
        ("bound future", |mc, owner, _| {
            let bound = RefCell::new(task::bind(mc, owner, |_| pending::<()>()).fuse());
            Box::new(move || (&mut *bound.borrow_mut()).now_or_never().is_none())
        }),
        ("async handler", |mc, owner, _| {
            let id = owner.tick.listen_async(mc, owner, Overlap::All, |_, ()| async {});
            let owner = mc.root(owner);
            Box::new(move || owner.with(|mc, owner| owner.tick.is_subscribed(mc, id)))
        }),
        ("port", |mc, owner, dispatcher| {
            let port = dispatcher.port(mc, owner, |_, _, (): &()| {});
            Box::new(move || !port.is_closed())
        }),
        ("stream", |mc, owner, _| {
            let stream = owner.tick.stream_while(mc, owner, 1);
            Box::new(move || !stream.is_finished())
        }),
        ("next raise", |mc, owner, _| {
            let next = RefCell::new(owner.tick.next_raise_while(mc, owner));
            Box::new(move || (&mut *next.borrow_mut()).now_or_never().is_none())
        }),
    ];
    for (name, make) in kinds {
        for is_own in [true, false] {
            let (heap, _pool, page) = setup();
            let (dispatcher, made) = (Dispatcher::new(&heap), Rc::new(RefCell::new(Vec::new())));
            let theirs = made.clone();
            page.with(|mc, page| {
                let weak = mc.weak_root(page);
                let run = move |mc: &Mutation<'_>| {
                    let page = weak.get(mc).unwrap();
                    page.own.get(mc);
                    theirs.borrow_mut().push(make(mc, page, &dispatcher));
                };
                match is_own {
                    true => effect(mc, page, move |_, mc| run(mc)),
                    false => effect(mc, mc.alloc("router"), move |_, mc| run(mc)),
                };
                page.own.set(mc, 1);
            });
            let live = Vec::from_iter(made.take().iter().map(|is_live| is_live()));
            assert_eq!(live, [!is_own, true], "{name}");
        }
    }
}

#[test]
fn a_run_that_an_effects_raise_started_outlasts_that_effects_next_run() {
    let (_heap, _pool, page) = setup();
    let log = Log::default();
    let theirs = log.clone();
    page.with(|mc, page| {
        page.tick.listen_async(mc, page, Overlap::All, move |_, ()| {
            let held = theirs.on_drop("dropped");
            async move { (pending::<()>().await, drop(held)).0 }
        });
        effect!(mc, page, [page], (page.own.get(mc), page.tick.raise(mc, &())));
        page.own.set(mc, 1);
    });
    assert_eq!(log.take(), [""; 0]);
}

#[test]
fn a_task_that_an_effects_clean_up_spawns_for_its_closing_owner_is_reported() {
    let (heap, mut pool, page) = setup();
    let log = Log::default();
    let heard = log.clone();
    task::on_failure(&heap, move |error, _| heard.push(error));
    page.with(|mc, page| {
        effect(mc, page, |page, mc| {
            on_cleanup_with(mc, page, |page, mc| _ = task::spawn(mc, page, |_| async {}));
        });
        close(mc, page);
    });
    pool.run_until_stalled();
    assert_eq!(log.take(), [TaskError::OwnerClosing.to_string()]);
}

/// Each change of `property` waits for the gate of its new value, and fails if that is odd.
fn save<'gc>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, Page<'gc>>,
    property: Property<'gc, u32>,
    gates: &Gates,
) {
    let gates = gates.clone();
    property.changed().listen_async(mc, owner, Overlap::All, move |_, change| {
        let gate = gates.pass(change.new);
        async move {
            gate.await;
            if change.new % 2 == 0 { Ok(()) } else { Err("odd") }
        }
    });
}

#[test]
fn each_gather_in_a_batch_waits_for_the_handlers_that_the_batch_starts_as_it_ends() {
    for (values, is_ok) in [([2, 4], true), ([2, 3], false)] {
        let ((_heap, mut pool, page), gates) = (setup(), Gates::default());
        let (mut saves, unrelated) = page.with(|mc, page| {
            [page.own, page.other].into_iter().for_each(|it| save(mc, page, it, &gates));
            page.tick.listen_async(mc, page, Overlap::All, |_, ()| pending::<()>());
            batch(mc, || {
                let mut first = task::gather(mc, || _ = page.own.set(mc, values[0]));
                assert!((&mut first).now_or_never().is_none());
                page.tick.raise(mc, &());
                let second = task::gather(mc, || _ = page.other.set(mc, values[1]));
                ([first, second], task::gather(mc, || {}))
            })
        });
        assert!(unrelated.now_or_never().unwrap().is_ok());
        for gate in values {
            assert!(saves.iter_mut().all(|save| save.now_or_never().is_none()));
            gates.open(gate);
            pool.run_until_stalled();
        }
        let outcomes =
            saves.map(|save| save.now_or_never().unwrap().map_err(|it| it[0].to_string()));
        assert_eq!(outcomes, [(); 2].map(|()| if is_ok { Ok(()) } else { Err("odd".into()) }));
    }
}

#[test]
fn gather_sees_a_propertys_handlers_around_a_batch_and_inside_an_effect() {
    let ((_heap, mut pool, page), gates) = (setup(), Gates::default());
    let saves = Rc::new(RefCell::new(Vec::new()));
    let theirs = saves.clone();
    page.with(|mc, page| {
        save(mc, page, page.other, &gates);
        saves.borrow_mut().push(task::gather(mc, || _ = batch(mc, || page.other.set(mc, 1))));
        effect(mc, page, move |page, mc| {
            let value = 3 + page.own.get(mc);
            theirs.borrow_mut().push(task::gather(mc, || _ = page.other.set(mc, value)));
        });
        page.own.set(mc, 2);
    });
    [1, 3, 5].into_iter().for_each(|gate| gates.open(gate));
    pool.run_until_stalled();
    let failures = saves.take().into_iter().map(|it| it.now_or_never().unwrap().unwrap_err().len());
    assert_eq!(Vec::from_iter(failures), [1, 1, 1]);
}

#[test]
fn a_panic_of_a_load_does_not_hide_that_of_an_effect_which_hears_it_end() {
    let ((heap, mut pool, page), log) = (setup(), Log::default());
    let heard = log.clone();
    task::on_failure(&heap, move |error, _| heard.push(error));
    page.with(|mc, page| {
        let load = AsyncComputed::new(mc, page.own, |_| async {
            support::fail("in the load");
            Ok::<u32, ()>(0)
        });
        effect!(mc, page, [load], assert!(load.loading().get(mc), "in the effect"));
    });
    pool.run_until_stalled();
    let [first, second] = log.take().try_into().unwrap();
    assert!(first.contains("in the load") && second.contains("in the effect"), "{first} {second}");
}

#[test]
fn a_clean_up_does_not_cost_a_stream_its_values_when_the_owner_ends_unclosed() {
    for drops_heap in [false, true] {
        let (heap, _pool, page) = setup();
        let mut ticks = page.with(|mc, page| {
            let owner = mc.alloc(());
            ephemeron::on_close(mc, owner, |_, _| {});
            let ticks = Rc::new(RefCell::new(vec![page.tick.stream_while(mc, owner, 4)]));
            let made = ticks.clone();
            effect!(
                mc,
                owner,
                [page, owner],
                made.borrow_mut().push(page.tick.stream_while(mc, owner, 4))
            );
            page.tick.raise(mc, &());
            ticks.take()
        });
        if drops_heap {
            drop(heap)
        } else {
            _ = heap.collect()
        }
        let read = Vec::from_iter(ticks.iter_mut().map(|it| (it.try_recv(), it.is_finished())));
        assert_eq!(read, [(Some(()), true); 2]);
    }
}
