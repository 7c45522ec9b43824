use std::cell::RefCell;

use ephemeron::{Leaf, close};
use ephemeron_gtk::prelude::*;

use crate::fixture::{Fixture, refusal};

#[gtk::test]
fn a_property_follows_a_computed_value_that_nothing_else_holds_until_its_owner_closes() {
    let (f, label) = (Fixture::stressed(), gtk::Label::new(None));
    let count = f.heap.mutate(|mc| {
        let count = mc.alloc(Property::new(mc, 1));
        label.bind_one_way(mc, count, "label", count.map(mc, |n| format!("{n} new")));
        mc.root(count)
    });
    assert_eq!(label.label(), "1 new");
    f.settle();
    count.with(|mc, count| {
        count.set(mc, 2);
        close(mc, count);
        count.set(mc, 3);
    });
    assert_eq!(label.label(), "2 new");
}

#[gtk::test]
fn enums_objects_and_null_go_in_a_leaf() {
    let (f, label) = (Fixture::new(), gtk::Label::new(None));
    f.heap.mutate(|mc| {
        let (owner, align) = (mc.alloc(()), Property::new(mc, Leaf(gtk::Align::End)));
        let child = Property::new(mc, Leaf(Some(label.clone())));
        label.bind_two_way(mc, owner, "halign", align);
        f.window.bind_one_way(mc, owner, "child", child);
        assert_eq!((label.halign(), label.parent().is_some()), (gtk::Align::End, true));
        label.set_halign(gtk::Align::Start);
        child.set(mc, Leaf(None));
        assert_eq!((*align.get(mc), f.window.child()), (gtk::Align::Start, None));
    });
}

#[gtk::test]
fn typing_keeps_the_cursor_and_setting_has_no_echo() {
    let (f, entry) = (Fixture::new(), gtk::Entry::new());
    f.heap.mutate(|mc| {
        let (heard, text) = (mc.alloc(RefCell::new(vec![])), Property::new(mc, "ac".to_owned()));
        text.changed().listen(mc, heard, |heard, _, it| heard.borrow_mut().push(it.new.clone()));
        entry.bind_two_way(mc, heard, "text", text);
        entry.set_position(1);
        entry.insert_text("b", &mut 1);
        assert_eq!((text.get(mc), entry.position()), ("abc".into(), 1));
        text.set(mc, "xyz".into());
        assert_eq!((entry.text(), heard.take()), ("xyz".into(), vec!["abc".into(), "xyz".into()]));
    });
}

#[gtk::test]
fn a_text_buffer_keeps_its_cursor_too() {
    let (f, buffer) = (Fixture::new(), gtk::TextBuffer::new(None));
    f.heap.mutate(|mc| {
        let text = Property::new(mc, "ac".to_owned());
        buffer.bind_two_way(mc, mc.alloc(()), "text", text);
        buffer.place_cursor(&buffer.iter_at_offset(1));
        buffer.insert_at_cursor("b");
        assert_eq!((text.get(mc), buffer.cursor_position()), ("abc".into(), 2));
    });
}

#[gtk::test]
fn a_model_that_corrects_a_value_corrects_the_widget() {
    let (f, slider) = (Fixture::new(), gtk::Adjustment::new(0.0, 0.0, 100.0, 1.0, 1.0, 0.0));
    f.heap.mutate(|mc| {
        let value = mc.alloc(Property::new(mc, 5.0_f64));
        slider.bind_two_way(mc, value, "value", *value);
        effect(mc, value, |value, mc| _ = value.set(mc, value.get(mc).min(10.0)));
        slider.set_value(50.0);
        assert_eq!((value.get(mc), slider.value()), (10.0, 10.0));
    });
}

