//! When a manager attaches and detaches its proxy. The start hook logs `+`, the stop hook `-`.

use ephemeron::prelude::*;

use crate::support::*;

type Source<'gc> = Event<'gc, ()>;
type Manager<'gc> = WeakEventManager<'gc, Source<'gc>, ()>;

fn manager<'gc>(mc: &Mutation<'gc>) -> Manager<'gc> {
    Manager::new(
        mc,
        |source, mc, proxy| {
            source.add(mc, proxy);
            log('+');
        },
        |source, mc, proxy| {
            assert!(source.remove(mc, proxy));
            log('-');
        },
    )
}

#[test]
fn one_proxy_serves_from_the_first_listener_to_the_last() {
    verified().mutate(|mc| {
        let (manager, source) = (manager(mc), mc.alloc(Source::new()));
        let [a, b] = ['a', 'b'].map(|name| mc.alloc(Listener(name)));
        for _ in 0..2 {
            manager.on(source).add_weak(mc, a, Listener::hear);
            manager.on(source).add_weak(mc, b, Listener::hear);
            assert_eq!((source.strong_count(mc), manager.is_listening(mc, source)), (1, true));
            source.raise(mc, &());
            manager.on(source).remove_weak(mc, a, Listener::hear);
            source.raise(mc, &());
            manager.on(source).remove_owner(mc, b);
            assert_eq!((logged().as_str(), manager.is_listening(mc, source)), ("+abb-", false));
        }
    });
}

#[test]
fn the_collector_detaches_the_proxy_even_after_the_manager_has_died() {
    let heap = verified();
    let a = listener(&heap, 'a');
    a.with(|mc, a| manager(mc).on(mc.singleton()).add_weak(mc, a, Listener::hear));
    heap.collect();
    assert_eq!(raise(&heap), "+a");
    drop(a);
    heap.collect();
    assert_eq!(logged(), "-");
    assert!(heap.mutate(|mc| event(mc).is_empty(mc)));
}

#[test]
fn a_manager_keeps_no_source_alive() {
    let heap = verified();
    let a = listener(&heap, 'a');
    let (_manager, source) = a.with(|mc, a| {
        let (manager, source) = (mc.alloc(manager(mc)), mc.alloc(Source::new()));
        manager.on(source).add_while(mc, a, closure!(mc, [source], |_, _| {}));
        (mc.root(manager), mc.weak_root(source))
    });
    heap.collect();
    assert_eq!((source.is_alive(), logged().as_str()), (false, "+"));
}

#[test]
fn a_listener_that_comes_as_the_last_is_collected_is_heard() {
    for slices in 0.. {
        let heap = verified();
        let manager = heap.mutate(|mc| mc.root(mc.alloc(manager(mc))));
        let subscribe = |name| {
            let root = listener(&heap, name);
            root.with(|mc, it| manager.get(mc).on(mc.singleton()).add_weak(mc, it, Listener::hear));
            root
        };
        drop(subscribe('a'));
        let is_done = (0..slices).any(|_| heap.collect_slice(2, 1) == ephemeron::Collection::Done);
        let _b = subscribe('b');
        heap.collect();
        assert!(["+b", "+-+b"].contains(&raise(&heap).as_str()));
        if is_done {
            break;
        }
    }
}

#[test]
fn a_start_hook_may_raise_and_its_listener_may_leave_at_once() {
    verified().mutate(|mc| {
        let manager = Manager::new(
            mc,
            |source, mc, proxy| {
                source.add(mc, proxy);
                source.raise(mc, &());
            },
            |source, mc, proxy| assert!(source.remove(mc, proxy)),
        );
        let source = mc.alloc(Source::new());
        manager.on(source).listen(mc, mc.alloc(Listener('a')), |a, mc, ()| {
            log(a.0);
            disconnect(mc, a);
        });
        assert_eq!((logged().as_str(), source.is_empty(mc)), ("a", true));
    });
}

#[test]
fn a_start_hook_that_panics_undoes_the_subscription() {
    verified().mutate(|mc| {
        let manager = Manager::new(mc, |_, _, _| panic!("refused"), |_, _, _| log('-'));
        let (source, a) = (mc.alloc(Source::new()), mc.alloc(Listener('a')));
        assert_eq!(panic_message(|| manager.on(source).add_weak(mc, a, Listener::hear)), "refused");
        assert_eq!(
            (manager.on(source).weak_count(mc), manager.is_listening(mc, source)),
            (0, false)
        );
        assert_eq!(logged(), "");
    });
}
