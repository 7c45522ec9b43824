//! Unsubscribing with a wait, and the dispatcher of a shared heap.

use std::sync::{Arc, OnceLock};

use ephemeron::sync::prelude::*;
use ephemeron::threads::{JoinableSubscription, PostError, SharedDispatcher};

use crate::closing::{close_elsewhere, owner};
use crate::events::{raise, raise_elsewhere, source};
use crate::{BOTH, Count, Life, outcomes, spawn};

/// Catches: `Calls::run` not looking whether the subscription has ended.
#[test]
fn what_a_handler_uses_can_be_freed_once_the_wait_has_returned() {
    let seen = outcomes(|heap| {
        let (source, resource, calls) = (source(heap), Life::default(), Count::default());
        let (used, counted) = (resource.clone(), calls.clone());
        let subscription = source.with(|mc, event| {
            event.listen_joinable(mc, event, move |_, _, ()| {
                (counted.bump(), used.assert_goes_on()).0
            })
        });
        let raiser = raise_elsewhere(&source);
        assert!(subscription.unsubscribe_and_wait());
        drop(resource.mortal());
        raiser.join().unwrap();
        calls.get()
    });
    assert_eq!(seen, [0, 1]);
}

/// Catches: `Waits::leads` not following other threads' waits.
#[test]
fn two_handlers_that_end_each_other_do_not_deadlock() {
    let seen = outcomes(|heap| {
        let (sources, calls) = ([source(heap), source(heap)], Count::default());
        let all = Arc::new(OnceLock::<[JoinableSubscription; 2]>::new());
        let subscribe = |index: usize| {
            let (all, calls) = (Arc::downgrade(&all), calls.clone());
            sources[index].with(|mc, event| {
                event.listen_joinable(mc, event, move |_, _, ()| {
                    calls.bump();
                    all.upgrade().unwrap().get().unwrap()[1 - index].unsubscribe_and_wait();
                })
            })
        };
        all.set([0, 1].map(subscribe)).unwrap();
        let raiser = raise_elsewhere(&sources[1]);
        raise(&sources[0]);
        raiser.join().unwrap();
        calls.get()
    });
    assert_eq!(seen, [1, 2]);
}

/// Catches: a drain not looking whether a queued raise's subscription has ended.
#[test]
fn a_queued_raise_is_never_heard_after_its_unsubscription() {
    let seen = outcomes(|heap| {
        let (source, dispatcher, calls) =
            (source(heap), SharedDispatcher::new(heap), Count::default());
        let counted = calls.clone();
        let id =
            source.with(|mc, it| dispatcher.listen(mc, &*it, it, move |_, _, ()| counted.bump()));
        let raiser = raise_elsewhere(&source);
        dispatcher.drain();
        source.with(|mc, event| event.unsubscribe(mc, id));
        let before = calls.get();
        raiser.join().unwrap();
        let was_queued = dispatcher.pending() > 0;
        dispatcher.drain();
        assert_eq!(calls.get(), before);
        (before, was_queued)
    });
    assert_eq!(seen, [(0, false), (0, true), (1, false)]);
}

/// Catches: the hook of a port's owner not closing its route.
#[test]
fn a_post_that_waits_for_room_ends_when_its_owner_closes() {
    let seen = outcomes(|heap| {
        let (page, dispatcher) = (owner(heap), SharedDispatcher::bounded(heap, 1));
        let port = page.with(|mc, page| dispatcher.port(mc, page, |_, _, _: &u32| panic!()));
        port.post(1).unwrap();
        let worker = spawn(move || (port.is_closed(), port.post(2)));
        close_elsewhere(&page).join().unwrap();
        let (was_closed, posted) = worker.join().unwrap();
        assert_eq!((posted, dispatcher.drain()), (Err(PostError::Closed(2)), 0));
        was_closed
    });
    assert_eq!(seen, BOTH);
}
