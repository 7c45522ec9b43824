//! Delegates and events, and the calls that each delivery owes.

use std::collections::VecDeque;

use super::api::*;
use super::model::{Call, Id, Listener, MANAGED, STRONG, WEAK};
use super::node::{Node, Planned, Ref, planned_panic};
use super::{World, panics};

const DEEPEST: usize = 3;

#[derive(Clone, Copy, Debug)]
enum Turn {
    Entry(Call),
    Listener(Listener),
    /// The weak listeners that the source has when this turn comes.
    WeakGroup,
}

pub struct Delivery {
    source: Id,
    turns: VecDeque<Turn>,
    panics: usize,
}

impl World {
    /// Every handler's body: checks that it is the one due, and perhaps re-enters.
    pub fn called(&self, mc: &Mutation<'_>, call: Call) {
        assert_eq!(Some(call), self.next_call(), "the wrong handler was called");
        self.tally.borrow_mut().calls += 1;
        let (source, depth) = {
            let deliveries = self.deliveries.borrow();
            (deliveries.last().unwrap().source, deliveries.len())
        };
        // In a long list, few handlers spend the program's bytes.
        if depth > DEEPEST || self.deliveries.borrow()[depth - 1].turns.len() % 64 > 5 {
            return;
        }
        match self.below(16) {
            0..9 => {}
            9 => self.operate(mc),
            10 => {
                self.deliveries.borrow_mut()[depth - 1].panics += 1;
                planned_panic();
            }
            _ => {
                let source = self.node(mc, source);
                let other = self.any_owner(mc, source).unwrap_or(source);
                self.one_of(&self.menu)(self, mc, source, other);
            }
        }
    }

    fn next_call(&self) -> Option<Call> {
        let mut deliveries = self.deliveries.borrow_mut();
        let Delivery { source, turns, .. } = deliveries.last_mut()?;
        loop {
            match turns.pop_front()? {
                Turn::Entry(call) | Turn::Listener(Listener { call, .. }) => return Some(call),
                Turn::WeakGroup => {
                    let group = &self.object(*source).lists[WEAK];
                    group.iter().rev().for_each(|&l| turns.push_front(Turn::Listener(l)));
                }
            }
        }
    }

    /// Expects `turns` from `deliver`, which returns how many panics it isolated.
    fn deliver(&self, source: Id, turns: VecDeque<Turn>, deliver: impl FnOnce() -> usize) {
        self.deliveries.borrow_mut().push(Delivery { source, turns, panics: 0 });
        let mut isolated = 0;
        let has_panicked = panics(|| isolated = deliver());
        assert!(has_panicked || self.next_call().is_none(), "a handler of {source} was left out");
        let delivery = self.deliveries.borrow_mut().pop().unwrap();
        assert_eq!(delivery.panics, isolated + usize::from(has_panicked));
    }

