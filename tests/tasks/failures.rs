//! Work is never lost in silence, and a wait that could never end is an error.

use std::future::pending;
use std::sync::{Arc, Mutex};

use ephemeron::task::{self, Overlap, TaskError};
use ephemeron::{ObservableList, ObservableProperty, adopt, close, on_close};
use futures::FutureExt;
use futures::executor::LocalPool;
use futures::future::join_all;

use super::api::*;
use crate::support::{self, Gates, Log, spawn_here};

/// The log gets what the failure hook hears.
fn setup() -> (Heap, LocalPool, Root<Event<'static, u32>>, Log) {
    let (heap, pool, log) = (super::heap(), support::pool(), Log::default());
    task::set_executor(&heap, spawn_here);
    let heard = log.clone();
    task::on_failure(&heap, move |error, site| {
        assert_eq!(site.file(), file!());
        heard.push(error);
    });
    let event = heap.mutate(|mc| mc.root(mc.alloc(Event::new())));
    (heap, pool, event, log)
}

#[test]
fn an_error_in_a_tasks_output_goes_to_the_handle_or_else_to_the_hook() {
    let (_heap, mut pool, owner, log) = setup();
    let (awaited, unread) = owner.with(|mc, owner| {
        task::spawn(mc, owner, |_| async { Ok::<_, &str>(vec![1]) });
        task::spawn(mc, owner, |_| async { Err::<(), _>("detached") });
        task::spawn(mc, owner, |owner| async move { owner.with(|_, _| Err::<u8, _>("inside")) });
        task::spawn(mc, owner, |_| async {
            loop {
                pending::<()>().await;
            }
        });
        let failing = |text| task::spawn(mc, owner, |_| async move { Err::<(), &str>(text) });
        (failing("awaited"), failing("unread"))
    });
    pool.run_until_stalled();
    assert_eq!(log.take(), ["detached", "inside"]);
    assert_eq!(awaited.now_or_never().unwrap().unwrap(), Err("awaited"));
    drop(unread);
    pool.run_until_stalled();
    assert_eq!(log.take(), ["unread"]);
}

#[test]
fn a_task_that_a_clean_up_spawns_for_a_closing_owner_is_reported_however_the_owner_ends() {
    for end in ["closed", "collected", "dropped with the heap"] {
        let (heap, mut pool, _, log) = setup();
        let editor = heap.mutate(|mc| {
            let editor = mc.alloc(0_u32);
            on_close(mc, editor, |editor, mc| _ = task::spawn(mc, editor, |_| async {}));
            mc.root(editor)
        });
        match end {
            "closed" => editor.with(|mc, editor| close(mc, editor)),
            "collected" => _ = (drop(editor), heap.collect()),
            _ => drop(heap),
        }
        pool.run_until_stalled();
        assert_eq!(log.take(), [TaskError::OwnerClosing.to_string()], "{end}");
    }
}

#[test]
fn a_clean_up_can_spawn_for_an_open_owner_but_not_for_its_closing_parent() {
    let (_heap, mut pool, app, log) = setup();
    app.with(|mc, parent| {
        let (child, app, saved) = (mc.alloc(0_u32), mc.singleton::<u8>(), log.clone());
        adopt(mc, parent, child);
        let (parent, app) = (mc.weak_root(parent), mc.weak_root(app));
        on_close(mc, child, move |_, mc| {
            task::spawn(mc, app.get(mc).unwrap(), |_| async move { saved.push("saved") });
            task::spawn(mc, parent.get(mc).unwrap(), |_| async {});
        });
    });
    app.with(|mc, parent| close(mc, parent));
    // This one comes after the closing, as a task that loses a race with it does.
    app.with(|mc, parent| task::spawn(mc, parent, |_| async {}));
    pool.run_until_stalled();
    assert_eq!(log.take(), ["saved".into(), TaskError::OwnerClosing.to_string()]);
}

#[test]
fn a_raiser_is_told_of_each_run_whose_owner_ended_first() {
    for (overlap, lost) in [(Overlap::All, 2), (Overlap::InTurn, 2), (Overlap::Latest, 1)] {
        for (has_started, closes) in [(false, false), (false, true), (true, false), (true, true)] {
            let (heap, mut pool, event, log) = setup();
            let (owner, raised) = event.with(|mc, event| {
                let owner = mc.alloc(0_u32);
                event.listen_async(mc, owner, overlap, |_, _| pending::<()>());
                (mc.root(owner), task::gather(mc, || (0..2).for_each(|n| event.raise(mc, &n))))
            });
            if has_started {
                pool.run_until_stalled();
            }
            match closes {
                true => owner.with(|mc, owner| close(mc, owner)),
                false => _ = (drop(owner), heap.collect()),
            }
            let failures = raised.now_or_never().unwrap().unwrap_err();
            assert!(failures.iter().all(|failure| matches!(failure, TaskError::Cancelled)));
            assert_eq!(failures.len(), lost);
            pool.run_until_stalled();
            assert_eq!(log.take(), [""; 0]);
        }
    }
}

