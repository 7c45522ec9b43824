use std::cell::RefCell;

use ephemeron::close;
use ephemeron_gtk::prelude::*;

use crate::fixture::{Fixture, press, run_for};

/// Tells the entry's controllers that the focus has left, which needs no window manager.
fn leave(entry: &gtk::Entry) {
    let controllers = entry.observe_controllers().snapshot();
    let focus = controllers.iter().filter(|it| it.is::<gtk::EventControllerFocus>());
    focus.for_each(|focus| focus.emit_by_name("leave", &[]));
}

#[gtk::test]
fn an_edit_commits_once_on_enter_on_leaving_or_on_closing() {
    let (f, entry) = (Fixture::new(), gtk::Entry::new());
    f.heap.mutate(|mc| {
        let (owner, heard) = (mc.alloc(()), mc.alloc(RefCell::new(Vec::new())));
        let hours = Property::with_equality(mc, 1_u32, |_, _| false);
        hours.changed().listen(mc, heard, |heard, _, change| heard.borrow_mut().push(change.new));
        entry.bind_edit(mc, owner, hours);
        ["2", " 025 "].into_iter().for_each(|text| entry.set_text(text));
        entry.emit_activate();
        leave(&entry);
        assert_eq!((heard.take(), entry.text()), (vec![25], "25".into()));
        entry.set_text("3");
        leave(&entry);
        entry.set_text("4");
        press(&entry, gdk::Key::Escape);
        assert_eq!((heard.take(), entry.text()), (vec![3], "3".into()));
        entry.set_text("5");
        close(mc, owner);
        assert_eq!(heard.take(), [5]);
    });
}

#[gtk::test]
fn typed_text_outlasts_a_refusal_and_a_change_to_the_model() {
    let (f, entry) = (Fixture::new(), gtk::Entry::new());
    f.heap.mutate(|mc| {
        let hours = Property::new(mc, 1_u32);
        let error = entry.bind_edit(mc, mc.alloc(()), hours).error(mc);
        entry.set_text("many");
        entry.emit_activate();
        hours.set(mc, 2);
        assert_eq!((entry.text(), entry.has_css_class("error")), ("many".into(), true));
        assert_eq!(error.get(mc).unwrap(), "invalid digit found in string");
        entry.set_text("7");
        entry.emit_activate();
        assert_eq!((hours.get(mc), error.get(mc), entry.has_css_class("error")), (7, None, false));
    });
}

#[gtk::test]
fn an_edit_reaches_the_object_that_was_shown() {
    let (f, entry) = (Fixture::new(), gtk::Entry::new());
    f.heap.mutate(|mc| {
        let [a, b] = [(); 2].map(|()| mc.alloc(Property::new(mc, "same".to_owned())));
        let current = Property::by_identity(mc, Some(a));
        let name = current.then(mc, |it: Gc<Property<String>>| *it).or(mc, String::new());
        entry.bind_edit(mc, mc.alloc(()), name);
        entry.set_text("typed");
        current.set(mc, Some(b));
        assert_eq!([a.get(mc), b.get(mc), entry.text().into()], ["typed", "same", "same"]);
    });
}

#[gtk::test]
fn an_editable_label_commits_when_editing_stops() {
    let (f, label) = (Fixture::new(), gtk::EditableLabel::new(""));
    f.window.set_child(Some(&label));
    f.heap.mutate(|mc| {
        let name = Property::new(mc, "old".to_owned());
        label.bind_edit(mc, mc.alloc(()), name);
        for (text, commits) in [("new", true), ("dropped", false)] {
            label.start_editing();
            label.set_text(text);
            assert_ne!(name.get(mc), text);
            label.stop_editing(commits);
            assert_eq!((name.get(mc), label.text()), ("new".into(), "new".into()));
        }
    });
    // GTK 4.8 crashes if a label is freed just after it has lost the focus.
    drop((f, label));
    std::thread::sleep(std::time::Duration::from_millis(200));
    run_for(20);
}

#[gtk::test]
fn an_effect_hears_of_an_edit_that_is_unfinished_when_its_window_goes() {
    let (f, entry) = (Fixture::new(), gtk::Entry::new());
    f.window.set_child(Some(&entry));
    let saved = std::rc::Rc::new(RefCell::new(String::new()));
    f.heap.mutate(|mc| {
        let (text, saved) = (Property::new(mc, "old".to_owned()), saved.clone());
        let page = view(mc, &f.window, ());
        entry.bind_edit(mc, page, text);
        effect!(mc, page, [text], _ = saved.replace(text.get(mc)));
    });
    entry.set_text("new");
    f.window.destroy();
    f.settle();
    assert_eq!(saved.take(), "new");
}

#[gtk::test]
fn a_spin_button_steps_from_the_model_and_commits_on_enter() {
    let (f, spin) = (Fixture::new(), gtk::SpinButton::with_range(0.0, 100.0, 1.0));
    f.heap.mutate(|mc| {
        let count = Property::new(mc, 40_u32);
        spin.bind_edit(mc, mc.alloc(()), count);
        spin.spin(gtk::SpinType::StepForward, 1.0);
        spin.delegate().unwrap().emit_by_name::<()>("activate", &[]);
        assert_eq!(count.get(mc), 41);
    });
}
