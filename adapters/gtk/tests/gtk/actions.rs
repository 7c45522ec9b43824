use ephemeron::close;
use ephemeron_gtk::prelude::*;

use crate::fixture::{Fixture, refusal};

#[gtk::test]
fn a_button_runs_its_command_and_is_sensitive_while_that_is_enabled() {
    let f = Fixture::stressed();
    let button = gtk::Button::builder().action_name("stock.take").build();
    f.window.set_child(Some(&button));
    let stock = f.heap.mutate(|mc| {
        let stock = view(mc, &button, Property::new(mc, 2));
        let take = closure!(mc, [stock], |mc, ()| stock.update(mc, |n| *n -= 1));
        let take = Command::from_delegate(mc, take).enabled_when(mc, stock.map(mc, |&n| n > 0));
        insert_commands(mc, stock, &f.window, "stock", [("take", take)]);
        mc.weak_root(stock)
    });
    f.settle();
    (0..3).for_each(|_| button.emit_clicked());
    assert_eq!((stock.with(|mc, stock| stock.get(mc)), button.is_sensitive()), (Some(0), false));
    stock.with(|mc, stock| stock.set(mc, 1));
    assert!(button.is_sensitive());
    stock.with(|mc, stock| close(mc, stock));
    assert!(!button.is_sensitive());
}

#[gtk::test]
fn the_parameter_is_the_commands_argument() {
    let f = Fixture::new();
    f.heap.mutate(|mc| {
        let opened = mc.alloc(Property::new(mc, String::new()));
        let open = closure!(mc, [opened], |mc, name: &String| _ = opened.set(mc, name.clone()));
        let open = Command::from_delegate(mc, open);
        action(mc, opened, "open", open).activate(Some(&"notes".to_variant()));
        assert_eq!(opened.get(mc), "notes");
        assert!(refusal(|| action(mc, opened, "open it", open)).contains("cannot name an action"));
    });
}

#[gtk::test]
fn commands_still_work_after_their_page_has_moved_to_another_window() {
    let (f, first, page) = (Fixture::new(), gtk::Window::new(), gtk::Frame::new(None));
    let button = gtk::Button::builder().action_name("page.count").build();
    page.set_child(Some(&button));
    f.heap.mutate(|mc| {
        let clicks = view(mc, &page, Property::new(mc, 0));
        let count = closure!(mc, [clicks], |mc, ()| clicks.update(mc, |n| *n += 1));
        insert_commands(mc, clicks, &page, "page", [("count", Command::from_delegate(mc, count))]);
        first.set_child(Some(&page));
        first.set_child(gtk::Widget::NONE);
        f.window.set_child(Some(&page));
        button.emit_clicked();
        assert_eq!((button.is_sensitive(), clicks.get(mc)), (true, 1));
    });
    first.destroy();
}

#[gtk::test]
fn more_commands_under_a_prefix_keep_the_earlier_ones() {
    let f = Fixture::new();
    let window = glib::Object::new::<gtk::ApplicationWindow>();
    window.add_action(&gio::SimpleAction::new("own", None));
    f.heap.mutate(|mc| {
        let owner = mc.alloc(());
        let command = Command::from_delegate(mc, closure!(mc, [], |_, ()| ()));
        for (prefix, name) in [("plan", "undo"), ("plan", "save"), ("win", "save")] {
            insert_commands(mc, owner, &window, prefix, [(name, command)]);
        }
        for name in ["plan.undo", "plan.save", "win.save", "win.own"] {
            assert!(WidgetExt::activate_action(&window, name, None).is_ok(), "{name}");
        }
        let message = refusal(|| insert_commands(mc, owner, &window, "a.b", [("c", command)]));
        assert!(message.contains("cannot be the prefix"), "{message}");
    });
    window.destroy();
}
