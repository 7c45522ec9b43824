//! Choosing the moment: work after a scope, scopes in steps, and deferred destructors.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ephemeron::{HeapBuilder, Pacing};

use crate::support::{in_both_modes, panic_message};

in_both_modes! {
    #[test]
    fn work_after_a_scope_waits_for_the_outermost_and_runs_in_order_despite_a_panic() {
        let (heap, log) = (build(HeapBuilder::new()), Arc::new(Mutex::new(String::new())));
        let note = |mc: &Mutation<'_>, name| {
            let (heap, log) = (mc.heap(), log.clone());
            mc.after_scope(move || {
                assert_eq!(heap.collect(), Collection::Done);
                log.lock().unwrap().push(name);
            });
        };
        let message = panic_message(|| {
            heap.mutate(|mc| {
                heap.mutate(|mc| note(mc, 'a'));
                mc.after_scope(|| panic!("the dialog failed"));
                note(mc, 'b');
                assert_eq!(*log.lock().unwrap(), "");
            });
        });
        assert_eq!([message, log.lock().unwrap().clone()], ["the dialog failed", "ab"]);
    }

    #[test]
    fn work_after_a_scope_that_panics_is_dropped() {
        let (heap, count) = (build(HeapBuilder::new()), Arc::new(()));
        let held = count.clone();
        panic_message(|| {
            heap.mutate(|mc| {
                mc.after_scope(move || std::mem::forget(held));
                panic!("the handler failed");
            })
        });
        heap.mutate(|_| {});
        assert_eq!(Arc::strong_count(&count), 1);
    }

    #[test]
    fn a_modal_loop_started_after_its_handler_is_collected_as_it_runs() {
        let heap = build(HeapBuilder::new());
        heap.mutate(|mc| {
            let (heap, mut frames) = (mc.heap(), 0..5000);
            mc.after_scope(move || {
                let frame = |mc: &Mutation<'_>| {
                    mc.alloc([0_u8; 4000]);
                    assert!(heap.stats().total_memory < 1 << 20);
                    frames.next().map_or(Break(()), |_| Continue(()))
                };
                heap.try_mutate_in_steps(frame).unwrap();
            });
        });
        assert!(heap.stats().allocated_objects > 5000);
    }

    #[test]
    fn steps_inside_a_scope_are_refused_with_the_cure() {
        let heap = build(HeapBuilder::new());
        let message = panic_message(|| heap.mutate(|_| heap.mutate_in_steps(|_| Break(()))));
        assert!(message.contains("after_scope"), "{message}");
    }

    #[test]
    fn deferred_destructors_run_only_from_the_calls_that_collect() {
        let calls: [fn(&Heap); 4] = [
            |heap| _ = heap.collect(),
            |heap| _ = heap.collect_generation(0),
            |heap| while heap.collect_for(Duration::from_millis(1)) != Collection::Done {},
            |heap| while heap.collect_idle(Duration::from_millis(1)) != Collection::Done {},
        ];
        for pacing in [Pacing::Automatic, Pacing::Responsive, Pacing::Stress] {
            for collect in calls {
                let heap = build(HeapBuilder::new().pacing(pacing).defer_destructors(true));
                let count = Arc::new(());
                (0..300).for_each(|_| heap.mutate(|mc| _ = mc.alloc((count.clone(), [0_u8; 4000]))));
                heap.mutate(|_| assert_eq!(heap.collect(), Collection::Deferred));
                assert!(heap.stats().collections[0] > 1);
                assert_eq!(Arc::strong_count(&count), 301);
                collect(&heap);
                assert_eq!(Arc::strong_count(&count), 1);
            }
        }
    }

    #[test]
    fn a_heap_full_of_deferred_destructors_names_the_call_that_runs_them() {
        let heap = build(HeapBuilder::new().limit(1 << 20).defer_destructors(true));
        let garbage = || heap.mutate(|mc| mc.try_alloc((Arc::new(()), [0_u8; 4000])).err());
        let full = (0..1000).find_map(|_| garbage()).unwrap();
        assert!(full.to_string().contains("`collect_idle`"), "{full}");
        while heap.collect_idle(Duration::MAX) == Collection::InProgress {}
        assert_eq!(garbage(), None);
    }

    #[test]
    fn a_result_is_dropped_if_the_pause_at_its_scopes_exit_panics() {
        #[derive(Trace)]
        struct Faulty;
        impl Drop for Faulty {
            fn drop(&mut self) {
                panic!("a destructor failed");
            }
        }
        let (heap, result) = (build(HeapBuilder::new().pacing(Pacing::Stress)), Arc::new(()));
        let scope = || heap.mutate(|mc| (mc.alloc(Faulty), result.clone()).1);
        assert_eq!(panic_message(scope), "a destructor failed");
        assert_eq!(Arc::strong_count(&result), 1);
    }
}
