//! Awaiting events.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use ephemeron::bridge::SubscribeExt;
use ephemeron::prelude::*;
use ephemeron::sync;
use futures::executor::{LocalPool, block_on};
use futures::task::LocalSpawnExt;
use futures::{FutureExt, StreamExt};

use crate::{Token, entries, manual_heap, new_source, raise};

/// A task that has started waiting, and that runs again only if it is woken.
struct Task<T>(LocalPool, Rc<RefCell<Option<T>>>);

impl<T: 'static> Task<T> {
    fn waiting(future: impl Future<Output = T> + 'static) -> Self {
        let mut task = Self(LocalPool::new(), Rc::default());
        let result = task.1.clone();
        task.0
            .spawner()
            .spawn_local(future.map(move |value| _ = result.replace(Some(value))))
            .unwrap();
        assert!(task.result().is_none());
        task
    }

    fn result(&mut self) -> Option<T> {
        self.0.run_until_stalled();
        self.1.take()
    }
}

#[test]
fn a_task_gets_the_first_raise_after_any_collections_and_unsubscribes() {
    let heap = manual_heap();
    let source = new_source(&heap);
    let mut task = Task::waiting(source.with(|mc, event| event.next_raise(mc)));
    heap.collect();
    heap.collect();
    assert_eq!(task.result(), None);
    raise(&source, 1);
    raise(&source, 2);
    assert_eq!((task.result(), entries(&source)), (Some(Some(1)), 0));
}

#[test]
fn a_task_ends_when_its_source_or_its_heap_dies() {
    let heap = manual_heap();
    let (dropped, kept) = (new_source(&heap), new_source(&heap));
    let mut first = Task::waiting(dropped.with(|mc, event| event.next_raise(mc)));
    let mut second = Task::waiting(kept.with(|mc, event| event.stream(mc, 4)).collect::<Vec<_>>());
    drop(dropped);
    heap.collect();
    raise(&kept, 5);
    assert_eq!((first.result(), second.result()), (Some(None), None));
    drop(heap);
    assert_eq!(second.result(), Some(vec![5]));
}

#[test]
fn a_widget_that_a_task_waits_for_is_freed_and_the_task_ends() {
    let (heap, token) = (manual_heap(), Token::default());
    let (source, widget) = (new_source(&heap), heap.mutate(|mc| mc.root(mc.alloc(token.clone()))));
    let (next, stream) = source.with(|mc, event| {
        (event.next_raise_while(mc, widget.get(mc)), event.stream_while(mc, widget.get(mc), 1))
    });
    let (mut next, mut stream) = (Task::waiting(next), Task::waiting(stream.count()));
    heap.collect();
    assert_eq!((next.result(), stream.result()), (None, None));
    drop(widget);
    heap.collect();
    assert_eq!((next.result(), stream.result()), (Some(None), Some(0)));
    assert_eq!((token.clones(), entries(&source)), (0, 0));
}

#[test]
fn dropping_a_stream_or_future_unsubscribes_and_frees_values_and_wakers_at_once() {
    struct Idle;
    impl Wake for Idle {
        fn wake(self: Arc<Self>) {}
    }

    let (token, task) = (Token::default(), Arc::new(Idle));
    manual_heap().mutate(|mc| {
        let event = Event::<Token>::new();
        let stream = event.stream(mc, 8);
        event.raise(mc, &token);
        let mut next = event.next_raise(mc);
        assert!(next.poll_unpin(&mut Context::from_waker(&Waker::from(task.clone()))).is_pending());
        assert_eq!((event.weak_count(mc), token.clones(), Arc::strong_count(&task)), (2, 1, 2));
        drop((stream, next));
        assert_eq!((event.weak_count(mc), token.clones(), Arc::strong_count(&task)), (0, 0, 1));
    });
}

#[test]
fn a_full_stream_keeps_the_newest_and_counts_the_rest() {
    let heap = manual_heap();
    let source = new_source(&heap);
    let mut stream = source.with(|mc, event| event.stream(mc, 3));
    (0..1_000).for_each(|value| raise(&source, value));
    assert_eq!(Vec::from_iter(std::iter::from_fn(|| stream.try_recv())), [997, 998, 999]);
    assert_eq!((stream.missed(), stream.is_finished()), (997, false));
    drop(source);
    heap.collect();
    assert_eq!((stream.recv().now_or_never(), stream.is_finished()), (Some(None), true));
}

