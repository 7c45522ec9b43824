//! What a program does to objects inside a scope.

use std::iter::repeat_with;
use std::sync::Arc;

use ephemeron::{AtomicGc, Collection, GcMap, GcVec};

use super::World;
use super::api::*;
use super::choices::Choices;
use super::model::{Id, Object, Weak};
use super::node::{Aligned, Body, Node, Probe, Ref, Tripwire, id_of, letter};

/// Acts on a subject, with another node to store, look up or subscribe.
pub type Operation = for<'gc> fn(&World, &Mutation<'gc>, Ref<'gc>, Ref<'gc>);

const MOST_ROOTS: usize = 10;
/// Past this many nodes, bulk operations reuse them.
const MOST_NODES: usize = 400;

pub fn menu(choices: &mut Choices) -> Vec<Operation> {
    let always: [Operation; 2] = [|world, mc, _, node| world.root(mc, node), World::set_link];
    let optional: [Operation; 32] = [
        World::set_slot,
        World::set_slot,
        World::resize,
        World::move_cell,
        World::set_weak,
        World::watch,
        World::set_finalizer,
        World::add_entry,
        World::add_entry,
        World::remove_entries,
        World::fill_table,
        World::thin_largest_table,
        World::churn_roots,
        World::change_delegate,
        World::invoke,
        World::subscribe,
        World::subscribe,
        World::subscribe_many,
        World::unsubscribe,
        World::remove_method,
        World::disconnect,
        World::guard,
        World::remove_many,
        World::close,
        World::adopt,
        World::adopt,
        World::on_close,
        World::rearrange,
        World::raise,
        World::raise,
        World::nest_scope,
        World::bother_collector,
    ];
    let weighted = |operation| vec![operation; [1, 0, 0, 1, 4][choices.below(5)]];
    optional.into_iter().flat_map(weighted).chain(always).collect()
}

impl World {
    pub fn operate(&self, mc: &Mutation<'_>) {
        if self.marks_concurrently && self.one_in(2) {
            self.mark_concurrently(&mc.heap());
        }
        let (subject, other) = (self.pick(mc), self.pick(mc));
        self.one_of(&self.menu)(self, mc, subject, other);
    }

