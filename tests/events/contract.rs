//! The rules that every kind of event follows. Each is written once, and run over all the kinds.

use std::cell::Cell;

use ephemeron::prelude::*;
use ephemeron::reactive::prelude::*;
use ephemeron::{ListenerList, ObservableList, ObservableProperty, PropertyChangedEvent, close};

use crate::support::*;

/// Makes a module of the rules for one kind. `Source` holds the event, which `event` borrows and `fire`
/// raises once. `is_empty` asks the source. A value's listeners all hear a change, whichever panic.
macro_rules! contract {
    (
        $kind:ident, is_value: $is_value:literal, source: $source:ty, args: $args:ty,
        |$mc:ident, $it:ident| { new: $new:expr, event: $event:expr, fire: $fire:expr, $(is_empty: $is_empty:expr,)? }
    ) => {
        mod $kind {
            use super::*;

            #[derive(Trace)]
            struct Source<'gc>($source);

            type Ref<'gc> = Gc<'gc, Source<'gc>>;
            type Owner<'gc> = Gc<'gc, Listener>;

            fn source<'gc>($mc: &Mutation<'gc>) -> Ref<'gc> {
                $mc.alloc(Source($new))
            }

            fn on<'gc>(source: Ref<'gc>) -> impl std::ops::Deref<Target: Subscribe<'gc, $args, ephemeron::Local>> {
                let $it = &Gc::get_ref(source).0;
                $event
            }

            /// Raises the event, and returns the log.
            fn fire<'gc>($mc: &Mutation<'gc>, source: Ref<'gc>) -> String {
                let $it = &source.0;
                $fire;
                logged()
            }

            fn is_empty<'gc>($mc: &Mutation<'gc>, source: Ref<'gc>) -> bool {
                let is_empty = on(source).weak_count($mc) == 0;
                $(let $it = &source.0;
                assert_eq!($is_empty, is_empty);)?
                is_empty
            }

            fn hear(owner: &Listener, _: &Mutation<'_>, _: &$args) {
                log(owner.0);
            }

            fn add<'gc>(mc: &Mutation<'gc>, source: Ref<'gc>, name: char) -> (Owner<'gc>, SubscriptionId) {
                let owner = mc.alloc(Listener(name));
                (owner, on(source).add_weak(mc, owner, hear))
            }

            type End = for<'gc> fn(&Mutation<'gc>, Ref<'gc>, Owner<'gc>, SubscriptionId);

            /// Each way to end a subscription, and whether a raise under way skips it.
            const ENDINGS: [(End, bool); 6] = [
                (|mc, source, _, id| assert!(on(source).unsubscribe(mc, id)), false),
                (|mc, source, owner, _| assert!(on(source).remove_weak(mc, owner, hear)), false),
                (|mc, source, owner, _| assert_eq!(on(source).remove_owner(mc, owner), 1), false),
                (|mc, source, _, id| drop(on(source).guard(mc, id)), true),
                (|mc, _, owner, _| disconnect(mc, owner), true),
                (|mc, _, owner, _| close(mc, owner), true),
            ];

            #[test]
            fn listeners_are_called_in_order_and_duplicates_count() {
                verified().mutate(|mc| {
                    let source = source(mc);
                    let [(a, _), _] = ['a', 'b'].map(|name| add(mc, source, name));
                    on(source).add_weak(mc, a, hear);
                    assert_eq!(on(source).add_weak_if_absent(mc, a, hear), None);
                    assert_eq!((fire(mc, source).as_str(), on(source).weak_count(mc)), ("aba", 3));
                });
            }

            #[test]
            fn a_subscription_that_has_ended_is_neither_called_nor_counted() {
                for (way, (end, _)) in ENDINGS.into_iter().enumerate() {
                    verified().mutate(|mc| {
                        let source = source(mc);
                        let (owner, id) = add(mc, source, 'a');
                        assert!(!is_empty(mc, source) && fire(mc, source) == "a");
                        end(mc, source, owner, id);
                        assert!(is_empty(mc, source) && !on(source).is_subscribed(mc, id), "way {way}");
                        assert_eq!(fire(mc, source), "");
                        add(mc, source, 'b');
                        assert_eq!(fire(mc, source), "b", "way {way}");
                    });
                }
            }

            #[test]
            fn a_raise_under_way_calls_what_is_removed_and_skips_what_is_cancelled() {
                for (way, (end, is_skipped)) in ENDINGS.into_iter().enumerate() {
                    verified().mutate(|mc| {
                        let (source, id) = (source(mc), mc.alloc(Cell::new(None)));
                        let owner = mc.alloc(Listener('a'));
                        let ender = closure!(mc, [source, owner, id], |mc, _| {
                            id.take().into_iter().for_each(|id| end(mc, source, owner, id));
                        });
                        on(source).add_while(mc, id, ender);
                        id.set(Some(on(source).add_weak(mc, owner, hear)));
                        add(mc, source, 'b');
                        assert_eq!(fire(mc, source), if is_skipped { "b" } else { "ab" }, "way {way}");
                    });
                }
            }

            #[test]
            fn a_listener_added_during_a_raise_hears_only_later_ones() {
                verified().mutate(|mc| {
                    let source = source(mc);
                    on(source).listen(mc, source, |source, mc, _| _ = add(mc, source, 'n'));
                    assert_eq!([fire(mc, source), fire(mc, source)], ["", "n"]);
                });
            }

            #[test]
            fn a_disconnected_owner_can_subscribe_again_and_a_closed_one_cannot() {
                let heap = verified();
                let (source, owner) = heap.mutate(|mc| {
                    let source = source(mc);
                    let (owner, _) = add(mc, source, 'a');
                    disconnect(mc, owner);
                    on(source).add_weak(mc, owner, hear);
                    (mc.root(source), mc.root(owner))
                });
                heap.collect();
                source.with(|mc, source| {
                    assert_eq!(fire(mc, source), "a");
                    close(mc, owner.get(mc));
                    on(source).add_weak(mc, owner.get(mc), hear);
                    assert!(fire(mc, source).is_empty() && is_empty(mc, source));
                });
            }

            #[test]
            fn the_source_keeps_no_listener_alive() {
                let heap = verified();
                let (source, _kept) = heap.mutate(|mc| {
                    let source = source(mc);
                    let [_, (kept, _)] = ['a', 'b'].map(|name| add(mc, source, name));
                    (mc.root(source), mc.root(kept))
                });
                heap.collect();
                assert_eq!(source.with(|mc, source| fire(mc, source)), "b");
            }

            #[test]
            fn a_listener_keeps_no_source_alive() {
                let heap = verified();
                let (source, _owner) = heap.mutate(|mc| {
                    let (source, owner) = (source(mc), mc.alloc(Listener('a')));
                    on(source).add_while(mc, owner, closure!(mc, [source], |_, _| {}));
                    (mc.weak_root(source), mc.root(owner))
                });
                heap.collect();
                assert!(!source.is_alive());
            }

            #[test]
            fn a_panic_ends_a_plain_raise_and_hides_no_change_of_a_value() {
                verified().mutate(|mc| {
                    let source = source(mc);
                    let id = on(source).listen(mc, source, |_, _, _| panic!("faulty"));
                    add(mc, source, 'a');
                    assert!(panic_message(|| fire(mc, source)).starts_with("faulty"));
                    assert_eq!(logged(), if $is_value { "a" } else { "" });
                    on(source).unsubscribe(mc, id);
                    assert_eq!(fire(mc, source), "a");
                });
            }

            #[test]
            fn a_listener_that_raises_again_for_ever_gets_a_clear_panic() {
                Heap::new().mutate(|mc| {
                    let source = source(mc);
                    let id = on(source).listen(mc, source, |source, mc, _| _ = fire(mc, source));
                    let message = panic_message(|| fire(mc, source));
                    assert!(["never settles", "handler"].iter().any(|it| message.contains(it)), "{message}");
                    on(source).unsubscribe(mc, id);
                    add(mc, source, 'a');
                    assert_eq!(fire(mc, source), "a");
                });
            }

            #[test]
            fn what_a_listener_reads_is_no_dependency_of_the_effect_that_raised() {
                verified().mutate(|mc| {
                    let (source, runs) = (source(mc), mc.alloc(Cell::new(0)));
                    let other = mc.alloc(Property::new(mc, 0));
                    on(source).listen(mc, other, |other, mc, _| _ = other.get(mc));
                    effect!(mc, runs, [source, runs], {
                        runs.set(runs.get() + 1);
                        fire(mc, source);
                    });
                    other.set(mc, 1);
                    assert_eq!(runs.get(), 1);
                });
            }

            #[test]
            fn what_an_effect_subscribes_for_its_own_owner_ends_with_that_run() {
                verified().mutate(|mc| {
                    let (source, again) = (source(mc), Property::new(mc, 0));
                    let [own, other] = ['a', 'o'].map(|name| mc.alloc(Listener(name)));
                    effect!(mc, own, [source, again, own, other], {
                        again.get(mc);
                        on(source).add_weak(mc, own, hear);
                        on(source).add_weak_delegate(mc, Delegate::new(mc, own, hear));
                        on(source).listen_if_absent(mc, own, |_, _, _| log('i'));
                        on(source).add_weak(mc, other, hear);
                    });
                    again.set(mc, 1);
                    assert_eq!(fire(mc, source), "oaaio");
                });
            }
        }
    };
}

