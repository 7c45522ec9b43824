use ephemeron::binding::{BindErrorKind, MethodTable};
use ephemeron::prelude::*;
use ephemeron::{Action, Func, MAX_GENERATION, MethodKind};

use crate::{Log, manual_heap};

#[derive(Trace, Default)]
struct Button<'gc> {
    clicked: Event<'gc, str>,
}

impl<'gc> Button<'gc> {
    fn click(&self, mc: &Mutation<'gc>, text: &str) {
        self.clicked.raise(mc, text);
    }
}

extern "C" fn one() -> u8 {
    1
}

fn table<'gc>(mc: &Mutation<'gc>) -> MethodTable<'gc> {
    let (mut table, two) = (MethodTable::new(), mc.alloc(2_u8));
    table.register(mc, "a", Func::from_fn(mc, |_, ()| 0_u8)).unwrap();
    table.register(mc, "b", Delegate::from_native(mc, one as extern "C" fn() -> u8)).unwrap();
    table.register(mc, "c", closure!(mc, [two], |_, (): &()| *two)).unwrap();
    table.register_method(mc, "d", Log::hear).unwrap();
    table.register_method(mc, "d", Button::click).unwrap();
    table.register_event(mc, "Click", |button: &Button| button.clicked.view()).unwrap();
    table
}

#[test]
fn each_kind_of_method_is_recorded_and_bound() {
    use MethodKind::{Closure, Instance, Native, Static};
    let heap = manual_heap();
    let table = heap.mutate(|mc| mc.root(mc.alloc(table(mc))));
    heap.collect();
    table.with(|mc, table| {
        let kinds = Vec::from_iter(table.methods().filter_map(|method| method.method_kind()));
        assert_eq!(kinds, [Static, Native, Closure, Instance, Instance]);
        let call = |name| table.delegate::<(), u8>(mc, name).unwrap().invoke(mc, &());
        assert_eq!(["a", "b", "c"].map(call), [0, 1, 2]);
        let (log, button) = (mc.alloc(Log::default()), mc.alloc(Button::default()));
        assert_eq!(table.bind(mc, Gc::erase(log), "d"), Ok(Delegate::new(mc, log, Log::hear)));
        assert_eq!(table.bind(mc, button, "d"), Ok(Delegate::new(mc, button, Button::click)));
    });
}

#[test]
fn errors_list_what_exists_with_names_escaped() {
    Heap::new().mutate(|mc| {
        let mut table = table(mc);
        table.register_method(mc, "x\n\u{1b}[2J", Log::shout).unwrap();
        let unknown = table.delegate::<(), u8>(mc, "\u{1b}z").unwrap_err();
        assert_eq!((unknown.kind(), unknown.candidates().len()), (BindErrorKind::UnknownName, 6));
        let message = unknown.to_string();
        assert!(!message.contains('\u{1b}') && message.lines().count() == 7, "{message}");
        assert_eq!(
            table.delegate::<str, u8>(mc, "a").unwrap_err().to_string(),
            "\"a\" is not registered as a method fn(&str) -> u8 that needs no target; the table \
             has:\n  \"a\": fn(&()) -> u8 (Static)",
        );
        let wrong_target = table.bind::<str, ()>(mc, mc.alloc(0), "d").unwrap_err();
        assert_eq!(wrong_target.kind(), BindErrorKind::Mismatch);
        let log = mc.alloc(Log::default());
        assert_eq!(table.bind::<u8, ()>(mc, log, "d").unwrap_err().kind(), BindErrorKind::Mismatch);
        assert_eq!(table.event(mc, log, "Click").unwrap_err().kind(), BindErrorKind::Mismatch);
        let duplicate = table.register_method(mc, "d", Log::shout).unwrap_err();
        assert_eq!(duplicate.kind(), BindErrorKind::Duplicate);
        assert_eq!(table.bind(mc, log, "d"), Ok(Delegate::new(mc, log, Log::hear)));
    });
}

#[test]
fn events_are_found_by_name_and_connected_weakly() {
    let heap = manual_heap();
    let button = heap.mutate(|mc| {
        let (table, button, log) =
            (table(mc), mc.alloc(Button::default()), mc.alloc(Log::default()));
        table.connect(mc, button, "Click", log, "d").unwrap();
        let event = table.event(mc, button, "Click").unwrap();
        let id = event.add(mc, Delegate::new(mc, log, Log::shout).erase(mc)).unwrap();
        assert!(event.add(mc, Action::from_fn(mc, |_, _: &u8| {}).erase(mc)).is_err());
        button.click(mc, "a");
        assert_eq!(log.take(), ["a", "A"]);
        assert!(event.unsubscribe(mc, id) && !event.unsubscribe(mc, id));
        mc.root(button)
    });
    heap.collect();
    assert!(button.with(|mc, button| button.clicked.is_empty(mc)));
}

#[test]
fn the_collector_is_called_by_name() {
    let heap = manual_heap();
    let garbage = heap.mutate(|mc| {
        let mut table = MethodTable::new();
        table.register_collector(mc).unwrap();
        let read = |name| table.delegate::<(), usize>(mc, name).unwrap().invoke(mc, &());
        assert_eq!(read("GC.MaxGeneration"), MAX_GENERATION);
        let (before, garbage) = (read("GC.GetTotalMemory"), mc.alloc([0_u8; 50_000]));
        assert!(read("GC.GetTotalMemory") >= before + 50_000);
        table.delegate::<usize, ()>(mc, "GC.Collect").unwrap().invoke(mc, &1);
        mc.weak_root(garbage)
    });
    assert_eq!((garbage.is_alive(), heap.stats().collections), (false, [1, 1, 0]));
}
