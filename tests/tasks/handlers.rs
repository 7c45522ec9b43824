//! Async handlers: overlapping raises, lifetimes, and failures.

use ephemeron::close;
use ephemeron::task::{self, Overlap, TaskError};
use futures::FutureExt;
use futures::executor::LocalPool;

use super::api::*;
use crate::support::{self, Gates, Log, spawn_here};

/// A handler that logs its start, waits for the gate of its argument, and logs its end.
struct Scene {
    event: Root<Event<'static, u32>>,
    owner: Root<u32>,
    id: SubscriptionId,
    gates: Gates,
    log: Log,
    pool: LocalPool,
    heap: Heap,
}

impl Scene {
    fn new(overlap: Overlap) -> Self {
        let (heap, pool) = (super::heap(), support::pool());
        task::set_executor(&heap, spawn_here);
        let (gates, log) = (Gates::default(), Log::default());
        let (their_gates, their_log) = (gates.clone(), log.clone());
        let (event, owner, id) = heap.mutate(|mc| {
            let (event, owner) = (mc.alloc(Event::<u32>::new()), mc.alloc(0_u32));
            let id = event.listen_async(mc, owner, overlap, move |owner, number| {
                let (gate, log) = (their_gates.pass(number), their_log.clone());
                async move {
                    log.push(format!("+{number}"));
                    let _held = (owner, log.on_drop(format!("-{number}")));
                    gate.await;
                    log.push(format!("={number}"));
                    if number < 100 { Ok(()) } else { Err(format!("{number} is too big")) }
                }
            });
            (mc.root(event), mc.root(owner), id)
        });
        Self { event, owner, id, gates, log, pool, heap }
    }

    fn raise(&mut self, numbers: &[u32]) -> String {
        numbers.iter().for_each(|number| self.event.with(|mc, event| event.raise(mc, number)));
        self.run()
    }

    fn open(&mut self, gate: u32) -> String {
        self.gates.open(gate);
        self.run()
    }

    fn run(&mut self) -> String {
        self.pool.run_until_stalled();
        self.log.take().join(" ")
    }

    fn log_failures(&self) {
        let log = self.log.clone();
        task::on_failure(&self.heap, move |error, _| log.push(format!("({error})")));
    }
}

#[test]
fn all_runs_side_by_side() {
    let mut scene = Scene::new(Overlap::All);
    assert_eq!(scene.raise(&[1, 2]), "+1 +2");
    assert_eq!(scene.open(2), "=2 -2");
    assert_eq!(scene.open(1), "=1 -1");
}

#[test]
fn in_turn_runs_one_at_a_time_in_order_and_goes_on_after_a_failure() {
    let mut scene = Scene::new(Overlap::InTurn);
    task::on_failure(&scene.heap, |_, _| {});
    assert_eq!(scene.raise(&[100, 2, 3]), "+100");
    assert_eq!(scene.open(2), "");
    assert_eq!(scene.open(100), "=100 -100 +2 =2 -2 +3");
    assert_eq!(scene.open(3), "=3 -3");
    assert_eq!(scene.raise(&[2]), "+2 =2 -2");
}

#[test]
fn a_long_queue_of_turns_needs_no_stack() {
    let mut scene = Scene::new(Overlap::InTurn);
    scene.raise(&[1; 5_000]);
    assert_eq!(scene.open(1).matches('=').count(), 5_000);
    scene.raise(&[2; 5_000]);
    scene.owner.with(|mc, owner| close(mc, owner));
    assert_eq!(scene.open(2), "-2");
}

#[test]
fn latest_drops_the_earlier_run_before_the_next_starts() {
    let mut scene = Scene::new(Overlap::Latest);
    assert_eq!(scene.raise(&[1]), "+1");
    assert_eq!(scene.raise(&[2, 3]), "-1 +3");
    assert_eq!(scene.open(1), "");
    assert_eq!(scene.open(3), "=3 -3");
}

#[test]
fn a_latest_run_that_raises_its_own_event_ends_at_its_next_await() {
    let mut scene = Scene::new(Overlap::Latest);
    let (log, gates) = (scene.log.clone(), scene.gates.clone());
    scene.event.with(|mc, event| {
        event.unsubscribe(mc, scene.id);
        event.listen_async(mc, event, Overlap::Latest, move |event, number| {
            let (log, gate) = (log.clone(), gates.pass(number));
            async move {
                let _held = log.on_drop(format!("-{number}"));
                event.with(|mc, event| (number < 3).then(|| event.raise(mc, &(number + 1))));
                log.push(format!("+{number}"));
                gate.await;
            }
        })
    });
    assert_eq!(scene.raise(&[1]), "+1 -1 +2 -2 +3");
}

