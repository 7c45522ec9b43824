//! The values that lie in the heap, and their shadows.

use std::collections::BTreeMap;

use ephemeron::{DynTrace, GcWeak, traceable_dyn};

use super::api::*;
use super::world::Node;

pub type Link<'gc> = Gc<'gc, Node<'gc>>;
/// A node's place in the model.
pub type Id = usize;
pub type Known<'gc> = (Id, Link<'gc>);
pub type Pair<'gc> = (Value<'gc>, Shadow);

#[derive(Trace)]
pub enum Value<'gc> {
    Nothing,
    Pointer(Link<'gc>),
    Weak(GcWeak<'gc, Node<'gc>>),
    Cell(GcCell<'gc, Option<Link<'gc>>>),
    Atomic(AtomicGc<'gc, Node<'gc>>),
    Borrowed(GcRefCell<'gc, Box<Value<'gc>>>),
    Dynamic(Box<dyn Holder<'gc>>),
    List(GcVec<'gc, Value<'gc>>),
    Map(Box<GcMap<'gc, u32, Value<'gc>>>),
}

pub trait Holder<'gc>: DynTrace<'gc> + Keepable {
    fn held(&self) -> &Value<'gc>;
}
traceable_dyn!(Holder<'gc>);

impl<'gc> Holder<'gc> for Value<'gc> {
    fn held(&self) -> &Value<'gc> {
        self
    }
}

#[derive(Debug, Default)]
pub enum Shadow {
    #[default]
    Nothing,
    Pointer(Id),
    Weak(Id),
    Slot(Option<Id>),
    Inner(Box<Shadow>),
    /// A cell whose write guard was forgotten, so that only the collector can look inside.
    Sealed(Box<Shadow>),
    List(Vec<Shadow>),
    Map(BTreeMap<u32, Shadow>),
}

impl Shadow {
    pub fn is_plain(&self) -> bool {
        matches!(self, Self::Nothing | Self::Pointer(_))
    }

    /// Adds the nodes that it keeps alive to `found`.
    pub fn pointers(&self, found: &mut Vec<Id>) {
        match self {
            Self::Pointer(id) | Self::Slot(Some(id)) => found.push(*id),
            Self::Inner(inner) | Self::Sealed(inner) => inner.pointers(found),
            Self::List(items) => items.iter().for_each(|item| item.pointers(found)),
            Self::Map(items) => items.values().for_each(|item| item.pointers(found)),
            Self::Nothing | Self::Weak(_) | Self::Slot(None) => {}
        }
    }
}

impl<'gc> Value<'gc> {
    /// Checks that it has the shape of `shadow`, and adds the nodes that should be equal to `found`.
    pub fn compare(&self, shadow: &Shadow, found: &mut Vec<Known<'gc>>) {
        let mut slot = |link: Option<Link<'gc>>, id: Option<Id>| {
            assert_eq!(link.is_some(), id.is_some());
            found.extend(id.zip(link));
        };
        match (self, shadow) {
            (Self::Nothing, Shadow::Nothing)
            | (Self::Weak(_), Shadow::Weak(_))
            | (Self::Borrowed(_), Shadow::Sealed(_)) => {}
            (Self::Pointer(link), Shadow::Pointer(id)) => slot(Some(*link), Some(*id)),
            (Self::Cell(cell), Shadow::Slot(id)) => slot(cell.get(), *id),
            (Self::Atomic(cell), Shadow::Slot(id)) => slot(cell.load(), *id),
            (Self::Borrowed(cell), Shadow::Inner(inner)) => cell.borrow().compare(inner, found),
            (Self::Dynamic(holder), Shadow::Inner(inner)) => holder.held().compare(inner, found),
            (Self::List(list), Shadow::List(items)) => {
                assert_eq!(list.len(), items.len());
                list.borrow().iter().zip(items).for_each(|(it, item)| it.compare(item, found));
            }
            (Self::Map(map), Shadow::Map(items)) => {
                assert_eq!(map.len(), items.len());
                items.iter().for_each(|(key, item)| map.get_ref(key).unwrap().compare(item, found));
            }
            _ => panic!("the heap and its shadow differ in kind"),
        }
    }
}
