//! The effects of one owner, which live as long as it does and stop when it is closed.

use std::cell::Cell;
use std::collections::BinaryHeap;

use ephemeron_gc::internal::{
    self, Admitted, Callee, EphemeronArray, FirstPanic, Identity, LazyArray, Retention,
};
use ephemeron_weak::internal::{CleanUp, as_clean_up};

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

    /// Stops every effect, and then runs their clean-ups, those of the newest effect first.
    fn close(this: Gc<'gc, Self>, mc: &Mutation<'gc>, (): &()) {
        this.end(mc);
        let mut unfinished = Vec::new();
        for &effect in this.effects.borrow().iter() {
            graph::release(mc, effect.node());
            unfinished.extend(Some(effect).filter(|&effect| reaction::has_endings(effect)));
        }
        if !unfinished.is_empty() {
            // A heap is far less code than a sort, and the queue of effects has one like it.
            let mut newest = BinaryHeap::new();
            for (index, effect) in (0_u32..).zip(&unfinished) {
                newest.push((effect.node().version.get(), index));
            }
            graph::batch(mc, || {
                let mut panic = FirstPanic::default();
                while let Some((_, index)) = newest.pop() {
                    let effect = unfinished[index as usize];
                    as_clean_up(|| panic.catch(|| reaction::run_endings(mc, effect)));
                }
                panic.resume();
            });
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
