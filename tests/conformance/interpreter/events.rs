//! The steps on events.

use ephemeron::{Gc, Subscribe};
use serde_json::{Value as Json, json};

use super::delegates::Return;
use super::world::{Action, Manager, Mutation, Node, World};
use crate::scenario::Step;

pub fn manager<'gc>(mc: &Mutation<'gc>) -> Manager<'gc> {
    Manager::new(
        mc,
        |node, mc, proxy| node.add(mc, proxy),
        |node, mc, proxy| node.remove(mc, proxy),
    )
}

impl<'gc> Node<'gc> {
    fn add(&self, mc: &Mutation<'gc>, handler: Action<'gc>) {
        let combined = self.handlers.get().map_or(handler, |all| all.combine(mc, handler));
        self.handlers.set(mc, Some(combined));
    }

    fn remove(&self, mc: &Mutation<'gc>, handler: Action<'gc>) {
        self.handlers.set(mc, self.handlers.get().and_then(|all| all.remove(mc, handler)));
    }
}

pub fn execute(mc: &Mutation<'_>, step: &Step) -> Option<Json> {
    let world = World::of(mc);
    let sender = step.optional("source").map(|var| world.var(var).node(mc));
    let source = sender.or(world.static_source.get()).unwrap();
    let handler = step.optional("handler").and_then(|var| <()>::unwrap(world.var(var)));
    let (properties, name) = (&source.property_changed, step.text("name"));
    match (step.op(), handler) {
        ("event_add" | "event_remove", None) => {}
        ("prop_add", Some(it)) => _ = properties.property(name).add_weak_delegate(mc, it),
        ("prop_remove", Some(it)) => _ = properties.property(name).remove_weak_delegate(mc, it),
        ("prop_raise", _) => properties.raise_from(mc, source, name),
        ("prop_listening", _) => return Some(json!(!properties.is_empty(mc))),
        (op, _) => {
            return match world.manager.get() {
                None => built_in(mc, op, source, sender.is_some(), handler),
                Some(manager) => managed(mc, &manager, op, source, sender.is_some(), handler),
            };
        }
    }
    Some(Json::Null)
}

fn built_in<'gc>(
    mc: &Mutation<'gc>,
    op: &str,
    source: Gc<'gc, Node<'gc>>,
    is_sender: bool,
    handler: Option<Action<'gc>>,
) -> Option<Json> {
    let event = &source.event;
    match (op, handler) {
        ("event_add", Some(handler)) => _ = event.add(mc, handler),
        ("event_remove", Some(handler)) => _ = event.remove(mc, handler),
        ("weak_add", Some(handler)) => _ = event.add_weak_delegate(mc, handler),
        ("weak_remove", Some(handler)) => _ = event.remove_weak_delegate(mc, handler),
        ("raise", _) if is_sender => event.raise_from(mc, source, ""),
        ("raise", _) => event.raise(mc, ""),
        ("listening", _) => return Some(json!(event.weak_count(mc) > 0)),
        _ => return None,
    }
    Some(Json::Null)
}

fn managed<'gc>(
    mc: &Mutation<'gc>,
    manager: &Manager<'gc>,
    op: &str,
    source: Gc<'gc, Node<'gc>>,
    is_sender: bool,
    handler: Option<Action<'gc>>,
) -> Option<Json> {
    match (op, handler) {
        ("event_add", Some(handler)) => source.add(mc, handler),
        ("event_remove", Some(handler)) => source.remove(mc, handler),
        ("weak_add", Some(handler)) => _ = manager.on(source).add_weak_delegate(mc, handler),
        ("weak_remove", Some(handler)) => _ = manager.on(source).remove_weak_delegate(mc, handler),
        ("raise", _) => match source.handlers.get() {
            Some(all) if is_sender => all.invoke_from(mc, source, ""),
            Some(all) => all.invoke(mc, ""),
            None => {}
        },
        ("listening", _) => return Some(json!(manager.is_listening(mc, source))),
        _ => return None,
    }
    Some(Json::Null)
}
