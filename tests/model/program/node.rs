//! The objects that programs put in the heap.

use std::cell::Cell;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ephemeron::{AtomicGc, Finalize, GcMap, GcVec, GcWeak, Rebrand, Tracer};

use super::World;
use super::api::*;
use super::model::{Call, Id};

pub type Ref<'gc> = Gc<'gc, Node<'gc>>;
pub type Link<'gc> = GcCell<'gc, Option<Ref<'gc>>>;

#[derive(Trace)]
pub struct Node<'gc> {
    pub id: Id,
    pub fixed: Option<Ref<'gc>>,
    pub link: Link<'gc>,
    /// Being hand-written, it keeps a concurrent marker off the node.
    pub tripwire: Option<Tripwire>,
    pub body: Body<'gc>,
    pub weak: GcCell<'gc, Option<GcWeak<'gc, Node<'gc>>>>,
    pub table: ConditionalWeakTable<'gc, Node<'gc>, Ref<'gc>>,
    pub delegate: GcCell<'gc, Option<Delegate<'gc, ()>>>,
    pub event: Event<'gc, ()>,
    /// Only the manager subscribes to it.
    pub managed: Event<'gc, ()>,
}

impl<'gc> Node<'gc> {
    pub fn on_event(&self, mc: &Mutation<'gc>, (): &()) {
        World::current().called(mc, Call::Method(self.id));
    }
}

impl<'gc> Finalize<'gc, Mode> for Node<'gc> {
    fn finalize(this: Ref<'gc>, mc: &Mutation<'gc>) {
        World::current().finalize(mc, this);
    }
}

/// A second object that lives and dies with its node, and varies in size and kind.
#[derive(Trace)]
pub enum Body<'gc> {
    Number(Gc<'gc, Id>),
    Text(Gc<'gc, str>),
    Probe(Gc<'gc, Probe>),
    Aligned(Gc<'gc, Aligned>),
    List(Gc<'gc, (Probe, GcRefCell<'gc, Vec<Option<Ref<'gc>>>>)>),
    Slice(Gc<'gc, [Link<'gc>]>),
    /// Cells inside the last cell of a slice, which move from one nest to another.
    Nest(Gc<'gc, [GcRefCell<'gc, Vec<Link<'gc>>>]>),
    Atomics(Gc<'gc, [Atomic<'gc>]>),
    Layers(Gc<'gc, Layers<'gc>>),
    Vector(Gc<'gc, GcVec<'gc, Option<Ref<'gc>>, Mode>>),
    Cells(Gc<'gc, GcVec<'gc, Link<'gc>, Mode>>),
    Map(Gc<'gc, GcMap<'gc, usize, Option<Ref<'gc>>, Mode>>),
}

type Atomic<'gc> = AtomicGc<'gc, Node<'gc>, Mode>;

/// Cells beside and inside each other. An outer one that is not written hides an inner one that is.
pub type Layers<'gc> = (Link<'gc>, GcRefCell<'gc, Middle<'gc>>);
type Middle<'gc> = (Option<Ref<'gc>>, Atomic<'gc>, GcRefCell<'gc, (Option<Ref<'gc>>, Link<'gc>)>);

impl<'gc> Body<'gc> {
    /// Checks the body's own data, and returns the nodes that it points to.
    pub fn read(&self, id: Id) -> Vec<Option<Id>> {
        let read = |link: &Link<'gc>| id_of(link.get());
        let is_intact = match self {
            Self::Number(number) => **number == id,
            Self::Text(text) => text.bytes().all(|byte| byte == letter(id)),
            Self::Probe(probe) => probe.id == id,
            Self::Aligned(aligned) => aligned.0.id == id && Gc::as_ptr(*aligned).is_aligned(),
            Self::List(list) => return list.1.borrow().iter().copied().map(id_of).collect(),
            Self::Slice(links) => return links.iter().map(read).collect(),
            Self::Nest(nest) => return nest.last().unwrap().borrow().iter().map(read).collect(),
            Self::Atomics(atomics) => return atomics.iter().map(|it| id_of(it.load())).collect(),
            Self::Layers(layers) => {
                let middle = layers.1.borrow();
                let inner = middle.2.borrow();
                let nodes = [layers.0.get(), middle.0, middle.1.load(), inner.0, inner.1.get()];
                return nodes.map(id_of).into();
            }
            Self::Vector(vector) => return vector.borrow().iter().copied().map(id_of).collect(),
            Self::Cells(cells) => return cells.borrow().iter().map(read).collect(),
            Self::Map(map) => {
                return (0..map.len()).map(|it| id_of(map.get(&it).unwrap())).collect();
            }
        };
        assert!(is_intact, "the body of {id} is damaged");
        Vec::new()
    }

    /// Where the write takes a guard, `meanwhile` runs between taking it and writing.
    pub fn write(
        &self,
        mc: &Mutation<'gc>,
        index: usize,
        value: Option<Ref<'gc>>,
        meanwhile: impl FnOnce(),
    ) {
        let set = |slot: &mut Option<Ref<'gc>>| {
            meanwhile();
            *slot = value;
        };
        match self {
            Self::List(list) => set(&mut list.1.borrow_mut(mc)[index]),
            Self::Atomics(atomics) => atomics[index].store(mc, value),
            Self::Layers(layers) => match index {
                0 => layers.0.set(mc, value),
                1 => set(&mut layers.1.borrow_mut(mc).0),
                2 => _ = layers.1.borrow().1.swap(mc, value),
                3 => set(&mut layers.1.borrow().2.borrow_mut(mc).0),
                _ => layers.1.borrow().2.borrow().1.set(mc, value),
            },
            Self::Vector(vector) => set(&mut vector.get_mut(mc, index).unwrap()),
            Self::Cells(cells) => cells.borrow()[index].set(mc, value),
            Self::Map(map) => set(&mut map.get_mut(mc, &index).unwrap()),
            Self::Slice(links) => links[index].set(mc, value),
            Self::Nest(nest) => nest.last().unwrap().borrow()[index].set(mc, value),
            _ => unreachable!("it has no slots"),
        }
    }
}

pub fn id_of(node: Option<Ref<'_>>) -> Option<Id> {
    node.map(|node| node.id)
}

pub fn letter(id: Id) -> u8 {
    b'a' + (id % 26) as u8
}

/// Counts how often it is dropped.
#[derive(Trace)]
pub struct Probe {
    pub id: Id,
    #[trace(skip)]
    pub drops: Arc<AtomicU32>,
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.drops.fetch_add(1, Relaxed);
    }
}

/// Too aligned for any size class.
#[derive(Trace)]
#[repr(align(512))]
pub struct Aligned(pub Probe);

/// The payload of a panic that the program meant.
pub struct Planned;

/// Unwinds without the panic hook, which would end a fuzzing run.
pub fn planned_panic() -> ! {
    resume_unwind(Box::new(Planned))
}

thread_local! {
    /// How many more nodes can be traced before one panics.
    pub static FUSE: Cell<Option<usize>> = const { Cell::new(None) };
}

pub struct Tripwire;

// SAFETY: I2. It owns nothing, and `trace` may panic.
unsafe impl<'gc> Trace<'gc> for Tripwire {
    fn trace<V: Tracer<'gc>>(&self, _: &mut V) {
        if FUSE.replace(FUSE.get().and_then(|left| left.checked_sub(1))) == Some(0) {
            planned_panic();
        }
    }
}

impl Rebrand<'_> for Tripwire {
    type At = Self;
}
