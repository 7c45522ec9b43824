//! A node: the graph's bookkeeping, followed by a body that gives it a purpose.

use std::cell::Cell;
use std::fmt;
use std::panic::Location;

use crate::{Gc, GcRefCell, Local, Mutation, Trace, unsize};
use ephemeron_gc::internal::LazyArray;

use super::{Edge, Graph};

pub(super) const CHECK: u8 = 1;
pub(super) const NOTIFIED: u8 = 1 << 1;
pub(super) const DIRTY: u8 = 1 << 2;
pub(super) const ACTIVE: u8 = 1 << 3;
pub(super) const RELEASED: u8 = 1 << 4;

pub(crate) type Site = &'static Location<'static>;
pub(crate) type AnyNode<'gc> = Gc<'gc, Node<'gc, dyn Behavior<'gc> + 'gc>>;

/// What a push does when it reaches a node.
#[derive(Clone, Copy, PartialEq, Eq, Trace)]
pub(crate) enum Kind {
    /// It has no sources, so none does.
    Source,
    /// It goes on to the node's readers.
    Derived,
    /// It queues the node.
    Effect,
    /// As for an effect, but its turn begins with [`Behavior::is_wanted`].
    Announcer,
    /// It calls [`Behavior::on_stale`].
    Observer,
    /// As for an observer, but the node runs itself when it is [queued](Graph::enqueue).
    Deferred,
}

/// The part of a node that the graph does not understand.
pub(crate) trait Behavior<'gc> {
    /// How messages name it.
    fn describe(&self) -> Description;

    /// Brings it up to date, and says whether that changed it. What it reads becomes its sources.
    fn update(&self, _: &Mutation<'gc>) -> bool {
        false
    }

    /// [`update`](Self::update), for a body that manages its node's version.
    fn run(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>) {
        if self.update(mc) {
            node.advance();
        }
    }

    /// Tells an observer that what it read may have changed. It returns a node that must then run.
    /// This is the middle of a push: it must not call user code or use the graph.
    fn on_stale(&self, _: &Mutation<'gc>) -> Option<AnyNode<'gc>> {
        None
    }

    /// Whether an announcer still has listeners. Closing an owner tells no array, so this is asked
    /// before anything is evaluated on their behalf.
    fn is_wanted(&self, _: &Mutation<'gc>) -> bool {
        true
    }

    /// Drops what it kept for the length of an update, and says whether it could. If not, it is
    /// asked again after the next. See [`Graph::settle_later`].
    fn settle(&self, _: &Mutation<'gc>) -> bool {
        true
    }

    /// Its list of clean-ups, if it is an effect that takes them.
    fn cleanups(&self) -> Option<&crate::reactive::cleanup::Cleanups<'gc>> {
        None
    }
}

#[derive(Trace)]
#[trace(role = of::<B>())]
pub(crate) struct Node<'gc, B: ?Sized> {
    pub(crate) graph: Gc<'gc, Graph<'gc>>,
    pub(crate) kind: Kind,
    pub(super) flags: Cell<u8>,
    /// The source being checked, or the one that its run is expected to read next.
    pub(super) cursor: Cell<u32>,
    /// The source whose change led to its last run.
    pub(super) cause: Cell<u32>,
    /// Two equal versions of one node stand for equal values.
    pub(crate) version: Cell<u64>,
    /// The last run that read it, which need not record it twice.
    pub(super) read_in: Cell<u64>,
    pub(super) sources: GcRefCell<'gc, Vec<Edge<'gc>>>,
    pub(super) readers: LazyArray<'gc, Node<'gc, dyn Behavior<'gc> + 'gc>, (), Local>,
    #[trace(flatten)]
    pub(crate) body: B,
}

impl<'gc, B: Behavior<'gc> + Trace<'gc>> Node<'gc, B> {
    /// A node that has not run.
    #[track_caller]
    pub(crate) fn new(mc: &Mutation<'gc>, kind: Kind, body: B) -> Gc<'gc, Self> {
        Self::new_in(mc, Graph::of(mc), kind, body)
    }

    #[track_caller]
    pub(crate) fn new_in(
        mc: &Mutation<'gc>,
        graph: Gc<'gc, Graph<'gc>>,
        kind: Kind,
        body: B,
    ) -> Gc<'gc, Self> {
        mc.alloc(Self {
            graph,
            kind,
            flags: Cell::new(if kind == Kind::Source { 0 } else { DIRTY }),
            cursor: Cell::new(0),
            cause: Cell::new(u32::MAX),
            version: Cell::new(graph.tick()),
            read_in: Cell::new(0),
            sources: GcRefCell::default(),
            readers: LazyArray::default(),
            body,
        })
    }

