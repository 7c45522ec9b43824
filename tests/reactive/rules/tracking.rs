//! Every read is tracked, and only a run's own reads are.

use std::cell::Cell;

use ephemeron::reactive::prelude::*;
use ephemeron::{Leaf, ObservableList, close, on_close};

use super::sources::{Source, for_each_source};
use crate::support::{Log, stressed, watch};

#[test]
fn an_effect_follows_every_kind_of_read_across_collections() {
    for_each_source(|make| {
        let (heap, log) = (stressed(), Log::new());
        let source: Root<Source> = heap.mutate(|mc| mc.root(mc.alloc(make(mc))));
        let seen = log.clone();
        source.with(|mc, source| {
            effect(mc, source, move |source, mc| seen.push(source.read.invoke(mc, &())));
        });
        (0..3).for_each(|_| source.with(|mc, source| source.grow.invoke(mc, &())));
        assert_eq!(log.take(), [0, 1, 2, 3]);
    });
}

#[test]
fn a_computed_value_and_a_views_function_follow_every_kind_of_read() {
    for_each_source(|make| {
        Heap::new().mutate(|mc| {
            let Source { read, grow, .. } = make(mc);
            let (value, list) = (Computed::new(mc, read), ObservableList::from(vec![10]));
            let view = list.map(mc, closure!(mc, [read], |mc, n: &u32| n + read.invoke(mc, &())));
            assert_eq!((value.get(mc), view.to_vec(mc)), (0, vec![10]));
            grow.invoke(mc, &());
            assert_eq!((value.get(mc), view.to_vec(mc)), (1, vec![11]));
        });
    });
}

/// Has `read` called by something that the running effect sets off.
type Cause = for<'gc> fn(&Mutation<'gc>, Delegate<'gc, ()>);

