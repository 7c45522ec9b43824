//! Tasks that touch their owner once, 100 at a time on a `LocalPool`. For each task.

use std::cell::Cell;
use std::rc::Rc;

use ephemeron::prelude::*;
use ephemeron::task::{self, ListenAsync, Overlap};
use futures::FutureExt;
use futures::channel::oneshot;
use futures::executor::LocalPool;
use futures::task::LocalSpawnExt;

use crate::Workloads;
use crate::measure::{Run, steady};

pub const ALL: Workloads = &[
    ("task_spawn", |run| compare(run, Start::Spawn)),
    ("listen_async", |run| compare(run, Start::Raise)),
    ("raise_async", |run| compare(run, Start::RaiseAsync)),
    ("next_raise", next_raise),
];

#[derive(Clone, Copy)]
enum Start {
    Spawn,
    Raise,
    /// A raise whose handlers are awaited.
    RaiseAsync,
}

#[derive(Trace, Default)]
struct Owner<'gc> {
    runs: Cell<u64>,
    event: Event<'gc, u64>,
}

fn compare(run: &Run, start: Start) {
    let count = 100 * run.scale;
    run.figure("ephemeron", || {
        let (heap, mut pool) = (Heap::new(), LocalPool::new());
        let spawner = pool.spawner();
        task::set_executor(&heap, move |task| spawner.spawn_local(task).unwrap());
        let add = |owner: WeakRoot<Owner<'static>>, amount: u64| async move {
            owner.with(|_, owner| owner.runs.set(owner.runs.get() + amount));
        };
        let owner = heap.mutate(|mc| {
            let owner = mc.alloc(Owner::default());
            owner.event.listen_async(mc, owner, Overlap::All, add);
            mc.root(owner)
        });
        let mut raises = Vec::new();
        let (time, steps) = steady(count, |_| {
            owner.with(|mc, owner| {
                (0..count).for_each(|_| match start {
                    Start::Spawn => drop(task::spawn(mc, owner, |owner| add(owner, 1))),
                    Start::Raise => owner.event.raise(mc, &1),
                    Start::RaiseAsync => raises.push(owner.event.raise_async(mc, &1)),
                });
            });
            pool.run_until_stalled();
            raises.drain(..).for_each(|raise| raise.now_or_never().unwrap().unwrap());
        });
        assert_eq!(owner.with(|_, owner| owner.runs.get()), steps * count as u64);
        time
    });
    // It can be cancelled, as ours can.
    run.figure("abortable", || {
        let (runs, mut pool) = (Rc::new(Cell::new(0)), LocalPool::new());
        let (spawner, mut handles) = (pool.spawner(), Vec::new());
        let (time, steps) = steady(count, |_| {
            for _ in 0..count {
                let owner = Rc::downgrade(&runs);
                let (future, handle) = futures::future::abortable(async move {
                    owner.upgrade().inspect(|runs| runs.set(runs.get() + 1));
                });
                handles.push(handle);
                spawner.spawn_local(async { _ = future.await }).unwrap();
            }
            pool.run_until_stalled();
            handles.clear();
        });
        assert_eq!(runs.get(), steps * count as u64);
        time
    });
}

/// 100 futures wait for one raise. For each future.
fn next_raise(run: &Run) {
    let count = 100 * run.scale;
    run.figure("ephemeron", || {
        let heap = Heap::new();
        let owner = heap.mutate(|mc| mc.root(mc.alloc(Owner::default())));
        let step = |step| {
            let waiting = owner.with(|mc, owner| {
                let waiting = Vec::from_iter((0..count).map(|_| owner.event.next_raise(mc)));
                owner.event.raise(mc, &step);
                waiting
            });
            waiting.into_iter().for_each(|one| assert_eq!(one.now_or_never(), Some(Some(step))));
        };
        steady(count, step).0
    });
    run.figure("oneshot", || {
        let step = |step| {
            let (senders, waiting): (Vec<_>, Vec<_>) =
                (0..count).map(|_| oneshot::channel()).unzip();
            senders.into_iter().for_each(|sender| sender.send(step).unwrap());
            waiting.into_iter().for_each(|one| assert_eq!(one.now_or_never(), Some(Ok(step))));
        };
        steady(count, step).0
    });
}
