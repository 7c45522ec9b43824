use ephemeron::{close, is_closed};
use ephemeron_gtk::keep_open;
use ephemeron_gtk::prelude::*;

use crate::fixture::{Fixture, refusal, run_pending, run_until};

/// A view whose widget's handler and field both lead back to it.
#[derive(Trace)]
struct Tab {
    button: gtk::Button,
}

fn tab(f: &Fixture) -> (WeakRoot<Tab>, gtk::Button) {
    let button = gtk::Button::new();
    let tab = f.heap.mutate(|mc| {
        let tab = view(mc, &button, Tab { button: button.clone() });
        button.listen(mc, tab, "clicked", |tab, _, ()| tab.button.set_label("clicked"));
        mc.weak_root(tab)
    });
    (tab, button)
}

fn is_open<T: for<'gc> ephemeron::Rebrand<'gc> + ?Sized>(view: &WeakRoot<T>) -> bool {
    view.with(|mc, view| !is_closed(mc, view)).unwrap_or(false)
}

#[gtk::test]
fn a_view_lives_before_and_while_it_is_in_a_window() {
    let f = Fixture::stressed();
    let (tab, button) = tab(&f);
    f.settle();
    f.window.set_child(Some(&button));
    f.settle();
    button.emit_clicked();
    assert!(is_open(&tab));
    assert_eq!(button.label().unwrap(), "clicked");
}

#[gtk::test]
fn a_removed_view_and_its_widget_are_freed_with_no_call_to_collect() {
    let f = Fixture::new();
    let (tab, button) = tab(&f);
    f.window.set_child(Some(&button));
    let widget = button.downgrade();
    drop(button);
    f.settle();
    f.window.set_child(gtk::Widget::NONE);
    run_until(|| !tab.is_alive() && widget.upgrade().is_none());
}

#[gtk::test]
fn a_tab_that_moves_to_another_window_stays_open_when_the_first_closes() {
    let (f, first, notebook) = (Fixture::stressed(), gtk::Window::new(), gtk::Notebook::new());
    let (tab, button) = tab(&f);
    first.set_child(Some(&notebook));
    notebook.append_page(&button, gtk::Widget::NONE);
    f.settle();
    notebook.detach_tab(&button);
    f.window.set_child(Some(&button));
    first.destroy();
    f.settle();
    assert!(is_open(&tab));
}

#[gtk::test]
fn destroying_a_window_frees_its_view_and_those_inside() {
    let (f, window) = (Fixture::new(), gtk::Window::new());
    let (tab, button) = tab(&f);
    window.set_child(Some(&button));
    let main = f.heap.mutate(|mc| mc.weak_root(view(mc, &window, ())));
    window.present();
    window.set_visible(false);
    f.settle();
    assert!(is_open(&main) && is_open(&tab), "a hidden window is still a window");

    window.destroy();
    let widgets = (window.downgrade(), button.downgrade());
    drop((window, button));
    run_until(|| widgets.0.upgrade().is_none() && widgets.1.upgrade().is_none());
    assert!(!main.is_alive() && !tab.is_alive());
}

#[gtk::test]
fn a_guard_keeps_a_detached_page_and_the_views_in_it() {
    let (f, page) = (Fixture::stressed(), gtk::Frame::new(None));
    let (tab, button) = tab(&f);
    page.set_child(Some(&button));
    let guard = f.heap.mutate(|mc| keep_open(mc, view(mc, &page, ())));
    f.window.set_child(Some(&page));
    f.window.set_child(gtk::Widget::NONE);
    f.settle();
    assert!(is_open(&tab));
    drop(guard);
    run_pending();
    assert!(!is_open(&tab));
}

#[gtk::test]
fn a_view_closed_by_hand_is_silent_and_its_widget_can_have_another() {
    let f = Fixture::stressed();
    let (tab, button) = tab(&f);
    f.window.set_child(Some(&button));
    tab.with(|mc, tab| close(mc, tab));
    button.emit_clicked();
    let second = f.heap.mutate(|mc| mc.weak_root(view(mc, &button, ())));
    f.settle();
    assert_eq!((button.label(), tab.is_alive(), is_open(&second)), (None, false, true));
}

#[gtk::test]
fn misuse_names_its_cure() {
    let (f, label) = (Fixture::new(), gtk::Label::new(None));
    Heap::new().mutate(|mc| assert!(refusal(|| view(mc, &label, ())).contains("not attached")));
    f.heap.mutate(|mc| {
        assert!(refusal(|| widget_of(mc, mc.alloc(7_u8))).contains("`u8` is not a view"));
        assert_eq!(widget_of(mc, view(mc, &label, ())), label);
        assert!(refusal(|| view(mc, &label, ())).contains("has a view already"));
    });
}

#[gtk::test]
fn a_view_that_is_never_shown_goes_when_its_widget_is_dropped() {
    let (f, page) = (Fixture::new(), gtk::Frame::new(None));
    let views = f.heap.mutate(|mc| {
        let (outer, label) = (view(mc, &page, ()), gtk::Label::new(None));
        page.set_child(Some(&label));
        // The inner view points back at the outer one.
        [Gc::erase(outer), Gc::erase(view(mc, &label, outer))].map(|view| mc.weak_root(view))
    });
    f.settle();
    assert!(views.iter().all(is_open));
    let widget = page.downgrade();
    drop(page);
    run_until(|| !views.iter().any(WeakRoot::is_alive) && widget.upgrade().is_none());
}

#[gtk::test]
fn a_view_that_is_kept_for_later_can_be_shown_with_the_views_in_it() {
    let f = Fixture::stressed();
    let (inner, button) = tab(&f);
    let page = gtk::Frame::builder().child(&button).build();
    let cache = f.heap.mutate(|mc| mc.root(view(mc, &page, ())));
    drop((page, button));
    f.settle();
    let (page, outer) = (cache.with(|mc, page| widget_of(mc, page)), cache.downgrade());
    drop(cache);
    f.settle();
    f.window.set_child(Some(&page));
    drop(page);
    f.settle();
    assert!(is_open(&outer) && is_open(&inner));
}

#[gtk::test]
fn a_second_view_that_holds_the_first_goes_when_their_widget_is_dropped() {
    let (f, label) = (Fixture::new(), gtk::Label::new(None));
    let second = f.heap.mutate(|mc| {
        let first = view(mc, &label, ());
        close(mc, first);
        mc.weak_root(view(mc, &label, first))
    });
    f.settle();
    assert!(is_open(&second));
    drop(label);
    run_until(|| !second.is_alive());
}
