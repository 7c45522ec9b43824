//! What the roles that the library's types declare mean to reports.

use super::names;

pub(crate) use ephemeron_gc::internal::Role;
use ephemeron_gc::internal::graph::{Graph, Hold};
use rustc_hash::FxHashSet;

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
        Role::Index | Role::Members => "{owner index}",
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

/// Turns each list of [members](Role::Members) into an index that has an entry for each member under
/// the list's key, so that a path goes from an owner straight to what it owns.
#[cfg_attr(not(debug_assertions), inline)]
pub(super) fn index_members(graph: &mut Graph) {
    if !graph.roles.contains(&Role::Members) {
        return;
    }
    let role =
        |graph: &Graph, node: u32| graph.roles[graph.nodes[node as usize].type_index as usize];
    let mut pending: Vec<_> = (graph.edges.iter())
        .filter_map(|edge| match edge.hold {
            Hold::Ephemeron(key) if role(graph, edge.to) == Role::Members => Some((edge.to, key)),
            _ => None,
        })
        .collect();
    let mut seen = FxHashSet::default();
    while let Some((list, key)) = pending.pop() {
        if !seen.insert(list) {
            continue;
        }
        for edge in graph.edges_of(list).map(|edge| edge as usize) {
            let to = graph.edges[edge].to;
            match (graph.edges[edge].hold, role(graph, to)) {
                (Hold::Strong, _) if to == key => {}
                (Hold::Strong, Role::Storage(_)) => pending.push((to, key)),
                (Hold::Strong, _) => graph.edges[edge].hold = Hold::Ephemeron(key),
                _ => {}
            }
        }
    }
    graph.roles.iter_mut().filter(|role| **role == Role::Members).for_each(|it| *it = Role::Index);
}