#[gtk::test]
fn a_source_follows_a_property_that_is_read_only_or_null_until_unbound() {
    let (f, entry) = (Fixture::new(), gtk::Entry::new());
    f.heap.mutate(|mc| {
        let (owner, length) = (mc.alloc(()), Property::new(mc, 9_u32));
        let title = Property::new(mc, "old".to_owned());
        let binding = entry.buffer().bind_to_source(mc, owner, "length", length);
        f.window.bind_to_source(mc, owner, "title", title);
        assert_eq!((length.get(mc), title.get(mc)), (0, String::new()));
        entry.set_text("four");
        binding.unbind(mc);
        entry.set_text("seven..");
        assert_eq!(length.get(mc), 4);
    });
}

#[gtk::test]
fn a_value_out_of_range_is_reported_and_the_binding_goes_on() {
    let (f, bar) = (Fixture::new(), gtk::ProgressBar::new());
    f.heap.mutate(|mc| {
        let fraction = Property::new(mc, 7.0);
        bar.bind_one_way(mc, mc.alloc(()), "fraction", fraction);
        fraction.set(mc, 0.5);
    });
    let failure = f.failure();
    assert!(failure.message().contains("out of range") && failure.location().file() == file!());
    assert_eq!(bar.fraction(), 0.5);
}

#[gtk::test]
fn a_wrong_name_or_type_is_refused_at_the_line_that_binds() {
    let (f, label) = (Fixture::new(), gtk::Label::new(None));
    f.heap.mutate(|mc| {
        let (owner, number) = (mc.alloc(()), Property::new(mc, 1));
        let message = refusal(|| label.bind_one_way(mc, owner, "lable", number));
        assert!(message.starts_with("`GtkLabel` has no property `lable`. It has: "), "{message}");
        assert!(message.contains(" label, "));
        for message in [
            refusal(|| label.bind_one_way(mc, owner, "label", number)),
            refusal(|| label.bind_two_way(mc, owner, "label", number)),
            refusal(|| label.bind_to_source(mc, owner, "label", number)),
        ] {
            assert!(message.contains("holds `String`, but is bound to `i32`"), "{message}");
        }
        let message = refusal(|| label.bind_two_way(mc, owner, "scale-factor", number));
        assert!(message.contains("cannot be set"), "{message}");
        let name = Property::new(mc, "constructed");
        assert!(
            refusal(|| label.bind_one_way(mc, owner, "css-name", name)).contains("cannot be set")
        );
    });
}

#[gtk::test]
fn choices_that_come_late_or_are_replaced_leave_the_model_alone() {
    let (f, choices) = (Fixture::new(), gtk::StringList::new(&[]));
    let down = gtk::DropDown::builder().model(&choices).build();
    f.heap.mutate(|mc| {
        let picked = Property::new(mc, 2_u32);
        let error = down.bind_two_way(mc, mc.alloc(()), "selected", picked).error(mc);
        let state = || (picked.get(mc), down.selected(), error.get(mc).is_some());
        choices.append("a");
        assert_eq!(state(), (2, 0, true));
        choices.splice(1, 0, &["b", "c"]);
        assert_eq!(state(), (2, 2, false));
        choices.splice(0, 3, &["v", "w", "x", "y", "z"]);
        assert_eq!(state(), (2, 2, false));
        down.set_model(Some(&gtk::StringList::new(&["d", "e", "f"])));
        assert_eq!(state(), (2, 2, false));

        down.set_selected(1);
        assert_eq!(state(), (1, 1, false));
        down.model().and_downcast::<gtk::StringList>().unwrap().splice(0, 0, &["first"]);
        assert_eq!(state(), (2, 2, false), "the position follows the choice");
    });
}

