//! What a check has been told not to report.

use std::fmt;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::role::{self, Role};
use super::{Model, names};

#[derive(Clone, Debug, Default)]
pub(crate) struct Allowed {
    /// The compiler's names.
    pub(crate) types: Vec<&'static str>,
    pub(crate) objects: Vec<AllowedObject>,
    pub(crate) lines: Vec<(PathBuf, u32)>,
    /// Whether singletons, and what their own fields hold, count as old.
    pub(crate) singletons: bool,
}

#[derive(Clone)]
pub(crate) struct AllowedObject {
    pub(crate) address: usize,
    /// Once it is dead, its address may be another object's.
    pub(crate) is_alive: Rc<dyn Fn() -> bool>,
}

impl Allowed {
    pub(crate) fn excuses_nothing(&self) -> bool {
        self.types.is_empty() && self.objects.is_empty() && self.lines.is_empty()
    }

    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn has_line(&self, site: &Location<'_>) -> bool {
        let is_here = |file| Path::new(site.file()).ends_with(file);
        self.lines.iter().any(|(file, line)| *line == site.line() && is_here(file))
    }

    /// Whether each node is allowed for what it is, however it is held.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn objects_of(&self, model: &Model) -> Vec<bool> {
        let graph = &model.graph;
        let is_allowed_type: Vec<_> = std::iter::zip(&graph.type_names, &graph.roles)
            .map(|(name, &role)| self.types.iter().any(|&allowed| is_type(allowed, name, role)))
            .collect();
        let alive = self.objects.iter().filter(|object| (object.is_alive)());
        let mut addresses: Vec<_> = alive.map(|object| object.address).collect();
        addresses.sort_unstable();
        (0..)
            .zip(&graph.nodes)
            .map(|(number, node)| {
                is_allowed_type[node.type_index as usize]
                    || addresses.binary_search(&node.address).is_ok()
                    || model.made_at(number).is_some_and(|site| self.has_line(site))
            })
            .collect()
    }
}

/// The object behind one of the library's handles goes by the name of the handle.
#[cfg_attr(not(debug_assertions), inline)]
fn is_type(allowed: &str, type_name: &str, role: Role) -> bool {
    match role::fixed_name(role) {
        Some(name) => names::short(allowed).split('<').next() == Some(name),
        None => allowed == type_name,
    }
}

impl fmt::Debug for AllowedObject {
    #[cfg_attr(not(debug_assertions), inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.address)
    }
}