type Weak = WeakRoot<Event<'static, u32>>;

/// Whether raising `event` and awaiting its handlers is found to be a deadlock.
async fn deadlocks(event: Weak, number: u32) -> bool {
    let raised = event.with(|mc, event| event.raise_async(mc, &number)).unwrap().await;
    raised.is_err_and(|failures| matches!(failures[..], [TaskError::Deadlock]))
}

#[test]
fn an_in_turn_handler_that_awaits_its_own_event_gets_an_error_and_the_raise_still_runs() {
    for is_through_a_task in [false, true] {
        let (_heap, mut pool, event, log) = setup();
        let theirs = log.clone();
        let raised = event.with(|mc, event| {
            event.listen_async(mc, event, Overlap::InTurn, move |event, number| {
                let log = theirs.clone();
                async move {
                    if number == 0 && is_through_a_task {
                        let task = event.with(|mc, it| task::spawn(mc, it, |it| deadlocks(it, 1)));
                        assert!(task.unwrap().await.unwrap());
                    } else if number == 0 {
                        assert!(deadlocks(event, 1).await);
                    }
                    log.push(number);
                }
            });
            event.raise_async(mc, &0)
        });
        pool.run_until_stalled();
        raised.now_or_never().unwrap().unwrap();
        assert_eq!(log.take(), ["0", "1"]);
    }
}

#[test]
fn of_two_in_turn_handlers_that_await_each_other_one_gets_an_error() {
    let (heap, mut pool, first, _) = setup();
    let second = heap.mutate(|mc| mc.root(mc.alloc(Event::new())));
    let verdicts = Arc::new(Mutex::new(Vec::new()));
    for (event, other) in [(&first, second.downgrade()), (&second, first.downgrade())] {
        let verdicts = verdicts.clone();
        event.with(|mc, event| {
            event.listen_async(mc, event, Overlap::InTurn, move |_, number| {
                let (other, verdicts) = (other.clone(), verdicts.clone());
                async move {
                    if number == 0 {
                        let verdict = deadlocks(other, 1).await;
                        verdicts.lock().unwrap().push(verdict);
                    }
                }
            });
            event.raise(mc, &0);
        });
    }
    pool.run_until_stalled();
    assert_eq!(*verdicts.lock().unwrap(), [true, false]);
}

#[test]
fn waiting_behind_a_run_that_has_stopped_waiting_for_you_is_no_deadlock() {
    let (_heap, mut pool, event, _) = setup();
    let gates = Gates::default();
    let theirs = gates.clone();
    let waiter = event.with(|mc, event| {
        let waiter = task::spawn(mc, event, |event| {
            let gate = gates.pass(1);
            async move {
                gate.await;
                deadlocks(event, 1).await
            }
        });
        #[allow(clippy::arc_with_non_send_sync, reason = "a shared heap needs it")]
        let waiter = Arc::new(Mutex::new(waiter));
        let polled = waiter.clone();
        event.listen_async(mc, event, Overlap::InTurn, move |_, number| {
            let (polled, gates) = (polled.clone(), theirs.clone());
            async move {
                if number == 0 {
                    assert!((&mut *polled.lock().unwrap()).now_or_never().is_none());
                    gates.pass(0).await;
                    gates.pass(2).await;
                }
            }
        });
        event.raise(mc, &0);
        waiter
    });
    for gate in [9, 0, 1, 2] {
        gates.open(gate);
        pool.run_until_stalled();
    }
    assert!(!(&mut *waiter.lock().unwrap()).now_or_never().unwrap().unwrap());
}

#[test]
fn a_task_that_a_clean_up_spawns_for_an_owner_that_ends_with_it_is_reported() {
    for drops_heap in [false, true] {
        let (heap, mut pool, _, log) = setup();
        let editor = heap.mutate(|mc| {
            let editor = mc.alloc(mc.alloc(0_u32));
            on_close(mc, editor, |editor, mc| _ = task::spawn(mc, *editor, |_| async {}));
            mc.root(editor)
        });
        drop(editor);
        if drops_heap {
            drop(heap)
        } else {
            _ = heap.collect()
        }
        pool.run_until_stalled();
        assert_eq!(log.take(), [TaskError::OwnerClosing.to_string()]);
    }
}

