//! The link from a reader to a source, and how dead links leave their sources' lists.
//!
//! A source's list is doubly linked, and its first link's `previous` is its last. The collector does
//! not follow the list. Instead every link is in the heap's [`Registry`], under its generation. When
//! marking has ended, the registry looks at the links of the generations being collected, and takes
//! the dead ones out of their lists. So a young collection costs nothing for old links, however many
//! share a source with a young one.
//!
//! The program may run before the registry has finished. Until then [`Readers`] asks each link's
//! fate, so that it never hands out a dead one (I8).

use std::cell::{Cell, RefCell};
use std::fmt;
use std::ops::Deref;

use super::{Node, Read};
use crate::collector::trace::Role;
use crate::collector::walker::Walker;
use crate::collector::{Clearing, Marker, Scan, VTable};
use crate::heap::or_panic;
use crate::space::{Fate, ObjectPtr};
use crate::sys::Segmented;
use crate::{Gc, MAX_GENERATION, Mutation, Trace, Tracer};

/// An edge of the graph. It keeps both of its ends alive.
#[derive(Clone, Copy, Trace)]
#[trace(crate = crate)]
pub struct Link<'gc>(#[trace(flatten)] Gc<'gc, Edge<'gc>>);

/// What a [`Link`] points to.
#[expect(missing_debug_implementations, reason = "it is only reached through `Link`")]
pub struct Edge<'gc> {
    source: Cell<Node<'gc>>,
    /// The source's version when it was read.
    pub seen: Cell<u64>,
    next_source: Cell<Option<Link<'gc>>>,
    reader: Node<'gc>,
    next: Cell<Option<Link<'gc>>>,
    /// It is `None` once the link has left its source's list.
    previous: Cell<Option<Link<'gc>>>,
    /// A number of the reader's choosing, or [`Link::UNTAGGED`].
    pub tag: Cell<u32>,
    /// Whether the collector has to be told before `source` or `next_source` changes.
    is_traced: Cell<bool>,
    /// Whether `source` has ever changed.
    is_restless: Cell<bool>,
}

// SAFETY: I2, I4, I16. It shows its ends and the rest of its reader's list, and passes a barrier before
// it gains another. Its neighbours in the source's list are the registry's concern.
unsafe impl<'gc> Trace<'gc> for Edge<'gc> {
    const __IS_BUILT_IN: bool = true;
    const __ROLE: Role = Role::Storage("{dependency}");

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        self.is_traced.set(true);
        self.next_source.get().trace(tracer);
        tracer.ends_of_link(self.is_restless.get(), |tracer| {
            self.source.get().trace(tracer);
            self.reader.trace(tracer);
        });
    }
}

impl<'gc> Link<'gc> {
    /// The tag of the links that a run's reads make.
    pub const UNTAGGED: u32 = u32::MAX;

    /// Makes `reader` the newest reader of what was `read`. Whoever holds the link holds `next` too.
    ///
    /// A reader with half of its links would be of no use, so this does not stop at the heap's limit.
    #[inline]
    pub fn new(
        mc: &Mutation<'gc>,
        read: Read<'gc>,
        reader: Node<'gc>,
        tag: u32,
        next: Option<Self>,
    ) -> Self {
        let edge = Edge {
            source: Cell::new(read.source),
            seen: Cell::new(read.seen),
            next_source: Cell::new(next),
            reader,
            next: Cell::new(None),
            previous: Cell::new(None),
            tag: Cell::new(tag),
            is_traced: Cell::new(false),
            is_restless: Cell::new(false),
        };
        let link = Self(mc.without_limit(|| mc.alloc(edge)));
        Registry::add(mc, link);
        link.join();
        link
    }

