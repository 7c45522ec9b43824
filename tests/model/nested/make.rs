//! Making random nodes and values, each with its shadow.

use std::sync::Arc;

use fastrand::Rng;

use super::api::*;
use super::value::{Known, Pair, Shadow, Value};
use super::world::{Canary, Model, Node, World};

/// Lengths on both sides of those at which containers and slices come to be traced in pieces.
const LIST_LENGTHS: [usize; 5] = [2, 62, 66, 90, 330];
const SLICE_LENGTHS: [usize; 6] = [0, 0, 0, 3, 3, 270];

/// The state of one scope's edits.
pub struct Editor<'a, 'gc> {
    pub mc: &'a Mutation<'gc>,
    pub world: &'a Arc<World>,
    pub random: &'a mut Rng,
    /// What it has taken out of the heap, with its cells still armed for their old owners.
    pub taken: Vec<Pair<'gc>>,
    /// The nodes that it has come across, some of which may be unreachable.
    pub known: Vec<Known<'gc>>,
}

impl<'a, 'gc> Editor<'a, 'gc> {
    pub fn new(mc: &'a Mutation<'gc>, world: &'a Arc<World>, random: &'a mut Rng) -> Self {
        Self { mc, world, random, taken: Vec::new(), known: Vec::new() }
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.random.usize(..count) == 0
    }

    pub fn any_known(&mut self) -> Option<Known<'gc>> {
        self.random.choice(&self.known).copied()
    }

    /// A new node, which holds values of every kind if it `is_rich` and otherwise nothing.
    pub fn node(&mut self, model: &mut Model, is_rich: bool) -> Known<'gc> {
        let (mc, id) = (self.mc, model.nodes.len());
        model.nodes.push(Vec::new());
        let len = if is_rich { self.random.choice(SLICE_LENGTHS).unwrap() } else { 0 };
        let place = |index| match index {
            _ if !is_rich => (Value::Nothing, Shadow::Nothing),
            0..5 => self.taken_or_new(model, 2),
            _ => self.value(model, usize::from(index % 90 == 0)),
        };
        let (mut values, shadows): (Vec<_>, Vec<_>) = (0..2 + len).map(place).unzip();
        model.nodes[id] = shadows;

        let slice = mc.alloc_slice(values.split_off(2));
        let (canary, fields) = (Canary { id, world: self.world.clone() }, values.try_into());
        let node = mc.alloc(Node { canary, fields: fields.ok().unwrap(), slice });
        if self.one_in(if is_rich { 2 } else { 40 }) {
            mc.register_for_finalize(node);
        }
        if is_rich {
            model.watched.push((id, mc.weak_root(node)));
        }
        (id, node)
    }

    /// A node to point to. It is mostly a new one, so that one missed write loses it.
    pub fn target(&mut self, model: &mut Model) -> Known<'gc> {
        let known = if self.one_in(16) { self.any_known() } else { None };
        known.unwrap_or_else(|| self.node(model, false))
    }

    fn pointer(&mut self, model: &mut Model) -> Pair<'gc> {
        let (id, node) = self.target(model);
        (Value::Pointer(node), Shadow::Pointer(id))
    }

    fn plain(&mut self, model: &mut Model) -> Pair<'gc> {
        if self.one_in(4) { self.pointer(model) } else { (Value::Nothing, Shadow::Nothing) }
    }

    /// The elements of a container: plain ones, among which may be cells or further containers.
    fn elements(&mut self, model: &mut Model, depth: usize) -> (Vec<Value<'gc>>, Vec<Shadow>) {
        let (len, style) = (self.random.choice(LIST_LENGTHS).unwrap(), self.random.u8(..4));
        let element = |index: usize| match style {
            2 if index % 7 == 3 => self.value(model, 0),
            3 if index % 40 == 1 => self.value(model, depth),
            _ => self.plain(model),
        };
        (0..len).map(element).unzip()
    }

    /// A new value, with containers nested at most `depth` deep.
    fn value(&mut self, model: &mut Model, depth: usize) -> Pair<'gc> {
        match self.random.u8(if depth == 0 { 0..5 } else { 3..12 }) {
            0 => self.pointer(model),
            1 if !self.known.is_empty() => {
                let (id, node) = self.any_known().unwrap();
                (Value::Weak(self.mc.downgrade(node)), Shadow::Weak(id))
            }
            1 | 2 => (Value::Atomic(AtomicGc::default()), Shadow::Slot(None)),
            3 => (Value::Cell(GcCell::new(None)), Shadow::Slot(None)),
            4..7 => {
                let (value, shadow) = match depth {
                    0 => self.plain(model),
                    _ => self.taken_or_new(model, depth - 1),
                };
                (Value::Borrowed(GcRefCell::new(Box::new(value))), Shadow::Inner(Box::new(shadow)))
            }
            7 => {
                let (value, shadow) = self.taken_or_new(model, depth - 1);
                (Value::Dynamic(Box::new(value)), Shadow::Inner(Box::new(shadow)))
            }
            8 => {
                let (values, shadows) = self.elements(model, depth - 1);
                let map = Box::new((0..).zip(values).collect());
                (Value::Map(map), Shadow::Map((0..).zip(shadows).collect()))
            }
            _ => {
                let (values, shadows) = self.elements(model, depth - 1);
                (Value::List(values.into()), Shadow::List(shadows))
            }
        }
    }

    /// Mostly a value that was taken from another place, which thereby moves.
    pub fn taken_or_new(&mut self, model: &mut Model, depth: usize) -> Pair<'gc> {
        if self.taken.is_empty() || self.one_in(4) {
            return self.value(model, depth);
        }
        self.taken.swap_remove(self.random.usize(..self.taken.len()))
    }

    /// An element to put into a container.
    pub fn element(&mut self, model: &mut Model, is_plain: bool) -> Pair<'gc> {
        let depth = usize::from(self.one_in(6));
        if is_plain { self.pointer(model) } else { self.taken_or_new(model, depth) }
    }
}
