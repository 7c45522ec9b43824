//! Cycles, loops, panics and depth: each is reported, and the graph works afterwards.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::rc::Rc;

use ephemeron::prelude::*;
use ephemeron::reactive::prelude::*;
use ephemeron::reactive::{MAX_EVALUATION_DEPTH, flush};

use crate::support::{Log, on_a_small_stack, panic_message, place, watch};

#[track_caller]
fn assert_mentions(message: &str, parts: &[&str]) {
    let mut rest = message;
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in: {message}")).1;
    }
}

#[test]
fn a_panic_names_the_values_it_passed_through_and_goes_with_its_cause() {
    Heap::new().mutate(|mc| {
        let count = Property::new(mc, 2);
        let (share, share_at) = (computed!(mc, [count], 10 / count.get(mc)), place(0));
        let (label, label_at) = (share.map(mc, i32::to_string).named("label"), place(0));
        let (seen, bystander) = (watch(mc, label), watch(mc, count));

        let message = panic_message(|| count.set(mc, 0));
        let parts = ["divide by zero", "`10 / count.get(mc)`", &share_at, "`label`", &label_at];
        assert_mentions(&message, &parts);
        assert_mentions(&message, &[&label_at, "in the effect"]);
        assert_mentions(&panic_message(|| label.get(mc)), &parts);

        count.set(mc, 2);
        count.set(mc, 5);
        assert_eq!(seen.take(), ["5", "5", "2"], "the run that was cut short is made up for");
        assert_eq!(bystander.take(), [2, 0, 2, 5]);
    });
}

#[test]
fn a_reader_can_catch_the_panic_of_a_value_that_is_evaluated_once() {
    Heap::new().mutate(|mc| {
        let (count, evaluations) = (Property::new(mc, 2), Log::new());
        let counted = evaluations.clone();
        let share = count.map(mc, move |&count| {
            counted.push(count);
            10 / count
        });
        let next = share.map(mc, |share| share + 1);
        let caught = computed!(mc, [next], catch_unwind(AssertUnwindSafe(|| next.get(mc))).ok());
        let seen = watch(mc, caught);
        count.set(mc, 0);
        count.set(mc, 2);
        assert_eq!(
            (seen.take(), evaluations.take()),
            (vec![Some(6), None, Some(6)], vec![2, 0, 2])
        );
    });
}

#[test]
fn an_effect_that_panics_before_it_reads_still_hears_all_its_sources() {
    Heap::new().mutate(|mc| {
        let (a, fails, log) = (Property::new(mc, 0), Rc::new(Cell::new(false)), Log::new());
        let (b, c) = (Property::new(mc, 0), a.map(mc, |&a| a));
        let (shared, should_fail) = (log.clone(), fails.clone());
        effect!(mc, mc.alloc(()), [b, c], {
            assert!(!should_fail.take(), "out of paper");
            shared.push((b.get(mc), c.get(mc)));
        });
        fails.set(true);
        let message = panic_message(|| batch(mc, || (b.set(mc, 1), a.set(mc, 1))));
        assert_mentions(&message, &["out of paper", "in the effect", file!()]);
        a.set(mc, 2);
        assert_eq!(log.take(), [(0, 0), (1, 2)]);
    });
}

#[test]
fn an_effect_whose_first_run_panics_runs_when_the_cause_has_gone() {
    Heap::new().mutate(|mc| {
        let (count, share) = (Property::new(mc, 0), Property::new(mc, 0));
        let message = panic_message(|| bind(mc, mc.alloc(()), count.map(mc, |n| 10 / n), share));
        assert_mentions(&message, &["in the binding", &place(-1)]);
        count.set(mc, 5);
        assert_eq!(share.get(mc), 2);
    });
}

#[test]
fn a_payload_that_is_not_text_is_passed_on_as_it_is() {
    Heap::new().mutate(|mc| {
        let fails: Computed<()> = computed!(mc, [], panic_any(7_u8));
        let payload = catch_unwind(AssertUnwindSafe(|| fails.get(mc))).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&7_u8));
    });
}

