//! What the change events of values and of list views have in common.
//!
//! Each is an effect, the *announcer*, that reads its subject and calls the listeners. The subject
//! holds it from the first subscription until the last has ended, and is lazy again after that.

use ephemeron_gc::internal::Callee;
use ephemeron_weak::internal::{SubscriberLists, Subscribers, subscribers_with_hook};

use crate::reactive::graph::{self, Anchor, Body, GUARDED, Interface, Node, Notice, Title, Value};
use crate::{Gc, GcCell, ListenerList, Local, Mutation, SubscriptionId, Trace};

/// Where a subject keeps its announcer, whose listeners take a `&C`.
pub(crate) type Slot<'gc, C> = GcCell<'gc, Option<AnnouncerNode<'gc, C>>>;
type AnnouncerNode<'gc, C> = Value<'gc, (), dyn Listening<'gc, C> + 'gc>;

/// What an announcer knows of its subject.
pub(crate) trait News<'gc>: Trace<'gc> {
    /// What listeners are given.
    type Change: 'gc;

    fn subject(&self) -> Node<'gc>;

    fn slot(&self, mc: &Mutation<'gc>) -> &Slot<'gc, Self::Change>;

    /// Reads the subject, and tells `listeners` what they have not heard.
    fn announce(&self, mc: &Mutation<'gc>, listeners: &ListenerList<'gc, Self::Change>);

    /// Prepares for another listener, which must not hear of earlier changes. Says whether the
    /// announcer has to run even if the subject does not change again.
    fn before_subscribing(&self, _: &Mutation<'gc>) -> bool {
        false
    }
}

/// An announcer, whatever its news.
pub(crate) trait Listening<'gc, C> {
    fn listeners(&self) -> &ListenerList<'gc, C>;
    fn anchor(&self) -> &GcCell<'gc, Option<Gc<'gc, Anchor<'gc>>>>;
    fn before_subscribing(&self, mc: &Mutation<'gc>) -> bool;

    /// Ends the announcer unless somebody listens, and says whether it goes on.
    fn keep_if_heard(&self, mc: &Mutation<'gc>, node: Node<'gc>) -> bool;
}

impl<'gc, C: 'gc> Interface<'gc> for dyn Listening<'gc, C> + 'gc {
    type Annex = ();
}

#[derive(Trace)]
#[trace(role = Storage("{listeners}"))]
struct Announcer<'gc, N, C: 'gc> {
    #[trace(flatten)]
    news: N,
    #[trace(flatten)]
    listeners: ListenerList<'gc, C>,
    anchor: GcCell<'gc, Option<Gc<'gc, Anchor<'gc>>>>,
}

#[derive(Trace)]
#[trace(role = Storage("{listeners}"))]
struct OnEmptied<'gc, C: 'gc>(#[trace(flatten)] AnnouncerNode<'gc, C>);

/// The listeners of the announcer in `slot`.
pub(crate) fn listeners<'gc, C>(
    mc: &Mutation<'gc>,
    slot: &Slot<'gc, C>,
) -> Option<Subscribers<'gc, C, Local>> {
    slot.get()?.body().listeners().weak(mc)
}

/// Has `add` subscribe to the announcer in `slot`, which is made of `news` if there is none.
pub(crate) fn subscribe<'gc, N: News<'gc, Change: Trace<'gc>>>(
    mc: &Mutation<'gc>,
    subject: Node<'gc>,
    slot: &Slot<'gc, N::Change>,
    news: impl FnOnce() -> N,
    add: impl FnOnce(Subscribers<'gc, N::Change, Local>) -> SubscriptionId,
) -> SubscriptionId {
    // A value that cannot be evaluated is refused here, before anything has been subscribed.
    graph::untracked(mc, || graph::refresh(mc, subject));
    let existing = slot.get();
    let this = existing.unwrap_or_else(|| {
        let (listeners, anchor) = (ListenerList::new(), GcCell::new(None));
        let this = graph::reaction(mc, Announcer { news: news(), listeners, anchor });
        this.node().set(GUARDED);
        let on_emptied = Callee::opaque::<(), _, _>(mc.alloc(OnEmptied(this)), |this, mc, ()| {
            this.0.body().keep_if_heard(mc, this.0.node());
        });
        subscribers_with_hook(mc, this.body().listeners(), on_emptied);
        this
    });
    let (body, node) = (this.body(), this.node());
    if existing.is_none() {
        slot.set(mc, Some(this));
    } else {
        // The run that subscribes may end the subscription, so it has to have its turn first.
        if graph::is_evaluating(mc) {
            graph::give_rank(mc, node);
        }
        if body.before_subscribing(mc) {
            graph::force(mc, node);
        }
    }
    let subscribers = body.listeners().weak(mc).expect("they were made with the announcer");
    let id = add(subscribers);
    // A value with sources can change while nothing holds it, so its listeners have to.
    if subject.first_source().is_some() {
        let anchor = body.anchor().get().unwrap_or_else(|| Anchor::new(mc, subject));
        body.anchor().set(mc, Some(anchor));
        Anchor::hold(anchor, mc, subscribers, id);
    }
    // The owner may have been closed.
    if body.keep_if_heard(mc, node) && existing.is_none() {
        graph::refresh(mc, node);
    }
    graph::finish(mc);
    id
}

impl<'gc, N: News<'gc, Change: Trace<'gc>>> Body<'gc> for Announcer<'gc, N, N::Change> {
    type Value = ();
    type Interface = dyn Listening<'gc, N::Change> + 'gc;

    fn interface(&self) -> &Self::Interface {
        self
    }

    fn title(&self) -> Title {
        Title { kind: "change event of", written_at: None, ..self.news.subject().title() }
    }

    fn run(&self, mc: &Mutation<'gc>, _: AnnouncerNode<'gc, N::Change>) {
        self.news.announce(mc, &self.listeners);
    }

    /// Closing an owner tells no list, so it asks before anything is evaluated for its listeners.
    fn notice(
        &self,
        mc: &Mutation<'gc>,
        node: AnnouncerNode<'gc, N::Change>,
        notice: Notice<'gc>,
    ) -> Option<Node<'gc>> {
        Some(node.node()).filter(|&it| matches!(notice, Notice::Due) && self.keep_if_heard(mc, it))
    }
}

impl<'gc, N: News<'gc>> Listening<'gc, N::Change> for Announcer<'gc, N, N::Change> {
    fn listeners(&self) -> &ListenerList<'gc, N::Change> {
        &self.listeners
    }

    fn anchor(&self) -> &GcCell<'gc, Option<Gc<'gc, Anchor<'gc>>>> {
        &self.anchor
    }

    fn before_subscribing(&self, mc: &Mutation<'gc>) -> bool {
        self.news.before_subscribing(mc)
    }

    fn keep_if_heard(&self, mc: &Mutation<'gc>, node: Node<'gc>) -> bool {
        let (is_heard, slot) = (!self.listeners.is_empty(mc), self.news.slot(mc));
        if !is_heard && slot.get().is_some_and(|current| current.node() == node) {
            slot.set(mc, None);
            graph::release(mc, node);
        }
        is_heard
    }
}
