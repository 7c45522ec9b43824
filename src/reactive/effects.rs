//! Code that runs again when what it read has changed.

use std::cell::Cell;
use std::fmt::{self, Write};

use crate::{Delegate, Gc, GcCell, GcWeak, Local, Mutation, Rootable, Trace};
use ephemeron_gc::internal::{self, Callee, Identity, MadeAt};

use super::cleanup::Cleanups;
use super::frame::Frame;
use super::graph::{self, AnyNode, Behavior, Description, Kind, Node};
use crate::is_closed;
use ephemeron_gc::internal::graph::Probe;
use ephemeron_weak::internal::CleanUp;
use ephemeron_weak::internal::note_effect_run;

/// Makes an [`Effect`](crate::reactive::Effect) from an owner, the heap pointers that it captures,
/// listed as for [`closure!`](crate::closure), and an expression.
///
/// It lasts as long as the owner, which may be among the captures.
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
/// use std::cell::Cell;
///
/// Heap::new().mutate(|mc| {
///     let (volume, slider) = (Property::new(mc, 3), mc.alloc(Cell::new(0)));
///     effect!(mc, slider, [volume, slider], slider.set(volume.get(mc)));
///     volume.set(mc, 7);
///     assert_eq!(slider.get(), 7);
/// });
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __effect {
    ($mc:ident, $owner:expr, [$($captures:tt)*], $body:expr $(,)?) => {
        $crate::reactive::Effect::new(
            $mc,
            $owner,
            $crate::reactive::__closure!($mc, [$($captures)*], |$mc, _: &()| {
                let _ = $mc;
                $body;
            }),
        )
    };
}

/// Calls `lambda` with `owner` now, and again whenever something that it read last time has changed,
/// for as long as `owner` lives.
///
/// The effect does not keep its owner alive, and needs no disposal. [`close`](crate::close) stops it
/// at once; an owner that is merely dropped has its effects run until it is collected. The lambda
/// cannot capture a `Gc`: for that, use [`effect!`](super::effect!).
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
/// use std::cell::RefCell;
///
/// #[derive(Trace)]
/// struct Tab<'gc> { title: Property<'gc, String>, label: RefCell<String> }
///
/// Heap::new().mutate(|mc| {
///     let tab = mc.alloc(Tab { title: Property::new(mc, "Inbox".into()), label: RefCell::default() });
///     effect(mc, tab, |tab, mc| *tab.label.borrow_mut() = tab.title.get(mc));
///     tab.title.set(mc, "Drafts".into());
///     assert_eq!(*tab.label.borrow(), "Drafts");
/// });
/// ```
///
/// # Panics
///
/// If the first run does. The effect stays, and runs again when what it had read changes.
#[track_caller]
pub fn effect<'gc, T: Rootable<'gc> + ?Sized>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, T>,
    lambda: impl Fn(Gc<'gc, T>, &Mutation<'gc>) + 'static,
) -> Effect<'gc> {
    Reaction::on(mc, owner, lambda).start(mc, Kind::Effect)
}

/// Like [`effect`](fn@effect), but every run, the first too, waits for [`flush`](super::flush).
///
/// Use it for drawing: however many changes come between two frames, it runs once.
#[track_caller]
pub fn deferred_effect<'gc, T: Rootable<'gc> + ?Sized>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, T>,
    lambda: impl Fn(Gc<'gc, T>, &Mutation<'gc>) + 'static,
) -> Effect<'gc> {
    Reaction::on(mc, owner, lambda).start(mc, Kind::Deferred)
}

/// The handle of an effect, from [`effect`](fn@effect), [`effect!`](super::effect!) or a binding.
///
/// It is `Copy` and keeps nothing alive. Ignore it unless the effect should end before its owner.
#[derive(Clone, Copy, Trace)]
pub struct Effect<'gc>(GcWeak<'gc, Node<'gc, Reaction<'gc>>>);

#[derive(Trace)]
#[trace(role = Effect)]
pub(super) struct Reaction<'gc> {
    owner: Gc<'gc, Identity>,
    function: Callee<'gc, (), (), Local>,
    cleanups: Cleanups<'gc>,
    /// What keeps it for its owner, until it is stopped.
    tie: Cell<Option<CleanUp>>,
    /// Its own handle, if it waits for frames.
    deferred: GcCell<'gc, Option<Effect<'gc>>>,
    kind: &'static str,
    name: Cell<Option<&'static str>>,
    made_at: MadeAt,
}

type ReactionNode<'gc> = Gc<'gc, Node<'gc, Reaction<'gc>>>;

