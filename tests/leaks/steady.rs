//! What keeps growing as an action is repeated, and what only seems to.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};

use ephemeron::prelude::*;
use ephemeron::reactive::{Property, effect};
use ephemeron::testing::*;
use ephemeron::threads::Dispatcher;
use ephemeron::{MemoryPressure, adopt, close, on_close, task};
use expect_test::expect;

use crate::stable;

#[derive(Trace, Default)]
struct Service<'gc> {
    changed: Event<'gc, ()>,
    sessions: GcRefCell<'gc, HashMap<u32, Gc<'gc, Session<'gc>>>>,
    recent: GcRefCell<'gc, VecDeque<Gc<'gc, Session<'gc>>>>,
    current: GcCell<'gc, Option<Gc<'gc, Session<'gc>>>>,
    visits: ConditionalWeakTable<'gc, u32, u32>,
    on_save: GcCell<'gc, Option<Delegate<'gc, ()>>>,
    log: RefCell<Vec<u32>>,
    status: RefCell<String>,
    pressure: RefCell<Option<MemoryPressure>>,
}

#[derive(Trace)]
struct Session<'gc> {
    name: String,
    user: Gc<'gc, u64>,
    previous: Option<Gc<'gc, Session<'gc>>>,
}

fn session<'gc>(mc: &Mutation<'gc>) -> Gc<'gc, Session<'gc>> {
    mc.alloc(Session { name: "guest".into(), user: mc.alloc(0), previous: None })
}

fn start() -> (Heap, Root<Service<'static>>) {
    let heap = Heap::new();
    let service = heap.mutate(|mc| mc.root(mc.alloc(Service::default())));
    (heap, service)
}

