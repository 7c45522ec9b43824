//! However a lambda is subscribed, reports call it by the function that it was written in.

use std::rc::Rc;
use std::sync::Arc;

use ephemeron::bridge::SubscribeExt;
use ephemeron::task::{self, Overlap};
use ephemeron::testing::SubscriptionLog;
use ephemeron::threads::{Dispatcher, SharedDispatcher};
use ephemeron::{Event, Heap, Mode};

#[track_caller]
fn assert_handlers<M: Mode>(log: &SubscriptionLog<M>, count: usize, name: &str) {
    let handlers = Vec::from_iter(log.records().iter().map(|it| it.handler().to_owned()));
    assert_eq!(handlers, vec![name; count]);
}

#[test]
fn on_a_local_heap() {
    let heap = Heap::new();
    let (log, queue) = (SubscriptionLog::start(&heap, 100), Dispatcher::new(&heap));
    task::set_executor(&heap, drop);
    heap.mutate(|mc| {
        let (tick, page) = (mc.alloc(Event::<u8>::new()), mc.alloc("page"));
        tick.listen_async(mc, page, Overlap::All, |_, _| async {});
        tick.listen_async_with(mc, page, Overlap::Latest, |_, _, _| async {});
        tick.listen_rc(mc, &Rc::new(0), |_, _, _| {});
        tick.listen_arc(mc, &Arc::new(0), |_, _, _| {});
        _ = tick.stream_map(mc, page, 1, |_, _| ());
        _ = queue.port(mc, page, |_, _, _: &u8| {});
    });
    assert_handlers(&log, 6, "a lambda in on_a_local_heap");
}

#[test]
fn on_a_shared_heap() {
    let heap = Heap::shared();
    let (log, queue) = (SubscriptionLog::start(&heap, 100), SharedDispatcher::new(&heap));
    task::set_executor(&heap, drop);
    heap.mutate(|mc| {
        let (tick, page) = (mc.alloc(Event::<u8, _>::new()), mc.alloc("page"));
        tick.listen_async(mc, page, Overlap::InTurn, |_, _| async {});
        tick.listen_arc(mc, &Arc::new(0), |_, _, _| {});
        _ = tick.listen_joinable(mc, page, |_, _, _| {});
        _ = tick.stream_map(mc, page, 1, |_, _| ());
        queue.listen(mc, &*tick, page, |_, _, _| {});
        _ = queue.port(mc, page, |_, _, _: &u8| {});
    });
    assert_handlers(&log, 6, "a lambda in on_a_shared_heap");
}

#[test]
fn a_method_keeps_its_own_name() {
    struct Page;
    impl Page {
        fn on_tick(&self, _: &ephemeron::Mutation<'_>, _: &u8) {}
    }
    let heap = Heap::new();
    let log = SubscriptionLog::start(&heap, 100);
    heap.mutate(|mc| Event::<u8>::new().listen_rc(mc, &Rc::new(Page), Page::on_tick));
    assert_handlers(&log, 1, "Page::on_tick");
}

#[test]
fn a_handler_with_no_code_of_the_users_is_built_in() {
    let heap = Heap::new();
    let (log, queue) = (SubscriptionLog::start(&heap, 100), Dispatcher::new(&heap));
    heap.mutate(|mc| {
        let tick = mc.alloc(Event::<u8>::new());
        _ = (tick.stream(mc, 1), tick.next_raise(mc), queue.event_port(mc, tick, |it| it));
    });
    assert_handlers(&log, 3, "a built-in handler");
}
