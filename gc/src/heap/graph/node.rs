//! The head that every node of the graph begins with.

use std::cell::Cell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::panic::Location;
use std::ptr::NonNull;

use super::Link;
use crate::collector::trace::visit::{Label, labelled};
use crate::heap::{Identity, identity};
use crate::{AnyGc, Gc, GcWeak, Mutation, Trace, Tracer};

/// Any node of the graph. It compares by identity.
#[derive(Clone, Copy, Trace)]
#[trace(crate = crate)]
pub struct Node<'gc>(#[trace(flatten)] pub(super) Gc<'gc, Head<'gc>>);

/// A [`Node`] that does not keep its node alive.
#[derive(Clone, Copy, Debug, Trace)]
#[trace(crate = crate)]
pub struct WeakNode<'gc>(#[trace(flatten)] GcWeak<'gc, Head<'gc>>);

impl<'gc> WeakNode<'gc> {
    /// The node, unless it has been freed.
    pub fn upgrade(self, mc: &Mutation<'gc>) -> Option<Node<'gc>> {
        self.0.upgrade(mc).map(Node)
    }
}

/// What a node holds whatever its value and body are.
#[expect(missing_debug_implementations, reason = "it is only reached through `Node`")]
pub struct Head<'gc> {
    /// It points into a static record, whose rest `value.rs` knows.
    pub(super) calls: NonNull<Calls<'gc>>,
    /// The first link of those that read it. The collector does not follow this (I16).
    pub(super) readers: Cell<Option<Link<'gc>>>,
    pub(super) sources: Cell<Option<Link<'gc>>>,
    /// What readers compare with [`seen`](super::link::Edge::seen).
    pub version: Cell<u64>,
    pub(super) origin: Cell<Origin<'gc>>,
    /// Bits that mean nothing to this crate.
    pub flags: Cell<u16>,
    /// Whether the collector has to be told before `sources` or `origin` gains a pointer.
    pub(super) is_traced: Cell<bool>,
    /// Which field of `origin` is in use.
    pub(super) has_annex: Cell<bool>,
    /// The [number](Link::number) of the link whose change led to its last run.
    pub cause: Cell<u32>,
    /// The run in progress that has read it, or 0. See `tracking.rs`.
    pub(super) stamp: Cell<u32>,
    /// The state of its value. See `value.rs`.
    pub(super) borrows: Cell<u32>,
}

/// Most nodes only need the line that made them. The others move that into an annex.
#[derive(Clone, Copy)]
pub(super) union Origin<'gc> {
    pub(super) site: &'static Location<'static>,
    pub(super) annex: Gc<'gc, AnnexHead>,
}

/// The start of an annex, whatever else it holds.
pub(super) struct AnnexHead {
    pub(super) site: &'static Location<'static>,
    pub(super) name: Cell<Option<&'static str>>,
}

