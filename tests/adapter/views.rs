use std::cell::Cell;
use std::rc::Rc;

use ephemeron::adapter::Views;
use ephemeron::{adopt, close, is_closed, on_close, prelude::*};

use crate::toolkit::{Loop, Node};

struct View {
    widget: Node,
    object: WeakRoot<u8>,
    views: Views<Node>,
}

impl View {
    fn new(heap: &Heap, parent: Option<&Node>) -> Self {
        let widget = Node::default();
        widget.set_parent(parent);
        heap.mutate(|mc| {
            let object = mc.alloc(0_u8);
            let views = Views::add(mc, object, widget.clone());
            Self { widget, object: mc.weak_root(object), views }
        })
    }

    fn move_to(&self, parent: Option<&Node>) {
        self.widget.set_parent(parent);
        self.views.moved(&self.widget);
    }

    fn is_open(&self) -> bool {
        self.object.with(|mc, object| !is_closed(mc, object)).unwrap_or(false)
    }
}

fn window() -> Node {
    let window = Node::default();
    window.set_is_window(true);
    window
}

#[test]
fn a_view_is_closed_only_if_it_has_been_in_a_window_and_is_in_none_when_idle() {
    let (mut ui, heap) = Loop::new();
    let view = View::new(&heap, None);
    ui.run();
    [Some(&window()), None, Some(&window())].into_iter().for_each(|parent| view.move_to(parent));
    ui.run();
    view.move_to(None);
    assert!(view.is_open());
    ui.run();
    assert_eq!((view.object.is_alive(), view.widget.holders()), (false, 1));
}

#[test]
fn nothing_holds_a_view_or_its_adopted_child_when_the_scope_that_closes_them_ends() {
    let ((mut ui, heap), window) = (Loop::new(), window());
    let child = View::new(&heap, Some(&window));
    let parent = View::new(&heap, Some(&window));
    let were_alive = Rc::new(Cell::new(None));
    heap.mutate(|mc| {
        let watched = [&parent, &child].map(|view| view.object.clone());
        let [parent, child] = watched.each_ref().map(|it| it.upgrade().unwrap().get(mc));
        let were_alive = Rc::clone(&were_alive);
        adopt(mc, parent, child);
        on_close(mc, parent, move |_, mc| {
            mc.after_scope(move || were_alive.set(Some(watched.map(|it| it.is_alive()))));
        });
    });
    [&parent, &child].into_iter().for_each(|view| view.move_to(None));
    ui.run();
    assert_eq!(were_alive.get(), Some([false; 2]));
}

#[test]
fn a_closed_window_closes_only_its_own_views_even_if_one_panics() {
    let ((mut ui, heap), closing) = (Loop::new(), window());
    let views = [&closing, &closing, &window()].map(|window| View::new(&heap, Some(window)));
    views[1].object.with(|mc, object| on_close(mc, object, |_, _| panic!("clean-up")));
    closing.set_is_window(false);
    views[0].views.window_closed();
    ui.run();
    assert_eq!(views.map(|view| view.object.is_alive()), [false, false, true]);
    assert_eq!(ui.failures.take(), ["clean-up"]);
}

#[test]
fn the_last_guard_lets_a_detached_view_and_those_inside_it_close() {
    let (mut ui, heap) = Loop::new();
    let page = View::new(&heap, Some(&window()));
    let shown = View::new(&heap, Some(&page.widget));
    let mut guards = vec![page.views.keep_open(&page.widget), page.views.keep_open(&page.widget)];
    page.move_to(None);
    shown.views.moved(&shown.widget);
    let never_shown = View::new(&heap, Some(&page.widget));
    for is_open in [true, false] {
        guards.pop();
        ui.run();
        assert_eq!([&page, &shown, &never_shown].map(View::is_open), [is_open; 3]);
    }
}

#[test]
fn a_view_that_moves_into_one_yet_to_be_shown_shares_its_fate() {
    let (mut ui, heap) = Loop::new();
    let (tab, page) = (View::new(&heap, Some(&window())), View::new(&heap, None));
    let never_shown = View::new(&heap, Some(&page.widget));
    tab.move_to(Some(&page.widget));
    ui.run();
    assert!(tab.is_open() && never_shown.is_open());
    page.object.with(|mc, page| close(mc, page));
    ui.run();
    assert!(!tab.is_open() && !never_shown.is_open());
}

#[test]
fn a_view_that_came_and_went_before_the_toolkit_reported_it_is_freed() {
    let (mut ui, heap) = Loop::new();
    let toast = View::new(&heap, None);
    toast.views.moved(&toast.widget);
    ui.run();
    assert!(!toast.object.is_alive());
}

#[test]
fn a_view_that_nothing_else_can_show_lives_with_its_parts_while_it_is_reachable() {
    let (mut ui, heap) = Loop::new();
    let page = View::new(&heap, None);
    let (part, cache) = (View::new(&heap, Some(&page.widget)), page.object.upgrade());
    page.widget.forget();
    page.views.changed_outside();
    ui.run();
    assert!(page.is_open() && part.is_open());
    drop(cache);
    ui.run();
    assert!(!page.object.is_alive() && !part.object.is_alive());
    assert_eq!(part.widget.holders(), 1);
}

#[test]
fn a_cached_view_that_is_shown_at_last_needs_its_cache_no_more() {
    let (mut ui, heap) = Loop::new();
    let page = View::new(&heap, None);
    let cache = page.object.upgrade();
    page.widget.forget();
    ui.run();
    page.move_to(Some(&window()));
    drop(cache);
    ui.run();
    assert!(page.is_open());
}

#[test]
fn closing_all_views_runs_every_clean_up_newest_first() {
    let ((_ui, heap), order) = (Loop::new(), Rc::new(Cell::new(0)));
    let views = [Some(&window()), None].map(|parent| View::new(&heap, parent));
    for (view, digit) in views.iter().zip(1..) {
        let order = Rc::clone(&order);
        view.object
            .with(|mc, it| on_close(mc, it, move |_, _| order.set(order.get() * 10 + digit)));
    }
    views[0].views.close_all();
    assert_eq!(order.get(), 21);
}