type Request<'a> = dyn for<'gc> FnMut(&Mutation<'gc>, Gc<'gc, Service<'gc>>, u32) + 'a;

/// Checks a new service under numbered requests.
fn serve_with(check: &LeakCheck, request: &mut Request<'_>) -> Option<LeakReport> {
    let ((heap, service), mut numbers) = (start(), 0..);
    let action = || service.with(|mc, service| request(mc, service, numbers.next().unwrap()));
    growth(check.check_steady(&heap, action))
}

fn serve(request: &mut Request<'_>) -> Option<LeakReport> {
    serve_with(&LeakCheck::new(), request)
}

fn growth(result: Result<(), LifetimeError>) -> Option<LeakReport> {
    result.err().map(|error| match error {
        LifetimeError::Growing(report) => report,
        other => panic!("{other}"),
    })
}

/// Checks that there is one cause, and that its line of this file has `code`.
#[track_caller]
fn assert_sole(report: Option<LeakReport>, kind: LeakKind, rate: f64, code: &str) -> String {
    let report = report.expect("it grows");
    let [cause] = report.causes() else { panic!("{report}") };
    assert_eq!((cause.kind(), cause.per_repeat()), (kind, rate), "{report}");
    let site = cause.location().unwrap();
    assert_eq!(site.file(), file!(), "{report}");
    let line = include_str!("steady.rs").lines().nth(site.line() as usize - 1).unwrap();
    assert!(line.contains(code), "{report}");
    stable(report)
}

#[test]
fn a_subscription_for_each_visit_grows() {
    let report = serve(&mut |mc, service, _| _ = service.changed.listen(mc, service, |_, _, _| {}));
    expect![[r#"
        the heap was still growing after 256 repeats, from 1 cause

        cause 1: 1 subscription each repeat: Service.changed calls a lambda in a_subscription_for_each_visit_grows on a Service, subscribed weakly at FILE:LINE
            Service  held by a Root made at FILE:LINE
        help: FILE:LINE subscribes again each time that it runs: subscribe once, unsubscribe first, or give the subscription an owner that goes away"#]].assert_eq(&assert_sole(report, LeakKind::Subscriptions, 1.0, ".listen("));
}

#[test]
fn a_handler_with_state_grows_as_a_subscription_too() {
    let kind = LeakKind::Subscriptions;
    let owning = serve(&mut |mc, it, n| _ = it.changed.listen(mc, it, move |_, _, _| _ = &n));
    let text = assert_sole(owning, kind, 1.0, "let owning");
    assert!(text.contains("subscribes again") && !text.contains("{closure}"), "{text}");
    let capturing = serve(&mut |mc, it, _| {
        it.changed.add(mc, closure!(mc, [it], |_, _: &()| it.status.take().clear()));
    });
    assert_sole(capturing, kind, 1.0, "closure!");
    let clean_up = serve(&mut |mc, it, _| on_close(mc, it, |_, _| {}));
    assert_sole(clean_up, kind, 1.0, "let clean_up");
}

#[test]
fn objects_are_one_cause_with_their_children_subscriptions_and_bytes() {
    let report = serve(&mut |mc, service, number| {
        let session = session(mc);
        service.changed.listen(mc, session, |_, _, _| {});
        service.visits.add_or_update(mc, mc.alloc(number), 0);
        service.sessions.borrow_mut(mc).insert(number % 1000, session);
        service.current.set(mc, Some(self::session(mc)));
    });
    let text = assert_sole(report, LeakKind::Objects, 2.0, "mc.root(");
    assert!(text.contains("in Service.sessions["), "{text}");
}

#[test]
fn a_chain_that_grows_at_its_head_grows() {
    let report = serve(&mut |mc, service, _| {
        let (user, previous) = (mc.alloc(0), service.current.get());
        service.current.set(mc, Some(mc.alloc(Session { name: String::new(), user, previous })));
    });
    assert_sole(report, LeakKind::Objects, 2.0, "mc.root(");
}

#[test]
fn a_delegate_that_is_combined_again_and_again_grows() {
    let report = serve(&mut |mc, service, _| {
        let one = Delegate::bound(mc, service, |_, _, _| {});
        service
            .on_save
            .set(mc, Some(service.on_save.get().map_or(one, |all| all.combine(mc, one))));
    });
    assert!(report.unwrap().to_string().contains("Service.on_save"));
}

#[test]
fn handles_grow_even_when_their_objects_are_gone() {
    let (mut roots, mut weak_roots) = (Vec::new(), Vec::new());
    let report = serve(&mut |mc, service, _| roots.push(mc.root(service)));
    assert_sole(report, LeakKind::Roots, 1.0, "roots.push(");
    let report = serve(&mut |mc, _, _| weak_roots.push(mc.weak_root(session(mc))));
    expect![[r#"
        the heap was still growing after 256 repeats, from 1 cause

        cause 1: 1 WeakRoot each repeat: to a collected object, made at FILE:LINE
        help: drop each WeakRoot made at FILE:LINE: it has a slot even when it is cleared"#]]
    .assert_eq(&assert_sole(report, LeakKind::WeakRoots, 1.0, "mc.weak_root("));
}

#[test]
fn guards_grow_when_their_subscriptions_have_ended() {
    let mut guards = Vec::new();
    let report = serve(&mut |mc, service, _| {
        let id = service.changed.listen(mc, session(mc), |_, _, _| {});
        guards.push(service.changed.guard(mc, id));
    });
    assert!(assert_sole(report, LeakKind::WeakRoots, 1.0, ".guard(").contains("1 guard each"));
}

#[test]
fn table_entries_grow_while_their_keys_live() {
    let (heap, service) = start();
    let keys: Vec<_> = heap.mutate(|mc| (0..300_u32).map(|key| mc.root(mc.alloc(key))).collect());
    let mut keys = keys.iter();
    let visit = || service.with(|mc, it| it.visits.try_add(mc, keys.next().unwrap().get(mc), 1));
    let text =
        assert_sole(growth(check_steady(&heap, visit)), LeakKind::TableEntries, 1.0, ".try_add(");
    expect![[r#"
        the heap was still growing after 256 repeats, from 1 cause

        cause 1: 1 table entry each repeat: in Service.visits, added at FILE:LINE
            Service  held by a Root made at FILE:LINE
        help: remove entries from Service.visits: each lasts as long as its key"#]]
    .assert_eq(&text);
}

#[test]
fn queued_posts_grow_until_they_are_drained() {
    let (heap, service) = start();
    let dispatcher = Dispatcher::new(&heap);
    let port = service.with(|mc, service| dispatcher.port(mc, service, |_, _, _: &u32| {}));
    let post = || port.post(7).unwrap();
    let text = assert_sole(growth(check_steady(&heap, post)), LeakKind::Posts, 1.0, ".post(");
    expect![[r#"
        the heap was still growing after 256 repeats, from 1 cause

        cause 1: 1 queued post each repeat: made at FILE:LINE
        help: call `drain` on the dispatcher, or make it `bounded`"#]]
    .assert_eq(&text);
    assert_steady(&heap, || (post(), dispatcher.drain()));
}

#[test]
fn effects_and_tasks_grow_until_their_owner_closes() {
    let report = serve(&mut |mc, service, _| _ = effect(mc, service, |_, _| {}).named(mc, "idle"));
    expect![[r#"
        the heap was still growing after 256 repeats, from 1 cause

        cause 1: 1 object each repeat: Effect
            Service  held by a Root made at FILE:LINE
          > Effect   made at FILE:LINE, belongs to the Service
        help: end what was started at FILE:LINE, or give it a shorter-lived owner and `close` that"#]].assert_eq(&assert_sole(report, LeakKind::Objects, 1.0, "effect("));

    let (mut tasks, endless) = (Vec::new(), std::future::pending::<()>);
    let report = serve(&mut |mc, service, _| tasks.push(task::bind(mc, service, |_| endless())));
    expect![[r#"
        the heap was still growing after 256 repeats, from 1 cause

        cause 1: 1 object each repeat: Task
            Service  held by a Root made at FILE:LINE
          > Task     made at FILE:LINE, belongs to the Service
        help: end what was started at FILE:LINE, or give it a shorter-lived owner and `close` that"#]].assert_eq(&assert_sole(report, LeakKind::Objects, 1.0, "task::bind("));

    let report = serve(&mut |mc, service, _| {
        let (tab, title) = (session(mc), Property::new(mc, 0));
        adopt(mc, service, tab);
        effect!(mc, tab, [title], title.get(mc));
        drop(task::bind(mc, tab, |_| endless()));
        close(mc, tab);
    });
    assert_eq!(report, None);
}

#[test]
fn owned_bytes_grow_whatever_the_capacity() {
    let report = serve(&mut |_, service, number| {
        service.log.borrow_mut().reserve(if number == 0 { 10_000 } else { 0 });
        service.log.borrow_mut().push(number);
    });
    assert!(assert_sole(report, LeakKind::Bytes, 4.0, "mc.root(").contains("in Service.log"));

    let report = serve(&mut |mc, service, number| {
        service.pressure.replace(Some(mc.add_memory_pressure(100 * number as usize)));
    });
    assert!(
        assert_sole(report, LeakKind::Bytes, 100.0, "mc.root(").contains("in Service.pressure")
    );
}

#[test]
fn a_slow_leak_and_a_late_one_are_found() {
    let report = serve(&mut |mc, service, number| {
        if number % 16 == 5 {
            service.changed.listen(mc, service, |_, _, _| {});
        }
    });
    assert_sole(report, LeakKind::Subscriptions, 1.0 / 16.0, ".listen(");

    let report = serve(&mut |mc, service, number| match number {
        ..20 => service.recent.borrow_mut(mc).push_back(session(mc)),
        _ => service.log.borrow_mut().push(number),
    });
    assert_sole(report, LeakKind::Bytes, 4.0, "mc.root(");
}

#[test]
fn what_is_bounded_passes() {
    let (mut random, mut runs) = (fastrand::Rng::with_seed(1), 0);
    let requests: [&mut Request<'_>; 7] = [
        &mut |mc, _, _| {
            runs += 1;
            mc.singleton::<Service>().current.set(mc, Some(session(mc)));
        },
        &mut |mc, it, n| {
            _ = it.sessions.borrow_mut(mc).entry(n % 128).or_insert_with(|| session(mc))
        },
        &mut |mc, it, _| {
            it.recent.borrow_mut(mc).push_front(session(mc));
            it.recent.borrow_mut(mc).truncate(100);
        },
        // New objects go on taking the places of old ones.
        &mut |mc, it, n| {
            let mut recent = it.recent.borrow_mut(mc);
            recent.extend((0..if n == 0 { 1000 } else { 1 }).map(|_| session(mc)));
            recent.pop_front();
            it.log.borrow_mut().extend((n < 120).then_some(n));
        },
        &mut |_, it, n| _ = it.status.replace(format!("served {}", u64::from(n).pow(4))),
        &mut |_, it, _| _ = it.status.replace("x".repeat(random.usize(..1000))),
        &mut |_, it, n| {
            if n % 50 == 0 { it.log.borrow_mut().clear() } else { it.log.borrow_mut().push(n) }
        },
    ];
    for (number, request) in requests.into_iter().enumerate() {
        assert_eq!(serve(request).map(|report| report.to_string()), None, "request {number}");
    }
    assert_eq!(runs, 17);
}

#[test]
fn a_larger_cache_needs_more_repeats() {
    let request: &mut Request<'_> = &mut |mc, service, number| {
        service.sessions.borrow_mut(mc).insert(number % 500, session(mc));
    };
    assert!(serve(request).unwrap().to_string().contains("after 256 repeats"));
    assert_eq!(serve_with(&LeakCheck::new().repeats(1000), request), None);
}

#[test]
#[should_panic(expected = "at least 16 repeats")]
fn too_few_repeats_are_refused() {
    _ = LeakCheck::new().repeats(15);
}

#[test]
fn a_check_inside_a_scope_runs_nothing() {
    let heap = Heap::new();
    let result = heap.mutate(|_| check_steady(&heap, || unreachable!()));
    assert_eq!(result, Err(LifetimeError::InScope));
}

#[test]
fn types_and_lines_can_be_allowed_and_the_rest_is_still_reported() {
    let line = line!() + 3;
    let request: &mut Request<'_> = &mut |mc, service, number| {
        service.sessions.borrow_mut(mc).insert(number, session(mc));
        service.changed.listen(mc, service, |_, _, _| {});
    };
    let kinds = |check: LeakCheck, request: &mut Request<'_>| -> Vec<_> {
        serve_with(&check, request)
            .iter()
            .flat_map(LeakReport::causes)
            .map(LeakCause::kind)
            .collect()
    };
    let (check, both) = (LeakCheck::new, [LeakKind::Objects, LeakKind::Subscriptions]);
    assert_eq!(kinds(check().allow_line("dy.rs", line).allow_line(file!(), 1), request), both);
    assert_eq!(kinds(check().allow_type::<Session>(), request), both[1..]);
    assert_eq!(kinds(check().allow_line("steady.rs", line), request), both[..1]);
    assert_eq!(kinds(check().allow_type::<Session>().allow_line(file!(), line), request), []);

    let effects: &mut Request<'_> = &mut |mc, service, _| _ = effect(mc, service, |_, _| {});
    assert_eq!(kinds(check().allow_line(file!(), line!() - 1), effects), []);
    assert_eq!(kinds(check().allow_type::<ephemeron::reactive::Effect>(), effects), []);
}

#[test]
fn an_allowed_object_excuses_only_what_nothing_else_holds() {
    let (heap, cache) = start();
    let other = heap.mutate(|mc| mc.root(mc.alloc(mc.alloc(Service::default()))));
    let check = LeakCheck::new().allow_object(&cache.downgrade());
    let store = |is_also_leaked: bool| {
        cache.with(|mc, cache| {
            let session = session(mc);
            cache.recent.borrow_mut(mc).push_back(session);
            other.get(mc).recent.borrow_mut(mc).extend(is_also_leaked.then_some(session));
        });
    };
    check.assert_no_leaks(&heap, || store(false));
    check.assert_steady(&heap, || store(false));
    let Err(LifetimeError::Leaked(report)) = check.check_no_leaks(&heap, || store(true)) else {
        panic!()
    };
    assert_eq!((report.objects(), report.causes()[0].path().unwrap().steps().len()), (2, 3));

    let watched = cache.downgrade();
    drop(cache);
    assert_collected(&watched);
}
