//! Rooting types that generic code builds from its parameters.

use std::collections::HashMap;

use ephemeron::prelude::*;
use ephemeron::{Rebrand, Rootable, Storable};

#[derive(Trace)]
struct History<'gc, T> {
    first: Gc<'gc, T>,
    later: GcRefCell<'gc, Vec<T>>,
}

fn start<'gc, T: Storable<'gc>>(mc: &Mutation<'gc>, first: T) -> Root<History<'static, T::Static>> {
    mc.root(mc.alloc(History { first: mc.alloc(first), later: GcRefCell::default() }))
}

fn record<'gc, T: Storable<'gc>>(
    mc: &Mutation<'gc>,
    log: &Root<History<'static, T::Static>>,
    it: T,
) {
    log.get(mc).later.borrow_mut(mc).push(it);
}

type Named<T> = HashMap<String, (u8, Option<T>)>;

/// Passes a type that it has built on to other generic code.
fn start_named<'gc, T: Storable<'gc>>(
    mc: &Mutation<'gc>,
    value: T,
) -> Root<History<'static, Named<T::Static>>> {
    start(mc, HashMap::from([(String::from("key"), (0_u8, Some(value)))]))
}

#[test]
fn one_bound_roots_whatever_is_built_from_a_parameter() {
    let heap = Heap::new();
    let (log, named) =
        heap.mutate(|mc| (start(mc, mc.alloc(1_u32)), start_named(mc, mc.alloc(3_u32))));
    heap.mutate(|mc| record(mc, &log, mc.alloc(2_u32)));
    heap.collect();
    assert_eq!(log.with(|_, log| (**log.first, *log.later.borrow()[0])), (1, 2));
    assert_eq!(named.with(|_, named| *named.first["key"].1.unwrap()), 3);
}

#[test]
fn rootable_can_stand_beside_a_rebrand_bound() {
    fn erase<'gc, T: Rootable<'gc> + Rebrand<'gc>>(gc: Gc<'gc, T>, _: Option<&T::At>) -> bool {
        Gc::erase(gc).is::<T>()
    }
    assert!(Heap::new().mutate(|mc| erase(mc.alloc(1_u8), None)));
}
