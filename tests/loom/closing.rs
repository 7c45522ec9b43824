//! `close` against everything that can belong to an owner.

use std::sync::Arc;

use ephemeron::model::sync::atomic::{AtomicBool, Ordering};
use ephemeron::model::thread::JoinHandle;
use ephemeron::sync::prelude::*;
use ephemeron::{HeapBuilder, adopt, close, is_closed, model, on_close};

use crate::events::{listen, raise, raise_elsewhere, source};
use crate::{BOTH, Count, outcomes, spawn};

pub fn owner(heap: &Heap) -> Root<u32> {
    heap.mutate(|mc| mc.root(mc.alloc(0_u32)))
}

pub fn close_elsewhere(owner: &Root<u32>) -> JoinHandle<()> {
    let owner = owner.clone();
    spawn(move || owner.with(|mc, owner| close(mc, owner)))
}

/// A first handler notes whether `close` has returned. If it has, the second may not be called.
///
/// Returns how often the first saw that, and how often the second was called.
pub fn close_against_a_raise(heap: &Heap) -> (u32, u32) {
    let source = source(heap);
    let (has_returned, seen) = (Arc::new(AtomicBool::new(false)), Count::default());
    let (flag, saw) = (has_returned.clone(), seen.clone());
    source.with(|mc, event| {
        event.listen(mc, event, move |_, _, ()| {
            if flag.load(Ordering::Acquire) {
                saw.bump();
            }
        });
    });
    let (page, _, calls) = listen(&source);
    let raiser = raise_elsewhere(&source);
    page.with(|mc, page| close(mc, page));
    has_returned.store(true, Ordering::Release);
    raiser.join().unwrap();
    (seen.get(), calls.get())
}

/// Catches: `Storage::item` handing out the entry of a closed owner.
#[test]
fn a_raise_under_way_skips_an_owner_once_close_has_returned() {
    assert_eq!(outcomes(close_against_a_raise), [(0, 0), (0, 1), (1, 0)]);
}

/// One of a run of listeners with the same method.
#[derive(Trace)]
struct Row {
    has_ended: Arc<AtomicBool>,
    /// Calls that saw that the ending had returned.
    late: Count,
    calls: Count,
}

impl Row {
    fn hear(&self, _: &Mutation<'_>, (): &()) {
        self.calls.bump();
        if self.has_ended.load(Ordering::Acquire) {
            self.late.bump();
        }
    }
}

/// Ends the last of five rows. With `has_gap` a sixth has been removed from among them.
///
/// Returns whether an earlier row saw that the ending had returned, and the last row's calls.
fn end_a_row_against_a_raise(heap: &Heap, (closes, has_gap): (bool, bool)) -> (bool, u32) {
    let (source, has_ended) = (source(heap), Arc::new(AtomicBool::new(false)));
    let ([late, others, calls], flag) = (<[Count; 3]>::default(), has_ended.clone());
    let last = source.with(|mc, event| {
        let add = |late: &Count, calls: &Count| {
            let row = Row { has_ended: flag.clone(), late: late.clone(), calls: calls.clone() };
            let row = mc.alloc(row);
            (mc.root(row), event.add_weak(mc, row, Row::hear))
        };
        let mut rows = Vec::from_iter((0..4 + u32::from(has_gap)).map(|_| add(&late, &others)));
        if has_gap {
            event.unsubscribe(mc, rows.remove(1).1);
        }
        add(&Count::default(), &calls).0
    });
    let raiser = raise_elsewhere(&source);
    last.with(|mc, row| if closes { close(mc, row) } else { disconnect(mc, row) });
    has_ended.store(true, Ordering::Release);
    raiser.join().unwrap();
    assert_eq!(others.get(), 4);
    (late.get() > 0, calls.get())
}