#[test]
fn a_task_from_a_clean_up_that_has_started_ends_with_its_owner_like_any_other() {
    let (_heap, mut pool, app, log) = setup();
    app.with(|mc, app| {
        let editor = mc.alloc(app);
        on_close(mc, editor, |editor, mc| _ = task::spawn(mc, *editor, |_| pending::<()>()));
        close(mc, editor);
    });
    pool.run_until_stalled();
    app.with(|mc, app| close(mc, app));
    pool.run_until_stalled();
    assert_eq!(log.take(), [""; 0]);
}

#[test]
fn every_wait_that_could_never_end_is_broken_however_it_is_awaited() {
    // Above 30 futures, `join_all` polls only those that have been woken.
    for (raises, is_bound) in [(40, false), (1, true)] {
        let (_heap, mut pool, event, log) = setup();
        let ended = log.clone();
        let raise_all = move |event: WeakRoot<Event<'static, u32>>| async move {
            let raise = |n| event.with(|mc, event| event.raise_async(mc, &n)).unwrap();
            join_all(Vec::from_iter((1..=raises).map(raise))).await;
        };
        event.with(|mc, event| {
            event.listen_async(mc, event, Overlap::InTurn, move |event, n| {
                let ended = ended.clone();
                async move {
                    if n == 0 && is_bound {
                        _ = event.with(|mc, event| task::bind(mc, event, raise_all)).unwrap().await;
                    } else if n == 0 {
                        raise_all(event).await;
                    }
                    ended.push(n);
                }
            });
            event.raise(mc, &0);
        });
        pool.run_until_stalled();
        assert_eq!(log.take(), Vec::from_iter((0..=raises).map(|n| n.to_string())));
    }
}

#[test]
fn a_gathering_waits_for_a_change_that_it_left_to_an_announcement_under_way() {
    let (heap, mut pool, _, log) = setup();
    #[allow(clippy::arc_with_non_send_sync, reason = "the shared heap's handlers need it")]
    let gathered = Arc::new(Mutex::new(Vec::new()));
    let _sources = heap.mutate(|mc| {
        let list = mc.alloc(ObservableList::<u32, super::Mode>::new());
        let value = mc.alloc(ObservableProperty::<u32, super::Mode>::new(0));
        let (of_list, of_value) = (gathered.clone(), gathered.clone());
        list.changed().listen_async_with(mc, list, Overlap::All, |_, _, change| {
            let is_second = change.span().index == 1;
            async move { if is_second { Err("list") } else { Ok(()) } }
        });
        list.changed().listen(mc, list, move |list, mc, _| {
            if list.len() == 1 {
                of_list.lock().unwrap().push(task::gather(mc, || list.push(mc, 2)));
            }
        });
        value.changed().listen(mc, value, move |value, mc, &now| {
            if now == 1 {
                of_value.lock().unwrap().push(task::gather(mc, || _ = value.set(mc, 2)));
            }
        });
        value.changed().listen_async(mc, value, Overlap::All, |_, _| async { Err("value") });
        list.push(mc, 1);
        value.set(mc, 1);
        mc.root(mc.alloc((list, value)))
    });
    let all = std::mem::take(&mut *gathered.lock().unwrap());
    let failures = pool.run_until(join_all(all)).into_iter().map(|it| it.unwrap_err().to_string());
    let expected = ["list", "value"].map(|it| format!("a handler failed: {it}"));
    assert_eq!((Vec::from_iter(failures), log.take()), (expected.to_vec(), vec![]));
}

#[test]
fn a_gathering_gets_the_runs_of_its_own_change_and_of_the_answers_to_it() {
    let (heap, mut pool, _, log) = setup();
    let _list = heap.mutate(|mc| {
        let (list, log) = (mc.alloc(ObservableList::<u32, super::Mode>::new()), log.clone());
        list.changed().listen_async_with(mc, list, Overlap::All, move |list, mc, change| {
            let (index, log, list) = (change.span().index, log.clone(), list.get(mc).unwrap());
            let push = || list.push(mc, 0);
            let gathered = (index == 0).then(|| task::gather(mc, push));
            (index == 1).then(push);
            async move {
                let Some(gathered) = gathered else { return Err(index.to_string()) };
                log.push(gathered.await.unwrap_err());
                Ok(())
            }
        });
        list.push(mc, 0);
        mc.root(list)
    });
    pool.run_until_stalled();
    assert_eq!(log.take(), ["2 handlers failed:\n- 1\n- 2"]);
}
