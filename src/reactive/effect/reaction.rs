//! The node of an effect or binding: how it starts, runs and stops.

use std::panic::Location;

use ephemeron_gc::internal::graph::Probe;
use ephemeron_gc::internal::{self, Callee, Endings, FirstPanic, Identity, note_made};
use ephemeron_weak::internal::note_effect_run;

use super::Effect;
use super::frame::Frame;
use super::group::Group;
use crate::reactive::graph::{
    self, Body, CHECK, CHILDLESS, DEFERRED, DIRTY, GUARDED, HEARS_EDITS, HOOKED, Interface,
    NOTIFIED, Node, Notice, QUEUED, RELEASED, Title, Value, WeakNode,
};
use crate::{AnyGc, Gc, GcCell, Mutation, Trace, is_closed};

pub(super) type EffectNode<'gc> = Value<'gc, Places, dyn Owned<'gc> + 'gc>;

/// What an effect does.
pub(super) trait Action<'gc>: Trace<'gc> {
    /// Messages call it "the `KIND`".
    const KIND: &'static str;
    const FLAGS: u16 = CHILDLESS;

    fn run(&self, mc: &Mutation<'gc>);

    fn name(&self) -> Option<&'static str> {
        None
    }

    /// Hears [`Notice::Edited`].
    fn edited(&self, _: &Mutation<'gc>, _source: Node<'gc>) {}
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Timing {
    Immediate,
    Deferred,
}

/// Where an effect is in its owner's group, and among those that can wait for a frame.
#[derive(Clone, Copy, Default, Trace)]
pub(super) struct Places {
    pub(super) in_group: u32,
    in_frame: u32,
}

/// An effect, whatever its action.
pub(super) trait Owned<'gc> {
    fn owner(&self) -> Gc<'gc, Identity>;
}

impl<'gc> Interface<'gc> for dyn Owned<'gc> + 'gc {
    type Annex = Extras<'gc>;
}

/// What few effects need.
#[derive(Default, Trace)]
pub(super) struct Extras<'gc> {
    #[trace(flatten)]
    endings: GcCell<'gc, Option<Gc<'gc, Endings<'gc>>>>,
    /// The nearest deferred effect among its makers.
    maker: GcCell<'gc, Option<WeakNode<'gc>>>,
}

#[derive(Trace)]
#[trace(role = Effect)]
struct Reaction<'gc, A> {
    owner: Gc<'gc, Identity>,
    #[trace(flatten)]
    action: A,
}

/// The handle by which a run ends an effect that it made.
#[derive(Trace)]
#[trace(role = Storage("{inner effect}"))]
struct Inner<'gc>(Effect<'gc>);

/// Makes an effect of `owner`, and runs it or has it wait for a frame.
#[inline]
#[track_caller]
pub(super) fn start<'gc, O: ?Sized, A: Action<'gc>>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    action: A,
    timing: Timing,
) -> Effect<'gc> {
    let (owner, flags) = (internal::identity(owner), DIRTY | QUEUED | A::FLAGS);
    let node = Value::new(mc, flags, Some(Places::default()), Reaction { owner, action });
    enlist(mc, node, owner, timing)
}

#[inline(never)]
#[track_caller]
fn enlist<'gc>(
    mc: &Mutation<'gc>,
    this: EffectNode<'gc>,
    owner: Gc<'gc, Identity>,
    timing: Timing,
) -> Effect<'gc> {
    let (effect, node) = (Effect(this.downgrade(mc)), this.node());
    if is_closed(mc, owner) {
        graph::release(mc, node);
        return effect;
    }
    graph::give_rank(mc, node);
    let maker = mc.graph().running().and_then(|maker| match maker.has(DEFERRED) {
        true => Some(maker),
        false => maker.notice(mc, Notice::Maker),
    });
    if let Some(maker) = maker {
        this.make_annex(mc).maker.set(mc, Some(maker.downgrade(mc)));
        node.set(GUARDED);
    }
    let waits = timing == Timing::Deferred;
    let in_frame = if waits || maker.is_some() { Frame::register(mc, effect) } else { 0 };
    set_places(mc, this, Places { in_group: Group::add(mc, owner, this), in_frame });
    note_made(mc, owner, |mc| {
        Callee::opaque::<(), _, _>(mc.alloc(Inner(effect)), |inner, mc, ()| inner.0.stop(mc))
    });
    if waits {
        node.set(DEFERRED | HOOKED | NOTIFIED);
        wait_for_frame(mc, this);
        graph::finish(mc);
    } else {
        graph::refresh(mc, node);
    }
    effect
}

/// Ends an effect that has not ended.
pub(super) fn stop<'gc>(mc: &Mutation<'gc>, this: EffectNode<'gc>) {
    Group::remove(mc, this.body().owner(), this);
    graph::release(mc, this.node());
    if has_endings(this) {
        graph::batch(mc, || run_endings(mc, this));
    }
}

pub(super) fn places(this: EffectNode<'_>) -> Places {
    this.with(|places| *places).expect("an effect's places are never lent")
}

pub(super) fn set_places<'gc>(mc: &Mutation<'gc>, this: EffectNode<'gc>, places: Places) {
    _ = this.replace(mc, Some(places));
}

pub(super) fn move_in_group<'gc>(mc: &Mutation<'gc>, this: EffectNode<'gc>, in_group: u32) {
    set_places(mc, this, Places { in_group, ..places(this) });
}

