//! Each feature of the library, leaked and then used well: the report has the user's line and none of
//! ours, and good use raises no alarm.

use std::any::Any;
use std::rc::Rc;

use ephemeron::bridge::{Callback, SubscribeExt};
use ephemeron::prelude::*;
use ephemeron::reactive::{Command, LiveList, Property, bind, bind_two_way, computed, effect};
use ephemeron::testing::*;
use ephemeron::threads::Dispatcher;
use ephemeron::{
    DependentHandle, ObservableList, ObservableProperty, PropertyChangedEvent, adopt, close,
    closure, on_close, task,
};

#[derive(Trace)]
struct Model<'gc> {
    changed: Event<'gc, ()>,
    properties: PropertyChangedEvent<'gc>,
    count: Property<'gc, u32>,
    level: ObservableProperty<'gc, u32>,
    numbers: Gc<'gc, ObservableList<'gc, u32>>,
    manager: WeakEventManager<'gc, Model<'gc>, ()>,
}

#[derive(Trace)]
struct View<'gc> {
    shown: Property<'gc, u32>,
}

impl<'gc> View<'gc> {
    fn on_changed(&self, _: &Mutation<'gc>, _: &()) {}
}

/// Wires a view to a model, and returns what has to be kept for that to last.
type Wire = for<'gc> fn(
    &Mutation<'gc>,
    Gc<'gc, Model<'gc>>,
    Gc<'gc, View<'gc>>,
    &Dispatcher,
) -> Box<dyn Any>;

macro_rules! wirings {
    ($($name:ident: |$mc:pat_param, $model:pat_param, $view:pat_param, $queue:pat_param| $body:expr;)+) => {$(
        mod $name {
            use super::*;

            const WIRE: Wire = |$mc, $model, $view, $queue| Box::new($body);

            #[test]
            fn piles_up_under_the_users_line() {
                assert_piles_up(WIRE);
            }

            #[test]
            fn ends_with_its_view() {
                assert_ends(WIRE);
            }
        }
    )+};
}

wirings! {
    lambda_with_state: |mc, model, view, _| {
        let name = String::from("tab");
        model.changed.listen(mc, view, move |_, _, _| _ = &name)
    };
    guard: |mc, model, view, _| model.changed.guard(mc, model.changed.add_weak(mc, view, View::on_changed));
    named_property: |mc, model, view, _| model.properties.property("title").listen(mc, view, |_, _, _| {});
    observable_property: |mc, model, view, _| model.level.changed().listen(mc, view, |_, _, _| {});
    managed: |mc, model, view, _| model.manager.on(model).add_weak(mc, view, View::on_changed);
    clean_up: |mc, _, view, _| on_close(mc, view, |_, _| {});
    effects: |mc, model, view, _| {
        let count = model.count;
        effect!(mc, view, [count], count.get(mc));
    };
    binding: |mc, model, view, _| _ = bind(mc, view, model.count, view.shown);
    two_way_binding: |mc, model, view, _| _ = bind_two_way(mc, view, model.count, view.shown);
    computed_listener: |mc, model, view, _| {
        let count = model.count;
        computed!(mc, [count], 2 * count.get(mc)).changed().listen(mc, view, |_, _, _| {})
    };
    list_view: |mc, model, view, _| {
        let even = model.numbers.filter(mc, closure!(mc, [], |_, number: &u32| number.is_multiple_of(2)));
        even.changed().listen(mc, view, |_, _, _| {})
    };
    command: |mc, _, view, _| mc.root(mc.alloc(Command::new(mc, view, View::on_changed)));
    tasks: |mc, _, view, _| task::bind(mc, view, |_| std::future::pending::<()>());
    port: |mc, _, view, queue| queue.port(mc, view, |_, _, _: &u8| {});
    stream: |mc, model, view, _| model.changed.stream_while(mc, view, 1);
    callback: |mc, _, view, _| Callback::weak(mc, view, Delegate::new(mc, view, View::on_changed));
    dependent_handle: |mc, _, view, _| DependentHandle::<View, u32>::new(mc, view, 7_u32);
    counted_listener: |mc, model, _, _| {
        let listener = Rc::new(0);
        model.changed.listen_rc(mc, &listener, |_, _, _| {});
        listener
    };
}

fn view<'gc>(mc: &Mutation<'gc>) -> Gc<'gc, View<'gc>> {
    mc.alloc(View { shown: Property::new(mc, 0) })
}

fn start() -> (Heap, Root<Model<'static>>) {
    let heap = Heap::new();
    let model = heap.mutate(|mc| {
        mc.root(mc.alloc(Model {
            changed: Event::new(),
            properties: PropertyChangedEvent::new(),
            count: Property::new(mc, 0),
            level: ObservableProperty::new(0),
            numbers: mc.alloc(ObservableList::from(vec![1, 2, 3])),
            manager: WeakEventManager::<Model, ()>::new(
                mc,
                |model, mc, proxy| _ = model.changed.add(mc, proxy),
                |model, mc, proxy| _ = model.changed.remove(mc, proxy),
            ),
        }))
    });
    (heap, model)
}

fn assert_is_the_users(report: &str) {
    assert!(report.contains("from 1 cause") && report.contains(file!()), "{report}");
    assert!(["src/", "{owner index}", "Mailbox"].iter().all(|it| !report.contains(it)), "{report}");
}

fn assert_piles_up(wire: Wire) {
    let (heap, model) = start();
    let (view, queue) = (heap.mutate(|mc| mc.root(view(mc))), Dispatcher::new(&heap));
    let mut kept = Vec::new();
    let mut visit = || kept.push(model.with(|mc, model| wire(mc, model, view.get(mc), &queue)));
    let growth = check_steady(&heap, &mut visit).unwrap_err().to_string();
    let leaks = check_no_leaks(&heap, || (0..5).for_each(|_| visit())).unwrap_err().to_string();
    assert_is_the_users(&growth);
    assert_is_the_users(&leaks);
}

fn assert_ends(wire: Wire) {
    for closes in [false, true] {
        let (heap, model) = start();
        let (queue, watcher) = (Dispatcher::new(&heap), LeakWatcher::start(&heap, |_| {}));
        let visit = || {
            model.with(|mc, model| {
                let view = view(mc);
                adopt(mc, model, view);
                let _kept = wire(mc, model, view, &queue);
                model.count.set(mc, model.count.get(mc) + 1);
                closes.then(|| close(mc, view));
            });
            queue.drain();
        };
        assert_steady(&heap, visit);
        assert_no_leaks(&heap, || (0..20).for_each(|_| visit()));
        assert_eq!(watcher.leaks(), []);
    }
}

#[test]
fn a_first_use_of_any_feature_leaves_nothing_behind() {
    with_checked_heap(|heap: &Heap| {
        heap.mutate(|mc| {
            let (view, count) = (view(mc), Property::new(mc, 0));
            effect(mc, view, |_, _| {});
            bind(mc, view, count, view.shown);
            on_close(mc, view, |_, _| {});
            drop(task::bind(mc, view, |_| async {}));
            close(mc, view);
        });
    });
}
