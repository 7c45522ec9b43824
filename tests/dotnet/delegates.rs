use ephemeron::prelude::*;
use ephemeron::{Action, EventHandler, Func, MethodKind, Predicate, WeakEventListener};

use crate::{Log, manual_heap, panics};

#[test]
fn a_delegate_tells_its_target_and_method() {
    Heap::new().mutate(|mc| {
        let log = mc.alloc(Log::default());
        let hear: EventHandler<str> = Delegate::new(mc, log, Log::hear);
        assert!(Gc::ptr_eq(hear.target().unwrap(), log));
        assert!(hear.target().unwrap().type_name().ends_with("Log"));
        assert!(hear.method_name().ends_with("Log::hear"));
        assert_eq!(hear.method_kind(), MethodKind::Instance);
        assert!(format!("{hear:?}").contains("Log::hear on dotnet::Log@"));
        assert_eq!(hear, Delegate::new(mc, log, Log::hear));
        assert_ne!(hear, Delegate::new(mc, log, Log::shout));
    });
}

#[test]
fn none_is_the_empty_list() {
    Heap::new().mutate(|mc| {
        let (one, two) = (Func::from_fn(mc, |_, ()| 1), Func::from_fn(mc, |_, ()| 2));
        let chain = None.combine(mc, one).combine(mc, None).combine(mc, two).combine(mc, two);
        assert_eq!(chain.remove(mc, two).invoke(mc, &()), Some(2));
        assert_eq!(chain.remove_all(mc, two), Some(one));
        assert_eq!(chain.remove(mc, chain).invoke(mc, &()), None);
    });
}

#[test]
fn a_panic_stops_the_chain_unless_it_is_isolated() {
    Heap::new().mutate(|mc| {
        let log = mc.alloc(Log::default());
        let hear = Delegate::new(mc, log, Log::hear);
        let chain =
            hear.combine(mc, Action::from_fn(mc, |_, _: &str| panic!("no"))).combine(mc, hear);
        assert!(panics(|| chain.invoke(mc, "a")));
        let outcomes = chain.invoke_isolated(mc, "b");
        assert_eq!(log.take(), ["a", "b", "b"]);
        assert_eq!(outcomes[1].as_ref().unwrap_err().message(), Some("no"));
    });
}

#[test]
fn building_a_chain_takes_linear_memory() {
    let bytes = |length: usize| {
        let heap = manual_heap();
        heap.mutate(|mc| {
            let one = Func::from_fn(mc, |_, ()| 1);
            let chain = (1..length).fold(one, |chain, _| chain.combine(mc, one));
            assert_eq!(chain.invoke_isolated(mc, &()).len(), length);
        });
        heap.stats().total_memory
    };
    assert!(bytes(16_000) < 6 * bytes(4_000));
}

#[test]
fn a_discarded_longer_chain_keeps_no_target_alive() {
    for length in [1, 7, 8, 9, 100] {
        let heap = manual_heap();
        let (_kept, extra) = heap.mutate(|mc| {
            let fresh = || Delegate::new(mc, mc.alloc(Log::default()), Log::hear);
            let (short, extra) =
                ((1..length).fold(fresh(), |all, _| all.combine(mc, fresh())), fresh());
            short.combine(mc, extra).invoke(mc, "flatten");
            (mc.root(mc.alloc(short)), mc.weak_root(extra.target().unwrap()))
        });
        heap.collect();
        assert!(!extra.is_alive(), "after a chain of {length}");
    }
}

#[test]
fn an_erased_delegate_casts_back_only_to_its_own_type() {
    let heap = manual_heap();
    let any = heap.mutate(|mc| {
        mc.root(mc.alloc(Delegate::new(mc, mc.alloc(Log::default()), Log::hear).erase(mc)))
    });
    heap.collect();
    any.with(|mc, any| {
        any.downcast::<Action<str>>(mc).unwrap().invoke(mc, "back");
        assert_eq!(any.target().unwrap().downcast::<Log>(mc).unwrap().take(), ["back"]);
        let message = any.downcast::<Predicate<u8>>(mc).unwrap_err().to_string();
        assert!(message.contains("str>") && message.contains("u8, bool"), "{message}");
    });
}

impl WeakEventListener<'_, str> for Log {
    fn receive_weak_event(&self, mc: &Mutation<'_>, text: &str) {
        self.hear(mc, text);
    }
}

#[test]
fn a_listener_object_is_held_weakly_and_can_be_removed() {
    let heap = manual_heap();
    let event = heap.mutate(|mc| {
        let (event, log) = (mc.alloc(Event::<str>::new()), mc.alloc(Log::default()));
        event.add_listener(mc, log);
        event.add_listener(mc, log);
        assert!(event.remove_listener(mc, log));
        assert!(!event.remove_listener(mc, mc.alloc(Log::default())));
        event.raise(mc, "once");
        assert_eq!(log.take(), ["once"]);
        mc.root(event)
    });
    heap.collect();
    assert!(event.with(|mc, event| event.is_empty(mc)));
}