const CAUSES: [(&str, Cause); 8] = [
    ("untracked", |mc, read| untracked(mc, || read.invoke(mc, &()))),
    ("a handler", |mc, read| {
        let event = Event::new();
        event.add_while(mc, mc.alloc(()), read);
        event.raise(mc, &());
    }),
    ("a strong handler", |mc, read| {
        let event = Event::new();
        event.add(mc, read);
        event.raise(mc, &());
    }),
    ("a clean-up", |mc, read| {
        let page = mc.alloc(read);
        on_close(mc, page, |read, mc| read.invoke(mc, &()));
        close(mc, page);
    }),
    ("an effect's clean-up", |mc, read| {
        effect(mc, mc.alloc(read), |read, mc| {
            on_cleanup_with(mc, read, |read, mc| read.invoke(mc, &()));
        })
        .stop(mc);
    }),
    ("a command", |mc, read| _ = Command::from_delegate(mc, read).execute(mc, &())),
    ("a setter", |mc, read| {
        let set = closure!(mc, [read], |mc, _: &u8| read.invoke(mc, &()));
        Property::computed(mc, *Property::new(mc, 0), set).set(mc, 1);
    }),
    ("a destructor", |mc, read| {
        struct Reader(Root<Delegate<'static, ()>>);
        impl Drop for Reader {
            fn drop(&mut self) {
                self.0.with(|mc, read| read.invoke(mc, &()));
            }
        }
        let reader = Leaf(Reader(mc.root(mc.alloc(read))));
        Property::with_equality(mc, Some(reader), |_, _| false).set(mc, None);
    }),
];

#[test]
fn an_effect_does_not_depend_on_what_it_causes_to_be_read() {
    for (name, cause) in CAUSES {
        println!("through {name}");
        for_each_source(|make| {
            Heap::new().mutate(|mc| {
                let (Source { read, grow, .. }, reads) = (make(mc), mc.alloc(Cell::new(0)));
                let read = closure!(mc, [read, reads], |mc, (): &()| {
                    read.invoke(mc, &());
                    reads.update(|reads| reads + 1);
                });
                effect!(mc, reads, [read], cause(mc, read));
                grow.invoke(mc, &());
                assert_eq!(reads.get(), 1);
            });
        });
    }
}

#[test]
fn an_effect_does_not_depend_on_what_the_listeners_of_its_writes_read() {
    for_each_source(|make| {
        Heap::new().mutate(|mc| {
            let (Source { read, grow, listen }, theme) = (make(mc), Property::new(mc, 0));
            let handler = closure!(mc, [theme], |mc, (): &()| _ = theme.get(mc));
            listen.invoke(mc, &(Gc::erase(mc.alloc(())), handler));
            effect!(mc, mc.alloc(()), [grow], grow.invoke(mc, &()));
            theme.set(mc, 1);
            assert_eq!((read.invoke(mc, &()), theme.reader_count(mc)), (1, 0));
        });
    });
}

#[test]
fn a_list_of_another_heap_or_of_none_is_read_safely_and_keeps_its_own_readers() {
    thread_local!(static HOMELESS: ObservableList<'static, u8> = ObservableList::from(vec![1]));
    let (here, there) = (stressed(), stressed());
    let (list, theirs): (Root<ObservableList<u8>>, _) = there.mutate(|mc| {
        let (list, lengths) = (mc.alloc(ObservableList::new()), Log::new());
        let seen = lengths.clone();
        effect(mc, list, move |list, _| seen.push(list.len()));
        (mc.root(list), lengths)
    });
    let foreign = list.clone();
    let (tick, ours) = here.mutate(|mc| {
        let tick = mc.alloc(Property::new(mc, 0));
        let length = move || foreign.with(|_, list| list.len()) + HOMELESS.with(|list| list.len());
        let total = computed!(mc, [tick], tick.get(mc) + length());
        (mc.root(tick), crate::support::watch_for(mc, tick, total))
    });
    for step in 1..=3 {
        list.with(|mc, list| list.push(mc, 0));
        tick.with(|mc, tick| tick.set(mc, step));
    }
    assert_eq!((ours.take(), theirs.take()), (vec![1, 3, 5, 7], vec![0, 1, 2, 3]));
    drop(here);
    let total = Heap::new().mutate(|mc| watch(mc, computed!(mc, [], HOMELESS.with(|it| it.len()))));
    assert_eq!(total.take(), [1]);
}

#[test]
fn a_run_inside_the_scope_of_another_heap_keeps_what_it_reads() {
    let (here, there) = (Heap::new(), Heap::new());
    here.mutate(|mc| {
        let (tick, list) = (Property::new(mc, 0), mc.alloc(ObservableList::new()));
        let lazy = computed!(mc, [list], list.len());
        let seen = watch(mc, computed!(mc, [tick, list], tick.get(mc) + list.len()));
        there.mutate(|_| (tick.set(mc, 10), lazy.get(mc)));
        list.push(mc, 0u8);
        assert_eq!((seen.take(), lazy.get(mc)), (vec![0, 10, 11], 1));
    });
}

#[test]
fn another_heap_that_reads_a_new_list_does_not_take_its_readers() {
    let (here, there) = (Heap::new(), Heap::new());
    here.mutate(|mc| {
        let list = mc.alloc(ObservableList::new());
        let seen = watch(mc, computed!(mc, [list], list.len()));
        let root: Root<ObservableList<u8>> = mc.root(list);
        there.mutate(|mc| {
            let own = mc.alloc(ObservableList::new());
            let foreign = move || root.with(|_, list| list.len());
            let total = watch(mc, computed!(mc, [own], foreign() + own.len()));
            own.push(mc, 0u8);
            assert_eq!(total.take(), [0, 1]);
        });
        list.push(mc, 0);
        assert_eq!(seen.take(), [0, 1]);
    });
}

#[test]
fn a_pause_forgets_what_safe_code_has_left_in_the_workspace() {
    let heap = Heap::new();
    heap.mutate(|mc| mc.graph().latest_group.set(Some(Gc::erase(mc.alloc(String::new())))));
    heap.collect();
    heap.mutate(|mc| assert!(mc.graph().latest_group.get().is_none()));
}
