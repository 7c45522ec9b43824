//! Every container and window of GTK that can hide a child, take it out, or put off showing it.

#![allow(deprecated)]

use std::cell::Cell;
use std::rc::Rc;

use ephemeron::is_closed;
use ephemeron_gtk::prelude::*;

use crate::fixture::{Fixture, run_for, run_pending};

/// A container that holds a child, and a function that shows or hides that child.
type Case = (gtk::Widget, Box<dyn Fn(bool)>);

type Maker = fn(&gtk::Widget) -> Case;

fn case<W: IsA<gtk::Widget>>(container: W, show: impl Fn(&W, bool) + 'static) -> Case {
    (container.clone().upcast(), Box::new(move |is_shown| show(&container, is_shown)))
}

fn other() -> gtk::Label {
    gtk::Label::new(Some("other"))
}

fn expander(child: &gtk::Widget) -> gtk::Expander {
    gtk::Expander::builder().child(child).build()
}

const CASES: &[(&str, Maker)] = &[
    ("expander", |child| case(expander(child), |it, show| it.set_expanded(show))),
    ("expander in an expander", |child| {
        let inner = expander(child);
        case(expander(inner.upcast_ref()), move |outer, show| {
            inner.set_expanded(show);
            outer.set_expanded(show);
        })
    }),
    ("box in an expander", |child| {
        let frame = gtk::Frame::builder().child(child).build();
        case(expander(frame.upcast_ref()), |it, show| it.set_expanded(show))
    }),
    ("revealer", |child| {
        case(gtk::Revealer::builder().child(child).build(), |it, show| it.set_reveal_child(show))
    }),
    ("stack", |child| {
        let stack = gtk::Stack::new();
        stack.add_named(&other(), Some("false"));
        stack.add_named(child, Some("true"));
        case(stack, |it, show| it.set_visible_child_name(&show.to_string()))
    }),
    ("notebook page", |child| {
        let tabs = gtk::Notebook::new();
        tabs.append_page(&other(), gtk::Widget::NONE);
        tabs.append_page(child, gtk::Widget::NONE);
        case(tabs, |it, show| it.set_current_page(Some(show.into())))
    }),
    ("notebook tab", |child| {
        let (tabs, page) = (gtk::Notebook::new(), other());
        tabs.append_page(&page, gtk::Widget::NONE);
        tabs.set_tab_label(&page, Some(child));
        case(tabs, |it, show| it.set_show_tabs(show))
    }),
    ("notebook menu", |child| {
        let (tabs, page) = (gtk::Notebook::new(), other());
        tabs.append_page(&page, gtk::Widget::NONE);
        tabs.set_menu_label(&page, Some(child));
        case(tabs, |it, show| it.set_enable_popup(show))
    }),
    ("popover", |child| {
        let popover = gtk::Popover::builder().child(child).autohide(false).build();
        let button = gtk::MenuButton::builder().popover(&popover).build();
        case(button, |it, show| if show { it.popup() } else { it.popdown() })
    }),
    ("search bar", |child| {
        case(gtk::SearchBar::builder().child(child).build(), |it, show| it.set_search_mode(show))
    }),
    ("info bar", |child| {
        let bar = gtk::InfoBar::new();
        bar.add_child(child);
        case(bar, |it, show| it.set_revealed(show))
    }),
    ("action bar", |child| {
        let bar = gtk::ActionBar::new();
        bar.pack_start(child);
        case(bar, |it, show| it.set_revealed(show))
    }),
    ("filtered list box", |child| {
        let list = gtk::ListBox::new();
        list.append(child);
        case(list, |it, show| it.set_filter_func(move |_| show))
    }),
    ("placeholder", |child| {
        let list = gtk::ListBox::new();
        list.append(&other());
        list.set_placeholder(Some(child));
        case(list, |it, show| it.set_filter_func(move |_| !show))
    }),
    ("filtered flow box", |child| {
        let flow = gtk::FlowBox::new();
        flow.append(child);
        case(flow, |it, show| it.set_filter_func(move |_| show))
    }),
    ("paned", |child| {
        let paned = gtk::Paned::builder().start_child(child).end_child(&other()).build();
        case(paned, |it, show| it.set_position(if show { 100 } else { 0 }))
    }),
    ("scrolled window", |child| {
        case(gtk::ScrolledWindow::builder().child(child).build(), |it, show| it.set_visible(show))
    }),
    ("overlay", |child| {
        let overlay = gtk::Overlay::builder().child(&other()).build();
        overlay.add_overlay(child);
        case(overlay, |it, show| it.set_visible(show))
    }),
    ("text anchor", |child| {
        let (text, anchor) = (gtk::TextView::new(), gtk::TextChildAnchor::new());
        text.buffer().insert_child_anchor(&mut text.buffer().end_iter(), &anchor);
        text.add_child_at_anchor(child, &anchor);
        case(text, |it, show| it.set_visible(show))
    }),
    ("window", |child| {
        case(gtk::Window::builder().child(child).hide_on_close(true).build(), |it, show| {
            if show { it.present() } else { it.close() }
        })
    }),
    ("title bar", |child| {
        let bar = gtk::HeaderBar::builder().title_widget(child).build();
        case(gtk::Window::builder().titlebar(&bar).build(), |it, show| it.set_decorated(show))
    }),
    ("dialog", |child| {
        let dialog = gtk::Dialog::new();
        dialog.content_area().append(child);
        case(dialog, |it, show| it.set_visible(show))
    }),
    ("assistant", |child| {
        let assistant = gtk::Assistant::new();
        assistant.append_page(&other());
        assistant.append_page(child);
        case(assistant, |it, show| it.set_current_page(show.into()))
    }),
];

