//! Raising against changes to the listeners.

use ephemeron::model::sync::atomic::{AtomicBool, Ordering};
use ephemeron::model::thread::JoinHandle;
use ephemeron::sync::prelude::*;

use crate::{BOTH, Count, Life, outcomes, outcomes_over, spawn};

pub type Source = Root<Event<'static, ()>>;

pub fn source(heap: &Heap) -> Source {
    heap.mutate(|mc| mc.root(mc.alloc(Event::new())))
}

pub fn listen(source: &Source) -> (Root<Count>, SubscriptionId, Count) {
    let calls = Count::default();
    source.with(|mc, event| {
        let listener = mc.alloc(calls.clone());
        (mc.root(listener), event.listen(mc, listener, |calls, _, ()| calls.bump()), calls)
    })
}

pub fn raise(source: &Source) {
    source.with(|mc, event| event.raise(mc, &()));
}

pub fn raise_elsewhere(source: &Source) -> JoinHandle<()> {
    let source = source.clone();
    spawn(move || raise(&source))
}

/// The second subscription moves the list to a new buffer, and the fourth appends in place.
///
/// Catches: a writer storing the counts with `Relaxed`.
#[test]
fn a_raise_racing_a_subscription_calls_each_earlier_listener_once() {
    for earlier in [1, 3] {
        let seen = outcomes(move |heap| {
            let source = source(heap);
            let old = Vec::from_iter((0..earlier).map(|_| listen(&source)));
            let raiser = raise_elsewhere(&source);
            let (_root, _, new) = listen(&source);
            raiser.join().unwrap();
            assert!(old.iter().all(|(_, _, calls)| calls.get() == 1));
            let raced = new.get();
            raise(&source);
            assert!(raced <= 1 && new.get() == raced + 1);
            raced
        });
        assert_eq!(seen, [0, 1]);
    }
}

/// Catches: `Counts::includes` leaving out an entry that was removed after the snapshot.
#[test]
fn a_raise_racing_an_unsubscription_calls_all_of_it_or_none() {
    let seen = outcomes(|heap| {
        let calls = Count::default();
        let (source, counted) = (source(heap), calls.clone());
        let id = source.with(|mc, event| {
            let handler = Delegate::from_fn(mc, move |_, ()| counted.bump());
            event.add(mc, handler.combine(mc, handler))
        });
        let raiser = raise_elsewhere(&source);
        assert!(source.with(|mc, event| event.unsubscribe(mc, id)));
        raiser.join().unwrap();
        raise(&source);
        calls.get()
    });
    assert_eq!(seen, [0, 2]);
}

/// Catches: a delivery not looking at the cancellations.
#[test]
fn a_raise_under_way_skips_a_listener_once_disconnect_has_returned() {
    let seen = outcomes(|heap| {
        let source = source(heap);
        let (is_disconnected, seen) =
            (std::sync::Arc::new(AtomicBool::new(false)), Count::default());
        let (flag, saw) = (is_disconnected.clone(), seen.clone());
        source.with(|mc, event| {
            event.listen(mc, event, move |_, _, ()| {
                if flag.load(Ordering::Acquire) {
                    saw.bump();
                }
            });
        });
        let (page, _, calls) = listen(&source);
        let raiser = raise_elsewhere(&source);
        page.with(disconnect);
        is_disconnected.store(true, Ordering::Release);
        raiser.join().unwrap();
        assert!(seen.get() + calls.get() <= 1, "a call started after `disconnect` returned");
        (seen.get(), calls.get())
    });
    assert_eq!(seen, [(0, 0), (0, 1), (1, 0)]);
}

/// Catches: `Storage::item` handing out an entry whose key marking has found dead.
#[test]
fn a_raise_between_slices_never_calls_a_freed_listener() {
    let seen = outcomes_over(1..80, |heap, steps| {
        let life = Life::default();
        let source = source(heap);
        let kept = source.with(|mc, event| {
            let kept = mc.alloc(GcCell::new(None));
            let listener = mc.alloc(life.mortal());
            event.add_while(
                mc,
                listener,
                closure!(mc, [kept, listener], |mc, ()| {
                    kept.set(mc, Some(listener));
                }),
            );
            mc.root(kept)
        });
        let raiser = raise_elsewhere(&source);
        heap.collect_slice(2, steps);
        raiser.join().unwrap();
        heap.collect_slice(2, usize::MAX);
        let was_called = kept.with(|_, kept| kept.get().is_some());
        assert!(!was_called || life.drops() == 0, "a listener was called and then freed");
        was_called
    });
    assert_eq!(seen, BOTH);
}
