//! Properties that pick one of a widget's choices, and that GTK changes by itself when those arrive.

use gtk::glib::{self, Value};
use gtk::prelude::*;
use gtk::{INVALID_LIST_POSITION, gio};

/// A widget's choices at one moment.
#[derive(Clone)]
pub(super) struct Choices {
    pub(super) list: Option<gio::ListModel>,
    len: u32,
    chosen: Option<glib::WeakRef<glib::Object>>,
    /// Whether GTK is about to choose, since there are choices and it insists on one.
    is_about_to_choose: bool,
    /// Whether GTK changes the property before the list's other listeners have heard of a change. It
    /// must then not be set until they have.
    pub(super) are_being_announced: bool,
}

impl Choices {
    /// `None` if the property `name` is not a choice.
    pub(super) fn of(object: &glib::Object, name: &str) -> Option<Self> {
        let (list, chosen): (Option<gio::ListModel>, Option<glib::Object>) = match name {
            "selected" if object.is::<gtk::DropDown>() || object.is::<gtk::SingleSelection>() => {
                (object.property("model"), object.property("selected-item"))
            }
            "visible-child-name" | "visible-child" => {
                let stack = object.downcast_ref::<gtk::Stack>()?;
                (Some(stack.pages().upcast()), stack.visible_child().map(Cast::upcast))
            }
            "page" => {
                let tabs = object.downcast_ref::<gtk::Notebook>()?;
                let page = tabs.current_page().and_then(|page| tabs.nth_page(Some(page)));
                (Some(tabs.pages()), page.map(Cast::upcast))
            }
            _ => return None,
        };
        let (len, is_list) = (list.as_ref().map_or(0, |it| it.n_items()), name == "selected");
        let is_about_to_choose = !is_list && len > 0 && chosen.is_none();
        let chosen = chosen.map(|chosen| chosen.downgrade());
        Some(Self { list, len, chosen, is_about_to_choose, are_being_announced: is_list })
    }

    /// Whether it is GTK, and not the user, that has changed the property since `before`.
    pub(super) fn explain_change(&self, before: &Self) -> bool {
        self.list != before.list || self.len != before.len || before.is_about_to_choose
    }

    /// Whether the same object is chosen as `before`, although its position may differ.
    pub(super) fn has_same_choice(&self, before: &Self) -> bool {
        let [now, before] = [self, before].map(|it| it.chosen.as_ref()?.upgrade());
        now.is_some() && now == before
    }

    /// Whether `value` can be chosen. Setting one that cannot would clear the choice, or log a warning.
    pub(super) fn offer(&self, object: &glib::Object, value: &Value) -> bool {
        if let (Some(stack), Ok(name)) = (object.downcast_ref::<gtk::Stack>(), value.get()) {
            stack.child_by_name(name).is_some()
        } else if let Ok(page) = value.get::<gtk::Widget>() {
            page.parent().is_some_and(|parent| parent == *object)
        } else if let Ok(page) = value.get::<i32>() {
            i64::from(page) < i64::from(self.len)
        } else {
            value.get::<u32>().ok().is_none_or(|at| at < self.len || at == INVALID_LIST_POSITION)
        }
    }
}