#[test]
#[should_panic = "give it at least 1"]
fn a_capacity_of_zero_is_refused() {
    manual_heap().mutate(|mc| drop(Event::<u32>::new().stream(mc, 0)));
}

#[test]
fn a_mapped_stream_carries_heap_pointers_as_roots() {
    let heap = manual_heap();
    let mut names = heap.mutate(|mc| {
        let added = mc.alloc(Event::<Gc<String>>::new());
        let names = added.stream_map(mc, added, 4, |mc, name| mc.root(*name));
        added.raise(mc, &mc.alloc("first".to_owned()));
        names
    });
    heap.collect();
    assert_eq!(names.try_recv().unwrap().with(|_, name| name.to_string()), "first");
    assert!(names.is_finished());
}

#[test]
fn cancelling_many_waits_is_linear() {
    let steps = |count: usize| {
        let heap = manual_heap();
        let source = new_source(&heap);
        let mut waits = Vec::from_iter((0..count).map(|_| source.with(|mc, e| e.next_raise(mc))));
        fastrand::Rng::with_seed(1).shuffle(&mut waits);
        drop(waits);
        heap.collect();
        assert_eq!(entries(&source), 0);
        heap.stats().entry_steps
    };
    let (few, many) = (steps(1_000), steps(16_000));
    assert!(many < 32 * few, "{few} steps for 1,000 and {many} for 16,000");
}

#[test]
fn a_task_on_another_thread_gets_every_raise_in_order() {
    let heap = sync::Heap::shared();
    let source = heap.mutate(|mc| mc.root(mc.alloc(sync::Event::<u32>::new())));
    let (first, mut all) = source.with(|mc, e| (e.next_raise(mc), e.stream(mc, usize::MAX)));
    let task = async move {
        let mut values = vec![first.await.unwrap()];
        while let Some(value) = all.recv().await {
            values.push(value);
        }
        values
    };
    let task = std::thread::spawn(|| block_on(task));
    (1..5_000).for_each(|value| source.with(|mc, event| event.raise(mc, &value)));
    drop(heap);
    assert_eq!(task.join().unwrap(), Vec::from_iter([1].into_iter().chain(1..5_000)));
}

#[test]
fn select_sees_the_end_of_a_stream_whose_source_died_with_a_value_unread() {
    let heap = manual_heap();
    let source = new_source(&heap);
    let mut stream = source.with(|mc, event| event.stream(mc, 4));
    raise(&source, 7);
    drop(source);
    heap.collect();
    let mut seen = Vec::new();
    block_on(async {
        while seen.len() < 5 {
            futures::select! {
                item = stream.next() => seen.push(item),
                complete => break,
            }
        }
    });
    assert_eq!(seen, [Some(7), None]);
}

#[test]
fn closing_the_owner_ends_its_streams_at_once_and_without_their_backlog() {
    let heap = manual_heap();
    let (source, owner) = (new_source(&heap), heap.mutate(|mc| mc.root(mc.alloc(0))));
    let stream = || source.with(|mc, event| event.stream_while(mc, owner.get(mc), 4));
    let (mut unread, mut unowned) = (stream(), source.with(|mc, event| event.stream(mc, 4)));
    raise(&source, 1);
    let mut waiting = Task::waiting(stream().count());
    let mut next = Task::waiting(source.with(|mc, it| it.next_raise_while(mc, owner.get(mc))));

    owner.with(|mc, owner| ephemeron::close(mc, owner));
    assert_eq!((waiting.result(), next.result()), (Some(0), Some(None)));
    assert_eq!((unread.recv().now_or_never(), unowned.try_recv()), (Some(None), Some(1)));
    assert!(stream().is_finished(), "a closed owner's new stream has ended already");
}

#[test]
fn dropped_streams_leave_nothing_with_an_owner_that_lives_on() {
    let heap = manual_heap();
    let source = new_source(&heap);
    let objects_after = |streams| {
        (0..streams).for_each(|_| drop(source.with(|mc, it| it.stream_while(mc, it, 4))));
        heap.collect();
        heap.stats().objects
    };
    assert_eq!(objects_after(1), objects_after(100));
}
