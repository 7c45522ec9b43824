//! What the crate `ephemeron` builds on. It is not public API, and may change in any release.

// For the leak kit.
pub use crate::diagnostics::{Code, Observer, Subscribed, note_effect_run, observe, serials};
// For other kinds of event, which keep their subscriptions in `ListenerList`s.
pub use crate::event::listener_list::{strong_subscribers, subscribers_with_hook};
pub use crate::event::raise::Raise;
pub use crate::event::source::{for_each_handler, sole_handler};
pub use crate::event::storage::{Handler, Subscribers, let_go};
pub use crate::event::subscribe::{SubscriberLists, listen_as, name_of};
// For other things that end with an owner.
pub use crate::owner::close::note_needs_closing;
pub use crate::owner::hooks::{
    CleanUp, as_clean_up, before_next_clean_ups, is_cleaning_up, is_closing_in_pieces,
    is_closing_unasked,
};
pub use crate::owner::unclosed::close_when_dead;