#[test]
fn a_batch_or_update_that_panics_still_announces_what_it_changed() {
    Heap::new().mutate(|mc| {
        let a = Property::new(mc, 0);
        let seen = watch(mc, a);
        effect!(mc, mc.alloc(()), [a], assert!(a.get(mc) != 1, "the effect fails too"));
        let message = panic_message(|| batch(mc, || assert!(!a.set(mc, 1), "halfway")));
        assert_eq!(message, "halfway");
        panic_message(|| a.update(mc, |a| assert!(std::mem::replace(a, 2) == 0)));
        a.set(mc, 3);
        assert_eq!(seen.take(), [0, 1, 2, 3]);
    });
}

#[test]
fn panics_in_listeners_clean_ups_comparisons_and_frames_leave_the_graph_usable() {
    Heap::new().mutate(|mc| {
        let equal = |a: &u32, b: &u32| if *b == 9 { panic!("no order") } else { a == b };
        let a = mc.alloc(Property::with_equality(mc, 0, equal).named("a"));
        let seen = watch(mc, *a);
        a.changed().listen(mc, a, |_, _, change| assert!(change.new != 1, "deaf"));
        effect(mc, a, |a, mc| {
            let value = a.get(mc);
            on_cleanup(mc, move || assert!(value != 2, "stuck"));
        });
        deferred_effect(mc, a, |a, mc| assert!(a.get(mc) != 3, "blank"));

        assert_mentions(&panic_message(|| a.set(mc, 1)), &["deaf", "change event of `a`"]);
        a.set(mc, 2);
        assert_mentions(&panic_message(|| a.set(mc, 3)), &["stuck", "in the effect"]);
        assert_mentions(&panic_message(|| flush(mc)), &["blank", "in the effect"]);
        assert_eq!(panic_message(|| a.set(mc, 9)), "no order");
        a.set(mc, 4);
        flush(mc);
        assert_eq!((seen.take(), a.reader_count(mc)), (vec![0, 1, 2, 3, 4], 4));
    });
}

#[test]
fn a_property_that_is_borrowed_says_so() {
    Heap::new().mutate(|mc| {
        let a = Property::new(mc, 0).named("a");
        let message = panic_message(|| a.with(mc, |_| a.set(mc, 1)));
        assert_mentions(&message, &["the property `a`", "cannot be changed", "`with`"]);
        let message = panic_message(|| a.update(mc, |_| a.get(mc)));
        assert_mentions(&message, &["the property `a`", "cannot be used", "`update`"]);
        assert!(a.set(mc, 1));
    });
}

#[test]
fn a_cycle_names_its_values_and_goes_with_its_cause() {
    Heap::new().mutate(|mc| {
        let next = Property::new(mc, None::<Computed<u32>>);
        let a = computed!(mc, [next], next.get(mc).map_or(0, |next| next.get(mc))).named("a");
        let (b, b_at) = (a.map(mc, |a| a + 1).named("b"), place(0));
        let (c, c_at) = (b.map(mc, |b| b + 1).named("c"), place(0));
        let seen = watch(mc, c);

        let message = panic_message(|| next.set(mc, Some(c)));
        assert_mentions(&message, &["`c`", &c_at, "depends on itself", "`b`", &b_at, "`a`"]);
        for value in [a, b, c] {
            assert_mentions(&panic_message(|| value.get(mc)), &["depends on itself, through"]);
        }
        assert_mentions(&panic_message(|| next.set(mc, Some(a))), &["`a`", "depends on itself: "]);

        next.set(mc, Some(*Property::new(mc, 10)));
        assert_eq!(seen.take(), [2, 12]);
    });
}