impl<'gc> Effect<'gc> {
    /// An effect that calls `function`, and keeps it alive, for as long as `owner` lives.
    /// [`effect!`](super::effect!) is shorter.
    #[track_caller]
    pub fn new<T: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, T>,
        function: Delegate<'gc, ()>,
    ) -> Self {
        Reaction::new(mc, "effect", owner, function).start(mc, Kind::Effect)
    }

    /// Like [`new`](Self::new), for an effect that waits for frames, as a [`deferred_effect`] does.
    #[track_caller]
    pub fn deferred<T: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, T>,
        function: Delegate<'gc, ()>,
    ) -> Self {
        Reaction::new(mc, "effect", owner, function).start(mc, Kind::Deferred)
    }

    /// Gives it a name for messages.
    pub fn named(self, mc: &Mutation<'gc>, name: &'static str) -> Self {
        if let Some(node) = self.node(mc) {
            node.body.name.set(Some(name));
        }
        self
    }

    /// Ends it, even if it is waiting for its turn, and runs its clean-ups. Ending it twice is harmless.
    pub fn stop(self, mc: &Mutation<'gc>) {
        if let Some(node) = self.node(mc) {
            Reaction::stop(node, mc, &());
        }
    }

    /// Whether it has been neither stopped, closed nor collected.
    pub fn is_active(self, mc: &Mutation<'gc>) -> bool {
        self.node(mc).is_some()
    }

    /// Says why it last ran and what it reads, for a person who is debugging. The wording may change.
    ///
    /// ```text
    /// the effect (src/tab.rs:31) last ran
    ///   because the computed value `unread.get(mc) > 0` (src/inbox.rs:18) changed
    ///   because the property `unread` (src/inbox.rs:17) changed, last at src/sync.rs:52
    /// It reads the computed value `unread.get(mc) > 0` (src/inbox.rs:18).
    /// ```
    pub fn why(self, mc: &Mutation<'gc>) -> String {
        let Some(node) = self.node(mc) else { return String::from("the effect has ended") };
        let (causes, sources) = (graph::why(Node::erase(node)), node.sources());
        let mut text = match (node.has_run(), causes.is_empty()) {
            (false, _) => format!("{} has not run yet", node.body.describe()),
            (true, true) => format!("{} ran because it was new", node.body.describe()),
            (true, false) => format!("{} last ran{causes}", node.body.describe()),
        };
        for source in sources {
            _ = write!(text, "\nIt reads {}.", source.body.describe());
        }
        text
    }

    /// The effect, unless it has ended.
    pub(super) fn node(self, mc: &Mutation<'gc>) -> Option<ReactionNode<'gc>> {
        self.0.upgrade(mc).filter(|node| node.body.tie.get().is_some())
    }
}

impl<'gc> Reaction<'gc> {
    /// Messages call it "the `kind`".
    #[track_caller]
    pub(super) fn new<T: ?Sized>(
        mc: &Mutation<'gc>,
        kind: &'static str,
        owner: Gc<'gc, T>,
        function: Delegate<'gc, ()>,
    ) -> Self {
        Self::from_callee(kind, owner, super::single_callee(mc, function))
    }

    #[track_caller]
    fn on<T: Rootable<'gc> + ?Sized, F: Fn(Gc<'gc, T>, &Mutation<'gc>) + 'static>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, T>,
        lambda: F,
    ) -> Self {
        let name = super::function_name(&lambda);
        let function = Callee::bound(mc, owner, move |owner, mc, ()| lambda(owner, mc));
        Self { name: Cell::new(name), ..Self::from_callee("effect", owner, function) }
    }

    #[track_caller]
    fn from_callee<T: ?Sized>(
        kind: &'static str,
        owner: Gc<'gc, T>,
        function: Callee<'gc, (), (), Local>,
    ) -> Self {
        Self {
            owner: internal::identity(owner),
            function,
            cleanups: Cleanups::default(),
            tie: Cell::new(None),
            deferred: GcCell::new(None),
            kind,
            name: Cell::new(None),
            made_at: MadeAt::caller(),
        }
    }

    #[track_caller]
    pub(super) fn start(self, mc: &Mutation<'gc>, kind: Kind) -> Effect<'gc> {
        let this = Node::new(mc, kind, self);
        let (effect, node) = (Effect(mc.downgrade(this)), Node::erase(this));
        let stop = Callee::opaque::<Effect<'static>, _, _>(this, Self::stop);
        if is_closed(mc, this.body.owner) {
            return effect;
        }
        this.body.tie.set(Some(CleanUp::register(mc, this.body.owner, stop)));
        if kind == Kind::Deferred {
            this.body.deferred.set(mc, Some(effect));
            Frame::prepare(mc);
            node.graph.force(mc, node);
            node.graph.finish(mc);
        } else {
            graph::refresh(mc, node);
        }
        effect
    }

    fn stop(this: ReactionNode<'gc>, mc: &Mutation<'gc>, (): &()) {
        let Some(tie) = this.body.tie.take() else { return };
        tie.withdraw(mc);
        graph::release(mc, Node::erase(this));
        this.graph.batch(mc, || this.body.cleanups.run(mc, &this.graph));
    }

    /// A closed owner's hooks run one by one, and an earlier one may have woken this effect.
    #[inline]
    fn may_run(&self, mc: &Mutation<'gc>) -> bool {
        self.tie.get().is_some() && !is_closed(mc, self.owner)
    }
}

impl<'gc> Behavior<'gc> for Reaction<'gc> {
    fn describe(&self) -> Description {
        let description = Description::new(self.kind, self.made_at.0);
        self.name.get().map_or(description, |name| description.named(name))
    }

    fn run(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>) {
        if !self.cleanups.is_empty() {
            self.cleanups.run(mc, &node.graph);
        }
        if self.may_run(mc) {
            if internal::graph::is_on(mc, Probe::Deliveries) {
                note_effect_run(mc, self.owner, self.kind, self.made_at.0);
            }
            self.function.call(mc, &());
        }
        if self.tie.get().is_none() {
            // It was stopped in the middle of this run.
            self.cleanups.run(mc, &node.graph);
        }
    }

    fn on_stale(&self, mc: &Mutation<'gc>) -> Option<AnyNode<'gc>> {
        Frame::add(mc, self.deferred.get()?)
    }

    fn cleanups(&self) -> Option<&Cleanups<'gc>> {
        Some(&self.cleanups)
    }
}

impl fmt::Debug for Effect<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Effect").finish_non_exhaustive()
    }
}
