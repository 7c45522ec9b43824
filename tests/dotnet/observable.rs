use std::sync::Mutex;

use ephemeron::prelude::*;
use ephemeron::{ListChange, ObservableList, ObservableProperty, PropertyChangedEvent, sync};

use crate::{Log, manual_heap, panics};

#[test]
fn a_raise_is_one_snapshot_that_honours_disconnect() {
    for name in ["a", ""] {
        Heap::new().mutate(|mc| {
            let changed = mc.alloc(PropertyChangedEvent::new());
            let [removed, closed, added] = [(); 3].map(|()| mc.alloc(Log::default()));
            let meddle = closure!(mc, [changed, removed, closed, added], |mc, _: &str| {
                assert!(changed.all().remove_weak(mc, removed, Log::hear));
                disconnect(mc, closed);
                changed.all().add_weak(mc, added, Log::hear);
            });
            changed.property("a").add_while(mc, changed, meddle);
            changed.all().add_weak(mc, removed, Log::hear);
            changed.all().add_weak(mc, closed, Log::hear);
            changed.raise(mc, name);
            assert_eq!([removed, closed, added].map(|log| log.take().len()), [1, 0, 0]);
        });
    }
}

#[test]
fn groups_go_with_their_last_listener_however_it_leaves() {
    let heap = manual_heap();
    let changed = heap.mutate(|mc| {
        let (changed, log) = (mc.alloc(PropertyChangedEvent::new()), mc.alloc(Log::default()));
        let title = changed.property("title");
        title.unsubscribe(mc, title.add_weak(mc, log, Log::hear));
        assert!(changed.is_empty(mc));
        drop(title.guard(mc, title.add_weak(mc, log, Log::hear)));
        assert!(changed.is_empty(mc));
        title.add_weak(mc, log, Log::hear);
        disconnect(mc, log);
        assert!(changed.is_empty(mc));
        (0..2_000).for_each(|n| _ = changed.property(&n.to_string()).add_weak(mc, log, Log::hear));
        mc.root(changed)
    });
    heap.collect();
    heap.collect();
    assert!(changed.with(|mc, changed| changed.is_empty(mc)));
    assert!(heap.stats().objects < 10);
}

#[test]
fn a_named_raise_does_not_visit_other_groups() {
    let heap = manual_heap();
    heap.mutate(|mc| {
        let (changed, log) = (PropertyChangedEvent::new(), mc.alloc(Log::default()));
        (0..2_000).for_each(|n| _ = changed.property(&n.to_string()).add_weak(mc, log, Log::hear));
        let before = heap.stats().entry_steps;
        changed.raise(mc, "1000");
        assert!((1..10).contains(&(heap.stats().entry_steps - before)));
        assert_eq!(log.take(), ["1000"]);
    });
}

#[test]
fn clearing_removes_the_handlers_of_every_name() {
    Heap::new().mutate(|mc| {
        let (changed, log) = (PropertyChangedEvent::new(), mc.alloc(Log::default()));
        changed.property("title").add_weak(mc, log, Log::hear);
        changed.all().add_weak(mc, log, Log::hear);
        changed.add(mc, Delegate::new(mc, log, Log::hear));
        changed.clear(mc);
        changed.raise(mc, "title");
        assert!(changed.is_empty(mc) && log.take().is_empty());

        changed.property("title").add_weak(mc, log, Log::hear);
        changed.raise(mc, "title");
        assert_eq!(log.take(), ["title"]);
    });
}

#[test]
fn a_property_raises_only_on_a_real_change() {
    Heap::new().mutate(|mc| {
        let (changed, log) = (mc.alloc(PropertyChangedEvent::new()), mc.alloc(Log::default()));
        let title = ObservableProperty::new(String::from("old"));
        title.changed().listen(mc, log, |log, mc, title| log.hear(mc, title));
        changed.property("title").add_weak(mc, log, Log::hear);
        changed.add(mc, Delegate::new(mc, log, Log::shout));
        assert!(!changed.set_property(mc, changed, "title", &title, "old".into()));
        assert!(changed.set_property(mc, changed, "title", &title, "new".into()));
        assert_eq!(log.take(), ["new", "TITLE", "title"]);
        assert!(changed.remove(mc, Delegate::new(mc, log, Log::shout)));
    });
}

