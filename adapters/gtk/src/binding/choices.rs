//! Properties that pick one of a widget's choices, and that GTK changes by itself when those arrive.

use gtk::glib::{self, Value};
use gtk::prelude::*;
use gtk::{INVALID_LIST_POSITION, gio};

/// A widget's choices at one moment.
#[derive(Clone)]
pub(super) struct Choices {
    /// The objects that tell of a change to the choices, each with its signal.
    pub(super) signals: Vec<(glib::Object, &'static str)>,
    len: u32,
    chosen: Option<glib::WeakRef<glib::Object>>,
    /// Whether GTK is about to choose, since a choice has arrived and it insists on one.
    is_about_to_choose: bool,
    /// Whether GTK changes the property before the list's other listeners have heard of a change. It
    /// must then not be set until they have.
    pub(super) are_being_announced: bool,
}

impl Choices {
    /// `None` if the property `name` is not a choice.
    pub(super) fn of(object: &glib::Object, name: &str) -> Option<Self> {
        if matches!(name, "active" | "active-id") {
            return object.downcast_ref().map(Self::of_combo_box);
        }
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
        let signals = Vec::from_iter(list.map(|list| (list.upcast(), "items-changed")));
        Some(Self { signals, len, chosen, is_about_to_choose, are_being_announced: is_list })
    }

    #[allow(deprecated, reason = "programs for GTK 4.8 have combo boxes")]
    fn of_combo_box(combo: &gtk::ComboBox) -> Self {
        let rows = combo.model();
        let len = rows.as_ref().map_or(0, |rows| rows.iter_n_children(None).unsigned_abs());
        let signals = |rows: gtk::TreeModel| {
            ["row-inserted", "row-changed", "row-deleted"].map(|it| (rows.clone().upcast(), it))
        };
        let signals = Vec::from_iter(rows.into_iter().flat_map(signals));
        Self { signals, len, chosen: None, is_about_to_choose: false, are_being_announced: true }
    }

    /// Adds what can only be known from the choices `before`, and from the `wanted` one.
    pub(super) fn follow(&mut self, before: Option<&Self>, object: &glib::Object, wanted: &Value) {
        // A stack that has lost its page shows none until another is added.
        self.is_about_to_choose &= before.is_none_or(|before| {
            self.len > before.len || (self.len == before.len && before.is_about_to_choose)
        });
        let hidden = page_of(object, wanted).filter(|page| !page.get_visible());
        self.signals.extend(hidden.map(|page| (page.upcast(), "notify::visible")));
    }

    /// Whether it is GTK, and not the user, that has changed the property since `before`.
    pub(super) fn explain_change(&self, before: &Self) -> bool {
        let page = before.chosen.as_ref().and_then(|it| it.upgrade()).and_downcast::<gtk::Widget>();
        self.signals.first() != before.signals.first()
            || self.len != before.len
            || before.is_about_to_choose
            || (!self.are_being_announced && page.is_some_and(|page| !page.get_visible()))
    }

    /// Whether the same object is chosen as `before`, although its position may differ.
    pub(super) fn has_same_choice(&self, before: &Self) -> bool {
        let [now, before] = [self, before].map(|it| it.chosen.as_ref()?.upgrade());
        now.is_some() && now == before
    }

    /// Whether `value` can be chosen. Setting one that cannot would clear the choice, or log a warning.
    pub(super) fn offer(&self, object: &glib::Object, value: &Value) -> bool {
        let is_page = value.get::<&str>().is_ok() || value.get::<gtk::Widget>().is_ok();
        if object.is::<gtk::Stack>() && is_page {
            page_of(object, value).is_some()
        } else if let Ok(page) = value.get::<i32>() {
            i64::from(page) < i64::from(self.len)
        } else {
            value.get::<u32>().ok().is_none_or(|at| at < self.len || at == INVALID_LIST_POSITION)
        }
    }
}

/// The page of a stack or a notebook that `value` stands for.
fn page_of(object: &glib::Object, value: &Value) -> Option<gtk::Widget> {
    if let Some(tabs) = object.downcast_ref::<gtk::Notebook>() {
        return tabs.nth_page(Some(u32::try_from(value.get::<i32>().ok()?).ok()?));
    }
    let stack = object.downcast_ref::<gtk::Stack>()?;
    match value.get::<gtk::Widget>() {
        Ok(page) => (page.parent()? == *object).then_some(page),
        Err(_) => stack.child_by_name(value.get().ok()?),
    }
}
