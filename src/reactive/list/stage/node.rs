//! How stages appear in the dependency graph.

use crate::{AnyGc, Gc, Mutation, Trace};
use ephemeron_gc::internal::{Identity, catch, resume, without_limit};

use super::{AnyFollower, AnyStage, Owned, Rows};
use crate::reactive::graph::{self, Body, Interface, Link, Node, Notice, Title, Value};

/// Nothing looks at these bodies from outside.
impl Interface<'_> for Opaque {
    type Annex = ();
}

pub(super) struct Opaque;
pub(super) type Handle<'gc> = Value<'gc, (), Opaque>;

#[derive(Trace)]
#[trace(role = Storage("{list view}"))]
pub(super) struct StageBody<'gc> {
    #[trace(flatten)]
    pub stage: Gc<'gc, AnyStage<'gc>>,
    /// The same object.
    #[trace(flatten)]
    pub follower: AnyFollower<'gc>,
}

impl<'gc> Body<'gc> for StageBody<'gc> {
    type Value = ();
    type Interface = Opaque;

    fn interface(&self) -> &Opaque {
        &Opaque
    }

    fn title(&self) -> Title {
        Title::of(self.stage.kind)
    }

    fn run(&self, mc: &Mutation<'gc>, this: Handle<'gc>) {
        let outcome = catch(|| self.stage.update(mc, this.node(), self.follower));
        if !matches!(outcome, Ok(false)) {
            graph::advance(mc, this.node());
            graph::note_removal(mc, this.node());
        }
        self.stage.has_forgotten.set(false);
        if graph::is_listened(this.node()) && self.stage.sources.needs_weeding() {
            without_limit(mc, || graph::follow_sources(mc, this.node()));
        }
        outcome.unwrap_or_else(|panic| resume(panic));
    }

    fn notice(
        &self,
        mc: &Mutation<'gc>,
        this: Handle<'gc>,
        notice: Notice<'gc>,
    ) -> Option<Node<'gc>> {
        let stage = &self.stage;
        match notice {
            Notice::Stale(link) if link.tag.get() != Link::UNTAGGED => {
                stage.sources.suspect(link.tag.get(), &mut stage.inbox.borrow_mut());
                graph::must_run(this.node());
            }
            Notice::Removed => {
                if stage.operator.replaces_results() {
                    stage.drop_outdated(mc);
                }
                return stage.has_forgotten.take().then_some(this.node());
            }
            Notice::Stale(_) | Notice::HoldsObjects => {}
            Notice::Listened => stage.sources.give_life(mc, this.node()),
            _ => return None,
        }
        Some(this.node())
    }

    fn endings(
        &self,
        mc: &Mutation<'gc>,
        _: Handle<'gc>,
        owner: Option<Gc<'gc, Identity>>,
    ) -> Option<AnyGc<'gc>> {
        let owned = self.stage.operator.owned()?;
        // With no owner, this may be a mapped view that asks whose row is making it.
        let Some(owner) = owner else { return Some(Gc::erase(owned)) };
        Owned::note(owned, mc, owner);
        None
    }
}

/// The node of a view that a list or a stage keeps up to date. It changes only when that view does.
#[track_caller]
pub(crate) fn part<'gc>(
    mc: &Mutation<'gc>,
    rows: Gc<'gc, Rows<'gc>>,
    view: Gc<'gc, Identity>,
) -> Node<'gc> {
    graph::derived(mc, Part { rows, view }).node()
}

#[derive(Trace)]
#[trace(role = Storage("{list view}"))]
struct Part<'gc> {
    #[trace(flatten)]
    rows: Gc<'gc, Rows<'gc>>,
    /// A listener keeps only the node, which has to keep the rest of the view.
    #[trace(flatten)]
    view: Gc<'gc, Identity>,
}

impl<'gc> Body<'gc> for Part<'gc> {
    type Value = ();
    type Interface = Opaque;

    fn interface(&self) -> &Opaque {
        &Opaque
    }

    fn title(&self) -> Title {
        Title::of("list view")
    }

    fn run(&self, mc: &Mutation<'gc>, this: Handle<'gc>) {
        graph::read(mc, self.rows.whole.get().expect("a part has a whole"));
        if self.rows.has_changed.take() {
            graph::advance(mc, this.node());
            graph::note_removal(mc, this.node());
        }
    }

    fn notice(
        &self,
        _: &Mutation<'gc>,
        this: Handle<'gc>,
        notice: Notice<'gc>,
    ) -> Option<Node<'gc>> {
        matches!(notice, Notice::Stale(_) | Notice::Removed | Notice::HoldsObjects)
            .then_some(this.node())
    }
}
