//! Effects: code that runs again when what it read has changed, and what is built on them.

pub(super) mod binding;
pub(super) mod cleanup;
pub(super) mod frame;
mod group;
mod reaction;
mod side;

use std::fmt::{self, Write};

use super::graph::{self, DIRTY, RELEASED, WeakValue};
use super::value::formula::{self, Capturing, Function};
use crate::{Delegate, Gc, Leaf, Mutation, Rootable, Trace, is_closed};
use reaction::{Action, EffectNode, Owned, Places, Timing};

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
        $crate::reactive::__capturing!(
            [$($captures)*],
            $crate::reactive::__new_effect,
            ($mc, $owner),
            |$mc| { $body; },
            ()
        )
    };
}

/// Part of `effect!`.
#[doc(hidden)]
#[inline]
#[track_caller]
pub fn __new_effect<'gc, O: ?Sized, C: Trace<'gc> + Copy>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    captures: C,
    closure: impl Fn(C, &Mutation<'gc>) + 'static,
) -> Effect<'gc> {
    let function = Capturing { captures, closure: Leaf(closure), name: Leaf(|| None) };
    reaction::start(mc, owner, Plain(function), Timing::Immediate)
}

/// Calls `closure` with `owner` now, and again whenever something that it read last time has changed,
/// for as long as `owner` lives.
///
/// The effect does not keep its owner alive, and needs no disposal. [`close`](crate::close) stops it
/// at once; an owner that is merely dropped has its effects run until it is collected. The closure
/// cannot capture a `Gc`: for that, use [`effect!`](super::effect!).
///
/// Effects that are due run in the order in which they were made. An effect, binding, subscription or
/// task that a run makes for `owner` ends before the next run. See [`this_run`](super::this_run).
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
    closure: impl Fn(Gc<'gc, T>, &Mutation<'gc>) + 'static,
) -> Effect<'gc> {
    reaction::start(mc, owner, Plain(formula::bound(owner, closure)), Timing::Immediate)
}

/// Like [`effect`](fn@effect), but every run, the first too, waits for [`flush`](super::flush).
///
/// Use it for drawing: however many changes come between two frames, it runs once.
#[track_caller]
pub fn deferred_effect<'gc, T: Rootable<'gc> + ?Sized>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, T>,
    closure: impl Fn(Gc<'gc, T>, &Mutation<'gc>) + 'static,
) -> Effect<'gc> {
    reaction::start(mc, owner, Plain(formula::bound(owner, closure)), Timing::Deferred)
}

/// The handle of an effect, from [`effect`](fn@effect), [`effect!`](super::effect!) or a binding.
///
/// It is `Copy` and keeps nothing alive. Ignore it unless the effect should end before its owner.
#[derive(Clone, Copy, Trace)]
pub struct Effect<'gc>(WeakValue<'gc, Places, dyn Owned<'gc> + 'gc>);

/// The action of an ordinary effect.
#[derive(Trace)]
struct Plain<F>(#[trace(flatten)] F);

impl<'gc, F: Function<'gc, ()>> Action<'gc> for Plain<F> {
    const KIND: &'static str = "effect";

    #[inline(always)]
    fn run(&self, mc: &Mutation<'gc>) {
        self.0.call(mc);
    }

    fn name(&self) -> Option<&'static str> {
        self.0.name()
    }
}

impl<'gc> Effect<'gc> {
    /// An effect that calls `function`, and keeps it alive, for as long as `owner` lives.
    /// [`effect!`](super::effect!) is shorter.
    #[track_caller]
    pub fn new<T: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, T>,
        function: Delegate<'gc, ()>,
    ) -> Self {
        reaction::start(mc, owner, Plain(formula::single_callee(mc, function)), Timing::Immediate)
    }

    /// Like [`new`](Self::new), for an effect that waits for frames, as a [`deferred_effect`] does.
    #[track_caller]
    pub fn deferred<T: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, T>,
        function: Delegate<'gc, ()>,
    ) -> Self {
        reaction::start(mc, owner, Plain(formula::single_callee(mc, function)), Timing::Deferred)
    }

    /// Gives it a name for messages.
    pub fn named(self, mc: &Mutation<'gc>, name: &'static str) -> Self {
        if let Some(node) = self.node(mc) {
            node.set_name(name);
        }
        self
    }

    /// Ends it, even if it is waiting for its turn, and runs its clean-ups. Ending it twice is harmless.
    pub fn stop(self, mc: &Mutation<'gc>) {
        if let Some(node) = self.node(mc) {
            reaction::stop(mc, node);
        }
    }

    /// Whether it has been neither stopped, closed nor collected.
    pub fn is_active(self, mc: &Mutation<'gc>) -> bool {
        self.node(mc).is_some_and(|node| !is_closed(mc, node.body().owner()))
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
        let Some(node) = self.node(mc).map(EffectNode::node) else {
            return String::from("the effect has ended");
        };
        let (effect, causes) = (graph::describe(node), graph::why(node));
        let mut text = if node.has(DIRTY) && node.first_source().is_none() {
            format!("{effect} has not run yet")
        } else if causes.is_empty() {
            format!("{effect} ran because it was new")
        } else {
            format!("{effect} last ran{causes}")
        };
        for link in node.sources() {
            _ = write!(text, "\nIt reads {}.", graph::describe(link.source()));
        }
        text
    }

    /// The effect, unless it has ended.
    fn node(self, mc: &Mutation<'gc>) -> Option<EffectNode<'gc>> {
        self.0.upgrade(mc).filter(|node| !node.node().has(RELEASED))
    }
}

impl fmt::Debug for Effect<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Effect").finish_non_exhaustive()
    }
}
