//! GTK's widgets as the library's review of views sees them.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use ephemeron::adapter::{self, Views};
use gtk::prelude::*;

use super::folded;
use super::toggle::ToggleRef;
use crate::binding::commit_draft;
use crate::signal::destroy;

#[derive(Clone)]
pub(crate) enum Widget {
    /// A view's widget. All clones share one reference, so that any other can be noticed.
    Owned(Rc<ToggleRef>, Views<Self>),
    /// A widget that is only being looked at.
    Other(gtk::Widget),
}

impl Widget {
    pub(super) fn owned(widget: &gtk::Widget, views: Views<Self>) -> Self {
        let told = views.clone();
        Self::Owned(ToggleRef::of(widget, move || told.changed_outside()), views)
    }

    pub(super) fn gtk(&self) -> &gtk::Widget {
        match self {
            Self::Owned(reference, _) => reference.widget(),
            Self::Other(widget) => widget,
        }
    }
}

impl adapter::Widget for Widget {
    fn parent(&self) -> Option<Self> {
        folded::parent(self.gtk()).map(Self::Other)
    }

    fn is_in_window(&self) -> bool {
        // The other kind of root is the icon of a drag.
        self.gtk().root().is_some_and(|root| {
            !root.is::<gtk::Window>() || gtk::Window::list_toplevels().contains(root.upcast_ref())
        })
    }

    fn is_held(&self) -> bool {
        // A window that is in no window has been destroyed.
        self.gtk().ref_count() > 1 && !self.gtk().is::<gtk::Window>()
    }

    fn find_parents(outside: &[Self]) {
        if let Some(Self::Owned(_, views)) = outside.first() {
            let views = views.clone();
            folded::search(outside.iter().map(Self::gtk), move || views.changed_outside());
        }
    }

    fn will_close(&self) {
        folded::walk(self.gtk(), commit_draft);
        folded::walk(self.gtk(), destroy::call_handlers);
    }
}

impl PartialEq for Widget {
    fn eq(&self, other: &Self) -> bool {
        self.gtk() == other.gtk()
    }
}

impl Eq for Widget {}

impl Hash for Widget {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.gtk().hash(state);
    }
}
