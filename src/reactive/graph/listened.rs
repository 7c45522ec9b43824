//! Keeping a computed value alive for a listener, without keeping its sources alive.
//!
//! A value can only change while one of the properties or lists behind it is alive. So it should live
//! while that is so *and* a listener's owner is alive, and neither may hold it alone. The owner
//! therefore holds only the value's *shadow*, which holds the shadows of the value's sources, and so on
//! up. A shadow keeps its node alive in a table under each of that node's sources:
//!
//! ```text
//! owner ──▶ anchor ──▶ shadow(total) ──▶ shadow(cost)
//!                      cost ⇒ total      count ⇒ cost       a ⇒ b: b lives while a does
//! ```
//!
//! A live property thus revives each reader on the way down to the listener. Nothing that is long-lived
//! points to a shadow, so they all go with the listener.

use std::cell::RefCell;

use ephemeron_gc::internal::{
    self, Admitted, Callee, EphemeronArray, Identity, LazyArray, Retention,
};
use ephemeron_weak::internal::{Subscribers, let_go};

use super::{HOOKED, LISTENED, Node, Notice};
use crate::{Gc, GcCell, GcRefCell, Local, Mutation, SubscriptionId, Trace};

type Table<'gc, V> = EphemeronArray<'gc, Identity, V, Local>;

#[derive(Trace, Default)]
#[trace(role = Index)]
struct Shadows<'gc>(LazyArray<'gc, Identity, Gc<'gc, Shadow<'gc>>, Local>);

#[derive(Trace)]
#[trace(role = Index)]
struct Shadow<'gc> {
    /// The node, under each of its sources.
    #[trace(flatten)]
    keeps: Table<'gc, Node<'gc>>,
    #[trace(flatten)]
    upstream: GcRefCell<'gc, Vec<Gc<'gc, Shadow<'gc>>>>,
}

/// What the owners of a value's listeners hold of it.
#[derive(Trace)]
#[trace(role = Index)]
pub(crate) struct Anchor<'gc> {
    #[trace(flatten)]
    shadow: Gc<'gc, Shadow<'gc>>,
    /// One entry under the value, by which the anchor hears of its death.
    #[trace(flatten)]
    watch: GcCell<'gc, Option<Table<'gc, ()>>>,
    /// The subscriptions that hold the anchor, and some that have ended.
    holders: RefCell<Vec<SubscriptionId>>,
}

impl<'gc> Anchor<'gc> {
    /// An anchor of `value`, which follows its sources from now on.
    pub(crate) fn new(mc: &Mutation<'gc>, value: Node<'gc>) -> Gc<'gc, Self> {
        let mut unfilled = Vec::new();
        let shadow = shadow_of(mc, value, &mut unfilled);
        internal::without_limit(mc, || fill(mc, unfilled));
        let this = mc.alloc(Self { shadow, watch: GcCell::new(None), holders: RefCell::default() });
        let on_death = Callee::opaque::<(), _, _>(this, |this, mc, ()| {
            this.holders.take().into_iter().for_each(|id| let_go(mc, id));
        });
        let watch = Table::new(mc, Retention::UntilFreed, Admitted::checked(), Some(on_death));
        watch.write(mc, |entries| entries.push(Some(value.identity()), ()));
        this.watch.set(mc, Some(watch));
        this
    }

    /// Has the subscription `id`, which has just been added to `list`, hold the anchor.
    pub(crate) fn hold<A: ?Sized>(
        this: Gc<'gc, Self>,
        mc: &Mutation<'gc>,
        list: Subscribers<'gc, A, Local>,
        id: SubscriptionId,
    ) {
        list.keep_alive(mc, id, internal::identity(this));
        let mut holders = this.holders.borrow_mut();
        if holders.len() == holders.capacity() {
            holders.retain(|&id| list.contains(mc, id));
            let kept = holders.len();
            holders.reserve(kept);
        }
        holders.push(id);
    }
}

/// Brings the shadow of `node` up to date with its sources.
#[cold]
pub(crate) fn follow_sources<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) {
    fill(mc, vec![(node, shadow_of(mc, node, &mut Vec::new()))]);
}

/// Whether a listener has depended on `node`.
#[inline]
pub(crate) fn is_listened(node: Node<'_>) -> bool {
    node.has(LISTENED)
}

/// Adds the source of a tagged link to those that the shadow of its reader, `node`, follows.
#[cold]
pub(crate) fn follow_tagged<'gc>(mc: &Mutation<'gc>, node: Node<'gc>, source: Node<'gc>) {
    internal::without_limit(mc, || {
        let mut unfilled = Vec::new();
        let shadow = shadow_of(mc, node, &mut unfilled);
        shadow.keeps.write(mc, |entries| entries.push(Some(source.identity()), node));
        if source.first_source().is_some() {
            let upstream = shadow_of(mc, source, &mut unfilled);
            shadow.upstream.borrow_mut(mc).push(upstream);
        }
        fill(mc, unfilled);
    });
}

fn shadow_of<'gc>(
    mc: &Mutation<'gc>,
    node: Node<'gc>,
    unfilled: &mut Vec<(Node<'gc>, Gc<'gc, Shadow<'gc>>)>,
) -> Gc<'gc, Shadow<'gc>> {
    let shadows = mc.singleton::<Shadows<'gc>>().0.get_or_init(mc, || table(mc));
    shadows.get(mc, node.identity()).unwrap_or_else(|| {
        let shadow = mc.alloc(Shadow { keeps: table(mc), upstream: GcRefCell::default() });
        shadows.write(mc, |entries| entries.push(Some(node.identity()), shadow));
        node.set(LISTENED);
        unfilled.push((node, shadow));
        shadow
    })
}

/// Makes each shadow follow its node's sources, and gives shadows to those that have none.
fn fill<'gc>(mc: &Mutation<'gc>, mut unfilled: Vec<(Node<'gc>, Gc<'gc, Shadow<'gc>>)>) {
    while let Some((node, shadow)) = unfilled.pop() {
        let sources = || node.sources().map(|link| link.source());
        shadow.keeps.write(mc, |entries| {
            entries.clear();
            sources().for_each(|source| entries.push(Some(source.identity()), node));
        });
        let derived = sources().filter(|source| source.first_source().is_some());
        let upstream = derived.map(|source| shadow_of(mc, source, &mut unfilled)).collect();
        shadow.upstream.replace(mc, upstream);
        if node.has(HOOKED) {
            node.notice(mc, Notice::Listened);
        }
    }
}

fn table<'gc, V: Trace<'gc> + Copy>(mc: &Mutation<'gc>) -> Table<'gc, V> {
    Table::new(mc, Retention::UntilFreed, Admitted::checked(), None)
}
