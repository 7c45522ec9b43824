use std::cell::{Cell, RefCell};

use ephemeron::close;
use ephemeron_gtk::prelude::*;
use glib::subclass::SignalId;

use crate::fixture::{Fixture, refusal};

#[derive(Trace, Default)]
struct Log(RefCell<Vec<String>>);

impl Log {
    fn plain(&self, _: &Mutation<'_>) {
        self.0.borrow_mut().push("plain".into());
    }

    fn pressed(this: Gc<'_, Self>, _: &Mutation<'_>, (count, x): &(i32, f64)) {
        this.0.borrow_mut().push(format!("{count} at {x}"));
    }
}

fn has_handler(action: &gio::SimpleAction) -> bool {
    let signal = SignalId::lookup("activate", action.type_()).unwrap();
    glib::signal::signal_has_handler_pending(action, signal, None, true)
}

#[gtk::test]
fn methods_and_lambdas_get_the_arguments_that_they_ask_for() {
    let (f, click) = (Fixture::stressed(), gtk::GestureClick::new());
    let log = f.heap.mutate(|mc| {
        let log = mc.alloc(Log::default());
        click.on(mc, log, "pressed", Log::plain);
        click.on(mc, log, "pressed", Log::pressed);
        click.listen(mc, log, "pressed", |log, _, (_, _, y): &(i32, f64, f64)| {
            log.0.borrow_mut().push(y.to_string());
        });
        mc.root(log)
    });
    click.emit_by_name::<()>("pressed", &[&2, &1.5, &9.0]);
    assert_eq!(log.with(|_, log| log.0.take()), ["plain", "2 at 1.5", "9"]);
}

#[gtk::test]
fn a_result_reaches_the_signal_until_the_owner_is_closed() {
    let f = Fixture::stressed();
    let owner = f.heap.mutate(|mc| {
        let owner = mc.alloc(());
        f.window.listen(mc, owner, "close-request", |_, _, ()| glib::Propagation::Stop);
        mc.root(owner)
    });
    assert!(f.window.emit_by_name::<bool>("close-request", &[]));
    owner.with(|mc, owner| close(mc, owner));
    assert!(!f.window.emit_by_name::<bool>("close-request", &[]));
}

#[gtk::test]
fn a_panic_is_reported_with_its_line_and_the_next_handler_runs() {
    let (f, keys) = (Fixture::new(), gtk::EventControllerKey::new());
    let (_owner, line) = f.heap.mutate(|mc| {
        let owner = mc.alloc(());
        keys.listen(mc, owner, "key-pressed", |_, _, ()| -> bool { panic!("no keys today") });
        let line = line!() - 1;
        keys.listen(mc, owner, "key-pressed", |_, _, &(key,): &(gdk::Key,)| key == gdk::Key::a);
        (mc.root(owner), line)
    });
    let arguments: [&dyn ToValue; 3] = [&gdk::Key::a, &0_u32, &gdk::ModifierType::empty()];
    assert!(keys.emit_by_name::<bool>("key-pressed", &arguments));
    let failure = f.failure();
    assert_eq!(failure.message(), "no keys today");
    assert_eq!((failure.location().file(), failure.location().line()), (file!(), line));
}

#[gtk::test]
fn an_object_that_outlives_the_owner_loses_the_handler() {
    let (f, action) = (Fixture::new(), gio::SimpleAction::new("a", None));
    f.heap.mutate(|mc| action.on(mc, mc.alloc(Log::default()), "activate", Log::plain));
    assert!(has_handler(&action));
    f.settle();
    assert!(!has_handler(&action));
}

#[gtk::test]
fn an_owner_that_outlives_its_objects_keeps_nothing_of_them() {
    let f = Fixture::new();
    let owner = f.heap.mutate(|mc| mc.root(mc.alloc(Property::new(mc, "text"))));
    let objects_after = |labels| {
        for _ in 0..labels {
            owner.with(|mc, owner| {
                let label = gtk::Label::new(None);
                label.listen(mc, owner, "copy-clipboard", |_, _, ()| {});
                label.bind_one_way(mc, owner, "label", *owner);
            });
        }
        f.settle();
        f.heap.stats().objects
    };
    assert_eq!(objects_after(1), objects_after(50));
    assert_eq!(owner.with(|mc, owner| owner.reader_count(mc)), 0);
}

#[gtk::test]
fn a_connection_can_be_ended_early_and_more_than_once() {
    let (f, action) = (Fixture::new(), gio::SimpleAction::new("a", None));
    f.heap.mutate(|mc| {
        let connection = action.on(mc, mc.alloc(Log::default()), "activate", Log::plain);
        connection.disconnect();
        connection.disconnect();
    });
    assert!(!has_handler(&action));
}

#[gtk::test]
fn what_a_handler_reads_is_no_dependency_of_the_effect_that_caused_the_signal() {
    let (f, button) = (Fixture::new(), gtk::Button::new());
    f.heap.mutate(|mc| {
        let (read, runs) = (mc.alloc(Property::new(mc, 0)), mc.alloc(Cell::new(0)));
        button.listen(mc, read, "clicked", |read, mc, ()| _ = read.get(mc));
        effect(mc, runs, move |runs, _| {
            runs.set(runs.get() + 1);
            button.emit_clicked();
        });
        read.set(mc, 1);
        assert_eq!(runs.get(), 1);
    });
}

