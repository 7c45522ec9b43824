//! Telling the library's own objects from the user's, by the names of their types.

use super::names;

/// What kind of object a type makes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    User,
    Closure,
    Delegate,
    /// The storage of an event, table or weak pointer.
    Storage,
    /// The weak listeners of one property.
    Group,
    /// A manager's record of one source.
    Attachment,
    /// What stands for a listener in an `Rc` or `Arc`.
    StandIn,
    /// A singleton of the library's.
    Service,
    /// The index behind `disconnect`.
    Index,
}

impl Role {
    /// The role of a type, and the name to show for it.
    pub(super) fn of(name: &str) -> (Self, String) {
        let path = name.trim_start_matches('[').split('<').next().unwrap_or_default();
        let krate = path.split("::").next();
        let is_ours = matches!(krate, Some("ephemeron" | "ephemeron_gc" | "ephemeron_weak"));
        let (role, shown) = match path.rsplit("::").next().filter(|_| is_ours) {
            Some("Callee" | "Join") => (Self::Delegate, "Delegate"),
            Some("EphemeronArray") => (Self::Storage, "{entries}"),
            Some("Group") => (Self::Group, "{property}"),
            Some("Attachment") => (Self::Attachment, "{managed event}"),
            Some("RcListener") => (Self::StandIn, "{Rc or Arc}"),
            Some("Unowned" | "HeapQueues") => (Self::Service, "{heap}"),
            Some("Owners") => (Self::Index, "{owner index}"),
            _ if name == "ephemeron::GcWeak" => (Self::Storage, "GcWeak"),
            _ if name == "{closure}" => (Self::Closure, name),
            _ => return (Self::User, names::short(name)),
        };
        (role, shown.to_owned())
    }

    /// Whether such an object reads better as part of whatever holds it.
    pub(super) fn is_plumbing(self) -> bool {
        matches!(self, Self::Delegate | Self::Storage | Self::Group)
    }
}