#[gtk::test]
fn pages_that_come_late_leave_the_model_alone() {
    let (f, stack, tabs) = (Fixture::new(), gtk::Stack::new(), gtk::Notebook::new());
    f.window.set_child(Some(&tabs));
    f.heap.mutate(|mc| {
        let (owner, name, page) =
            (mc.alloc(()), Property::new(mc, "b".to_owned()), Property::new(mc, 1));
        stack.bind_two_way(mc, owner, "visible-child-name", name);
        tabs.bind_two_way(mc, owner, "page", page);
        for name in ["a", "b", "c"] {
            stack.add_named(&gtk::Label::new(None), Some(name));
            tabs.append_page(&gtk::Label::new(None), gtk::Widget::NONE);
        }
        assert_eq!((name.get(mc), stack.visible_child_name().unwrap()), ("b".into(), "b".into()));
        assert_eq!((page.get(mc), tabs.current_page()), (1, Some(1)));
        stack.set_visible_child_name("c");
        tabs.set_current_page(Some(2));
        assert_eq!((name.get(mc), page.get(mc)), ("c".into(), 2));
        tabs.remove_page(Some(0));
        assert_eq!((page.get(mc), tabs.current_page()), (1, Some(1)));
    });
}

#[gtk::test]
fn a_clamped_value_is_reported_and_kept_until_it_fits_or_is_edited() {
    let (f, spin) = (Fixture::new(), gtk::SpinButton::with_range(0.0, 100.0, 1.0));
    f.heap.mutate(|mc| {
        let value = Property::new(mc, 500.0_f64);
        let error = spin.bind_two_way(mc, mc.alloc(()), "value", value).error(mc);
        let state = || (value.get(mc), spin.value(), error.get(mc).is_some());
        assert!(f.failure().message().contains("cannot be 500, and is 100"));
        assert_eq!(state(), (500.0, 100.0, true));
        spin.set_range(200.0, 1000.0);
        assert_eq!(state(), (500.0, 500.0, false));
        value.set(mc, 0.0);
        f.failure();
        spin.set_value(300.0);
        assert_eq!(state(), (300.0, 300.0, false));
    });
}

#[gtk::test]
fn a_limit_that_changes_with_the_value_does_not_overwrite_it() {
    let (f, slider) = (Fixture::new(), gtk::Adjustment::new(0.0, 0.0, 100.0, 1.0, 1.0, 0.0));
    f.heap.mutate(|mc| {
        let (value, limit) = (Property::new(mc, 80.0_f64), mc.alloc(Property::new(mc, 100.0)));
        let limited = slider.clone();
        effect(mc, limit, move |limit, mc| {
            limited.configure(limited.value(), 0.0, limit.get(mc), 1.0, 1.0, 0.0)
        });
        slider.bind_two_way(mc, limit, "value", value);
        batch(mc, || (limit.set(mc, 10.0), value.set(mc, 5.0)));
        assert_eq!((value.get(mc), slider.value()), (5.0, 5.0));
    });
}

#[gtk::test]
fn text_that_is_too_long_for_its_entry_stays_whole_in_the_model() {
    let (f, entry) = (Fixture::new(), gtk::Entry::builder().max_length(3).build());
    f.heap.mutate(|mc| {
        let text = Property::new(mc, "abcdef".to_owned());
        entry.bind_two_way(mc, mc.alloc(()), "text", text);
        f.failure();
        assert_eq!((text.get(mc), entry.text()), ("abcdef".into(), "abc".into()));
        entry.set_max_length(0);
        assert_eq!(entry.text(), "abcdef");
    });
}

/// Binds the property `name` of `object` both ways, and returns a function that reads the model.
fn bound<T, Kind>(
    f: &Fixture,
    object: &impl IsA<glib::Object>,
    name: &str,
    value: T,
) -> impl Fn() -> T
where
    T: ephemeron_gtk::PropertyValue<Kind, Plain: ToValue + for<'a> glib::value::FromValue<'a>>,
    T: for<'gc> ephemeron::Trace<'gc> + Clone + PartialEq + 'static,
{
    let model = f.heap.mutate(|mc| {
        let model = Property::new(mc, value);
        let (owner, read) = (mc.alloc(()), closure!(mc, [model], |mc, ()| model.get(mc)));
        object.bind_two_way(mc, owner, name, model);
        (mc.root(owner), ephemeron::adapter::callback(mc, owner, read))
    });
    move || {
        let (_owner, read) = &model;
        read(&()).unwrap()
    }
}

