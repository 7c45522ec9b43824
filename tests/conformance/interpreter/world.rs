//! The objects and variables of a scenario.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard};

use ephemeron::{
    AnyGc, ConditionalWeakTable, Delegate, DependentHandle, Event, Finalize, Gc, GcCell, Object,
    PropertyChangedEvent, Trace, WeakEventManager, WeakRoot,
};
use serde_json::{Value as Json, json};

use super::{M, delegates, events};
use crate::scenario::{Events, Step};

pub type Mutation<'gc> = ephemeron::Mutation<'gc, M>;
pub type Action<'gc> = Delegate<'gc, str, (), M>;
type Slot<'gc> = GcCell<'gc, Value<'gc>, M>;
pub type Manager<'gc> = WeakEventManager<'gc, Node<'gc>, str, M>;

#[derive(Clone, Copy, Default, Trace)]
pub enum Value<'gc> {
    #[default]
    Null,
    Object(AnyGc<'gc>),
    Action(Action<'gc>),
    Func(Delegate<'gc, str, usize, M>),
}

#[derive(Default, Trace)]
pub struct Node<'gc> {
    pub id: usize,
    resurrects_into: Option<usize>,
    pub fields: [Slot<'gc>; 3],
    pub event: Event<'gc, str, M>,
    /// The event, when events are [`Events::Managed`].
    pub handlers: GcCell<'gc, Option<Action<'gc>>, M>,
    pub property_changed: PropertyChangedEvent<'gc, M>,
}

#[derive(Trace)]
pub struct Closure<'gc> {
    pub id: usize,
    pub captures: Vec<Gc<'gc, Node<'gc>>>,
}

#[derive(Trace)]
pub struct Table<'gc> {
    pub id: usize,
    pub entries: ConditionalWeakTable<'gc, Object, Value<'gc>, M>,
}

/// The static fields of the program.
#[derive(Default, Trace)]
pub struct World<'gc> {
    variables: GcCell<'gc, Option<Gc<'gc, [Slot<'gc>]>>, M>,
    pub static_source: GcCell<'gc, Option<Gc<'gc, Node<'gc>>>, M>,
    pub manager: GcCell<'gc, Option<Gc<'gc, Manager<'gc>>>, M>,
    host: Mutex<Host>,
}

/// What a scenario keeps that is not a heap object.
#[derive(Default)]
pub struct Host {
    pub delegates_return: bool,
    pub calls: Vec<Vec<usize>>,
    pub finalized: Vec<usize>,
    pub scripts: HashMap<(usize, usize), Vec<Step>>,
    pub weak: HashMap<usize, WeakRoot<Object, M>>,
    pub dependent: HashMap<usize, DependentHandle<Object, Value<'static>, M>>,
    /// A long weak handle to everything with an id, by kind and id.
    watched: BTreeMap<(&'static str, usize), WeakRoot<Object, M>>,
}

impl<'gc> World<'gc> {
    pub fn create(mc: &Mutation<'gc>, events: Events, delegates_return: bool) {
        let world = Self::of(mc);
        world.variables.set(mc, Some(mc.alloc_slice((0..256).map(|_| GcCell::default()))));
        world.static_source.set(mc, Some(mc.alloc(Node::default())));
        world.manager.set(mc, (events == Events::Managed).then(|| mc.alloc(events::manager(mc))));
        world.host().delegates_return = delegates_return;
    }

    pub fn of(mc: &Mutation<'gc>) -> &'gc Self {
        Gc::get_ref(mc.singleton())
    }

    pub fn host(&self) -> MutexGuard<'_, Host> {
        self.host.lock().unwrap()
    }

    pub fn var(&self, number: usize) -> Value<'gc> {
        self.variables.get().unwrap()[number].get()
    }

    pub fn set_var(&self, mc: &Mutation<'gc>, number: usize, value: Value<'gc>) {
        self.variables.get().unwrap()[number].set(mc, value);
    }

    /// Writes the step's `dst`, and describes it.
    pub fn store(&self, mc: &Mutation<'gc>, step: &Step, value: Value<'gc>) -> Json {
        self.set_var(mc, step.number("dst"), value);
        // Describing a delegate flattens it, so one that is not asked about is left as it is.
        step.expected().map_or(Json::Null, |_| value.describe(mc))
    }

    /// Counts a new object in each later census.
    pub fn enrol(&self, mc: &Mutation<'gc>, kind: &'static str, object: AnyGc<'gc>) -> Value<'gc> {
        self.host().watched.insert((kind, id_of(mc, object)), mc.weak_root_long(object));
        Value::Object(object)
    }

    /// The ids of what the collector has not reclaimed.
    pub fn census(&self) -> Json {
        let mut census = json!({ "nodes": [], "closures": [], "tables": [] });
        for (&(kind, id), _) in self.host().watched.iter().filter(|(_, weak)| weak.is_alive()) {
            census[kind].as_array_mut().unwrap().push(id.into());
        }
        census
    }
}

impl Node<'_> {
    pub fn new(id: usize, resurrects_into: Option<usize>) -> Self {
        Self { id, resurrects_into, ..Self::default() }
    }
}

impl<'gc> Finalize<'gc, M> for Node<'gc> {
    fn finalize(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
        World::of(mc).host().finalized.push(this.id);
        if let Some(variable) = this.resurrects_into {
            World::of(mc).set_var(mc, variable, Value::Object(Gc::erase(this)));
        }
    }
}

impl<'gc> Value<'gc> {
    pub fn object(self) -> AnyGc<'gc> {
        let Self::Object(object) = self else { panic!("the value is not an object") };
        object
    }

    pub fn node(self, mc: &Mutation<'gc>) -> Gc<'gc, Node<'gc>> {
        self.object().downcast(mc).unwrap()
    }

    pub fn describe(self, mc: &Mutation<'gc>) -> Json {
        match self {
            Self::Null => json!(0),
            Self::Object(object) => json!(id_of(mc, object)),
            Self::Action(delegate) => delegates::describe(mc, delegate),
            Self::Func(delegate) => delegates::describe(mc, delegate),
        }
    }
}

pub fn id_of<'gc>(mc: &Mutation<'gc>, object: AnyGc<'gc>) -> usize {
    (object.downcast::<Node>(mc).map(|node| node.id))
        .or_else(|_| object.downcast::<Closure>(mc).map(|closure| closure.id))
        .or_else(|_| object.downcast::<Table>(mc).map(|table| table.id))
        .unwrap()
}
