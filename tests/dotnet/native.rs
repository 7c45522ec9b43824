use std::cell::Cell;
use std::ffi::c_void;
use std::rc::Rc;

use ephemeron::prelude::*;
use ephemeron::{MethodKind, NativeCallback};

use crate::manual_heap;

unsafe extern "C" {
    safe fn abs(number: i32) -> i32;
}

extern "C" fn negate(number: i32) -> i32 {
    -number
}

#[test]
fn a_c_function_is_a_delegate_without_a_target() {
    let heap = manual_heap();
    let kept = heap.mutate(|mc| {
        let wrap = |function: extern "C" fn(i32) -> i32| Delegate::from_native(mc, function);
        assert_eq!((wrap(abs).target(), wrap(abs).method_kind()), (None, MethodKind::Native));
        mc.root(mc.alloc(wrap(abs).combine(mc, wrap(negate)).remove(mc, wrap(abs)).unwrap()))
    });
    heap.collect();
    kept.with(|mc, kept| assert_eq!((kept.count(), kept.invoke(mc, &3)), (1, -3)));
}

fn call(callback: &NativeCallback<i32, i32>, number: i32) -> i32 {
    let function: unsafe extern "C" fn(*mut c_void, i32) -> i32 =
        callback.function_with_data_first();
    // SAFETY: I14. It is the live handle's own user data, on the heap's thread.
    unsafe { function(callback.user_data(), number) }
}

#[test]
fn a_callback_roots_its_delegate_and_outlives_its_heap_safely() {
    let heap = manual_heap();
    let make = || {
        heap.mutate(|mc| {
            let step = mc.alloc(10);
            let add = Delegate::bound(mc, step, |step, _, number: &i32| *step + number);
            (NativeCallback::new(mc, add, -1), mc.weak_root(step))
        })
    };
    let ((first, step), (second, _)) = (make(), make());
    heap.collect();
    assert_eq!(call(&first, 1), 11);
    drop(first);
    heap.collect();
    assert!(!step.is_alive());
    drop(heap);
    assert_eq!(call(&second, 1), -1);
    assert!(second.take_panic().unwrap().message().unwrap().contains("dropped"));
}

#[test]
fn a_callback_may_drop_its_own_handle() {
    let (heap, slot) = (manual_heap(), Rc::new(Cell::new(None::<NativeCallback<(), u8>>)));
    let own = slot.clone();
    let callback = heap.mutate(|mc| {
        let body = Delegate::from_fn(mc, move |_, ()| {
            own.take();
            panic!("after the handle has gone")
        });
        NativeCallback::new(mc, body, 9)
    });
    let function: unsafe extern "C" fn(*mut c_void) -> u8 = callback.function();
    let data = callback.user_data();
    slot.set(Some(callback));
    // SAFETY: I14. The handle is alive when the call begins.
    assert_eq!(unsafe { function(data) }, 9);
}

#[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
#[test]
fn qsort_r_sorts_with_a_delegate_and_survives_its_panic() {
    let heap = manual_heap();
    let compare = heap.mutate(|mc| {
        let compare =
            Delegate::bound(mc, mc.alloc(-1), |sign, mc, pair: &(*const c_void, *const c_void)| {
                // SAFETY: I14. `qsort_r` passes pointers to two of the numbers.
                let (a, b) = unsafe { (*pair.0.cast::<i32>(), *pair.1.cast::<i32>()) };
                assert!(a != 13 && b != 13, "unlucky");
                mc.heap().collect();
                *sign * a.cmp(&b) as i32
            });
        NativeCallback::new(mc, compare, 0)
    });
    let sort = |mut numbers: [i32; 5]| {
        let (function, data) = (Some(compare.function()), compare.user_data());
        // SAFETY: I14. The array has five numbers of this size, and the handle outlives the call.
        unsafe { libc::qsort_r(numbers.as_mut_ptr().cast(), 5, size_of::<i32>(), function, data) };
        numbers
    };
    sort([1, 13, 2, 4, 3]);
    assert_eq!(compare.take_panic().unwrap().message(), Some("unlucky"));
    assert_eq!(sort([1, 5, 2, 4, 3]), [5, 4, 3, 2, 1]);
    assert!(compare.take_panic().is_none());
}