#[gtk::test]
fn a_range_that_narrows_and_a_spin_button_that_rounds_leave_the_model_alone() {
    let (f, spin) = (Fixture::new(), gtk::SpinButton::with_range(0.0, 100.0, 1.0));
    let scale = gtk::Scale::with_range(gtk::Orientation::Horizontal, 0.0, 100.0, 1.0);
    let adjustment = scale.adjustment();
    let (of_spin, of_scale) =
        (bound(&f, &spin, "value", 50.4), bound(&f, &adjustment, "value", 50.0));
    spin.update();
    for (most, shown) in [(10.0, (10.0, 10.0)), (100.0, (50.4, 50.0))] {
        spin.set_range(0.0, most);
        scale.set_range(0.0, most);
        assert_eq!(((spin.value(), scale.value()), (of_spin(), of_scale())), (shown, (50.4, 50.0)));
    }
    spin.set_value(100.0);
    assert_eq!(of_spin(), 100.0);

    let entry = gtk::Entry::new();
    let text = bound(&f, &entry, "text", "äbcdef".to_owned());
    entry.set_property("max-length", 3);
    assert_eq!((entry.text().as_str(), text().as_str()), ("äbc", "äbcdef"));
}

#[gtk::test]
fn a_page_that_is_hidden_or_removed_leaves_the_model_alone_and_the_next_choice_counts() {
    let (f, stack) = (Fixture::new(), gtk::Stack::new());
    let [_, b, _] =
        ["a", "b", "c"].map(|name| stack.add_named(&gtk::Label::new(None), Some(name)).child());
    let model = bound(&f, &stack, "visible-child-name", "b".to_owned());
    b.set_visible(false);
    assert_eq!(model(), "b");
    b.set_visible(true);
    assert_eq!(stack.visible_child().as_ref(), Some(&b));
    stack.remove(&b);
    assert_eq!(model(), "b");
    stack.set_visible_child_name("c");
    assert_eq!(model(), "c");
}

#[gtk::test]
#[allow(deprecated)]
fn a_combo_box_shows_the_model_once_it_has_that_choice() {
    let (f, combo) = (Fixture::new(), gtk::ComboBoxText::new());
    let model = bound(&f, &combo, "active-id", Some("b".to_owned()));
    for _ in 0..2 {
        combo.remove_all();
        ["a", "b", "c"].into_iter().for_each(|id| combo.append(Some(id), id));
        assert_eq!((combo.active_id().as_deref(), model().as_deref()), (Some("b"), Some("b")));
    }
    combo.remove(0);
    let rows = combo.model().and_downcast::<gtk::ListStore>().unwrap();
    rows.insert_with_values(None, &[(0, &"d"), (1, &"d")]);
    combo.set_active_id(Some("d"));
    assert_eq!(model().as_deref(), Some("d"));
}

#[gtk::test]
fn a_model_that_corrects_a_buffer_leaves_its_cursor_in_place() {
    let (f, buffer) = (Fixture::new(), gtk::TextBuffer::new(None));
    f.heap.mutate(|mc| {
        let (owner, text) = (mc.alloc(()), Property::new(mc, "ÄB".to_owned()));
        buffer.bind_two_way(mc, owner, "text", text);
        effect!(mc, owner, [text], _ = text.set(mc, text.get(mc).to_uppercase()));
        buffer.place_cursor(&buffer.iter_at_offset(1));
        ["x", "y"].into_iter().for_each(|key| _ = buffer.insert_interactive_at_cursor(key, true));
        assert_eq!((text.get(mc).as_str(), buffer.cursor_position()), ("ÄXYB", 3));
    });
}