/// The methods of a [`Body`](super::Body). Each takes a node that has that body.
#[repr(C)]
pub(super) struct Calls<'gc> {
    pub(super) run: unsafe fn(Node<'gc>, &Mutation<'gc>),
    pub(super) notice: unsafe fn(Node<'gc>, &Mutation<'gc>, Notice<'gc>) -> Option<Node<'gc>>,
    pub(super) endings: Endings<'gc>,
    pub(super) title: unsafe fn(Node<'gc>) -> Title,
}

type Endings<'gc> =
    unsafe fn(Node<'gc>, &Mutation<'gc>, Option<Gc<'gc, Identity>>) -> Option<AnyGc<'gc>>;

/// Something that the graph tells a node's body.
#[derive(Clone, Copy, Debug)]
pub enum Notice<'gc> {
    /// The source of this link may have changed.
    Stale(Link<'gc>),
    /// The program has just written to this source.
    Edited(Node<'gc>),
    /// Its turn in the queue has come.
    Due,
    /// It is stale, and may hold objects that its sources no longer do.
    Removed,
    /// The graph asks for the node itself, if `Removed` could make it drop anything.
    HoldsObjects,
    /// The graph asks for the deferred effect that made it, if any did.
    Maker,
    /// A listener depends on it, and the graph asks for the sources of its tagged links.
    Listened,
    /// It was released during a run that has now panicked.
    FailedAfterRelease,
    /// A binding asks a path for a node that stands for where it leads now.
    Bookmark,
    /// Such a node is to have its path lead there again for a moment, or to end that moment.
    Revisit(bool),
}

/// What messages call a node.
#[derive(Clone, Copy, Debug)]
pub struct Title {
    /// What it is, such as "effect".
    pub kind: &'static str,
    /// Which one it is.
    pub name: Option<&'static str>,
    /// The line to show, if not the one that made the node.
    pub site: Option<&'static Location<'static>>,
    /// The line that last wrote to it.
    pub written_at: Option<&'static Location<'static>>,
}

impl Title {
    /// A title with nothing but a kind.
    pub const fn of(kind: &'static str) -> Self {
        Self { kind, name: None, site: None, written_at: None }
    }
}

impl<'gc> Node<'gc> {
    /// Calls its [`Body::run`](super::Body::run).
    #[inline(always)]
    pub fn run(self, mc: &Mutation<'gc>) {
        // SAFETY: I17. The calls were made for this node's body.
        unsafe { (self.calls.as_ref().run)(self, mc) }
    }

    /// Calls its [`Body::notice`](super::Body::notice).
    #[inline]
    pub fn notice(self, mc: &Mutation<'gc>, notice: Notice<'gc>) -> Option<Self> {
        // SAFETY: I17. As in `run`.
        unsafe { (self.calls.as_ref().notice)(self, mc, notice) }
    }

    /// Calls its [`Body::endings`](super::Body::endings).
    pub fn endings(
        self,
        mc: &Mutation<'gc>,
        owner: Option<Gc<'gc, Identity>>,
    ) -> Option<AnyGc<'gc>> {
        // SAFETY: I17. As in `run`.
        unsafe { (self.calls.as_ref().endings)(self, mc, owner) }
    }

    /// Its body's title, under the name that the node was given, if any.
    pub fn title(self) -> Title {
        // SAFETY: I17. As in `run`.
        let title = unsafe { (self.calls.as_ref().title)(self) };
        let name = self.annex_head().and_then(|annex| annex.name.get()).or(title.name);
        Title { name, site: title.site.or(Some(self.site())), ..title }
    }

    /// The node as an object, to be a key or to be held weakly.
    #[inline]
    pub fn identity(self) -> Gc<'gc, Identity> {
        identity(self.0)
    }

    /// A handle that does not keep it alive.
    #[track_caller]
    pub fn downgrade(self, mc: &Mutation<'gc>) -> WeakNode<'gc> {
        WeakNode(mc.downgrade_long(self.0))
    }

    /// Where it lies, which no other live node shares.
    #[inline]
    pub fn address(self) -> usize {
        self.0.object().addr()
    }

    /// Whether any of `flags` is set.
    #[inline(always)]
    pub fn has(self, flags: u16) -> bool {
        self.flags.get() & flags != 0
    }

    /// Sets `flags`.
    #[inline(always)]
    pub fn set(self, flags: u16) {
        self.flags.set(self.flags.get() | flags);
    }

    /// Clears `flags`.
    #[inline(always)]
    pub fn clear(self, flags: u16) {
        self.flags.set(self.flags.get() & !flags);
    }

    /// The link to the first source that its last run read.
    #[inline(always)]
    pub fn first_source(self) -> Option<Link<'gc>> {
        self.sources.get()
    }

    /// The links to its sources, in the order in which they were read.
    pub fn sources(self) -> impl Iterator<Item = Link<'gc>> {
        std::iter::successors(self.first_source(), |link| link.next_source())
    }

    /// Drops all its sources.
    pub fn drop_sources(self, mc: &Mutation<'gc>) {
        Link::cancel_chain(mc, self.sources.take());
    }

    /// The write barrier of `sources` and `origin`.
    #[inline]
    pub(super) fn before_write(self, mc: &Mutation<'gc>) {
        if self.is_traced.replace(false) {
            mc.remember(self.0.object(), 0);
        }
    }
}

impl<'gc> Head<'gc> {
    /// The line that made the node.
    pub fn site(&self) -> &'static Location<'static> {
        // SAFETY: I17. With no annex, the origin is a site.
        self.annex_head().map_or_else(|| unsafe { self.origin.get().site }, |annex| annex.site)
    }

    #[inline]
    pub(super) fn annex_head(&self) -> Option<Gc<'gc, AnnexHead>> {
        // SAFETY: I17. The flag says which field was written.
        self.has_annex.get().then(|| unsafe { self.origin.get().annex })
    }

    /// Shows the pointers that keep objects alive.
    pub(super) fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        self.is_traced.set(true);
        tracer.made_at(self.site());
        labelled(tracer, Label::Field("sources"), &self.sources.get());
        self.annex_head().trace(tracer);
    }
}

impl<'gc> Deref for Node<'gc> {
    type Target = Head<'gc>;

    #[inline(always)]
    fn deref(&self) -> &Head<'gc> {
        &self.0
    }
}

impl PartialEq for Node<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        Gc::ptr_eq(self.0, other.0)
    }
}

impl Eq for Node<'_> {}

impl Hash for Node<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Node").field(&self.title()).finish()
    }
}