    #[inline]
    pub(crate) fn erase(this: Gc<'gc, Self>) -> AnyNode<'gc> {
        unsize!(this => Node<'gc, dyn Behavior<'gc> + 'gc>)
    }
}

impl<'gc, B: ?Sized> Node<'gc, B> {
    #[inline]
    pub(super) fn has(&self, flags: u8) -> bool {
        self.flags.get() & flags != 0
    }

    #[inline]
    pub(super) fn set(&self, flags: u8) {
        self.flags.set(self.flags.get() | flags);
    }

    #[inline]
    pub(super) fn clear(&self, flags: u8) {
        self.flags.set(self.flags.get() & !flags);
    }

    /// Gives it a version that no reader has seen.
    #[inline]
    pub(crate) fn advance(&self) {
        self.version.set(self.graph.tick());
    }

    /// Whether it has run, or is running.
    pub(crate) fn has_run(&self) -> bool {
        !self.has(DIRTY) || !self.sources.borrow().is_empty()
    }

    /// The number of its readers, of which an unreachable one counts until it is collected.
    pub(crate) fn reader_count(&self, mc: &Mutation<'gc>) -> usize {
        self.readers.get(mc).map_or(0, |readers| readers.len(mc))
    }

    /// What its last run read.
    pub(crate) fn sources(&self) -> Vec<AnyNode<'gc>> {
        self.sources.borrow().iter().map(|edge| edge.source).collect()
    }

    /// The source whose change led to its last run. A run reads the same sources as the one before,
    /// up to and including that one, so its position still holds.
    pub(crate) fn cause(&self) -> Option<AnyNode<'gc>> {
        self.sources.borrow().get(self.cause.get() as usize).map(|edge| edge.source)
    }
}

/// A node in a message.
#[derive(Clone, Copy)]
pub(crate) struct Description {
    kind: &'static str,
    name: Option<&'static str>,
    site: Option<Site>,
    pub(super) written_at: Option<Site>,
}

impl Description {
    pub(crate) fn new(kind: &'static str, site: impl Into<Option<Site>>) -> Self {
        Self { kind, name: None, site: site.into(), written_at: None }
    }

    pub(crate) fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    pub(crate) fn of_kind(self, kind: &'static str) -> Self {
        Self { kind, ..self }
    }

    /// Adds the line that last wrote it.
    pub(crate) fn written_at(self, written_at: Option<Site>) -> Self {
        Self { written_at, ..self }
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// A name may be the whole text of an expression.
        const LONGEST_NAME: usize = 72;

        write!(f, "the {}", self.kind)?;
        if let Some(name) = self.name {
            let line = name.split_whitespace().collect::<Vec<_>>().join(" ");
            let shown = line.replace(char::is_control, "\u{fffd}");
            let more = if shown.chars().count() > LONGEST_NAME { ".." } else { "" };
            write!(f, " `{shown:.LONGEST_NAME$}{more}`")?;
        }
        self.site.map_or(Ok(()), |site| write!(f, " ({}:{})", site.file(), site.line()))
    }
}

/// A node that stands for state kept somewhere else.
#[derive(Clone, Copy, Trace)]
pub(crate) struct Source<'gc>(pub(crate) Gc<'gc, Node<'gc, External>>);

#[derive(Trace)]
#[trace(role = Storage("{dependency}"))]
pub(crate) struct External(&'static str);

impl Behavior<'_> for External {
    fn describe(&self) -> Description {
        Description::new(self.0, None)
    }
}

impl<'gc> Source<'gc> {
    /// Messages call it "the `kind`".
    #[track_caller]
    pub(crate) fn new(mc: &Mutation<'gc>, kind: &'static str) -> Self {
        Self(Node::new(mc, Kind::Source, External(kind)))
    }

    /// Makes it a source of the run in progress.
    pub(crate) fn track(self, mc: &Mutation<'gc>) {
        super::track(mc, Node::erase(self.0));
    }

    /// Says that the state has changed. Effects run now, unless a batch is open.
    #[track_caller]
    pub(crate) fn invalidate(self, mc: &Mutation<'gc>) {
        self.0.advance();
        self.0.graph.notify_readers(mc, Node::erase(self.0));
        self.0.graph.finish(mc);
    }
}