/// The view holds its widget in a field, so only closing can free it.
#[derive(Trace)]
struct Field(gtk::Entry);

/// Puts a view in each container, goes through `states`, and destroys the window.
fn check(states: &[bool]) {
    let (f, mut faults) = (Fixture::new(), Vec::new());
    for (name, make) in CASES {
        let entry = gtk::Entry::new();
        let field = f.heap.mutate(|mc| mc.weak_root(view(mc, &entry, Field(entry.clone()))));
        let (container, show) = make(entry.upcast_ref());
        drop(entry);
        let window = container.clone().downcast().unwrap_or_else(|child: gtk::Widget| {
            gtk::Window::builder().child(&child).visible(true).build()
        });
        f.heap.mutate(|mc| _ = view(mc, &window, ()));
        for &is_shown in states {
            show(is_shown);
            f.settle();
            if field.with(|mc, field| !is_closed(mc, field)) != Some(true) {
                faults.push(format!("{name}: closed when shown is {is_shown}"));
            }
        }
        window.destroy();
        drop((window, container, show));
        f.settle();
        if field.is_alive() {
            faults.push(format!("{name}: outlived its window"));
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[gtk::test]
fn a_hidden_child_stays_open_until_its_window_is_destroyed() {
    check(&[true, false, true, false]);
}

#[gtk::test]
fn a_child_that_is_never_revealed_goes_with_its_window() {
    check(&[]);
}

#[gtk::test]
fn a_folded_child_is_closed_when_it_or_its_expander_is_taken_out() {
    let f = Fixture::new();
    for takes_expander in [false, true] {
        let entry = gtk::Entry::new();
        let field = f.heap.mutate(|mc| mc.weak_root(view(mc, &entry, Field(entry.clone()))));
        let expander = expander(entry.upcast_ref());
        f.window.set_child(Some(&expander));
        f.settle();
        assert!(field.is_alive());
        if takes_expander {
            f.window.set_child(gtk::Widget::NONE);
        } else {
            expander.set_child(gtk::Widget::NONE);
        }
        f.settle();
        assert!(!field.is_alive());
    }
}

#[gtk::test]
fn a_window_takes_those_that_are_destroyed_with_it() {
    let (f, parent) = (Fixture::new(), gtk::Window::new());
    let child = |parent: &gtk::Window, is_dependent| {
        let window = gtk::Window::builder().transient_for(parent).destroy_with_parent(is_dependent);
        let window = window.build();
        (f.heap.mutate(|mc| mc.weak_root(view(mc, &window, ()))), window)
    };
    let _kept = f.heap.mutate(|mc| mc.root(view(mc, &parent, ())));
    let (tool, free) = (child(&parent, true), child(&parent, false));
    let nested = child(&tool.1, true);
    parent.destroy();
    f.settle();
    assert_eq!([&tool, &nested, &free].map(|it| it.0.is_alive()), [false, false, true]);
    free.1.destroy();
}

#[gtk::test]
fn a_dialog_that_outlives_its_parent_does_not_point_at_it() {
    let (f, parent) = (Fixture::new(), gtk::Window::new());
    let dialog = gtk::Window::builder().transient_for(&parent).destroy_with_parent(true).build();
    f.heap.mutate(|mc| _ = view(mc, &dialog, ()));
    parent.destroy();
    drop(parent);
    assert_eq!(dialog.transient_for(), None);
    drop(dialog);
    f.settle();
}

#[gtk::test]
fn each_destroy_handler_is_called_once_while_its_owner_is_open() {
    let (f, label, calls) = (Fixture::new(), other(), Rc::new(Cell::new(0)));
    let window = gtk::Window::builder().child(&label).build();
    let _outsider = f.heap.mutate(|mc| {
        let (this, outsider) = (view(mc, &window, ()), mc.alloc(()));
        let [named, typed, outside] = [(); 3].map(|()| Rc::clone(&calls));
        window.listen(mc, this, "destroy", move |_, _, ()| named.update(|n| n + 1));
        connect!(mc, this, label, connect_destroy, |label| {
            assert!(label.label() == "other" && !is_closed(mc, this));
            typed.update(|n| n + 10);
        });
        window.listen(mc, outsider, "destroy", move |_, _, ()| outside.update(|n| n + 100));
        window.listen(mc, this, "destroy", |_, _, ()| -> () { unreachable!() }).disconnect();
        mc.root(outsider)
    });
    run_for(30);
    window.destroy();
    drop((window, label));
    run_pending();
    assert_eq!(calls.get(), 111);
    f.settle();
    assert_eq!(calls.get(), 111);
}

#[gtk::test]
fn a_view_closes_when_its_ancestor_is_taken_out_of_a_folded_box() {
    let (f, label) = (Fixture::new(), other());
    let inner = gtk::Frame::builder().child(&label).build();
    let outer = gtk::Box::default();
    outer.append(&inner);
    let folding = expander(outer.upcast_ref());
    folding.set_expanded(true);
    f.window.set_child(Some(&folding));
    let page = f.heap.mutate(|mc| mc.root(view(mc, &label, ())));
    folding.set_expanded(false);
    f.settle();
    assert!(!page.with(is_closed));
    outer.remove(&inner);
    run_pending();
    assert!(page.with(is_closed));
}
