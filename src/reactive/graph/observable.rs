//! State that is kept outside the graph, such as a list's items, as a source of it.

use std::panic::Location;

use ephemeron_gc::internal::reactive::LazyNode;
use ephemeron_gc::internal::{Site, in_running_scope};

use super::{Body, Interface, Node, Title, Value};
use crate::{Local, Mode, Mutation, Trace};

/// A field by which its holder is a source. It has no node until something depends on it.
#[derive(Trace)]
pub(crate) struct Observable<'gc, M: Mode = Local>(#[trace(flatten)] LazyNode<'gc, M>);

#[derive(Trace)]
#[trace(role = Storage("{dependency}"))]
struct External {
    kind: &'static str,
    first_read_at: Site,
}

impl<'gc, M: Mode> Observable<'gc, M> {
    /// Makes it a source of the run in progress, if there is one. Messages call it "the `kind`".
    #[inline]
    #[track_caller]
    pub(crate) fn track(&self, kind: &'static str) {
        if !M::SHARED {
            let site = Location::caller();
            in_running_scope(|mc| {
                if let Some(mc) = mc.filter(|mc| mc.graph().is_tracking()) {
                    super::track(mc, self.node_in(mc, kind, site));
                }
            });
        }
    }

    /// Says that the state has changed, and calls `announce`. Effects run when that has returned,
    /// unless this is only part of an update. `holds_pointers` says whether the state can.
    #[inline]
    #[track_caller]
    pub(crate) fn changing<R>(
        &self,
        mc: &Mutation<'gc, M>,
        holds_pointers: bool,
        announce: impl FnOnce() -> R,
    ) -> R {
        let Some((mc, node)) = mc.as_local().and_then(|mc| Some((mc, self.0.get(mc)?))) else {
            return announce();
        };
        super::batch(mc, || {
            super::edit_in_place(mc, node, holds_pointers, &mut || {});
            announce()
        })
    }

    #[inline]
    fn node_in<'g>(&self, mc: &Mutation<'g>, kind: &'static str, site: Site) -> Node<'g> {
        self.0.get(mc).unwrap_or_else(|| {
            let node = new_node(mc, External { kind, first_read_at: site });
            self.0.set(mc, node);
            node
        })
    }
}

impl<'gc> Observable<'gc> {
    /// Its node, which is made if there is none.
    #[track_caller]
    pub(crate) fn node(&self, mc: &Mutation<'gc>, kind: &'static str) -> Node<'gc> {
        self.node_in(mc, kind, Location::caller())
    }
}

#[inline(never)]
fn new_node<'gc>(mc: &Mutation<'gc>, body: External) -> Node<'gc> {
    ephemeron_gc::internal::without_limit(mc, || Value::new(mc, 0, Some(()), body).node())
}

impl<M: Mode> Default for Observable<'_, M> {
    #[inline]
    fn default() -> Self {
        Self(LazyNode::default())
    }
}

impl<'gc> Body<'gc> for External {
    type Value = ();
    type Interface = Self;

    fn interface(&self) -> &Self {
        self
    }

    fn title(&self) -> Title {
        Title { site: Some(self.first_read_at), ..Title::of(self.kind) }
    }
}

impl Interface<'_> for External {
    type Annex = ();
}