/// Catches: `Unchanged::holds_for` ignoring the count of endings.
#[test]
fn a_run_of_one_method_skips_an_owner_once_its_ending_has_returned() {
    for case in BOTH.into_iter().flat_map(|closes| BOTH.map(|has_gap| (closes, has_gap))) {
        let seen = outcomes(move |heap| end_a_row_against_a_raise(heap, case));
        assert_eq!(seen, [(false, 0), (false, 1), (true, 0)], "{case:?}");
    }
}

/// Catches: `mark_closed` not counting the close.
#[test]
fn a_subscription_racing_close_never_calls_its_owner_afterwards() {
    let seen = outcomes(|heap| {
        let (source, page, calls) = (source(heap), owner(heap), Count::default());
        let (closer, counted) = (close_elsewhere(&page), calls.clone());
        let was_open = source.with(|mc, event| {
            event.listen(mc, page.get(mc), move |_, _, ()| counted.bump());
            !is_closed(mc, page.get(mc))
        });
        closer.join().unwrap();
        raise(&source);
        assert!(calls.get() == 0 && source.with(|mc, event| event.is_empty(mc)));
        was_open
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `hooks::insert` looking at the mark before it locks the table.
#[test]
fn a_clean_up_racing_close_runs_exactly_once() {
    let seen = outcomes(|heap| {
        let (page, runs) = (owner(heap), Count::default());
        let (closer, counted) = (close_elsewhere(&page), runs.clone());
        page.with(|mc, page| on_close(mc, page, move |_, _| counted.bump()));
        let has_run = runs.get() == 1;
        closer.join().unwrap();
        assert_eq!(runs.get(), 1);
        has_run
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `Forest::adopt` looking at the marks before it locks the table.
#[test]
fn a_child_adopted_while_its_parent_closes_is_closed() {
    let seen = outcomes(|heap| {
        let (parent, child) = (owner(heap), owner(heap));
        let closer = close_elsewhere(&parent);
        let was_closed_at_once = child.with(|mc, child| {
            adopt(mc, parent.get(mc), child);
            is_closed(mc, child)
        });
        closer.join().unwrap();
        assert!(child.with(is_closed));
        was_closed_at_once
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `end_closing` not queueing the watch that waits.
#[test]
fn two_threads_that_run_finalizers_clean_up_a_dead_child_and_then_its_parent() {
    let seen = outcomes(|_| {
        let heap = Arc::new(HeapBuilder::new().defer_finalizers(true).build_shared());
        let (runs, by_this_thread) = (Count::default(), Count::default());
        let this_thread = loom::thread::current().id();
        heap.mutate(|mc| {
            let owners = [0, 1].map(|earlier: u32| mc.alloc(earlier));
            adopt(mc, owners[1], owners[0]);
            for owner in owners {
                let (runs, by_this_thread) = (runs.clone(), by_this_thread.clone());
                on_close(mc, owner, move |earlier, _| {
                    assert_eq!(runs.get(), *earlier);
                    runs.bump();
                    if loom::thread::current().id() == this_thread {
                        by_this_thread.bump();
                    }
                });
            }
        });
        heap.collect();
        let same_heap = heap.clone();
        let other = spawn(move || _ = same_heap.run_finalizers());
        heap.run_finalizers();
        other.join().unwrap();
        assert_eq!(runs.get(), 2);
        by_this_thread.get()
    });
    assert_eq!(seen, [0, 1, 2]);
}

/// Catches: `discard` not waking the reader.
#[test]
fn a_stream_that_is_awaited_ends_when_its_owner_closes_beside_a_collection() {
    let report = model::check(|heap| {
        let (source, page) = (source(heap), owner(heap));
        let mut stream = source.with(|mc, event| event.stream_while(mc, page.get(mc), 1));
        let closer = close_elsewhere(&page);
        let had_ended = stream.is_finished();
        assert_eq!(loom::future::block_on(stream.recv()), None);
        closer.join().unwrap();
        had_ended
    });
    assert_eq!(report.outcomes(), BOTH);
    assert!(report.collected_between_steps() > 0);
}
