//! The effects of one owner, which live as long as it does and stop when it is closed.

use std::cell::{Cell, RefCell};
use std::collections::BinaryHeap;

use ephemeron_gc::internal::{
    self, Admitted, Callee, EphemeronArray, FirstPanic, Identity, LazyArray, Retention,
};
use ephemeron_weak::internal::{CleanUp, as_clean_up, is_closing_in_pieces};

use super::reaction::{self, EffectNode};
use crate::reactive::graph;
use crate::{Gc, GcVec, Local, Mutation, Trace};

/// It is the target of one hook of its owner's, so an effect costs the owner's tables nothing.
#[derive(Trace)]
#[trace(role = Members)]
pub(super) struct Group<'gc> {
    owner: Gc<'gc, Identity>,
    #[trace(flatten)]
    effects: GcVec<'gc, EffectNode<'gc>>,
    /// It is `None` once the group has ended.
    hook: Cell<Option<CleanUp>>,
}

/// Each owner's group.
#[derive(Trace, Default)]
#[trace(role = Index)]
struct Groups<'gc>(LazyArray<'gc, Identity, Gc<'gc, Group<'gc>>, Local>);

impl<'gc> Group<'gc> {
    /// Keeps `effect` for `owner`, which is open, and returns its position.
    #[track_caller]
    pub(super) fn add(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, Identity>,
        effect: EffectNode<'gc>,
    ) -> u32 {
        let group = match Self::find(mc, owner) {
            Some(group) => group,
            None => Self::new(mc, owner),
        };
        mc.graph().latest_group.set(Some(Gc::erase(group)));
        let position = u32::try_from(group.effects.len()).expect("an owner has under 2^32 effects");
        group.effects.push(mc, effect);
        position
    }

    /// Lets go of `effect`, unless its group has ended.
    pub(super) fn remove(mc: &Mutation<'gc>, owner: Gc<'gc, Identity>, effect: EffectNode<'gc>) {
        let Some(group) = Self::find(mc, owner) else { return };
        let position = reaction::places(effect).in_group;
        let last = group.effects.pop(mc).expect("a group has all its owner's effects");
        if last.node() != effect.node() {
            group.effects.replace(mc, position as usize, last);
            reaction::move_in_group(mc, last, position);
        } else if group.effects.is_empty() {
            group.end(mc).inspect(|hook| _ = hook.withdraw(mc));
        }
    }

    #[inline]
    fn find(mc: &Mutation<'gc>, owner: Gc<'gc, Identity>) -> Option<Gc<'gc, Self>> {
        let latest = mc.graph().latest_group.get().and_then(|it| it.downcast::<Self>(mc).ok());
        let latest = latest.filter(|it| Gc::ptr_eq(it.owner, owner) && it.hook.get().is_some());
        latest.or_else(|| Self::table(mc).get(mc, owner))
    }

    #[track_caller]
    fn new(mc: &Mutation<'gc>, owner: Gc<'gc, Identity>) -> Gc<'gc, Self> {
        let group = mc.alloc(Self { owner, effects: GcVec::new(), hook: Cell::new(None) });
        let hook = Callee::opaque::<super::Effect<'static>, _, _>(group, Self::close);
        // The two entries are of no use apart, so the second does not stop at the heap's limit.
        group.hook.set(Some(CleanUp::register(mc, owner, hook)));
        let push = || Self::table(mc).write(mc, |groups| groups.push(Some(owner), group));
        internal::without_limit(mc, push);
        group
    }

    fn close(this: Gc<'gc, Self>, mc: &Mutation<'gc>, (): &()) {
        this.end(mc);
        let closing = Closing { group: this, seen: Cell::new(0), unfinished: RefCell::default() };
        if closing.look_at_effects(mc) {
            let closing = internal::without_limit(mc, || mc.alloc(closing));
            Closing::put_off(closing, mc);
            closing.clean_up(mc);
        } else {
            closing.clean_up(mc);
        }
    }

    fn end(&self, mc: &Mutation<'gc>) -> Option<CleanUp> {
        Self::table(mc).write(mc, |groups| groups.remove_newest(self.owner));
        self.hook.take()
    }

    fn table(mc: &Mutation<'gc>) -> EphemeronArray<'gc, Identity, Gc<'gc, Self>, Local> {
        let make = || EphemeronArray::new(mc, Retention::UntilFreed, Admitted::checked(), None);
        internal::without_limit(mc, || mc.singleton::<Groups<'gc>>().0.get_or_init(mc, make))
    }
}

/// What is left of ending a group's effects, whose clean-ups run newest effect first.
///
/// A dead owner may have a million, so they end in pieces, and the program may run between any two. An
/// effect with clean-ups then listens until its turn. If it is woken sooner it is cleaned up at once, so
/// that what its last run made never sees the change.
#[derive(Trace)]
#[trace(role = Index)]
struct Closing<'gc> {
    group: Gc<'gc, Group<'gc>>,
    seen: Cell<usize>,
    /// The ranks and positions of the effects that have clean-ups. A heap needs no long sort.
    #[trace(skip)]
    unfinished: RefCell<BinaryHeap<(u64, u32)>>,
}

/// How many effects one piece looks at, and how many it cleans up.
const PIECE: usize = if cfg!(any(miri, fuzzing)) { 2 } else { 8 };

fn piece() -> usize {
    if is_closing_in_pieces() { PIECE } else { usize::MAX }
}

impl<'gc> Closing<'gc> {
    /// Sets aside those that have clean-ups, and stops the rest. Says whether to put off what is left.
    fn look_at_effects(&self, mc: &Mutation<'gc>) -> bool {
        let (effects, most) = (self.group.effects.borrow(), piece());
        let mut unfinished = self.unfinished.borrow_mut();
        for position in (self.seen.get()..effects.len()).take(most) {
            let (node, has_endings) =
                (effects[position].node(), reaction::has_endings(effects[position]));
            if has_endings {
                // Growing later would copy them all in one piece.
                unfinished.reserve(effects.len() - position);
                unfinished.push((node.version.get(), position as u32));
            }
            if !has_endings || effects.len() <= most {
                graph::release(mc, node);
            }
            self.seen.set(position + 1);
        }
        most == PIECE && (self.seen.get() < effects.len() || unfinished.len() > 1)
    }

    /// This comes before any clean-up, so that one which closes an ancestor finds what is left.
    fn put_off(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
        let go_on = |this: Gc<'gc, Self>, mc: &Mutation<'gc>, (): &()| {
            if this.look_at_effects(mc) {
                Self::put_off(this, mc);
            }
            this.clean_up(mc);
        };
        let rest = Callee::opaque::<super::Effect<'static>, _, _>(this, go_on);
        CleanUp::put_off(mc, this.group.owner, rest);
    }

    fn clean_up(&self, mc: &Mutation<'gc>) {
        let effects = &self.group.effects;
        if self.seen.get() < effects.len() || self.unfinished.borrow().is_empty() {
            return;
        }
        graph::batch(mc, || {
            let (newest, mut panic) =
                (|| self.unfinished.borrow_mut().pop(), FirstPanic::default());
            for (_, position) in std::iter::from_fn(newest).take(piece()) {
                let effect = effects.borrow()[position as usize];
                graph::release(mc, effect.node());
                as_clean_up(|| panic.catch(|| reaction::run_endings(mc, effect)));
            }
            panic.resume();
        });
    }
}