#[inline(always)]
pub(super) fn has_endings(this: EffectNode<'_>) -> bool {
    this.annex().and_then(|extras| extras.endings.get()).is_some_and(|it| !it.is_empty())
}

/// Undoes the last run, and then passes on the first panic.
#[cold]
pub(super) fn run_endings<'gc>(mc: &Mutation<'gc>, this: EffectNode<'gc>) {
    let mut panic = FirstPanic::default();
    if let Some(endings) = this.annex().and_then(|extras| extras.endings.get()) {
        graph::with_stack(|| endings.run(mc, &mut panic));
    }
    panic.resume();
}

fn wait_for_frame<'gc>(mc: &Mutation<'gc>, this: EffectNode<'gc>) {
    if let Some(request) = Frame::add(mc, places(this).in_frame) {
        graph::force(mc, request);
    }
}

fn deferred_maker<'gc>(mc: &Mutation<'gc>, this: EffectNode<'gc>) -> Option<Node<'gc>> {
    this.annex()?.maker.get()?.upgrade(mc)
}

/// What every effect does with a notice, apart from an edit.
#[inline(never)]
fn notice<'gc>(
    mc: &Mutation<'gc>,
    this: EffectNode<'gc>,
    notice: Notice<'gc>,
) -> Option<Node<'gc>> {
    let node = this.node();
    match notice {
        Notice::Stale(_) if !node.has(NOTIFIED) => {
            node.set(NOTIFIED | CHECK);
            Frame::add(mc, places(this).in_frame)
        }
        // It must not see the state that is about to make its maker end it.
        Notice::Due => {
            let above = |maker: &Node<'gc>| maker.notice(mc, Notice::Maker);
            let mut makers = std::iter::successors(deferred_maker(mc, this), above);
            if makers.any(|maker| maker.has(NOTIFIED) && !maker.has(RELEASED)) {
                wait_for_frame(mc, this);
                return None;
            }
            Some(node)
        }
        Notice::Maker => deferred_maker(mc, this),
        Notice::FailedAfterRelease => {
            run_endings(mc, this);
            None
        }
        _ => None,
    }
}

#[inline(never)]
fn endings<'gc>(mc: &Mutation<'gc>, this: EffectNode<'gc>, owner: Gc<'gc, Identity>) -> AnyGc<'gc> {
    internal::without_limit(mc, || {
        let slot = &this.make_annex(mc).endings;
        Gc::erase(slot.get().unwrap_or_else(|| {
            let endings = mc.alloc(Endings::new(owner));
            slot.set(mc, Some(endings));
            endings
        }))
    })
}

/// Undoes the last run, and then calls `action` if the effect may still run, even after a clean-up's panic.
#[inline(never)]
fn run_with_care<'gc>(
    mc: &Mutation<'gc>,
    this: EffectNode<'gc>,
    owner: Gc<'gc, Identity>,
    action: &dyn Fn(),
) {
    let mut panic = FirstPanic::default();
    if has_endings(this) {
        panic.catch(|| run_endings(mc, this));
    }
    // A closed owner's hooks run one by one, and an earlier one may have woken this effect.
    if !this.node().has(RELEASED) && !is_closed(mc, owner) {
        if internal::graph::is_on(mc, Probe::Deliveries) {
            let Title { kind, site, .. } = this.node().title();
            note_effect_run(mc, owner, kind, site.unwrap_or(Location::caller()));
        }
        if panic.is_empty() { action() } else { _ = panic.catch(action) }
    }
    panic.resume();
}

impl<'gc, A: Action<'gc>> Body<'gc> for Reaction<'gc, A> {
    type Value = Places;
    type Interface = dyn Owned<'gc> + 'gc;

    fn interface(&self) -> &Self::Interface {
        self
    }

    fn title(&self) -> Title {
        Title { name: self.action.name(), ..Title::of(A::KIND) }
    }

    #[inline(always)]
    fn run(&self, mc: &Mutation<'gc>, this: EffectNode<'gc>) {
        let is_plain = this.annex().is_none()
            && !is_closed(mc, self.owner)
            && !internal::graph::is_on(mc, Probe::Deliveries);
        if is_plain {
            self.action.run(mc);
        } else {
            run_with_care(mc, this, self.owner, &|| self.action.run(mc));
        }
        // It may have been stopped in the middle of this run.
        if this.node().has(RELEASED) {
            run_endings(mc, this);
        }
    }

    fn notice(
        &self,
        mc: &Mutation<'gc>,
        this: EffectNode<'gc>,
        news: Notice<'gc>,
    ) -> Option<Node<'gc>> {
        let Notice::Edited(source) = news else { return notice(mc, this, news) };
        if A::FLAGS & HEARS_EDITS != 0 && !this.node().has(RELEASED) && !is_closed(mc, self.owner) {
            self.action.edited(mc, source);
        }
        None
    }

    fn endings(
        &self,
        mc: &Mutation<'gc>,
        this: EffectNode<'gc>,
        owner: Option<Gc<'gc, Identity>>,
    ) -> Option<AnyGc<'gc>> {
        if owner.is_some() {
            this.node().clear(CHILDLESS);
        }
        owner
            .is_none_or(|owner| Gc::ptr_eq(owner, self.owner))
            .then(|| endings(mc, this, self.owner))
    }
}

impl<'gc, A> Owned<'gc> for Reaction<'gc, A> {
    fn owner(&self) -> Gc<'gc, Identity> {
        self.owner
    }
}
