//! The last value that a listener hears is the property's.

use std::cell::{Cell, RefCell};
use std::sync::Mutex;

use ephemeron::prelude::*;
use ephemeron::{ObservableProperty, PropertyChangedEvent, sync};

use crate::panic_message;

type Heard<'gc, T> = Gc<'gc, RefCell<Vec<T>>>;

fn record<'gc>(mc: &Mutation<'gc>, property: &ObservableProperty<'gc, u32>) -> Heard<'gc, u32> {
    let heard = mc.alloc(RefCell::new(Vec::new()));
    property.changed().listen(mc, heard, |heard, _, new| heard.borrow_mut().push(*new));
    heard
}

#[test]
fn listeners_on_either_side_of_a_correction_end_on_the_value() {
    Heap::new().mutate(|mc| {
        let size = mc.alloc(ObservableProperty::new(12));
        let (before, own) = (record(mc, &size), mc.alloc(Cell::new(0)));
        let clamp = closure!(mc, [size, own], |mc, new: &u32| {
            size.set(mc, (*new).min(72));
            own.set(*new);
        });
        size.changed().add(mc, clamp);
        let after = mc.alloc(RefCell::new(Vec::new()));
        size.changed().add(mc, closure!(mc, [after], |_, new: &u32| after.borrow_mut().push(*new)));

        assert!(size.set(mc, 500));
        assert_eq!((size.get(), own.get()), (72, 72));
        assert_eq!((before.take(), after.take()), (vec![500, 72], vec![72]));
    });
}

#[test]
fn two_corrections_settle() {
    Heap::new().mutate(|mc| {
        let size = mc.alloc(ObservableProperty::new(0));
        size.changed().listen(mc, size, |size, mc, new: &u32| _ = size.set(mc, (*new).min(75)));
        size.changed().listen(mc, size, |size, mc, new| _ = size.set(mc, new / 10 * 10));
        let heard = record(mc, &size);
        size.set(mc, 501);
        assert_eq!((size.get(), heard.take()), (70, vec![70]));
    });
}

#[test]
fn a_two_way_binding_settles_on_a_correction_from_either_end() {
    Heap::new().mutate(|mc| {
        let [model, slider] = [(); 2].map(|()| mc.alloc(ObservableProperty::new(0_u32)));
        model.changed().listen(mc, slider, |slider, mc, new| _ = slider.set(mc, *new));
        slider.changed().listen(mc, model, |model, mc, new| _ = model.set(mc, *new));
        model.changed().listen(mc, model, |model, mc, new| _ = model.set(mc, (*new).min(72)));
        for end in [model, slider] {
            end.set(mc, 1);
            end.set(mc, 500);
            assert_eq!((model.get(), slider.get()), (72, 72));
        }
    });
}

#[test]
fn a_two_way_binding_settles_on_nan() {
    Heap::new().mutate(|mc| {
        let [model, slider] = [(); 2].map(|()| mc.alloc(ObservableProperty::new((0.0, 0))));
        model.changed().listen(mc, slider, |slider, mc, new| _ = slider.set(mc, *new));
        slider.changed().listen(mc, model, |model, mc, new| _ = model.set(mc, *new));
        let last = mc.alloc(Cell::new(0));
        model.changed().listen(mc, last, |last, _, new: &(f64, u32)| last.set(new.1));
        for (end, tag) in [(model, 1), (model, 2), (slider, 3)] {
            assert!(end.set(mc, (f64::NAN, tag)));
            assert_eq!([model.get().1, slider.get().1, last.get()], [tag; 3]);
        }
    });
}

#[test]
fn a_nested_nan_is_announced_once_more_and_then_stored_in_silence() {
    Heap::new().mutate(|mc| {
        let pair = mc.alloc(ObservableProperty::new((0.0, 0)));
        let heard = mc.alloc(RefCell::new(Vec::new()));
        pair.changed()
            .listen(mc, heard, |heard, _, new: &(f64, u32)| heard.borrow_mut().push(new.1));
        pair.changed().listen(mc, pair, |pair, mc, new| _ = pair.set(mc, (f64::NAN, new.1 + 1)));
        pair.set(mc, (f64::NAN, 1));
        assert_eq!((heard.take(), pair.get().1), (vec![1, 2], 3));
    });
}

