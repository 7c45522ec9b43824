//! What the roles that the library's types declare mean to reports.

use super::names;

pub(crate) use ephemeron_gc::internal::Role;

/// What to call an object of the type with this role and the compiler's `type_name`.
#[cfg_attr(not(debug_assertions), inline)]
pub(crate) fn shown_name(role: Role, type_name: &str) -> String {
    fixed_name(role).map_or_else(|| names::short(type_name), str::to_owned)
}

/// The name that stands in for a private type's.
#[cfg_attr(not(debug_assertions), inline)]
pub(crate) fn fixed_name(role: Role) -> Option<&'static str> {
    Some(match role {
        Role::User => return None,
        Role::Named(name) | Role::Storage(name) | Role::Service(name) => name,
        Role::Effect => "Effect",
        Role::Closure => "{closure}",
        Role::Delegate => "Delegate",
        Role::Callback => "Callback",
        Role::Group { .. } => "{property}",
        Role::Attachment { .. } => "{managed event}",
        Role::StandIn => "{Rc or Arc}",
        Role::Index => "{owner index}",
    })
}

/// Whether such an object reads better as part of whatever holds it.
pub(crate) fn is_foldable(role: Role) -> bool {
    matches!(role, Role::Delegate | Role::Storage(_) | Role::Group { .. })
}

/// Whether the library keeps such an object for its own purposes.
pub(crate) fn is_bookkeeping(role: Role) -> bool {
    matches!(role, Role::Service(_) | Role::Index)
}
