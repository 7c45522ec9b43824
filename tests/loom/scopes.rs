//! Scopes against pauses.

use std::sync::Arc;

use ephemeron::model::sync::atomic::AtomicUsize;
use ephemeron::model::sync::atomic::Ordering::SeqCst;
use ephemeron::{Collection, HeapBuilder, Mutation, Shared};

use crate::{BOTH, Life, outcomes, spawn};

/// Catches: `State::can_pause` ignoring open scopes.
#[test]
fn a_collection_never_runs_inside_another_threads_scope() {
    let seen = outcomes(|heap| {
        let life = Life::default();
        let other = heap.downgrade();
        let collector = spawn(move || other.collect());
        heap.mutate(|mc| {
            mc.alloc(life.mortal());
            life.assert_goes_on();
        });
        let was_deferred = collector.join().unwrap() == Collection::Deferred;
        assert_eq!(heap.collect(), Collection::Done);
        assert_eq!(life.drops(), 1);
        was_deferred
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `Gate::resume` not waking the threads that wait to enter.
#[test]
fn a_scope_that_joins_a_collecting_thread_does_not_deadlock() {
    let seen = outcomes(|heap| {
        let life = Life::default();
        heap.mutate(|mc| _ = mc.alloc(life.mortal()));
        let other = heap.downgrade();
        let collector = spawn(move || {
            let collection = other.collect();
            other.try_mutate(|_| collection == Collection::Deferred).unwrap()
        });
        let was_deferred = heap.mutate(|_| collector.join().unwrap());
        assert_eq!(life.drops(), 1, "a deferred collection runs when the last scope ends");
        was_deferred
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `Gate::remove_helper` not waking the thread.
#[test]
fn a_background_collector_ends_whenever_it_is_dismissed() {
    let seen = outcomes(|_| {
        let (heap, life) = (HeapBuilder::new().build_shared(), Life::default());
        let collector = heap.collect_in_background().unwrap();
        heap.mutate(|mc| {
            mc.alloc(life.mortal());
            mc.alloc_str(&"x".repeat(400 << 10));
            life.assert_goes_on();
        });
        drop(collector);
        let ran_in_background = life.drops() == 1;
        heap.mutate(|_| ());
        assert_eq!(life.drops(), 1, "the pause that was due ran on one thread or the other");
        ran_in_background
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `Pass::revoke` overlooking a scope that opened without the lock.
#[test]
fn a_collection_never_runs_inside_a_scope_that_opened_without_the_lock() {
    let seen = outcomes(|heap| {
        let life = Life::default();
        heap.mutate(|_| ());
        let other = heap.downgrade();
        let collector = spawn(move || other.collect());
        heap.mutate(|mc| {
            mc.alloc(life.mortal());
            heap.mutate(|_| life.assert_goes_on());
        });
        collector.join().unwrap() == Collection::Deferred
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `State::sit` not recording the context's new user, which lets both threads have it.
#[test]
fn a_context_that_another_thread_has_taken_is_not_used_by_its_last_user_too() {
    let seen = outcomes(|heap| {
        let context = |mc: &Mutation<'_, Shared>| std::ptr::from_ref(mc).addr();
        let first = heap.mutate(context);
        let (other, user) = (heap.downgrade(), Arc::new(AtomicUsize::new(0)));
        let occupy = move |mc: &Mutation<'_, Shared>| {
            if context(mc) == first {
                assert_eq!(user.fetch_add(1, SeqCst), 0, "two threads have one context");
                user.fetch_sub(1, SeqCst);
            }
            context(mc) == first
        };
        let theirs = occupy.clone();
        let newcomer = spawn(move || other.try_mutate(theirs).unwrap());
        heap.mutate(occupy);
        newcomer.join().unwrap()
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `State::is_calm` ignoring that the heap is closed, so that nobody tears it down.
#[test]
fn the_last_scope_tears_down_a_heap_that_is_dropped_while_it_ends() {
    let seen = outcomes(|_| {
        let (heap, life) = (HeapBuilder::new().build_shared(), Life::default());
        let (other, mortal) = (heap.downgrade(), life.mortal());
        other.try_mutate(|mc| _ = mc.alloc(mortal)).unwrap();
        let dropper = spawn(move || drop(heap));
        let has_entered = other.try_mutate(|_| life.assert_goes_on()).is_ok();
        dropper.join().unwrap();
        assert_eq!(life.drops(), 1);
        has_entered
    });
    assert_eq!(seen, BOTH);
}