    /// The node that was read.
    #[inline(always)]
    pub fn source(self) -> Node<'gc> {
        self.source.get()
    }

    /// The node that read it.
    #[inline(always)]
    pub fn reader(self) -> Node<'gc> {
        self.reader
    }

    /// The reader's next link.
    #[inline(always)]
    pub fn next_source(self) -> Option<Self> {
        self.next_source.get()
    }

    /// Whether it is in the list of `source`.
    pub fn is_listed_by(self, source: Node<'gc>) -> bool {
        self.source() == source && self.previous.get().is_some()
    }

    /// Whether the source's version is not the one that was read.
    #[inline(always)]
    pub fn has_changed(self) -> bool {
        self.source().version.get() != self.seen.get()
    }

    /// A number above 0 that tells it from its reader's other links, for messages.
    #[inline(always)]
    pub fn number(self) -> u32 {
        self.0.object().addr() as u32 | 1
    }

    /// Takes it out of its source's list, so that the reader hears no more from there.
    #[inline]
    pub fn cancel(self) {
        let Some(previous) = self.previous.take() else { return };
        let (first, next) = (&Gc::get_ref(self.source().0).readers, self.next.take());
        if first.get() == Some(self) {
            first.set(next);
        } else {
            previous.next.set(next);
        }
        if let Some(follower) = next.or(first.get()) {
            follower.previous.set(Some(previous));
        }
    }

    /// Drops the reader's sources that come after this one.
    pub fn drop_later_sources(self, mc: &Mutation<'gc>) {
        Self::cancel_chain(mc, self.next_source.take());
    }

    #[inline]
    pub(super) fn cancel_chain(mc: &Mutation<'gc>, first: Option<Self>) {
        for link in std::iter::successors(first, |link| link.next_source()) {
            mc.note_lost_object(link.0.object());
            link.cancel();
        }
    }

    /// Makes it a link to another source.
    #[inline]
    pub(super) fn retarget(self, mc: &Mutation<'gc>, read: Read<'gc>) {
        self.cancel();
        self.before_write(mc);
        if self.is_restless.replace(true) {
            mc.note_lost_pointer(true);
        } else {
            mc.note_lost_object(self.0.object());
        }
        self.source.set(read.source);
        self.seen.set(read.seen);
        self.join();
    }

    #[inline]
    pub(super) fn set_next_source(self, mc: &Mutation<'gc>, next: Self) {
        self.before_write(mc);
        self.next_source.set(Some(next));
    }

    /// Appends it to its source's list. It is in no list.
    #[inline]
    fn join(self) {
        let first = &Gc::get_ref(self.source().0).readers;
        let last = first.get().and_then(|first| first.previous.replace(Some(self)));
        self.previous.set(last.or(Some(self)));
        last.as_ref().map_or(first, |last| &last.next).set(Some(self));
    }

    #[inline]
    fn before_write(self, mc: &Mutation<'gc>) {
        if self.is_traced.replace(false) {
            mc.remember(self.0.object(), 0);
        }
    }
}

/// The way along a source's list of links. Making or cancelling links meanwhile may hide others.
#[derive(Clone, Copy, Debug)]
pub struct Readers<'gc> {
    may_meet_the_dead: bool,
    brand: crate::Brand<'gc>,
}

impl<'gc> Readers<'gc> {
    /// The way along the lists of this scope's heap.
    #[inline(always)]
    pub fn new(mc: &Mutation<'gc>) -> Self {
        let registry = mc.graph().registry.get();
        let may_meet_the_dead = registry.is_some_and(|registry| registry.is_held.get());
        Self { may_meet_the_dead, brand: std::marker::PhantomData }
    }

