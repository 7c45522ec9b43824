//! Reports on listeners and queues outside the heap.

use std::rc::Rc;

use ephemeron::bridge::SubscribeExt;
use ephemeron::prelude::*;
use ephemeron::testing::*;
use ephemeron::threads::Dispatcher;

#[test]
fn a_listener_in_an_rc_leaks_only_while_it_lives() {
    let (heap, listener) = (Heap::new(), Rc::new(0));
    let tick: Root<Event<()>> = heap.mutate(|mc| mc.root(mc.alloc(Event::new())));
    let before = Checkpoint::take(&heap).unwrap();
    tick.with(|mc, tick| tick.listen_rc(mc, &listener, |_, _, _| {}));
    let report = before.leaks().unwrap();
    let [cause] = report.causes() else { panic!("{report}") };
    assert_eq!(cause.path().unwrap().culprit().kind(), StepKind::Foreign);
    assert_eq!(cause.path().unwrap().culprit().location().unwrap().file(), file!());
    assert_eq!(listeners_of(&tick.downgrade()).unwrap()[0].listener(), Some("{Rc or Arc}"));
    drop(listener);
    assert!(before.leaks().unwrap().is_empty());
}

#[test]
fn a_dispatcher_is_no_leak() {
    let heap = Heap::new();
    assert_no_leaks(&heap, || drop(Dispatcher::new(&heap)));
}