    pub fn invoke<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>, _: Ref<'gc>) {
        let Some(delegate) = node.delegate.get() else { return };
        let turns = self.object(node.id).delegate.iter().copied().map(Turn::Entry).collect();
        self.deliver(node.id, turns, || {
            delegate.invoke(mc, &());
            0
        });
    }

    pub fn raise<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>, _: Ref<'gc>) {
        let (event, list) =
            if self.one_in(3) { (&node.managed, MANAGED) } else { (&node.event, STRONG) };
        let object = self.object(node.id);
        let mut turns = VecDeque::from_iter(object.lists[list].iter().copied().map(Turn::Listener));
        if list == STRONG && !object.lists[WEAK].is_empty() {
            let place = object.lists[STRONG].partition_point(|l| l.serial < object.weak_since);
            turns.insert(place, Turn::WeakGroup);
        }
        drop(object);
        self.deliver(node.id, turns, || {
            if list == MANAGED || self.one_in(2) {
                event.raise(mc, &());
                return 0;
            }
            let caught = event.raise_isolated(mc, &()).into_iter().map(|p| p.into_payload());
            caught.inspect(|payload| assert!(payload.is::<Planned>(), "a handler failed")).count()
        });
    }

    fn handler<'gc>(&self, mc: &Mutation<'gc>, target: Ref<'gc>) -> (Delegate<'gc, ()>, Call) {
        let tag = self.number();
        match self.below(6) {
            0 => (Delegate::new(mc, target, Node::on_event), Call::Method(target.id)),
            1 => (Delegate::bound(mc, target, lambda(tag)), Call::Lambda(tag, target.id)),
            2 => (Delegate::from_fn(mc, on_static_event), Call::Static),
            _ => {
                let other = self.pick(mc);
                let closure = closure!(mc, [target, other], |mc, _: &()| {
                    World::current().called(mc, Call::Closure(tag, target.id, other.id));
                });
                (closure, Call::Closure(tag, target.id, other.id))
            }
        }
    }

    pub fn change_delegate<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>, other: Ref<'gc>) {
        let (old, mut calls) = (node.delegate.get(), self.object(node.id).delegate.clone());
        let new = match self.below(5) {
            _ if calls.len() > 40 => {
                calls.clear();
                None
            }
            0 => {
                let last = calls.iter().rposition(|&call| call == Call::Method(other.id));
                last.map(|index| calls.remove(index));
                old.and_then(|old| old.remove(mc, Delegate::new(mc, other, Node::on_event)))
            }
            1 | 2 => {
                let other = self.one_of(&[other, node]);
                calls.extend(&self.object(other.id).delegate);
                old.map(|old| old.combine(mc, other.delegate.get())).or(other.delegate.get())
            }
            _ => {
                let (handler, call) = self.handler(mc, other);
                calls.insert(0, call);
                Some(handler.combine(mc, old))
            }
        };
        node.delegate.set(mc, new);
        self.object(node.id).delegate = calls;
    }

    pub fn subscribe<'gc>(&self, mc: &Mutation<'gc>, source: Ref<'gc>, owner: Ref<'gc>) {
        let list = self.one_of(&[WEAK, STRONG, WEAK, MANAGED]);
        self.add(mc, source, list, owner, self.below(5));
    }

    pub fn subscribe_many<'gc>(&self, mc: &Mutation<'gc>, source: Ref<'gc>, _: Ref<'gc>) {
        let (list, way) = (self.one_of(&[WEAK, STRONG, WEAK, MANAGED]), self.below(2));
        if self.object(source.id).lists[list].len() < 200 {
            (0..self.bulk()).for_each(|_| self.add(mc, source, list, self.filler(mc), way));
        }
    }

    fn add<'gc>(
        &self,
        mc: &Mutation<'gc>,
        source: Ref<'gc>,
        list: usize,
        owner: Ref<'gc>,
        way: usize,
    ) {
        let object = self.object(source.id);
        // The weak group's turn would depend on whether its dead entries have been removed yet.
        if (list == WEAK && object.lists[WEAK].is_empty() && object.has_dead_listeners)
            && !(object.lists[STRONG].is_empty() && self.deliveries.borrow().is_empty())
        {
            return;
        }
        drop(object);
        let (id, mut calls) = match list {
            STRONG if way == 0 => {
                let id = source.event.add_strong(mc, owner, Node::on_event);
                (id, vec![(Some(owner.id), Call::Method(owner.id))])
            }
            STRONG => {
                let (handler, calls) = self.handlers(mc, owner);
                (source.event.add(mc, handler), by_target(calls))
            }
            WEAK => self.add_weakly(mc, &source.event, owner, way),
            _ => self.add_weakly(mc, &self.manager.get(mc).on(source), owner, way),
        };
        calls.retain(|(owner, _)| !owner.is_some_and(|owner| self.is_closed(owner)));
        let (serial, mut object) = (self.number(), self.object(source.id));
        if list == WEAK && object.lists[WEAK].is_empty() {
            object.weak_since = serial;
        }
        let listeners = calls.into_iter().map(|(owner, call)| Listener { id, serial, owner, call });
        object.lists[list].extend(listeners);
    }

    /// The delegate stored in `node`, or a new one.
    fn handlers<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>) -> (Delegate<'gc, ()>, Vec<Call>) {
        if let Some(stored) = node.delegate.get().filter(|_| self.one_in(2)) {
            return (stored, self.object(node.id).delegate.clone());
        }
        let (handler, call) = self.handler(mc, node);
        (handler, vec![call])
    }

    fn add_weakly<'gc>(
        &self,
        mc: &Mutation<'gc>,
        event: &impl Subscribe<'gc, (), Mode>,
        owner: Ref<'gc>,
        way: usize,
    ) -> (SubscriptionId, Vec<(Option<Id>, Call)>) {
        let tag = self.number();
        let (id, calls) = match way {
            0 => (event.add_weak(mc, owner, Node::on_event), vec![Call::Method(owner.id)]),
            1 => (event.listen(mc, owner, lambda(tag)), vec![Call::Lambda(tag, owner.id)]),
            _ => {
                let target = if self.one_in(2) { self.pick(mc) } else { owner };
                let (handler, calls) = self.handlers(mc, target);
                // A bare closure would follow its closure object, which the model does not have.
                if way == 2 && !calls.iter().any(|call| matches!(call, Call::Closure(..))) {
                    return (event.add_weak_delegate(mc, handler), by_target(calls));
                }
                (event.add_while(mc, owner, handler), calls)
            }
        };
        (id, calls.into_iter().map(|call| (Some(owner.id), call)).collect())
    }

    fn any_listener(&self, source: Id) -> Option<(usize, Listener)> {
        let lists = &self.object(source).lists;
        let index = self.index(lists.iter().map(Vec::len).sum())?;
        (0..3).flat_map(|list| lists[list].iter().map(move |&l| (list, l))).nth(index)
    }

    pub fn any_owner<'gc>(&self, mc: &Mutation<'gc>, source: Ref<'gc>) -> Option<Ref<'gc>> {
        Some(self.node(mc, self.any_listener(source.id)?.1.owner?))
    }

    pub fn unsubscribe<'gc>(&self, mc: &Mutation<'gc>, source: Ref<'gc>, _: Ref<'gc>) {
        let manager = self.manager.get(mc);
        for _ in 0..self.one_of(&[1, 1, 2, 15]) {
            let Some((list, Listener { id, .. })) = self.any_listener(source.id) else { return };
            for is_there in [true, false] {
                let was_removed = match list {
                    MANAGED => manager.on(source).unsubscribe(mc, id),
                    _ => source.event.unsubscribe(mc, id),
                };
                assert_eq!(was_removed, is_there, "unsubscribing from {}", source.id);
            }
            self.object(source.id).lists[list].retain(|listener| listener.id != id);
        }
    }

    pub fn remove_method<'gc>(&self, mc: &Mutation<'gc>, source: Ref<'gc>, other: Ref<'gc>) {
        let (target, list) = (self.any_owner(mc, source).unwrap_or(other), self.below(3));
        let was_removed = match list {
            STRONG => source.event.remove_strong(mc, target, Node::on_event),
            WEAK => source.event.remove_weak(mc, target, Node::on_event),
            _ => self.manager.get(mc).on(source).remove_weak(mc, target, Node::on_event),
        };
        let list = &mut self.object(source.id).lists[list];
        let wanted = (Some(target.id), Call::Method(target.id));
        let last = list.iter().rposition(|listener| (listener.owner, listener.call) == wanted);
        assert_eq!(was_removed, last.map(|index| list.remove(index)).is_some());
    }

    pub fn remove_many<'gc>(&self, mc: &Mutation<'gc>, source: Ref<'gc>, other: Ref<'gc>) {
        let (owner, is_all) = (self.any_owner(mc, source).unwrap_or(other), self.one_in(4));
        let lists = &mut self.object(source.id).lists[..MANAGED];
        let mut listeners = lists.iter().flatten();
        let has_method =
            listeners.any(|it| (it.owner, it.call) == (Some(owner.id), Call::Method(owner.id)));
        assert_eq!(source.event.contains(mc, owner, Node::on_event), has_method);
        let is_removed = |listener: &mut Listener| is_all || listener.owner == Some(owner.id);
        let expected: usize =
            lists.iter_mut().map(|it| it.extract_if(.., is_removed).count()).sum();
        if is_all {
            source.event.clear(mc);
        } else {
            assert_eq!(source.event.remove_owner(mc, owner), expected);
        }
    }

    pub fn disconnect<'gc>(&self, mc: &Mutation<'gc>, source: Ref<'gc>, other: Ref<'gc>) {
        let owner = self.any_owner(mc, source).unwrap_or(other);
        self.end_subscriptions(&[owner.id].into());
        disconnect(mc, owner);
    }

    pub fn guard<'gc>(&self, mc: &Mutation<'gc>, source: Ref<'gc>, _: Ref<'gc>) {
        if let Some((list, Listener { id, .. })) = self.any_listener(source.id) {
            self.guards.borrow_mut().push(match list {
                MANAGED => self.manager.get(mc).on(source).guard(mc, id),
                _ => source.event.guard(mc, id),
            });
        }
        if self.one_in(2) {
            self.drop_guard();
        }
    }

    pub fn drop_guard(&self) {
        if let Some(guard) = self.take_any(&self.guards) {
            self.cancel(|listener| listener.id == guard.id());
        }
    }

    /// Ends subscriptions at once, in deliveries under way too, and counts those in lists.
    pub fn cancel(&self, is_ended: impl Fn(&Listener) -> bool) -> usize {
        for delivery in self.deliveries.borrow_mut().iter_mut() {
            delivery.turns.retain(|turn| !matches!(turn, Turn::Listener(l) if is_ended(l)));
        }
        let mut model = self.model.borrow_mut();
        let lists = model.objects.values_mut().flat_map(|object| &mut object.lists);
        lists.map(|list| list.extract_if(.., |listener| is_ended(listener)).count()).sum()
    }
}

fn on_static_event(mc: &Mutation<'_>, (): &()) {
    World::current().called(mc, Call::Static);
}

fn lambda(tag: u32) -> impl for<'gc> Fn(Ref<'gc>, &Mutation<'gc>, &()) + Send + Sync {
    move |owner, mc, ()| World::current().called(mc, Call::Lambda(tag, owner.id))
}

fn by_target(calls: Vec<Call>) -> Vec<(Option<Id>, Call)> {
    calls.into_iter().map(|call| (call.target(), call)).collect()
}
