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
