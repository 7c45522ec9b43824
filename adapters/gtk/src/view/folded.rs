//! Children that their container keeps without being their parent.
//!
//! A folded `Expander` does that, as does a `Notebook` with the labels of a menu that is turned off, and
//! so may any container with a `child` property. Such a child has no pointer to its container and gets
//! no signal from it, so the container has to be searched for.

use std::cell::Cell;
use std::collections::HashSet;
use std::iter::successors;

use gtk::glib;
use gtk::prelude::*;

use crate::attached;

/// Attached to a child: the container in which it was last found folded.
#[derive(Default)]
struct Container(glib::WeakRef<gtk::Widget>);

/// Attached to a container: whether its signals are connected.
#[derive(Default)]
struct IsWatched(Cell<bool>);

/// Attached to a widget between a view's and a container that has folded it: the same.
#[derive(Default)]
struct IsParentWatched(Cell<bool>);

/// The widget's parent, or the container that [`search`] found it folded in and that still has it.
pub(super) fn parent(widget: &gtk::Widget) -> Option<gtk::Widget> {
    widget.parent().or_else(|| {
        let container = attached::find::<Container>(widget)?.0.upgrade()?;
        folded_children(&container).contains(widget).then_some(container)
    })
}

/// Finds the containers of whichever widgets around `outside` are folded. From then on, `on_change` is
/// called when one of those containers, or a widget on the way to it, moves or has another child.
pub(super) fn search<'a>(
    outside: impl Iterator<Item = &'a gtk::Widget> + Clone,
    on_change: impl Fn() + Clone + 'static,
) {
    find_containers(outside.clone(), on_change.clone());
    // A folded widget has no root, so it is not told when its ancestor is taken out.
    for widget in outside {
        let ancestors = Vec::from_iter(successors(parent(widget), parent));
        let is_folded = ancestors.last().is_some_and(|top| top.is::<gtk::Root>());
        for ancestor in ancestors.iter().take_while(|it| is_folded && it.root().is_none()) {
            if !attached::to::<IsParentWatched>(ancestor).0.replace(true) {
                let on_change = on_change.clone();
                ancestor.connect_parent_notify(move |_| on_change());
            }
        }
    }
}

fn find_containers<'a>(
    outside: impl Iterator<Item = &'a gtk::Widget>,
    on_change: impl Fn() + Clone + 'static,
) {
    let top = |widget: &gtk::Widget| successors(Some(widget.clone()), parent).last();
    let mut tops = HashSet::<_>::from_iter(outside.filter_map(top));
    if tops.iter().all(|top| top.is::<gtk::Root>()) {
        return;
    }
    tops.extend(gtk::Window::list_toplevels());
    for top in &tops {
        walk(top, |container| {
            let children = folded_children(container);
            children.iter().for_each(|it| attached::to::<Container>(it).0.set(Some(container)));
            if !children.is_empty() && !attached::to::<IsWatched>(container).0.replace(true) {
                for property in ["root", "parent", "child"] {
                    let on_change = on_change.clone();
                    container.connect_notify_local(Some(property), move |_, _| on_change());
                }
                if let Some(tabs) = container.downcast_ref::<gtk::Notebook>() {
                    let on_change = on_change.clone();
                    tabs.connect_page_removed(move |_, _, _| on_change());
                }
                let on_change = on_change.clone();
                container.connect_destroy(move |_| on_change());
            }
        });
    }
}

/// Visits `top` and every widget in it, folded or not.
pub(super) fn walk(top: &gtk::Widget, mut visit: impl FnMut(&gtk::Widget)) {
    let mut pending = vec![top.clone()];
    while let Some(widget) = pending.pop() {
        visit(&widget);
        pending.extend(successors(widget.first_child(), |child| child.next_sibling()));
        pending.extend(folded_children(&widget).into_iter().filter(|child| child != top));
    }
}

fn folded_children(container: &gtk::Widget) -> Vec<gtk::Widget> {
    let mut children = if let Some(tabs) = container.downcast_ref::<gtk::Notebook>() {
        let pages = (0..tabs.n_pages()).filter_map(|page| tabs.nth_page(Some(page)));
        Vec::from_iter(pages.filter_map(|page| tabs.menu_label(&page)))
    } else {
        let is_readable = |it: &glib::ParamSpec| it.flags().contains(glib::ParamFlags::READABLE);
        let property = container.find_property("child").filter(is_readable);
        Vec::from_iter(property.and_then(|_| container.property_value("child").get().ok()))
    };
    children.retain(|child| child.parent().is_none());
    children
}
