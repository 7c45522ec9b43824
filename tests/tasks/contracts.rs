//! The rules that tasks, async handlers, ports, callbacks and streams all follow.

use std::any::Any;
use std::future::pending;

use ephemeron::bridge::Callback;
use ephemeron::close;
use ephemeron::task::{self, Overlap};
use ephemeron::threads::Dispatcher;
use futures::executor::LocalPool;

use super::Mode;
use super::api::*;
use crate::support::{self, Log, spawn_here};

/// Something that logs "ran" when it is used, and owns a value that logs "dropped".
struct Made {
    /// Gives it work, in whichever way is its own.
    trigger: Box<dyn Fn()>,
    _kept: Box<dyn Any>,
}

type Source<'gc> = Gc<'gc, Event<'gc, ()>>;
type Make = for<'gc> fn(&Mutation<'gc>, Source<'gc>, Gc<'gc, u32>, &Dispatcher<Mode>, &Log) -> Made;

fn keeping(kept: impl Any) -> Made {
    Made { trigger: Box::new(|| {}), _kept: Box::new(kept) }
}

fn work(log: &Log) -> impl Fn() + Send + Sync + use<> {
    let (log, held) = (log.clone(), log.on_drop("dropped"));
    move || {
        let _held = &held;
        log.push("ran");
    }
}

fn endless(log: &Log) -> impl Future<Output = ()> + use<> {
    let work = work(log);
    async move {
        work();
        pending::<()>().await;
    }
}

const KINDS: [(&str, Make); 6] = [
    ("task", |mc, _, owner, _, log| keeping(task::spawn(mc, owner, |_| endless(log)))),
    ("bound future", |mc, _, owner, _, log| {
        let bound = task::bind(mc, owner, |_| endless(log));
        spawn_here(async { _ = bound.await });
        keeping(())
    }),
    ("async handler", |mc, source, owner, _, log| {
        let work = std::sync::Arc::new(work(log));
        keeping(source.listen_async(mc, owner, Overlap::InTurn, move |_, ()| {
            let work = work.clone();
            async move {
                work();
                pending::<()>().await;
            }
        }))
    }),
    ("port", |mc, _, owner, dispatcher, log| {
        let work = work(log);
        let port = dispatcher.port(mc, owner, move |_, _, (): &()| work());
        Made { trigger: Box::new(move || _ = port.post(())), _kept: Box::new(()) }
    }),
    ("callback", |mc, _, owner, _, log| {
        let work = work(log);
        let delegate = Delegate::bound(mc, owner, move |_, _, (): &()| work());
        let callback = Callback::weak(mc, owner, delegate);
        Made { trigger: Box::new(move || _ = callback.call(&())), _kept: Box::new(()) }
    }),
    ("stream", |mc, source, owner, _, log| {
        let work = work(log);
        keeping(source.stream_map(mc, owner, 1, move |_, ()| work()))
    }),
];

struct Scene {
    heap: Option<Heap>,
    source: Option<Root<Event<'static, ()>>>,
    owner: Option<Root<u32>>,
    dispatcher: Dispatcher<Mode>,
    pool: LocalPool,
    made: Made,
    log: Log,
}

impl Scene {
    fn new(make: Make) -> Self {
        let (heap, pool, log) = (super::heap(), support::pool(), Log::default());
        task::set_executor(&heap, spawn_here);
        let dispatcher = Dispatcher::new(&heap);
        let (source, owner, made) = heap.mutate(|mc| {
            let (source, owner) = (mc.alloc(Event::new()), mc.alloc(0_u32));
            let made = make(mc, source, owner, &dispatcher, &log);
            (Some(mc.root(source)), Some(mc.root(owner)), made)
        });
        Self { heap: Some(heap), source, owner, dispatcher, pool, made, log }
    }

    fn run(&mut self) -> Vec<String> {
        (self.made.trigger)();
        if let Some(source) = &self.source {
            _ = source.try_with(|mc, source| source.raise(mc, &()));
        }
        self.dispatcher.drain();
        self.pool.run_until_stalled();
        self.log.take()
    }

    fn collect(&self) {
        self.heap.iter().for_each(|heap| _ = heap.collect());
    }

    fn close(&mut self) {
        self.owner.as_ref().unwrap().with(|mc, owner| close(mc, owner));
    }
}

#[test]
fn what_it_owns_is_dropped_exactly_once_however_and_whenever_its_owner_ends() {
    type Step = fn(&mut Scene);
    let ages: [Step; 3] = [
        |_| {},
        |scene| assert_eq!(scene.run(), ["ran"]),
        |scene| {
            scene.collect();
            assert_eq!(scene.run(), ["ran"]);
            scene.collect();
        },
    ];
    let ends: [Step; 3] = [Scene::close, |scene| scene.owner = None, |scene| scene.heap = None];
    for (name, make) in KINDS {
        for (age, end) in (0..3).flat_map(|age| (0..3).map(move |end| (age, end))) {
            let mut scene = Scene::new(make);
            ages[age](&mut scene);
            ends[end](&mut scene);
            scene.owner = None;
            scene.collect();
            let mut log = scene.run();
            // A shared heap's port keeps its closure on this thread until the dispatcher goes.
            let rest = scene.log.clone();
            drop(scene);
            log.extend(rest.take());
            assert_eq!(log, ["dropped"], "{name}, age {age}, end {end}");
        }
    }
}

#[test]
fn it_keeps_neither_its_source_nor_its_owner_alive() {
    for (name, make) in KINDS {
        let mut scene = Scene::new(make);
        assert_eq!(scene.run(), ["ran"], "{name}");
        let source = scene.source.take().unwrap().downgrade();
        scene.collect();
        assert!(!source.is_alive(), "{name}");
        let owner = scene.owner.take().unwrap().downgrade();
        scene.collect();
        assert!(!owner.is_alive(), "{name}");
    }
}

#[test]
fn no_user_code_runs_for_a_closed_owner() {
    for (name, make) in KINDS {
        let mut scene = Scene::new(make);
        scene.close();
        assert!(!scene.run().contains(&"ran".into()), "{name}");
    }
}
