//! The steps on handles and tables.

use ephemeron::{ConditionalWeakTable, DependentHandle, Gc};
use serde_json::{Value as Json, json};

use super::world::{Mutation, Table, Value, World, id_of};
use crate::scenario::Step;

pub fn execute(mc: &Mutation<'_>, step: &Step) -> Option<Json> {
    let world = World::of(mc);
    let var = |name| world.var(step.number(name));
    let (handle, key) = (|| step.number("handle"), || var("key").object());
    let table = || &Gc::get_ref(var("table").object().downcast::<Table>(mc).unwrap()).entries;
    match step.op() {
        "weak_new" => {
            let target = var("src").object();
            let is_long = step.flag("long");
            let weak = if is_long { mc.weak_root_long(target) } else { mc.weak_root(target) };
            world.host().weak.insert(handle(), weak);
        }
        "weak_get" => {
            let target = world.host().weak[&handle()].get(mc);
            return Some(world.store(mc, step, target.map_or(Value::Null, Value::Object)));
        }
        "dep_new" => {
            world.host().dependent.insert(handle(), DependentHandle::new(mc, key(), var("value")));
        }
        "dep_get" => {
            let (key, value) = world.host().dependent[&handle()].get(mc).unzip();
            let key = key.map_or(0, |key| id_of(mc, key));
            return Some(json!([key, world.store(mc, step, value.unwrap_or_default())]));
        }
        "dep_set" => _ = world.host().dependent[&handle()].set_value(mc, var("value")),
        "dep_free" => drop(world.host().dependent.remove(&handle())),
        "table_new" => {
            let table = Table { id: step.number("id"), entries: ConditionalWeakTable::new() };
            world.store(mc, step, world.enrol(mc, "tables", Gc::erase(mc.alloc(table))));
        }
        "table_add" => return Some(json!(table().add(mc, key(), var("value")).is_ok())),
        "table_try_add" => return Some(json!(table().try_add(mc, key(), var("value")))),
        "table_add_or_update" => _ = table().add_or_update(mc, key(), var("value")),
        "table_get" => {
            let value = table().get(mc, key());
            return Some(json!([
                value.is_some(),
                world.store(mc, step, value.unwrap_or_default())
            ]));
        }
        "table_remove" => return Some(json!(table().remove(mc, key()).is_some())),
        "table_clear" => table().clear(mc),
        "table_entries" => {
            let entries = table().iter(mc).map(|(key, value)| (id_of(mc, key), value.describe(mc)));
            let mut entries = Vec::from_iter(entries);
            entries.sort_by_key(|&(id, _)| id);
            return Some(json!(entries));
        }
        _ => return None,
    }
    Some(Json::Null)
}
