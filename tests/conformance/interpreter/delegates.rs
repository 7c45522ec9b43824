//! The steps on delegates, and the methods that delegates call.

use std::hash::{BuildHasher, RandomState};

use ephemeron::{AnyGc, Gc};
use serde_json::{Value as Json, json};

use super::M;
use super::world::{Closure, Mutation, Node, Value, World, id_of};
use crate::scenario::Step;

type Delegate<'gc, R> = ephemeron::Delegate<'gc, str, R, M>;

/// What a scenario's delegates return: a number if it invokes them, or nothing, as events need.
pub trait Return: Sized + 'static {
    fn from_result(result: usize) -> Self;
    fn observed(self) -> Json;
    fn wrap(delegate: Delegate<'_, Self>) -> Value<'_>;
    /// `None` for null.
    fn unwrap(value: Value<'_>) -> Option<Delegate<'_, Self>>;
}

macro_rules! returns {
    ($type:ty, $variant:ident, $convert:expr) => {
        impl Return for $type {
            fn from_result(result: usize) -> Self {
                let convert: fn(usize) -> Self = $convert;
                convert(result)
            }

            fn observed(self) -> Json {
                json!(self)
            }

            fn wrap(delegate: Delegate<'_, Self>) -> Value<'_> {
                Value::$variant(delegate)
            }

            fn unwrap(value: Value<'_>) -> Option<Delegate<'_, Self>> {
                match value {
                    Value::Null => None,
                    Value::$variant(delegate) => Some(delegate),
                    _ => panic!("the value is not a delegate of the scenario's type"),
                }
            }
        }
    };
}

returns!(usize, Func, std::convert::identity);
returns!((), Action, |_| ());

pub fn execute(mc: &Mutation<'_>, step: &Step) -> Option<Json> {
    let delegates_return = World::of(mc).host().delegates_return;
    if delegates_return { execute_as::<usize>(mc, step) } else { execute_as::<()>(mc, step) }
}

fn execute_as<R: Return>(mc: &Mutation<'_>, step: &Step) -> Option<Json> {
    let world = World::of(mc);
    let operand = |name| R::unwrap(world.var(step.number(name)));
    let source = || operand("src").expect("the delegate is null");
    let on = |target| Some(entry::<R>(mc, target, step.number("method")));
    let result = match step.op() {
        "static" => on(None),
        "instance" => on(Some(world.var(step.number("target")).object())),
        "closure" => {
            let captures = step.numbers("captures").map(|var| world.var(var).node(mc)).collect();
            let closure = Gc::erase(mc.alloc(Closure { id: step.number("id"), captures }));
            on(Some(world.enrol(mc, "closures", closure).object()))
        }
        "combine" => operand("a").map(|a| a.combine(mc, operand("b"))).or(operand("b")),
        "remove" => operand("a").and_then(|a| a.remove(mc, operand("b"))),
        "remove_all" => operand("a").and_then(|a| a.remove_all(mc, operand("b"))),
        "part" => source().invocation_list(mc).nth(step.number("index")),
        "target" => {
            return Some(world.store(
                mc,
                step,
                source().target().map_or(Value::Null, Value::Object),
            ));
        }
        "equals" => {
            let (a, b, hasher) = (operand("a"), operand("b"), RandomState::new());
            assert!(a != b || hasher.hash_one(a) == hasher.hash_one(b), "equal, with two hashes");
            return Some(json!(a == b));
        }
        "list" => return Some(world.var(step.number("src")).describe(mc)),
        "invoke" => return Some(source().invoke(mc, "").observed()),
        _ => return None,
    };
    Some(world.store(mc, step, result.map_or(Value::Null, R::wrap)))
}

pub fn describe<'gc, R: Return>(mc: &Mutation<'gc>, delegate: Delegate<'gc, R>) -> Json {
    let describe_entry = |part: Delegate<'gc, R>| {
        // Exactly one method should match. Any other count shows as a mismatch.
        let methods = (0..4).filter(|&method| entry(mc, part.target(), method) == part);
        let target = part.target().map_or(0, |target| id_of(mc, target));
        Json::from_iter(std::iter::once(target).chain(methods))
    };
    delegate.invocation_list(mc).map(describe_entry).collect()
}

fn entry<'gc, R: Return>(
    mc: &Mutation<'gc>,
    target: Option<AnyGc<'gc>>,
    method: usize,
) -> Delegate<'gc, R> {
    let make = [numbered::<0, R>, numbered::<1, R>, numbered::<2, R>, numbered::<3, R>];
    make[method](mc, target)
}

fn numbered<'gc, const METHOD: usize, R: Return>(
    mc: &Mutation<'gc>,
    target: Option<AnyGc<'gc>>,
) -> Delegate<'gc, R> {
    let Some(target) = target else {
        return Delegate::from_fn(mc, |mc, _| call(mc, 0, METHOD, &[]));
    };
    match target.downcast::<Node>(mc) {
        Ok(node) => Delegate::new(mc, node, Node::method::<METHOD, R>),
        Err(_) => Delegate::bound(mc, target.downcast::<Closure>(mc).unwrap(), |this, mc, _| {
            call(mc, this.id, METHOD, &this.captures)
        }),
    }
}

impl<'gc> Node<'gc> {
    fn method<const METHOD: usize, R: Return>(&self, mc: &Mutation<'gc>, _: &str) -> R {
        call(mc, self.id, METHOD, &[])
    }
}

fn call<'gc, R: Return>(
    mc: &Mutation<'gc>,
    target: usize,
    method: usize,
    captures: &[Gc<'gc, Node<'gc>>],
) -> R {
    let mut record = vec![target, method, mc.sender().map_or(0, |sender| id_of(mc, sender))];
    record.extend(captures.iter().map(|node| node.id));
    let world = World::of(mc);
    world.host().calls.push(record);
    let script = world.host().scripts.remove(&(target, method));
    for step in script.iter().flatten() {
        super::execute(mc, step);
    }
    R::from_result(10 * target + method)
}