#[test]
fn a_dependency_that_turns_round_is_no_cycle() {
    Heap::new().mutate(|mc| {
        let (flipped, late) = (Property::new(mc, false), Property::new(mc, None::<Computed<u32>>));
        let a = computed!(
            mc,
            [flipped, late],
            match flipped.get(mc) {
                true => late.get(mc).unwrap().get(mc) + 1,
                false => 1,
            }
        );
        let b = computed!(mc, [flipped, a], if flipped.get(mc) { 10 } else { a.get(mc) + 1 });
        late.set(mc, Some(b));
        let seen = watch(mc, computed!(mc, [a, b], (a.get(mc), b.get(mc))));
        flipped.set(mc, true);
        flipped.set(mc, false);
        assert_eq!(seen.take(), [(1, 2), (11, 10), (1, 2)]);
    });
}

#[test]
fn effects_that_never_settle_are_named_and_work_once_they_do() {
    Heap::new().mutate(|mc| {
        let [step, a, b] = ["step", "a", "b"].map(|name| Property::new(mc, 0).named(name));
        let ahead = computed!(mc, [a, step], a.get(mc) + step.get(mc));
        let (_, forth_at) = (bind(mc, mc.alloc(()), ahead, b), place(0));
        let (_, back_at) = (bind(mc, mc.alloc(()), b, a), place(0));
        let bystander = watch(mc, a);

        let message = panic_message(|| step.set(mc, 1));
        assert_mentions(&message, &["the binding", "never settles", "through the binding"]);
        assert!(message.contains(&forth_at) && message.contains(&back_at), "{message}");
        assert_eq!(bystander.take().last(), Some(&a.get(mc)));

        step.set(mc, 0);
        a.set(mc, 7);
        assert_eq!(b.get(mc), 7);
        b.set(mc, 8);
        assert_eq!(a.get(mc), 8);
    });
}

#[test]
fn many_separate_loops_are_each_stopped_as_soon_as_one_would_be() {
    Heap::new().mutate(|mc| {
        let is_on = Property::new(mc, false);
        let counts = [(); 40].map(|()| Property::new(mc, 0));
        for count in counts {
            effect!(
                mc,
                mc.alloc(()),
                [is_on, count],
                _ = is_on.get(mc) && count.set(mc, count.get(mc) + 1)
            );
        }
        assert_mentions(&panic_message(|| is_on.set(mc, true)), &["never settles", "because"]);
        assert_eq!(counts.map(|count| count.get(mc)), [101; 40]);
    });
}

#[test]
fn listeners_that_disagree_are_stopped() {
    Heap::new().mutate(|mc| {
        let a = mc.alloc(Property::new(mc, 0).named("a"));
        a.changed().listen(mc, a, |a, mc, change| _ = a.set(mc, change.old));
        assert_mentions(&panic_message(|| a.set(mc, 1)), &["change event of `a`", "never settles"]);
    });
}

/// A chain of `links` values after `start`, each read as it is made if `evaluate` is set.
fn chain<'gc>(
    mc: &Mutation<'gc>,
    start: Computed<'gc, u64>,
    links: u32,
    evaluate: bool,
    link: impl Fn(Computed<'gc, u64>) -> Computed<'gc, u64>,
) -> Vec<Computed<'gc, u64>> {
    let links = (0..links).scan(start, |last, _| {
        *last = link(*last);
        evaluate.then(|| last.get(mc));
        Some(*last)
    });
    links.collect()
}

#[test]
fn an_evaluated_chain_of_100_000_updates_and_is_freed_on_a_small_stack() {
    on_a_small_stack(|| {
        let heap = Heap::new();
        heap.mutate(|mc| {
            let a = Property::new(mc, 0);
            let last = *chain(mc, *a, 100_000, true, |it| it.map(mc, |n| n + 1)).last().unwrap();
            let seen = watch(mc, last);
            a.set(mc, 1);
            assert_eq!(seen.take(), [100_000, 100_001]);
        });
        heap.collect();
        assert!(heap.stats().objects < 10);
    });
}