    /// A rooted, recent, new or arbitrary node.
    pub fn pick<'gc>(&self, mc: &Mutation<'gc>) -> Ref<'gc> {
        let id = {
            let (roots, objects) = (self.roots.borrow(), &self.model.borrow().objects);
            let among = |newest: usize| objects.keys().nth_back(self.index(newest)?).copied();
            match self.below(8) {
                0..2 => self.index(roots.len()).map(|index| roots[index].0),
                2 => self.index(roots.len().min(2)).map(|index| roots[index].0),
                3 => among(objects.len().min(4)),
                4..6 => among(objects.len()),
                _ => None,
            }
        };
        id.map_or_else(|| self.allocate(mc, self.below(18)), |id| self.node(mc, id))
    }

    /// How many nodes a bulk operation takes: at times more than the collector scans at once.
    pub fn bulk(&self) -> usize {
        self.one_of(&[3, 10, 10, 20, 20, 40, 140, 270])
    }

    /// A node for a bulk operation, which costs the program no bytes.
    pub fn filler<'gc>(&self, mc: &Mutation<'gc>) -> Ref<'gc> {
        if self.model.borrow().objects.len() < MOST_NODES {
            return self.allocate(mc, self.number() as usize % 3 / 2);
        }
        let id = self.model.borrow().select(|_| true).nth(self.number() as usize % MOST_NODES);
        self.node(mc, id.unwrap())
    }

    fn allocate<'gc>(&self, mc: &Mutation<'gc>, kind: usize) -> Ref<'gc> {
        let id = self.number();
        let probe = || {
            let drops = Arc::default();
            self.drops.borrow_mut().push((id, Arc::clone(&drops)));
            Probe { id, drops }
        };
        let body = match kind {
            0 => Body::Number(mc.alloc(id)),
            1 => Body::Probe(mc.alloc(probe())),
            2 => Body::Aligned(mc.alloc(Aligned(probe()))),
            3 => {
                let len = self.one_of(&[0, 1, 100, 1000, 5000, 7790, 7800, 20_000]);
                Body::Text(mc.alloc_str(&char::from(letter(id)).to_string().repeat(len)))
            }
            4..6 => Body::List(mc.alloc((probe(), GcRefCell::new(vec![None; 2])))),
            6..8 => {
                let len = self.one_of(&[1, 3, 8, 257, 600]);
                Body::Slice(mc.alloc_slice(repeat_with(GcCell::default).take(len)))
            }
            12 => {
                let len = self.one_of(&[1, 3, 257]);
                Body::Atomics(mc.alloc_slice(repeat_with(|| AtomicGc::new(None)).take(len)))
            }
            13 => Body::Layers(mc.alloc(Default::default())),
            14..18 => {
                let len = self.one_of(&[0, 1, 3, 70, 300, 700]);
                match kind {
                    14 | 15 => Body::Vector(mc.alloc(GcVec::from(vec![None; len]))),
                    16 => Body::Cells(mc.alloc(repeat_with(GcCell::default).take(len).collect())),
                    _ => {
                        let map = mc.alloc(GcMap::new());
                        map.extend(mc, (0..len).map(|key| (key, None)));
                        Body::Map(map)
                    }
                }
            }
            _ => {
                let empty = repeat_with(GcRefCell::default).take(self.one_of(&[0, 0, 2, 260]));
                Body::Nest(mc.alloc_slice(empty.chain([GcRefCell::new(vec![GcCell::default()])])))
            }
        };
        let fixed = (kind > 1 && self.one_in(4)).then(|| self.pick(mc));
        let object = Object { fixed: id_of(fixed), slots: body.read(id), ..Object::default() };
        let node = mc.alloc(Node {
            id,
            fixed,
            link: GcCell::default(),
            tripwire: (!self.marks_concurrently || id.is_multiple_of(8)).then_some(Tripwire),
            body,
            weak: GcCell::default(),
            table: ConditionalWeakTable::new(),
            delegate: GcCell::default(),
            event: Event::new(),
            managed: Event::new(),
        });
        self.model.borrow_mut().objects.insert(id, object);
        self.watches.borrow_mut().insert(id, (mc.weak_root(node), mc.weak_root_long(node)));
        node
    }

    pub fn root<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>) {
        if self.roots.borrow().len() >= MOST_ROOTS {
            self.take_any(&self.roots);
        }
        self.roots.borrow_mut().push((node.id, mc.root(node)));
    }

    fn set_link<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>, other: Ref<'gc>) {
        let value = (!self.one_in(4)).then_some(other);
        let old = std::mem::replace(&mut self.object(node.id).link, id_of(value));
        assert_eq!(id_of(node.link.replace(mc, value)), old);
    }

    fn set_slot<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>, other: Ref<'gc>) {
        let slots = &mut self.object(node.id).slots;
        let Some(any) = self.index(slots.len()) else { return };
        let index = self.one_of(&[any, slots.len() - 1, 255, 256]).min(slots.len() - 1);
        let value = (!self.one_in(4)).then_some(other);
        node.body.write(mc, index, value, || self.mark_concurrently(&mc.heap()));
        slots[index] = id_of(value);
    }

    fn resize<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>, other: Ref<'gc>) {
        let slots = &mut self.object(node.id).slots;
        match &node.body {
            Body::List(list) if self.one_in(3) => {
                assert_eq!(list.1.borrow_mut(mc).pop().map(id_of), slots.pop());
                return;
            }
            Body::List(list) => list.1.borrow_mut(mc).push(Some(other)),
            Body::Nest(nest) => nest.last().unwrap().borrow_mut(mc).push(Some(other).into()),
            Body::Vector(vector) => vector.push(mc, Some(other)),
            Body::Cells(cells) => cells.push(mc, Some(other).into()),
            Body::Map(map) => assert!(map.insert(mc, slots.len(), Some(other)).is_none()),
            _ => return,
        }
        slots.push(Some(other.id));
    }

    /// Moves a container's elements, perhaps across the place that the marker has reached.
    fn rearrange<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>, other: Ref<'gc>) {
        let slots = &mut self.object(node.id).slots;
        let Some((a, b)) = self.index(slots.len()).zip(self.index(slots.len())) else { return };
        let edit = (self.below(9), a, b);
        match &node.body {
            Body::Vector(vector) => rearrange(mc, vector, slots, edit, (Some(other), other.id)),
            Body::Cells(cells) => rearrange(mc, cells, slots, edit, (Some(other).into(), other.id)),
            Body::Map(map) => {
                // The keys stay the indices of the slots.
                let (removed, last) = (map.remove(mc, &a).unwrap(), slots.len() - 1);
                assert_eq!(id_of(removed), slots.swap_remove(a));
                map.remove(mc, &last).map(|moved| map.insert(mc, a, moved));
            }
            _ => {}
        }
    }

    /// The cell takes along the owner that the collector wrote in it.
    fn move_cell<'gc>(&self, mc: &Mutation<'gc>, from: Ref<'gc>, to: Ref<'gc>) {
        let to = if matches!(to.body, Body::Nest(_)) { to } else { self.allocate(mc, 8) };
        let (Body::Nest(source), Body::Nest(nest)) = (&from.body, &to.body) else { return };
        let Some(cell) = source.last().unwrap().borrow_mut(mc).pop() else { return };
        nest.last().unwrap().borrow_mut(mc).insert(0, cell);
        let slot = self.object(from.id).slots.pop().unwrap();
        self.object(to.id).slots.insert(0, slot);
    }

    fn set_weak<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>, other: Ref<'gc>) {
        let target = Some(other.id);
        let (pointer, weak) = match self.below(3) {
            0 => (Some(mc.downgrade(other)), Some(Weak { target, is_long: false })),
            1 => (Some(mc.downgrade_long(other)), Some(Weak { target, is_long: true })),
            _ => (other.weak.get(), self.object(other.id).weak),
        };
        node.weak.set(mc, pointer);
        self.object(node.id).weak = weak;
    }

    fn watch<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>, _: Ref<'gc>) {
        let is_long = self.one_in(2);
        let handle = if is_long { mc.weak_root_long(node) } else { mc.weak_root(node) };
        self.weak_roots.borrow_mut().push((Weak { target: Some(node.id), is_long }, handle));
    }

    fn set_finalizer<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>, _: Ref<'gc>) {
        let mut object = self.object(node.id);
        if self.one_in(5) {
            let pending = || mc.heap().stats().pending_finalizers;
            let before = pending();
            mc.suppress_finalize(node);
            // One that a sliced clearing had yet to queue never gets there.
            object.is_in_queue &= !object.is_queued || pending() < before;
            (object.is_finalizable, object.is_queued) = (false, false);
        } else {
            mc.register_for_finalize(node);
            object.is_finalizable = true;
        }
    }

    fn add_entry<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>, key: Ref<'gc>) {
        let value = self.one_of(&[None, None, None, Some(key), Some(node)]);
        self.insert(mc, node, key, value.unwrap_or_else(|| self.pick(mc)), self.below(3));
    }

    fn insert<'gc>(
        &self,
        mc: &Mutation<'gc>,
        node: Ref<'gc>,
        key: Ref<'gc>,
        value: Ref<'gc>,
        way: usize,
    ) {
        let table = &mut self.object(node.id).table;
        let old = table.iter().find(|entry| entry.0 == key.id).map(|entry| entry.1);
        match way {
            0 => assert_eq!(id_of(node.table.add_or_update(mc, key, value)), old),
            1 => assert_eq!(node.table.try_add(mc, key, value), old.is_none()),
            _ => {
                let stored = node.table.get_or_insert_with(mc, key, || value);
                assert_eq!(stored.id, old.unwrap_or(value.id));
            }
        }
        if way == 0 || old.is_none() {
            table.retain(|entry| entry.0 != key.id);
            table.push((key.id, value.id));
        }
    }

    /// Removing most entries makes the table compact, which moves the rest.
    fn remove_entries<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>, key: Ref<'gc>) {
        let table = &mut self.object(node.id).table;
        if self.one_in(12) {
            node.table.clear(mc);
            return table.clear();
        }
        let (start, count) = (self.below(table.len() / 3 + 1), self.below(table.len() + 1));
        let keys = Vec::from_iter(table.iter().skip(start).take(count).map(|entry| entry.0));
        for key in keys.into_iter().chain([key.id]) {
            let old = table.iter().position(|entry| entry.0 == key).map(|at| table.remove(at).1);
            assert_eq!(id_of(node.table.remove(mc, self.node(mc, key))), old);
        }
    }

    /// Compacts the table that a sliced collection is most likely to be in the middle of.
    fn thin_largest_table<'gc>(&self, mc: &Mutation<'gc>, _: Ref<'gc>, _: Ref<'gc>) {
        let model = &mut *self.model.borrow_mut();
        let (&id, object) = model.objects.iter_mut().max_by_key(|(_, o)| o.table.len()).unwrap();
        let (node, kept) = (self.node(mc, id), self.below(8));
        let mut is_removed = (0..8).map(|place| place != kept && place != 7).cycle();
        for (key, value) in object.table.extract_if(.., |_| is_removed.next().unwrap()) {
            assert_eq!(id_of(node.table.remove(mc, self.node(mc, key))), Some(value));
        }
    }

    /// Makes the collector prune its log of new roots, with one in it that it has yet to see.
    fn churn_roots<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>, other: Ref<'gc>) {
        self.root(mc, node);
        (0..self.bulk()).for_each(|_| drop(mc.root(other)));
    }

    /// Adds a chain from `first` in which each value is the next key, perhaps with a break.
    fn fill_table<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>, first: Ref<'gc>) {
        let fillers = repeat_with(|| self.filler(mc)).take(self.bulk());
        let chain = Vec::from_iter([first].into_iter().chain(fillers));
        let mut pairs = Vec::from_iter(chain.windows(2));
        if self.one_in(2) {
            pairs.remove(self.below(pairs.len()));
        }
        if self.one_in(2) {
            pairs.reverse();
        }
        pairs.into_iter().for_each(|pair| self.insert(mc, node, pair[0], pair[1], 0));
    }

    fn nest_scope<'gc>(&self, mc: &Mutation<'gc>, _: Ref<'gc>, _: Ref<'gc>) {
        // A program whose bytes are spent picks the same operation for ever.
        let depth = self.nesting.get();
        if depth < 8 {
            self.nesting.set(depth + 1);
            self.manager.with(|inner, _| self.operate(inner));
            self.nesting.set(depth);
        }
        self.take_any(&self.roots).inspect(|(id, root)| assert_eq!(root.get(mc).id, *id));
    }

    fn bother_collector<'gc>(&self, mc: &Mutation<'gc>, _: Ref<'gc>, _: Ref<'gc>) {
        if !self.is_manual {
            mc.alloc_str(&"garbage ".repeat(1024 * self.below(64)));
        }
        if self.one_in(4) {
            let generation = self.below(3);
            assert_eq!(mc.heap().collect_generation(generation), Collection::Deferred);
            self.requested.set(self.requested.get().max(Some(generation)));
        }
    }
}