#[test]
fn a_binding_by_name_settles_on_nan() {
    #[derive(Trace, Default)]
    struct Gauge<'gc> {
        level: ObservableProperty<'gc, f64>,
        changed: PropertyChangedEvent<'gc>,
    }
    Heap::new().mutate(|mc| {
        let gauge = mc.alloc(Gauge::default());
        gauge.changed.all().listen(mc, gauge, |gauge, mc, name| {
            gauge.changed.set_property(mc, gauge, name, &gauge.level, gauge.level.get());
        });
        gauge.level.changed().listen(mc, gauge, |_, mc, _| assert!(mc.sender().is_some()));
        assert!(gauge.changed.set_property(mc, gauge, "level", &gauge.level, f64::NAN));
    });
}

#[test]
fn handlers_that_never_agree_panic_and_leave_the_property_usable() {
    Heap::new().mutate(|mc| {
        let mode = mc.alloc(ObservableProperty::new(0));
        mode.changed().listen(mc, mode, |mode, mc, _| _ = mode.set(mc, 1));
        let second = mode.changed().listen(mc, mode, |mode, mc, _| _ = mode.set(mc, 2));
        let heard = record(mc, &mode);
        assert!(panic_message(|| mode.set(mc, 3)).contains("keep setting it to different values"));
        assert_eq!(heard.take().last(), Some(&mode.get()));

        mode.changed().unsubscribe(mc, second);
        mode.set(mc, 4);
        assert_eq!(heard.take(), [1]);
    });
}

#[test]
fn a_panic_in_one_handler_does_not_leave_the_others_behind() {
    Heap::new().mutate(|mc| {
        let size = mc.alloc(ObservableProperty::new(0));
        size.changed().listen(mc, size, |_, _, new| assert_ne!(*new, 13, "unlucky"));
        let heard = record(mc, &size);
        assert!(panic_message(|| size.set(mc, 13)).contains("unlucky"));
        size.set(mc, 14);
        assert_eq!(heard.take(), [13, 14]);
    });
}

#[test]
fn a_set_from_another_thread_is_heard_after_the_one_in_progress() {
    sync::Heap::shared().mutate(|mc| {
        let size = mc.alloc(sync::ObservableProperty::new(0_u32));
        let (heard, handle) = (mc.alloc(Mutex::new(Vec::new())), mc.weak_root(size));
        size.changed().listen(mc, heard, move |heard, _, new| {
            if *new == 1 {
                std::thread::scope(|threads| {
                    threads.spawn(|| handle.with(|mc, size| size.set(mc, 2)));
                });
            }
            heard.lock().unwrap().push(*new);
        });
        size.set(mc, 1);
        assert_eq!(*heard.lock().unwrap(), [1, 2]);
    });
}

#[test]
fn racing_sets_leave_a_listener_on_the_value() {
    let heap = sync::Heap::shared();
    let (size, last) = heap.mutate(|mc| {
        let (size, last) = (mc.alloc(sync::ObservableProperty::new(0)), mc.alloc(Mutex::new(0)));
        size.changed().listen(mc, size, |size, mc, new: &u32| _ = size.set(mc, new & !1));
        size.changed().listen(mc, last, |last, _, new| {
            std::thread::yield_now();
            *last.lock().unwrap() = *new;
        });
        (mc.root(size), mc.root(last))
    });
    for round in 0..30 {
        std::thread::scope(|threads| {
            for thread in 0..3 {
                let (size, first) = (&size, round * 100 + thread * 10);
                threads.spawn(move || {
                    (first..first + 10).for_each(|new| _ = size.with(|mc, size| size.set(mc, new)));
                });
            }
        });
        size.with(|mc, size| assert_eq!(*last.get(mc).lock().unwrap(), size.get()));
    }
}