/// A number that no earlier call on this thread has returned.
fn fresh() -> u32 {
    thread_local!(static LAST: Cell<u32> = const { Cell::new(0) });
    LAST.replace(LAST.get() + 1) + 1
}

fn manager<'gc>(mc: &Mutation<'gc>) -> WeakEventManager<'gc, Event<'gc, u32>, u32> {
    WeakEventManager::<Event<u32>, u32>::new(
        mc,
        |source, mc, proxy| _ = source.add(mc, proxy),
        |source, mc, proxy| _ = source.remove(mc, proxy),
    )
}

fn list_and_view<'gc>(
    mc: &Mutation<'gc>,
) -> (Gc<'gc, ObservableList<'gc, u32>>, ListView<'gc, u32>) {
    let list = mc.alloc(ObservableList::from_iter([0]));
    (list, list.map(mc, closure!(mc, [], |_, item: &u32| *item)))
}

contract!(event, is_value: false, source: Event<'gc, u32>, args: u32, |mc, it| {
    new: Event::new(), event: it, fire: it.raise(mc, &0), is_empty: it.is_empty(mc),
});
contract!(listener_list, is_value: false, source: ListenerList<'gc, u32>, args: u32, |mc, it| {
    new: ListenerList::new(), event: it, fire: it.deliver(mc, None, &0), is_empty: it.is_empty(mc),
});
contract!(managed, is_value: false,
    source: (WeakEventManager<'gc, Event<'gc, u32>, u32>, Gc<'gc, Event<'gc, u32>>), args: u32, |mc, it| {
    new: (manager(mc), mc.alloc(Event::new())), event: Box::new(it.0.on(it.1)), fire: it.1.raise(mc, &0),
});
contract!(one_name, is_value: false, source: PropertyChangedEvent<'gc>, args: str, |mc, it| {
    new: PropertyChangedEvent::new(), event: Box::new(it.property("title")), fire: it.raise(mc, "title"),
    is_empty: it.is_empty(mc),
});
contract!(all_names, is_value: false, source: PropertyChangedEvent<'gc>, args: str, |mc, it| {
    new: PropertyChangedEvent::new(), event: Box::new(it.all()), fire: it.raise(mc, ""),
    is_empty: it.is_empty(mc),
});
contract!(observable_property, is_value: true, source: ObservableProperty<'gc, u32>, args: u32, |mc, it| {
    new: ObservableProperty::new(0), event: it.changed(), fire: it.set(mc, fresh()),
    is_empty: it.changed().is_empty(mc),
});
contract!(observable_list, is_value: true,
    source: ObservableList<'gc, u32>, args: ephemeron::ListChange<u32>, |mc, it| {
    new: ObservableList::from_iter([0]), event: it.changed(), fire: it.replace(mc, 0, fresh()),
    is_empty: it.changed().is_empty(mc),
});
contract!(property, is_value: true,
    source: Property<'gc, u32>, args: ephemeron::reactive::Change<u32>, |mc, it| {
    new: Property::new(mc, 0), event: Box::new(it.changed()), fire: it.set(mc, fresh()),
});
contract!(computed, is_value: true,
    source: (Property<'gc, u32>, Computed<'gc, u32>), args: ephemeron::reactive::Change<u32>, |mc, it| {
    new: { let number = Property::new(mc, 0); (number, number.map(mc, |number| 2 * number)) },
    event: Box::new(it.1.changed()), fire: it.0.set(mc, fresh()),
});
contract!(list_view, is_value: true,
    source: (Gc<'gc, ObservableList<'gc, u32>>, ListView<'gc, u32>), args: ephemeron::ListChange<u32>, |mc, it| {
    new: list_and_view(mc), event: Box::new(it.1.changed()), fire: it.0.replace(mc, 0, fresh()),
});