#[test]
fn a_waiting_handler_does_not_keep_its_listener_alive() {
    for overlap in [Overlap::All, Overlap::InTurn, Overlap::Latest] {
        let mut scene = Scene::new(overlap);
        scene.raise(&[1]);
        let weak = scene.owner.downgrade();
        scene.owner = scene.heap.mutate(|mc| mc.root(mc.alloc(0_u32)));
        scene.heap.collect();
        assert!(!weak.is_alive());
        assert_eq!(scene.log.take(), ["-1"]);
        assert!(scene.event.with(|mc, event| event.is_empty(mc)));
    }
}

#[test]
fn unsubscribing_stops_new_runs_and_lets_earlier_raises_finish() {
    let mut scene = Scene::new(Overlap::InTurn);
    scene.raise(&[1, 2]);
    assert!(scene.event.with(|mc, event| event.unsubscribe(mc, scene.id)));
    scene.heap.collect();
    scene.gates.open(2);
    scene.gates.open(1);
    assert_eq!(scene.raise(&[1]), "=1 -1 +2 =2 -2");
}

#[test]
fn a_raiser_waits_for_every_handler_and_gets_each_failure() {
    let mut scene = Scene::new(Overlap::All);
    scene.log_failures();
    let mut raised = scene.event.with(|mc, event| {
        event.listen(mc, event, |_, _, _| panic!("at once"));
        event.listen_async(mc, event, Overlap::All, |_, _| async { support::fail("later") });
        event.listen_async(mc, event, Overlap::All, |_, _| async {});
        event.raise_async(mc, &100)
    });
    assert_eq!(scene.run(), "+100");
    assert!((&mut raised).now_or_never().is_none());
    scene.gates.open(100);
    let failures = scene.pool.run_until(raised).unwrap_err();
    let texts = failures.into_iter().map(|failure| match failure {
        TaskError::Panicked(panic) => panic.message().unwrap().to_owned(),
        other => other.to_string(),
    });
    assert_eq!(Vec::from_iter(texts), ["at once", "100 is too big", "later"]);
    assert_eq!(scene.run(), "=100 -100", "the hook hears of none of them");
}

#[test]
fn a_replaced_run_has_not_failed_and_one_whose_owner_closed_has() {
    let scene = Scene::new(Overlap::Latest);
    let [first, mut second] = [1, 2].map(|n| scene.event.with(|mc, it| it.raise_async(mc, &n)));
    assert!(first.now_or_never().unwrap().is_ok());
    assert!((&mut second).now_or_never().is_none());
    scene.owner.with(|mc, owner| close(mc, owner));
    assert!(matches!(second.now_or_never().unwrap().unwrap_err()[..], [TaskError::Cancelled]));
}

#[test]
fn failures_that_the_raiser_does_not_take_reach_the_hook() {
    let mut scene = Scene::new(Overlap::All);
    scene.log_failures();
    scene.gates.open(100);
    assert_eq!(scene.raise(&[100]), "+100 =100 -100 (100 is too big)");

    // The raiser gives up when it has been told of one failure and another is yet to come.
    let mut raised = scene.event.with(|mc, event| {
        task::gather(mc, || [100, 101].iter().for_each(|number| event.raise(mc, number)))
    });
    assert_eq!(scene.run(), "+100 =100 -100 +101");
    assert!((&mut raised).now_or_never().is_none());
    drop(raised);
    assert_eq!(scene.run(), "(100 is too big)");
    assert_eq!(scene.open(101), "=101 -101 (101 is too big)");
}

#[test]
fn a_handler_takes_what_it_needs_from_an_argument_that_holds_pointers() {
    let mut scene = Scene::new(Overlap::All);
    let log = scene.log.clone();
    scene.owner.with(|mc, owner| {
        let opened = Event::<Gc<str>>::new();
        opened.listen_async_with(mc, owner, Overlap::All, move |_, mc, name| {
            let (log, name, has_sender) = (log.clone(), name.to_string(), mc.sender().is_some());
            async move { log.push(format!("{name} {has_sender}")) }
        });
        opened.raise_from(mc, owner, &mc.alloc_str("notes"));
    });
    scene.heap.collect();
    assert_eq!(scene.run(), "notes true");
}
