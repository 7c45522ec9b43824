//! A dead owner is closed in pieces, and the program may run between any two.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use ephemeron::prelude::*;
use ephemeron::{adopt, close, is_closed, on_close};

use crate::support::*;

const CHILDREN: usize = 5000;

/// A live application that has adopted a dead window, with its children in order of adoption.
struct Scene {
    heap: Heap,
    application: Root<Listener>,
    children: Vec<WeakRoot<Listener>>,
}

fn logs_when_closed<'gc>(mc: &Mutation<'gc>, name: char) -> Gc<'gc, Listener> {
    let owner = mc.alloc(Listener(name));
    on_close(mc, owner, |owner, _| log(owner.0));
    owner
}

/// The window's finalizer comes first, so it has every child to see to.
fn scene(heap: Heap) -> Scene {
    let (application, _window, children) = heap.mutate(|mc| {
        let [application, window] = ['a', 'w'].map(|name| logs_when_closed(mc, name));
        adopt(mc, application, window);
        let children = (0..CHILDREN).map(|_| {
            let child = logs_when_closed(mc, 'c');
            adopt(mc, window, child);
            mc.weak_root_long(child)
        });
        (mc.root(application), mc.root(window), Vec::from_iter(children))
    });
    Scene { heap, application, children }
}

impl Scene {
    fn closed_children(&self) -> usize {
        let is_open = |child: &&WeakRoot<_>| child.with(|mc, it| !is_closed(mc, it)) == Some(true);
        CHILDREN - self.children.iter().filter(is_open).count()
    }

    /// Collects until the child at `index` has been marked as closed, and for `more` calls after that.
    fn close_up_to(&self, index: usize, more: usize) {
        while self.children[index].with(is_closed) == Some(false) {
            self.heap.collect_for(Duration::ZERO);
        }
        (0..more).for_each(|_| _ = self.heap.collect_for(Duration::ZERO));
    }
}

fn in_order(last: &str) -> String {
    "c".repeat(CHILDREN) + last
}

#[test]
fn a_call_with_no_time_takes_a_few_steps_and_one_clean_up() {
    let (scene, mut all) = (scene(verified()), String::new());
    scene.close_up_to(0, 0);
    assert!(scene.closed_children() < 100);
    while !all.ends_with('w') {
        assert!(scene.heap.stats().pending_finalizers > 0);
        scene.heap.collect_for(Duration::ZERO);
        let run = logged();
        assert!(run.len() <= 1, "{run}");
        assert!(run.is_empty() || !all.is_empty() || scene.closed_children() == CHILDREN);
        all += &run;
    }
    assert_eq!(all, in_order("w"));
    drop(scene);
    assert_eq!(logged(), "a");
}

#[test]
fn automatic_pauses_share_the_clean_ups_of_one_owner_and_run_the_newest_first() {
    let (heap, runs) = (Heap::new(), Rc::new(RefCell::new(Vec::new())));
    heap.mutate(|mc| {
        let owner = mc.alloc(0_u8);
        for number in 0..50_000 {
            let runs = runs.clone();
            on_close(mc, owner, move |_, _| runs.borrow_mut().push(number));
        }
    });
    for _ in 0..200 {
        let before = runs.borrow().len();
        heap.mutate(|mc| _ = mc.alloc_slice(0..50_000_u64));
        assert!(runs.borrow().len() - before < 2500);
    }
    assert!(runs.take().into_iter().eq((0..50_000).rev()));
}

#[test]
fn whatever_overtakes_it_keeps_the_order() {
    for (index, more) in [(0, 0), (CHILDREN / 2, 0), (CHILDREN - 1, 20), (CHILDREN - 1, 1000)] {
        let half_closed = || {
            let scene = scene(verified());
            scene.close_up_to(index, more);
            scene
        };
        let scene = half_closed();
        scene.application.with(|mc, application| close(mc, application));
        assert_eq!(logged(), in_order("wa"));
        scene.heap.collect();
        assert_eq!((logged(), scene.heap.stats().objects), (String::new(), 1));

        let scene = half_closed();
        scene.heap.collect();
        assert_eq!(logged(), in_order("w"));
        drop(scene);
        assert_eq!(logged(), "a");

        drop(half_closed());
        assert_eq!(logged(), in_order("wa"));
    }
}

#[test]
fn closing_it_again_meanwhile_leaves_it_before_its_parent() {
    let heap = verified();
    let (application, window, held) = heap.mutate(|mc| {
        let [application, window] = ['a', 'w'].map(|name| logs_when_closed(mc, name));
        adopt(mc, application, window);
        on_close(mc, window, |_, _| log('1'));
        (mc.root(application), mc.weak_root_long(window), mc.root(window))
    });
    drop(held);
    while logged() != "1" {
        heap.collect_for(Duration::ZERO);
    }
    window.with(close);
    application.with(close);
    assert_eq!(logged(), "wa");
}

#[test]
fn children_that_leave_meanwhile_hide_none_of_the_others() {
    let scene = scene(verified());
    scene.close_up_to(CHILDREN / 10, 0);
    // That compacts the window's list of children.
    for child in &scene.children[..CHILDREN - 200] {
        child.with(|mc, child| close(mc, child));
    }
    scene.heap.collect();
    assert_eq!(logged(), in_order("w"));
    drop(scene);
    assert_eq!(logged(), "a");
}

#[test]
fn a_cycle_that_forms_meanwhile_is_left_again() {
    let heap = verified();
    let line = Vec::from_iter((0..200).map(|_| listener(&heap, 'l')));
    let window = heap.mutate(|mc| {
        let window = logs_when_closed(mc, 'w');
        adopt(mc, window, line[0].get(mc));
        line.windows(2).for_each(|pair| adopt(mc, pair[0].get(mc), pair[1].get(mc)));
        mc.weak_root_long(window)
    });
    while window.with(is_closed) == Some(false) {
        heap.collect_for(Duration::ZERO);
    }
    heap.mutate(|mc| adopt(mc, line[199].get(mc), line[0].get(mc)));
    assert!((0..1000).any(|_| heap.collect_for(Duration::ZERO) == Collection::Done));
    assert_eq!(logged(), "w");
}

#[test]
fn a_clean_up_that_panics_does_not_stop_the_later_pieces() {
    let heap = verified();
    heap.mutate(|mc| {
        let owner = logs_when_closed(mc, 'o');
        (0..3).for_each(|number| on_close(mc, owner, move |_, _| panic!("clean-up {number}")));
    });
    assert_eq!([panic_message(|| heap.collect()), logged()], ["clean-up 2", "o"]);
}

#[test]
fn a_clean_up_that_drops_the_heap_does_not_lose_the_later_pieces() {
    let slot = Rc::new(RefCell::new(Some(verified())));
    let heap = slot.borrow().as_ref().unwrap().downgrade();
    let open = |mc: &Mutation<'_>| {
        let owner = logs_when_closed(mc, 'o');
        on_close(mc, owner, |_, _| log('b'));
        on_close(mc, owner, move |_, _| drop(slot.take()));
    };
    heap.try_mutate(open).unwrap();
    heap.collect();
    assert_eq!((logged(), heap.is_alive()), ("bo".into(), false));
}