/// Makes the same edit to `items` and to their `slots`.
fn rearrange<'gc, T: Trace<'gc>>(
    mc: &Mutation<'gc>,
    items: &GcVec<'gc, T, Mode>,
    slots: &mut Vec<Option<Id>>,
    (way, a, b): (usize, usize, usize),
    (new, id): (T, Id),
) {
    let range = a.min(b)..a.max(b);
    match way {
        0 => _ = (items.insert(mc, a, new), slots.insert(a, Some(id))),
        1 => _ = (items.remove(mc, a), slots.remove(a)),
        2 => _ = (items.swap_remove(mc, a), slots.swap_remove(a)),
        3 => _ = (items.swap(mc, a, b), slots.swap(a, b)),
        4 => _ = (items.reverse(mc), slots.reverse()),
        5 => _ = (items.splice(mc, range.clone(), [new]), slots.splice(range, [Some(id)])),
        6 => {
            items.extend(mc, items.drain(mc, range.clone()));
            slots[range.start..].rotate_left(range.len());
        }
        7 => {
            let verdicts = || (0..).map(|index| index % (b + 2) != 0);
            let (mut first, mut second) = (verdicts(), verdicts());
            items.retain(mc, |_| first.next().unwrap());
            slots.retain(|_| second.next().unwrap());
        }
        _ => _ = (items.truncate(mc, a), items.shrink_to_fit(mc), slots.truncate(a)),
    }
}
