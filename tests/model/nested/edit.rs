//! Random edits, each made to a value and to its shadow.

use std::collections::BTreeMap;
use std::mem::{forget, replace, take};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::api::*;
use super::make::Editor;
use super::value::{Id, Link, Shadow, Value};
use super::world::{Model, Top};

impl<'gc> Editor<'_, 'gc> {
    pub fn step(&mut self, top: &Top<'gc>) {
        let (mc, world) = (self.mc, self.world);
        let model = &mut *world.model();
        let choice = if model.roots.len() < 4 { 0 } else { self.random.u8(..100) };
        let root = self.random.usize(..model.roots.len().max(1));
        match choice {
            0 => {
                let (id, node) = self.node(model, true);
                top.roots.push(mc, node);
                model.roots.push(id);
            }
            1..4 if model.roots.len() > 7 => {
                self.known.push((model.roots.swap_remove(root), top.roots.swap_remove(mc, root)));
            }
            // A node that the marker may have given up, or may be keeping for a finalizer.
            4..9 if !model.watched.is_empty() => {
                let at = self.random.usize(..model.watched.len());
                match model.watched[at].1.get(mc) {
                    Some(node) => self.meet(Some(model.watched[at].0), Some(node)),
                    None => drop(model.watched.swap_remove(at)),
                }
            }
            9..13 if !self.known.is_empty() => {
                let ((key_id, key), (id, value)) = (self.any_known().unwrap(), self.target(model));
                self.meet(model.table.insert(key_id, id), top.table.add_or_update(mc, key, value));
            }
            13..18 if !self.taken.is_empty() => {
                let (value, mut shadow) = self.taken.pop().unwrap();
                self.edit(model, &value, &mut shadow);
                self.taken.push((value, shadow));
            }
            _ => {
                let (id, node) = match self.known.last() {
                    Some(&known) if choice < 35 => known,
                    _ => world.checked(model.roots[root], top.roots.get(root).unwrap()),
                };
                let places = model.nodes[id].len();
                let at = self.random.usize(..if choice % 4 == 0 { places } else { places.min(5) });
                let mut shadow = take(&mut model.nodes[id][at]);
                self.edit(model, node.place(at), &mut shadow);
                model.nodes[id][at] = shadow;
            }
        }
    }

    /// Checks a node that the heap has given against the one that the model has.
    fn meet(&mut self, id: Option<Id>, node: Option<Link<'gc>>) {
        assert_eq!(id.is_some(), node.is_some());
        self.known.extend(id.zip(node).map(|(id, node)| self.world.checked(id, node)));
    }

    fn edit(&mut self, model: &mut Model, value: &Value<'gc>, shadow: &mut Shadow) {
        let mc = self.mc;
        match (value, &mut *shadow) {
            (Value::Pointer(node), Shadow::Pointer(id)) => self.meet(Some(*id), Some(*node)),
            (Value::Weak(weak), Shadow::Weak(id)) => {
                let node = weak.upgrade(mc);
                self.meet(node.map(|_| *id), node);
            }
            (Value::Cell(cell), Shadow::Slot(slot)) => {
                let (id, node) = self.target(model);
                self.meet(slot.replace(id), cell.replace(mc, Some(node)));
            }
            (Value::Atomic(cell), Shadow::Slot(slot)) => {
                let (id, node) = self.target(model);
                let old = match self.random.bool() {
                    true => cell.swap(mc, Some(node)),
                    false => cell.compare_exchange(mc, cell.load(), Some(node)).ok().unwrap(),
                };
                self.meet(slot.replace(id), old);
            }
            (Value::Dynamic(holder), Shadow::Inner(inner)) => {
                self.edit(model, holder.held(), inner)
            }
            (Value::Borrowed(cell), Shadow::Inner(inner)) => match self.random.u8(..200) {
                0 => {
                    let ((value, new), mut guard) =
                        (self.taken_or_new(model, 1), cell.borrow_mut(mc));
                    **guard = value;
                    forget(guard);
                    *shadow = Shadow::Sealed(Box::new(new));
                }
                1..50 => {
                    let (value, new) = self.taken_or_new(model, 1);
                    let old = replace(&mut **cell.borrow_mut(mc), value);
                    self.taken.push((old, replace(inner, new)));
                }
                _ => self.edit(model, &cell.borrow(), inner),
            },
            (Value::List(list), Shadow::List(items)) => self.edit_list(model, list, items),
            (Value::Map(map), Shadow::Map(items)) => self.edit_map(model, map, items),
            (Value::Nothing, Shadow::Nothing) | (Value::Borrowed(_), Shadow::Sealed(_)) => {}
            _ => panic!("the heap and its shadow differ in kind"),
        }
    }

    fn edit_map(
        &mut self,
        model: &mut Model,
        map: &GcMap<'gc, u32, Value<'gc>>,
        items: &mut BTreeMap<u32, Shadow>,
    ) {
        let (mc, key) = (self.mc, self.random.u32(..items.len() as u32 + 8));
        match self.random.u8(..8) {
            0..3 => {
                let is_plain = !self.one_in(8);
                let (value, new) = self.element(model, is_plain);
                self.taken.extend(map.insert(mc, key, value).zip(items.insert(key, new)));
            }
            3 => self.taken.extend(map.remove(mc, &key).zip(items.remove(&key))),
            4 if key % 8 == 0 => {
                map.retain(mc, |other, _| other % 37 != key % 37);
                items.retain(|other, _| other % 37 != key % 37);
            }
            _ => {
                if let Some(item) = items.get_mut(&key) {
                    self.edit(model, &map.get_ref(&key).unwrap(), item);
                }
            }
        }
    }

    /// Mostly edits an element that has insides, and otherwise the list itself.
    fn edit_list(
        &mut self,
        model: &mut Model,
        list: &GcVec<'gc, Value<'gc>>,
        items: &mut Vec<Shadow>,
    ) {
        let nested = Vec::from_iter((0..items.len()).filter(|&at| !items[at].is_plain()));
        match self.random.choice(&nested) {
            // A list of plain pointers mostly stays plain, since the marker treats those apart.
            None => {
                let is_plain = !self.one_in(40);
                self.rearrange(model, list, items, is_plain);
            }
            Some(_) if self.one_in(3) => {
                let is_plain = self.random.bool();
                self.rearrange(model, list, items, is_plain);
            }
            Some(&at) if self.one_in(6) => {
                let (value, new) = self.taken_or_new(model, 1);
                let old = replace(&mut *list.get_mut(self.mc, at).unwrap(), value);
                self.taken.push((old, replace(&mut items[at], new)));
            }
            Some(&at) => self.edit(model, &list.borrow()[at], &mut items[at]),
        }
    }

    fn rearrange(
        &mut self,
        model: &mut Model,
        list: &GcVec<'gc, Value<'gc>>,
        items: &mut Vec<Shadow>,
        is_plain: bool,
    ) {
        let (mc, len) = (self.mc, items.len());
        let [at, other] = [(); 2].map(|()| self.random.usize(..len.max(1)));
        match if len == 0 { 0 } else { self.random.u8(..20) } {
            0..3 => {
                let (value, new) = self.element(model, is_plain);
                list.push(mc, value);
                items.push(new);
            }
            3..6 => {
                let (value, new) = self.element(model, is_plain);
                list.insert(mc, at, value);
                items.insert(at, new);
            }
            6..10 => {
                let (value, new) = self.element(model, is_plain);
                self.taken.push((list.replace(mc, at, value), replace(&mut items[at], new)));
            }
            10 => self.taken.push((list.remove(mc, at), items.remove(at))),
            11 => self.taken.extend(list.pop(mc).zip(items.pop())),
            12 => self.taken.push((list.swap_remove(mc, at), items.swap_remove(at))),
            13 => {
                list.swap(mc, at, other);
                items.swap(at, other);
            }
            14 | 15 => {
                let range = at..len.min(at + self.random.usize(..9));
                let (values, new): (Vec<_>, Vec<_>) =
                    (0..other % 9).map(|_| self.element(model, is_plain)).unzip();
                let old = list.splice(mc, range.clone(), values);
                self.taken.extend(old.into_iter().zip(items.splice(range, new)));
            }
            16 => {
                let panics_at = self.random.bool().then_some(at);
                retain(mc, list, items, |index| {
                    if Some(index) == panics_at {
                        resume_unwind(Box::new(()));
                    }
                    index % 50 != at % 50
                });
            }
            17 if at % 4 == 0 => {
                list.reverse(mc);
                items.reverse();
            }
            17 if at % 4 == 1 => list.shrink_to_fit(mc),
            17 => list.reserve(mc, len),
            _ => self.edit(model, &list.borrow()[at], &mut items[at]),
        }
    }
}

/// Keeps the elements whose indexes `keep` accepts. If it panics, the list has to stay as it was.
fn retain<'gc>(
    mc: &Mutation<'gc>,
    list: &GcVec<'gc, Value<'gc>>,
    items: &mut Vec<Shadow>,
    keep: impl Fn(usize) -> bool,
) {
    let [mut in_list, mut in_items] = [0.., 0..];
    let retain = || list.retain(mc, |_| keep(in_list.next().unwrap()));
    if catch_unwind(AssertUnwindSafe(retain)).is_ok() {
        items.retain(|_| keep(in_items.next().unwrap()));
    }
}