    /// The oldest link of those that read `source`.
    #[inline(always)]
    pub fn first(self, source: Node<'gc>) -> Option<Link<'gc>> {
        self.live(source.readers.get())
    }

    /// The next link of those that read the source of `link`.
    #[inline(always)]
    pub fn after(self, link: Link<'gc>) -> Option<Link<'gc>> {
        self.live(link.next.get())
    }

    /// All the links that read `source`.
    pub fn of(self, source: Node<'gc>) -> impl Iterator<Item = Link<'gc>> {
        std::iter::successors(self.first(source), move |&link| self.after(link))
    }

    #[inline(always)]
    fn live(self, link: Option<Link<'gc>>) -> Option<Link<'gc>> {
        if self.may_meet_the_dead { Self::skip_dead(link) } else { link }
    }

    #[cold]
    #[inline(never)]
    fn skip_dead(link: Option<Link<'gc>>) -> Option<Link<'gc>> {
        let mut links = std::iter::successors(link, |link| link.next.get());
        links.find(|link| link.0.object().fate() != Fate::Dead)
    }
}

/// Every link of a heap. It is a root, and keeps none of them alive.
#[derive(Default)]
pub(super) struct Registry {
    links: RefCell<Generations>,
    /// Whether the collector has to be told of the next link, to come here at all.
    is_traced: Cell<bool>,
    /// From when a collection reaches it until it has dealt with that collection's dead.
    is_held: Cell<bool>,
}

#[derive(Default)]
struct Generations {
    filed: [Segmented<ObjectPtr>; MAX_GENERATION + 1],
    /// The links that the clearing in progress has yet to look at.
    unjudged: Option<Segmented<ObjectPtr>>,
}

impl Registry {
    #[inline]
    pub(super) fn of<'gc>(mc: &Mutation<'gc>) -> Gc<'gc, Self> {
        mc.graph().registry.get().unwrap_or_else(|| Self::make(mc))
    }

    #[inline]
    fn add<'gc>(mc: &Mutation<'gc>, link: Link<'gc>) {
        let registry = Self::of(mc);
        if registry.is_traced.replace(false) {
            mc.remember(registry.object(), 0);
        }
        registry.links.borrow_mut().filed[0].push(link.0.object());
    }

    #[cold]
    fn make<'gc>(mc: &Mutation<'gc>) -> Gc<'gc, Self> {
        let vtable = const { &VTable::of_scanned::<Self>() };
        // SAFETY: I5, I10. It is this type's vtable, and the heap is local.
        let place = || or_panic(unsafe { mc.place(Self::default(), vtable) });
        let registry = mc.without_limit(place);
        mc.interned(std::any::TypeId::of::<Self>(), 1, || registry.object());
        mc.graph().registry.set(Some(registry));
        registry
    }
}

impl Scan for Registry {
    const ROLE: Role = Role::Service("{reactive graph}");

    fn trace(&self, marker: &mut Marker) {
        self.is_traced.set(true);
        if !self.is_held.replace(true) {
            marker.hold();
        }
    }

    fn settle(&self, clearing: Option<&mut Clearing<'_>>) -> bool {
        if let Some(clearing) = clearing
            && !self.links.borrow_mut().clear(clearing)
        {
            return false;
        }
        self.is_held.set(false);
        true
    }

    fn walk(&self, _: &mut Walker<'_>) {}
}

impl Generations {
    /// Takes some dead links out of their lists, and says whether none is left.
    fn clear(&mut self, clearing: &mut Clearing<'_>) -> bool {
        let Self { filed, unjudged } = self;
        let waiting = unjudged.get_or_insert_with(|| {
            let mut waiting = Segmented::default();
            filed[..=clearing.generation].iter_mut().for_each(|links| waiting.append(links));
            waiting
        });
        while let Some(object) = waiting.pop() {
            if object.fate() == Fate::Dead {
                // SAFETY: I16. The registry holds only links, and none is swept before it is done. The
                // same goes for their sources and neighbours, since a link keeps its source.
                let link = Link(unsafe { Gc::from_pointer(object.payload()) });
                // A dead source has only dead links, and its list is never read again.
                if link.previous.get().is_some() && link.source().0.object().fate() != Fate::Dead {
                    link.cancel();
                    *clearing.removed += 1;
                }
            } else {
                // A link made since marking ended is not condemned, and grows no older this time.
                let generation = object.generation() + usize::from(object.is_condemned());
                filed[generation.min(MAX_GENERATION)].push(object);
            }
            clearing.budget.spend(1);
            if clearing.budget.is_spent() {
                return false;
            }
        }
        *unjudged = None;
        true
    }
}

impl<'gc> Deref for Link<'gc> {
    type Target = Edge<'gc>;

    #[inline(always)]
    fn deref(&self) -> &Edge<'gc> {
        &self.0
    }
}

impl PartialEq for Link<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        Gc::ptr_eq(self.0, other.0)
    }
}

impl Eq for Link<'_> {}

impl fmt::Debug for Link<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Link")
            .field("source", &self.source())
            .field("reader", &self.reader)
            .finish()
    }
}
