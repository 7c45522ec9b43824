//! Telling a new object that only takes the place of an earlier one from a leak.
//!
//! Each run of an effect ends the clean-ups, handlers, effects and tasks of the run before, and makes
//! new ones. So a checkpoint counts the library's objects that each effect and each owner has, by the
//! line that registered them. A later check accepts as many new ones there as old ones have gone.

use ephemeron_gc::internal::Site;
use ephemeron_gc::internal::graph::Hold;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Model;
use super::role::Role;

/// How many objects each [`Slot`] had at a checkpoint.
#[derive(Debug, Default)]
pub(crate) struct Replaceable(FxHashMap<Slot, u32>);

/// A place where the library keeps objects of one type. The holder and the owner are addresses, which
/// mean the same in a later model for as long as they live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Slot {
    holder: usize,
    owner: usize,
    site: Option<Site>,
    type_name: &'static str,
}

impl Slot {
    #[cfg_attr(not(debug_assertions), inline)]
    fn of(model: &Model, link: u32) -> Option<Self> {
        let (from, to, site) = (model.link(link).from, model.link(link).to, model.call(link).site);
        let is_registered = match model.hold(link) {
            Hold::Weak | Hold::Root(_) => false,
            Hold::Ephemeron(_) if site.is_some() => true,
            Hold::Ephemeron(_) | Hold::Strong => {
                matches!(model.role(from), Role::Effect | Role::Index)
            }
        };
        let address = |node: u32| model.graph.nodes[node as usize].address;
        (is_registered && model.role(to) != Role::User).then(|| Self {
            holder: address(from),
            owner: address(model.before(link)),
            site: site.or_else(|| model.made_at(to)),
            type_name: model.type_name(to),
        })
    }
}

impl Replaceable {
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn of(model: &Model) -> Self {
        let mut counts = FxHashMap::default();
        for slot in (0..model.links.len() as u32).filter_map(|link| Slot::of(model, link)) {
            *counts.entry(slot).or_default() += 1;
        }
        Self(counts)
    }

    /// The links of `model` whose new objects have taken the places of objects that have gone.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn replacements(&self, model: &Model, is_new: &[bool]) -> FxHashSet<u32> {
        if self.0.is_empty() {
            return FxHashSet::default();
        }
        let (mut vacant, mut candidates) = (self.0.clone(), Vec::new());
        let mut take = |slot: &Slot| {
            vacant.get_mut(slot).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
        };
        for link in 0..model.links.len() as u32 {
            let ends = [model.link(link).from, model.before(link)];
            let is_old = ends.iter().all(|&node| !is_new[node as usize]);
            let Some(slot) = Slot::of(model, link).filter(|_| is_old) else { continue };
            if is_new[model.link(link).to as usize] {
                candidates.push((link, slot));
            } else {
                take(&slot);
            }
        }
        candidates.into_iter().filter(|(_, slot)| take(slot)).map(|(link, _)| link).collect()
    }
}
