use std::cell::Cell;

use ephemeron::prelude::*;
use ephemeron::{Func, MethodKind};

use crate::{allocations, manual_heap};

#[test]
fn a_lambda_without_captures_allocates_only_on_first_use() {
    fn double<'gc>(mc: &Mutation<'gc>) -> Func<'gc, u32, u32> {
        Delegate::from_fn(mc, |_, number| 2 * number)
    }
    let heap = manual_heap();
    assert_eq!(heap.mutate(|mc| allocations(mc, || double(mc))), 1);
    heap.collect();
    heap.mutate(|mc| {
        assert_eq!(allocations(mc, || double(mc)), 0);
        assert_eq!((double(mc).target(), double(mc).invoke(mc, &4)), (None, 8));
    });
}

#[test]
fn a_lambda_on_this_targets_it_and_has_no_closure_object() {
    manual_heap().mutate(|mc| {
        let this = mc.alloc(5);
        let make = || Delegate::bound(mc, this, |this, _, ()| *this);
        assert_eq!(allocations(mc, make), 1);
        assert!(Gc::ptr_eq(make().target().unwrap(), this));
        assert_eq!(make(), make());
    });
}

#[test]
fn a_lambda_on_locals_targets_a_closure_object_that_keeps_them() {
    let heap = manual_heap();
    let sum = heap.mutate(|mc| {
        let (a, b) = (mc.alloc(1), mc.alloc(2));
        let make = || closure!(mc, [a, b], |_, (): &()| *a + *b);
        assert_eq!(allocations(mc, make), 2);
        assert_eq!(make().method_kind(), MethodKind::Closure);
        assert_ne!(make(), make());
        mc.root(mc.alloc(make()))
    });
    heap.collect();
    assert_eq!(sum.with(|mc, sum| sum.invoke(mc, &())), 3);
}

#[test]
fn lambdas_share_a_closure_object_and_its_variables() {
    Heap::new().mutate(|mc| {
        let locals = mc.alloc(Cell::new(0));
        let add = Delegate::bound(mc, locals, |count, _, step: &u32| count.set(count.get() + step));
        let read = Delegate::bound(mc, locals, |count, _, ()| count.get());
        add.invoke(mc, &3);
        assert_eq!((read.invoke(mc, &()), read.target()), (3, add.target()));
    });
}

#[test]
fn a_shared_loop_variable_shows_its_last_value_and_a_copy_cures_that() {
    Heap::new().mutate(|mc| {
        let (i, mut trapped, mut cured) = (mc.alloc(Cell::new(0)), Vec::new(), Vec::new());
        while i.get() < 3 {
            trapped.push(closure!(mc, [i], |_, (): &()| i.get()));
            let copy = i.get();
            cured.push(Func::from_fn(mc, move |_, ()| copy));
            i.set(copy + 1);
        }
        assert_eq!(Vec::from_iter(trapped.iter().map(|read| read.invoke(mc, &()))), [3, 3, 3]);
        assert_eq!(Vec::from_iter(cured.iter().map(|read| read.invoke(mc, &()))), [0, 1, 2]);
    });
}

#[test]
fn a_capture_can_be_renamed_or_taken_from_a_field() {
    #[derive(Trace)]
    struct Mail<'gc> {
        subject: Gc<'gc, str>,
    }
    let heap = Heap::new();
    let (mail, describe) = heap.mutate(|mc| {
        let mail = mc.alloc(Mail { subject: mc.alloc_str("hello") });
        let (mark, mut made) = (mc.alloc('!'), 0..);
        let describe: Delegate<(), String> = closure!(
            mc,
            [subject = mail.subject, mark, number = made.next().unwrap(),],
            move |_, ()| format!("{number} {subject}{mark}")
        );
        (mc.weak_root(mail), mc.root(mc.alloc(describe)))
    });
    heap.collect();
    assert!(!mail.is_alive(), "only the field is captured");
    for _ in 0..2 {
        assert_eq!(describe.with(|mc, describe| describe.invoke(mc, &())), "0 hello!");
    }
}