fn apply(mirror: &Mutex<Vec<u32>>, change: &ListChange<u32>) {
    let mut mirror = mirror.lock().unwrap();
    match *change {
        ListChange::Added { index, item } => mirror.insert(index, item),
        ListChange::Removed { index, item } => assert_eq!(mirror.remove(index), item),
        ListChange::Replaced { index, old, new } => {
            assert_eq!(std::mem::replace(&mut mirror[index], new), old);
        }
        ListChange::Moved { from, to, item } => {
            assert_eq!(mirror.remove(from), item);
            mirror.insert(to, item);
        }
        ListChange::Cleared { ref items } => assert_eq!(std::mem::take(&mut *mirror), *items),
        _ => unreachable!("a change that this test does not know"),
    }
}

#[test]
fn the_changes_of_a_list_reproduce_it() {
    Heap::new().mutate(|mc| {
        let (list, mirror) = (ObservableList::new(), mc.alloc(Mutex::new(Vec::new())));
        list.changed().listen(mc, mirror, |mirror, _, change| apply(&mirror, change));
        let mut random = fastrand::Rng::with_seed(1);
        for item in 0..2_000 {
            list.push(mc, item);
            let (a, b) = (random.usize(..list.len()), random.usize(..list.len()));
            match random.u8(..40) {
                0 => list.clear(mc),
                1..8 => list.insert(mc, a, item),
                8..16 => list.move_item(mc, a, b),
                16..22 => _ = list.replace(mc, a, item),
                22..28 => _ = list.remove(mc, a),
                28..34 => _ = list.remove_item(mc, &(item / 2)),
                _ => _ = list.pop(mc),
            }
            assert_eq!(*mirror.lock().unwrap(), *list.borrow());
        }
        assert!(panics(|| list.move_item(mc, 0, list.len())));
        assert_eq!(*mirror.lock().unwrap(), *list.borrow());
    });
}

#[test]
fn changes_from_several_threads_are_announced_in_order() {
    let heap = sync::Heap::shared();
    let (list, mirror) = heap.mutate(|mc| {
        let list = mc.alloc(sync::ObservableList::<u32>::new());
        let mirror = mc.alloc(Mutex::new(Vec::new()));
        list.changed().listen(mc, mirror, |mirror, _, change| apply(&mirror, change));
        (mc.root(list), mc.root(mirror))
    });
    std::thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| (0..3_000).for_each(|item| list.with(|mc, list| list.push(mc, item))));
        }
    });
    list.with(|mc, list| assert_eq!(*mirror.get(mc).lock().unwrap(), *list.borrow()));
}

#[test]
fn a_change_from_another_thread_is_announced_after_the_one_in_progress() {
    let heap = sync::Heap::shared();
    heap.mutate(|mc| {
        let list = mc.alloc(sync::ObservableList::<u32>::new());
        let (mirror, handle) = (mc.alloc(Mutex::new(Vec::new())), mc.weak_root(list));
        list.changed().listen(mc, mirror, move |mirror, _, change| {
            if matches!(change, ListChange::Added { item: 1, .. }) {
                std::thread::scope(|threads| {
                    threads.spawn(|| handle.with(|mc, list| list.push(mc, 2)));
                });
            }
            apply(&mirror, change);
        });
        list.push(mc, 1);
        assert_eq!(*mirror.lock().unwrap(), [1, 2]);
    });
}

#[test]
fn a_panicking_listener_of_a_name_does_not_hide_a_set_from_the_next() {
    Heap::new().mutate(|mc| {
        let (changed, value) = (PropertyChangedEvent::new(), ObservableProperty::new(0));
        let heard = mc.alloc(std::cell::Cell::new(0));
        changed.property("a").listen(mc, heard, |_, _, _| panic!("the first listener"));
        changed.property("a").listen(mc, heard, |heard, _, _| heard.set(heard.get() + 1));
        changed.all().listen(mc, heard, |heard, _, _| heard.set(heard.get() + 1));
        assert!(panics(|| _ = changed.set_property(mc, heard, "a", &value, 1)));
        assert_eq!((value.get(), heard.get()), (1, 2));
    });
}