#[test]
fn a_long_chain_whose_every_link_first_reads_the_changed_source_updates_too() {
    on_a_small_stack(|| {
        Heap::new().mutate(|mc| {
            let rate = Property::new(mc, 1);
            let link = |before| {
                let before: Computed<u64> = before;
                computed!(mc, [rate, before], rate.get(mc) + before.get(mc))
            };
            let seen = watch(mc, *chain(mc, *rate, 20_000, true, link).last().unwrap());
            rate.set(mc, 2);
            assert_eq!(seen.take(), [20_001, 40_002]);
        });
    });
}

#[test]
fn a_long_chain_survives_a_panic_at_its_start() {
    on_a_small_stack(|| {
        Heap::new().mutate(|mc| {
            let a = Property::new(mc, 1);
            let start = a.map(mc, |a| 10 / a).named("start");
            let last = *chain(mc, start, 2_000, true, |it| it.map(mc, |n| n + 1)).last().unwrap();
            let seen = watch(mc, last);
            let message = panic_message(|| a.set(mc, 0));
            assert_mentions(&message, &["`start`", "..", "in the effect"]);
            assert!(message.lines().count() < 20, "{message}");
            a.set(mc, 2);
            assert_eq!(seen.take(), [2_010, 2_005]);
        });
    });
}

#[test]
fn a_chain_of_100_000_is_read_from_its_end_on_a_small_stack() {
    on_a_small_stack(|| {
        Heap::new().mutate(|mc| {
            let a = Property::new(mc, 0);
            let links = chain(mc, *a, 100_000, false, |it| it.map(mc, |n| n + 1));
            assert_eq!(links.last().unwrap().get(mc), 100_000);
        });
    });
}

#[test]
fn a_chain_of_100_000_is_relinked_in_a_batch_on_a_small_stack() {
    on_a_small_stack(|| {
        Heap::new().mutate(|mc| {
            let inputs = [0; 100_000].iter().map(|_| Property::new(mc, None::<Computed<u32>>));
            let inputs = Vec::from_iter(inputs);
            let cell = |&input| {
                let input: Property<Option<Computed<u32>>> = input;
                computed!(mc, [input], input.get(mc).map_or(0, |other| other.get(mc) + 1))
            };
            let cells = Vec::from_iter(inputs.iter().map(cell));
            let seen = watch(mc, cells[0]);
            cells.iter().for_each(|cell| _ = cell.get(mc));
            batch(mc, || inputs.iter().zip(&cells[1..]).for_each(|(a, &b)| _ = a.set(mc, Some(b))));
            assert_eq!(seen.take(), [0, 99_999]);
        });
    });
}

#[test]
fn an_evaluation_is_refused_just_past_the_limit_and_can_be_done_in_parts() {
    on_a_small_stack(|| {
        Heap::new().mutate(|mc| {
            let (a, limit) = (Property::new(mc, 0), MAX_EVALUATION_DEPTH);
            let links = chain(mc, *a, limit + 1, false, |it| it.map(mc, |n| n + 1));
            let (&last, &at_the_limit) = (links.last().unwrap(), &links[limit as usize - 1]);
            let depth = format!("inside {limit} others");
            assert_mentions(&panic_message(|| last.get(mc)), &[file!(), &depth, "read the values"]);

            assert_eq!(at_the_limit.get(mc), u64::from(limit));
            a.set(mc, 1);
            assert_eq!(last.get(mc), u64::from(limit) + 2);
        });
    });
}

#[test]
fn effects_that_make_effects_without_end_are_refused() {
    fn spawn<'gc>(owner: Gc<'gc, ()>, mc: &Mutation<'gc>) {
        effect(mc, owner, spawn);
    }
    Heap::new().mutate(|mc| {
        let owner = mc.alloc(());
        assert_mentions(&panic_message(|| spawn(owner, mc)), &["spawn", "which is the limit"]);
        ephemeron::close(mc, owner);
    });
}
