use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use ephemeron::task;
use ephemeron_gtk::prelude::*;

use crate::fixture::{Fixture, run_pending, run_until};

#[gtk::test]
fn posts_from_a_worker_wake_the_loop_and_outlast_a_panic() {
    let f = Fixture::new();
    let (heard, port) = f.heap.mutate(|mc| {
        let heard = mc.alloc(RefCell::new(Vec::new()));
        let port = ephemeron_gtk::dispatcher(mc).port(mc, heard, |heard, _, &n: &u32| {
            assert!(n != 2, "two");
            heard.borrow_mut().push(n);
        });
        (mc.root(heard), port)
    });
    let worker = std::thread::spawn(move || (1..=3).for_each(|n| port.post(n).unwrap()));
    run_until(|| heard.with(|_, heard| *heard.borrow() == [1, 3]));
    worker.join().unwrap();
    assert_eq!(f.failure().message(), "two");
}

#[gtk::test]
fn a_views_task_runs_on_the_loop_and_is_dropped_when_the_view_leaves() {
    let (f, label, held) = (Fixture::new(), gtk::Label::new(None), Rc::new(()));
    f.window.set_child(Some(&label));
    f.heap.mutate(|mc| {
        let (label, held) = (label.clone(), Rc::clone(&held));
        task::spawn(mc, view(mc, &label, ()), |_| async move {
            let _held = held;
            glib::timeout_future(Duration::from_millis(1)).await;
            label.set_label("loaded");
            std::future::pending::<()>().await;
        });
    });
    run_until(|| label.label() == "loaded");
    f.window.set_child(gtk::Widget::NONE);
    run_pending();
    assert_eq!(Rc::strong_count(&held), 1);
}

#[gtk::test]
fn no_destructor_runs_inside_a_signal() {
    #[derive(Trace)]
    struct Resource(Rc<Cell<bool>>);

    impl Drop for Resource {
        fn drop(&mut self) {
            self.0.set(true);
        }
    }

    let (f, button, dropped) = (Fixture::stressed(), gtk::Button::new(), Rc::new(Cell::new(false)));
    let flag = Rc::clone(&dropped);
    f.heap.mutate(|mc| {
        button.listen(mc, view(mc, &button, ()), "clicked", move |_, mc, ()| {
            mc.alloc(Resource(Rc::clone(&flag)));
        });
    });
    button.emit_clicked();
    assert!(!dropped.get());
    run_until(|| dropped.get());
}

#[gtk::test]
fn posts_and_tasks_go_on_while_a_future_runs_a_nested_loop() {
    let f = Fixture::new();
    for is_glibs in [false, true] {
        let (steps, is_done) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(false)));
        let (seen, done, heap) = (Rc::clone(&steps), Rc::clone(&is_done), f.heap.as_ref().clone());
        let owner = f.heap.mutate(|mc| mc.root(mc.alloc(steps)));
        let inner = owner.clone();
        let nested = async move {
            heap.try_mutate(|mc| {
                let (owner, steps) = (inner.get(mc), Rc::clone(&seen));
                let port =
                    ephemeron_gtk::dispatcher(mc).port(mc, owner, |it, _, ()| it.update(|n| n + 1));
                std::thread::spawn(move || port.post(()).unwrap());
                task::spawn(mc, owner, |_| async move { steps.update(|n| n + 1) });
            })
            .unwrap();
            run_until(|| seen.get() == 2);
            done.set(true);
        };
        if is_glibs {
            glib::spawn_future_local(nested);
        } else {
            owner.with(|mc, owner| _ = task::spawn(mc, owner, |_| nested));
        }
        run_until(|| is_done.get());
    }
}

#[gtk::test]
fn a_loop_that_is_never_idle_still_delivers_closes_and_collects() {
    let (f, label) = (Fixture::new(), gtk::Label::new(None));
    // GTK draws at this priority.
    let busy = glib::idle_add_local_full(glib::Priority::from(120), || {
        std::thread::sleep(Duration::from_millis(5));
        glib::ControlFlow::Continue
    });
    f.window.set_child(Some(&label));
    let (heard, port, tab) = f.heap.mutate(|mc| {
        let heard = mc.alloc(Cell::new(false));
        let port = ephemeron_gtk::dispatcher(mc).port(mc, heard, |heard, _, ()| heard.set(true));
        (mc.root(heard), port, mc.weak_root(view(mc, &label, ())))
    });
    port.post(()).unwrap();
    f.window.set_child(gtk::Widget::NONE);
    run_until(|| heard.with(|_, heard| heard.get()) && !tab.is_alive());
    busy.remove();
}
