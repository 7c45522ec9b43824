//! What WebAssembly cannot do is refused, with the cure. No panic there ever ends, so these tests
//! have a program to themselves.

#![cfg(target_family = "wasm")]

use std::io::ErrorKind;
use std::time::Duration;

use ephemeron::sync::prelude::*;
use ephemeron::threads::{BeginWork, Dispatcher, Job};
use wasm_bindgen::prelude::*;
use wasm_bindgen_test::wasm_bindgen_test;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = Reflect)]
    fn apply(code: &mut dyn FnMut(), this: &JsValue, args: Vec<JsValue>) -> Result<(), JsValue>;
}

#[wasm_bindgen_test]
fn a_background_collector_is_an_error() {
    let error = Heap::shared().collect_in_background().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("`collect_idle`"));
}

#[wasm_bindgen_test]
#[should_panic(expected = "the default pool has no threads on WebAssembly")]
fn the_default_pool_panics() {
    _ = Heap::shared().begin_work(|| 42, |_, _| {}, ());
}

#[wasm_bindgen_test]
fn a_pool_of_the_users_own_works() {
    let heap = Heap::shared();
    let call = heap.begin_work_on(&Job::run, || 42, |_, _| {}, ());
    assert_eq!(call.end_invoke().unwrap(), 42);
}

#[wasm_bindgen_test]
#[should_panic(expected = "cannot block on a target without threads")]
fn blocking_on_a_call_panics() {
    let (heap, never_runs) = (Heap::shared(), std::mem::forget::<Job>);
    _ = heap.begin_work_on(&never_runs, || 42, |_, _| {}, ()).end_invoke();
}

#[wasm_bindgen_test]
fn a_timed_wait_ends_at_once() {
    let heap = ephemeron::Heap::new();
    assert!(!Dispatcher::new(&heap).wait(Duration::from_secs(3600)));
}

#[wasm_bindgen_test]
fn heaps_go_on_collecting_after_a_panic() {
    assert!(apply(&mut || panic!("elsewhere"), &JsValue::NULL, Vec::new()).is_err());
    let heap = ephemeron::HeapBuilder::new().pacing(ephemeron::Pacing::Stress).build();
    heap.mutate(|mc| _ = mc.alloc(1));
    assert_eq!(heap.stats().objects, 0);
}
