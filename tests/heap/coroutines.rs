//! Stackful coroutines, which can end one thread's scopes out of order.

#![cfg(all(target_os = "linux", target_arch = "x86_64", not(miri)))]

use std::process::Command;
use std::rc::Rc;

use ephemeron::{Collection, Heap, HeapBuilder, Pacing};

const IN_CHILD: &str = "EPHEMERON_TEST_COROUTINE";

/// Were the outermost scope to end quietly, it would collect `number` under the nested one.
fn end_the_outermost_scope_first() {
    let heap = Rc::new(HeapBuilder::new().pacing(Pacing::Stress).build());
    let same_heap = heap.clone();
    let mut task = generator::Gn::<()>::new_scoped_opt_local(0x20000, move |mut scope| {
        same_heap.mutate(|_| scope.yield_with(()));
    });
    task.resume();
    heap.mutate(|mc| {
        let number = mc.alloc(7_u64);
        task.resume();
        assert_eq!(*number, 7);
    });
}

#[test]
fn ending_a_scope_before_one_nested_in_it_aborts_with_the_cause() {
    if std::env::var_os(IN_CHILD).is_some() {
        return end_the_outermost_scope_first();
    }
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["coroutines::", "--nocapture"])
        .env(IN_CHILD, "1")
        .output()
        .unwrap();
    let message = String::from_utf8_lossy(&child.stderr);
    assert!(!child.status.success());
    assert!(message.contains("do not suspend a coroutine in a scope"), "{message}");
}

#[test]
fn a_forgotten_coroutine_leaves_no_pointer_to_the_handle_that_opened_its_scope() {
    let (heap, other) = (Heap::new(), Heap::new());
    let mut handles = [heap.downgrade()];
    let handle = &handles[0];
    let mut task = generator::Gn::<()>::new_scoped_opt_local(0x20000, move |mut scope| {
        handle.try_mutate(|_| scope.yield_with(())).unwrap();
    });
    task.resume();
    std::mem::forget(task);
    handles[0] = other.downgrade();

    assert_eq!(heap.mutate(|mc| mc.heap()), heap.downgrade());
    assert_eq!(heap.collect(), Collection::Deferred);
}