#[gtk::test]
fn a_signal_after_the_heap_has_gone_does_nothing() {
    let (heap, button) = (ephemeron_gtk::heap(), gtk::Button::new());
    let label = button.clone();
    heap.mutate(|mc| {
        let tab = view(mc, &button, ());
        button.listen(mc, tab, "clicked", move |_, _, ()| label.set_label("called"));
    });
    drop(heap);
    button.emit_clicked();
    assert_eq!((button.label(), button.ref_count()), (None, 1));
}

#[gtk::test]
fn a_wrong_name_or_type_is_refused_at_the_line_that_connects() {
    let f = Fixture::new();
    f.heap.mutate(|mc| {
        let (log, click) = (mc.alloc(Log::default()), gtk::GestureClick::new());
        let message = refusal(|| click.on(mc, log, "presed", Log::plain));
        assert_eq!(message, "`GtkGestureClick` has no signal `presed`");
        let message = refusal(|| click.on(mc, log, "notify::buton", Log::plain));
        assert!(message.contains("no property `buton`"), "{message}");
        let message = refusal(|| click.on(mc, log, "notify::touch_only", Log::plain));
        assert!(message.contains("write `notify::touch-only`"), "{message}");
        let message = refusal(|| click.listen(mc, log, "pressed", |_, _, _: &(f64,)| {}));
        assert!(message.ends_with("(gint, gdouble, gdouble), but the handler takes (gdouble)"));
        let message = refusal(|| click.on(mc, log, "stopped", Log::pressed));
        assert!(message.contains("passes (), but"), "{message}");
        let message = refusal(|| f.window.on(mc, log, "close-request", Log::plain));
        assert!(message.contains("needs a result of `gboolean`"), "{message}");
    });
}

#[gtk::test]
fn a_typed_handler_gets_its_object_and_borrowed_arguments_and_leaks_neither() {
    let (f, list) = (Fixture::stressed(), gtk::ListBox::new());
    list.append(&gtk::Label::new(None));
    let log = f.heap.mutate(|mc| {
        let (log, prefix) = (mc.alloc(Log::default()), mc.alloc("row"));
        connect!(mc, log, [prefix], &list, connect_row_selected, |list, row| {
            let (mode, index) = (list.selection_mode(), row.map(|row| row.index()));
            log.0.borrow_mut().push(format!("{} {index:?} {mode:?}", *prefix));
        });
        mc.root(log)
    });
    list.select_row(list.row_at_index(0).as_ref());
    assert_eq!(log.with(|_, log| log.0.take()), ["row Some(0) Single"]);
    assert_eq!(list.ref_count(), 1);
    let owner = log.downgrade();
    drop(log);
    f.settle();
    assert!(!owner.is_alive());
}

#[gtk::test]
fn a_typed_handler_that_panics_is_reported_with_its_line() {
    let f = Fixture::new();
    f.heap.mutate(|mc| {
        let owner = mc.alloc(());
        connect!(mc, owner, f.window, connect_close_request, |_| panic!("stay"));
        let line = line!() - 1;
        assert!(!f.window.emit_by_name::<bool>("close-request", &[]));
        let failure = f.failure();
        assert_eq!((failure.message(), failure.location().line()), ("stay", line));
    });
}

#[gtk::test]
fn a_closed_owner_leaves_a_signal_to_the_next_handler() {
    let (f, source) = (Fixture::new(), gtk::DragSource::new());
    source.set_content(Some(&gdk::ContentProvider::for_value(&"text".to_value())));
    let prepare = || source.emit_by_name::<Option<gdk::ContentProvider>>("prepare", &[&0.0, &0.0]);
    f.heap.mutate(|mc| {
        let owner = mc.alloc(());
        source.listen(mc, owner, "prepare", |_, _, ()| None::<gdk::ContentProvider>);
        connect!(mc, owner, source, connect_prepare, |_, _, _| None);
        assert!(prepare().is_none());
        close(mc, owner);
        connect!(mc, owner, source, connect_prepare, |_, _, _| None);
        assert!(prepare().is_some());
    });
}

#[gtk::test]
fn handlers_and_bindings_that_an_effect_makes_end_before_its_next_run() {
    let (f, button) = (Fixture::new(), gtk::Button::new());
    f.heap.mutate(|mc| {
        let (log, pick) = (mc.alloc(Log::default()), Property::new(mc, 0));
        let titles = [Property::new(mc, "first"), Property::new(mc, "second")];
        let target = button.clone();
        effect!(mc, log, [log, pick, titles], {
            target.on(mc, log, "clicked", Log::plain);
            target.bind_one_way(mc, log, "label", titles[pick.get(mc)]);
        });
        pick.set(mc, 1);
        titles[0].set(mc, "stale");
        button.emit_clicked();
        assert_eq!((log.0.borrow().len(), button.label().unwrap()), (1, "second".into()));
    });
}
