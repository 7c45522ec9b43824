//! Sizes that are true, and paths that a reader can act on.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use ephemeron::bridge::{Callback, SubscribeExt};
use ephemeron::prelude::*;
use ephemeron::reactive::{Property, computed, effect};
use ephemeron::testing::*;
use ephemeron::threads::Dispatcher;
use ephemeron::{Measured, ObservableList, Rebrand, adopt, on_close, task};
use expect_test::expect;

use crate::stable;

const MB: usize = 1 << 20;

#[derive(Trace, Default)]
struct Page<'gc> {
    changed: Event<'gc, ()>,
    children: Vec<Gc<'gc, u8>>,
}

impl<'gc> Page<'gc> {
    fn new(mc: &Mutation<'gc>) -> Gc<'gc, Self> {
        mc.alloc(Self { children: vec![mc.alloc(0)], ..Self::default() })
    }

    fn on_tick(&self, _: &Mutation<'gc>, _: &()) {}
}

/// The bytes that a leak report and a heap snapshot give for what `leak` roots.
fn sizes<K>(leak: impl FnOnce(&Mutation<'_>) -> K) -> [usize; 2] {
    let heap = Heap::new();
    let before = Checkpoint::take(&heap).unwrap();
    let _kept = heap.mutate(|mc| leak(mc));
    let mut file = Vec::new();
    HeapSnapshot::take(&heap).unwrap().write_heapsnapshot(&mut file).unwrap();
    let json: serde_json::Value = serde_json::from_slice(&file).unwrap();
    let nodes: Vec<usize> = serde_json::from_value(json["nodes"].clone()).unwrap();
    [before.leaks().unwrap().causes()[0].retained_bytes(), nodes.chunks(7).map(|it| it[3]).sum()]
}

#[test]
fn a_leak_is_as_large_as_what_it_owns() {
    let owned = [
        sizes(|mc| mc.root(mc.alloc(vec![0_u8; MB]))),
        sizes(|mc| mc.root(mc.alloc(GcRefCell::<_>::new(vec!["x".repeat(MB - 1024); 1])))),
        sizes(|mc| mc.root(mc.alloc(Measured::new(7, MB)))),
        sizes(|mc| mc.root(mc.alloc(Some(mc.add_memory_pressure(MB))))),
    ];
    assert!(owned.as_flattened().iter().all(|bytes| bytes.abs_diff(MB) <= 1024), "{owned:?}");

    // One large element among many is what sampling would miss.
    let texts = (0..1000).map(|n| String::with_capacity(if n == 777 { MB } else { 0 }));
    let [reported, saved] = sizes(|mc| mc.root(mc.alloc(Vec::from_iter(texts))));
    assert!(reported == saved && (MB + 24_000..MB + 25_000).contains(&reported), "{reported}");
}

#[test]
fn the_storage_of_events_and_tables_counts() {
    let event = sizes(|mc| {
        let page = Page::new(mc);
        (0..1000).for_each(|_| _ = page.changed.add_weak(mc, page, Page::on_tick));
        mc.root(page)
    });
    let table = sizes(|mc| {
        let (table, key) = (ConditionalWeakTable::<u8, [u64; 1000]>::new(), mc.alloc(0));
        table.add_or_update(mc, key, [0; 1000]);
        mc.root(mc.alloc((table, key)))
    });
    assert!(event.iter().all(|&bytes| bytes > 32_000), "{event:?}");
    assert!(table.iter().all(|&bytes| bytes > 8000), "{table:?}");
}

fn field_of_key<K>(key: K) -> String
where
    K: for<'gc> Trace<'gc> + for<'gc> Rebrand<'gc, At = K> + Ord + 'static,
{
    let heap = Heap::new();
    let (_open, page) = heap.mutate(|mc| {
        let page = mc.alloc(0_u8);
        (mc.root(mc.alloc(Gc::erase(mc.alloc(BTreeMap::from([(key, page)]))))), mc.weak_root(page))
    });
    retention_path(&page).unwrap().unwrap().culprit().field().to_owned()
}

#[test]
fn a_step_through_a_map_names_a_key_that_is_text_or_a_number() {
    let fields = [
        field_of_key(String::from("guest-17")),
        field_of_key("static"),
        field_of_key(Rc::<str>::from("shared")),
        field_of_key(Box::<str>::from("say \"hi\"\n\u{1b}[2J\u{202e}")),
        field_of_key("名".repeat(100_000)),
        field_of_key(std::path::PathBuf::from("a.txt")),
        field_of_key(-17_i64),
        field_of_key(u128::MAX),
        field_of_key('\t'),
        field_of_key((1_u8, 2_u8)),
    ];
    expect![[r#"
        ["guest-17"]
        ["static"]
        ["shared"]
        ["say \"hi\"\n\u{1b}[2J\u{202e}"]
        ["名名名名名名名名名名名名名名名名名名名名名名名名名名名名名名名名名名名名名名名名"...]
        ["a.txt"]
        [-17]
        [340282366920938463463374607431768211455]
        ['\t']
        [0]"#]]
    .assert_eq(&fields.join("\n"));

    let heap = Heap::new();
    let (_open, page) = heap.mutate(|mc| {
        let pages: HashMap<_, _> = (0..100).map(|n| (format!("guest-{n}"), mc.alloc(n))).collect();
        (mc.root(mc.alloc((0, pages.clone()))), mc.weak_root(pages["guest-17"]))
    });
    assert_eq!(retention_path(&page).unwrap().unwrap().culprit().field(), r#"1["guest-17"]"#);

    let (_open, pages) = heap.mutate(|mc| {
        let [first, second] = [1, 2].map(|n| mc.alloc(n));
        let by_text = BTreeMap::from([(mc.alloc_str("text"), first)]);
        let by_string = BTreeMap::from([(mc.alloc(String::from("string")), second)]);
        (mc.root(mc.alloc((by_text, by_string))), [first, second].map(|page| mc.weak_root(page)))
    });
    let field = |page| retention_path(&page).unwrap().unwrap().culprit().field().to_owned();
    assert_eq!(pages.map(field), [r#"0["text"]"#, r#"1["string"]"#]);
}

#[test]
fn a_path_through_a_callback_names_the_callback() {
    let heap = Heap::new();
    let (_clicked, page) = heap.mutate(|mc| {
        let page = Page::new(mc);
        (Callback::new(mc, Delegate::new(mc, page, Page::on_tick)), mc.weak_root(page))
    });
    expect![[r#"
        Page is still alive (> marks the likeliest culprit):
            Callback  made at FILE:LINE, and held outside the heap
          > Page      target of Page::on_tick, which the Callback calls
        help: drop the Callback made at FILE:LINE, or make it with `Callback::weak`"#]]
    .assert_eq(&stable(retention_path(&page).unwrap().unwrap()));
}

/// The path to the child of a page that only `capture` keeps, given a source that lives.
fn path_to_child<K>(
    capture: impl for<'gc> FnOnce(&Mutation<'gc>, Gc<'gc, Page<'gc>>, Gc<'gc, Page<'gc>>) -> K,
) -> RetentionPath {
    let heap = Heap::new();
    let (_source, _kept, child) = heap.mutate(|mc| {
        let (source, page) = (Page::new(mc), Page::new(mc));
        (mc.root(source), capture(mc, source, page), mc.weak_root(page.children[0]))
    });
    retention_path(&child).unwrap().unwrap()
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn a_root_in_its_own_handler_effect_or_task_is_the_culprit() {
    let paths = [
        path_to_child(|mc, source, page| {
            let (root, padding) = (mc.root(page), (1_u8, String::new()));
            source.changed.listen(mc, page, move |_, _, _| _ = (&root, &padding));
        }),
        path_to_child(|mc, _, page| {
            let root = mc.root(page);
            effect(mc, page, move |_, _| _ = &root);
        }),
        path_to_child(|mc, _, page| {
            let root = mc.root(page);
            task::bind(mc, page, |_| async move {
                std::future::pending::<()>().await;
                drop(root);
            })
        }),
    ];
    assert!(paths.iter().all(|path| path.culprit().kind() == StepKind::OwnHandler), "{paths:#?}");
    expect![[r#"
        u8 is still alive (> marks the likeliest culprit):
          > Page  held by a Root made at FILE:LINE, captured by its own handler: a lambda in a_root_in_its_own_handler_effect_or_task_is_the_culprit, subscribed to Page.changed at FILE:LINE
            u8    in Page.children[0]
        help: the Root made at FILE:LINE keeps alive the owner of the code that captures it: use the pointer or WeakRoot that the code is given, or capture a WeakRoot

        u8 is still alive (> marks the likeliest culprit):
          > Page  held by a Root made at FILE:LINE, captured by its own Effect, made at FILE:LINE
            u8    in Page.children[0]
        help: the Root made at FILE:LINE keeps alive the owner of the code that captures it: use the pointer or WeakRoot that the code is given, or capture a WeakRoot

        u8 is still alive (> marks the likeliest culprit):
          > Page  held by a Root made at FILE:LINE, captured by its own Task, made at FILE:LINE
            u8    in Page.children[0]
        help: the Root made at FILE:LINE keeps alive the owner of the code that captures it: use the pointer or WeakRoot that the code is given, or capture a WeakRoot"#]].assert_eq(&stable(paths.map(|path| path.to_string()).join("\n\n")));
}

#[test]
fn a_root_outside_is_not_blamed_on_a_handler_that_has_a_weak_one() {
    let path = path_to_child(|mc, source, page| {
        let (root, weak) = (mc.root(page), mc.weak_root(page));
        source.changed.listen(mc, page, move |_, _, _| _ = &weak);
        root
    });
    assert_eq!(path.steps()[0].kind(), StepKind::Root);
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn the_holder_of_a_root_is_known_behind_cells_and_boxed_closures() {
    #[derive(Trace)]
    struct Button {
        on_click: std::cell::RefCell<Vec<Box<dyn Fn()>>>,
    }
    let path = path_to_child(|mc, _, page| {
        let root = mc.root(page);
        let on_click: Box<dyn Fn()> = Box::new(move || _ = &root);
        mc.root(mc.alloc(Button { on_click: vec![on_click].into() }))
    });
    assert_eq!((path.culprit().kind(), path.culprit().field()), (StepKind::StoredRoot, "on_click"));
}

#[test]
fn an_effect_that_outlives_what_it_captures_is_named_with_its_line() {
    let path = path_to_child(|mc, app, page| {
        effect!(mc, app, [page], page.children.len()).named(mc, "count");
    });
    expect![[r#"
        u8 is still alive (> marks the likeliest culprit):
            Page    held by a Root made at FILE:LINE
            Effect  made at FILE:LINE, belongs to the Page
            Page    captured as page
          > u8      in Page.children[0]
        help: remove it from Page.children[0], or hold it there as a GcWeak"#]]
    .assert_eq(&stable(path));
}

#[test]
fn no_private_type_appears() {
    let heap = Heap::new();
    let (before, dispatcher, listener) =
        (Checkpoint::take(&heap).unwrap(), Dispatcher::new(&heap), Rc::new(0));
    let _kept = heap.mutate(|mc| {
        let (page, child, title) = (Page::new(mc), Page::new(mc), Property::new(mc, 0));
        let (tick, list) = (Delegate::new(mc, page, Page::on_tick), ObservableList::<u8>::new());
        let doubled = computed!(mc, [title], 2 * title.get(mc));
        doubled.changed().listen(mc, page, |_, _, _| {});
        effect!(mc, page, [doubled], doubled.get(mc));
        adopt(mc, page, child);
        on_close(mc, child, |_, _| {});
        disconnect(mc, child);
        page.changed.listen_rc(mc, &listener, |_, _, _| {});
        list.push(mc, 1);
        let properties = ephemeron::PropertyChangedEvent::new();
        properties.property("title").listen(mc, page, |_, _, _| {});
        let manager = WeakEventManager::<Page, ()>::new(
            mc,
            |page, mc, proxy| _ = page.changed.add(mc, proxy),
            |page, mc, proxy| _ = page.changed.remove(mc, proxy),
        );
        let manager = mc.alloc(manager);
        manager.on(page).add_weak(mc, child, Page::on_tick);
        let (long, weak) = ((0..40).fold(tick, |all, _| all.combine(mc, tick)), mc.downgrade(page));
        let objects = (page, child, long, [weak; 2], manager, mc.alloc(list), mc.alloc(properties));
        (
            mc.root(mc.alloc(Gc::erase(mc.alloc(objects)))),
            Callback::weak(mc, page, tick),
            dispatcher.port(mc, page, |_, _, _: &u8| {}),
            task::bind(mc, page, |_| std::future::pending::<()>()),
        )
    });
    let dot = HeapSnapshot::take(&heap).unwrap().to_dot();
    let nodes = dot.lines().filter(|line| line.starts_with("  n") && !line.contains("->"));
    let mut names: Vec<_> = nodes.filter_map(|line| line.split('"').nth(1)).collect();
    names.sort_unstable();
    names.dedup();
    names.retain(|name| !name.starts_with(['{', '(']));
    expect!["Callback, Computed, Delegate, Effect, Gc<Object>, GcWeak, ListenerList<()>, ObservableList<u8>, Page, Port, Property, PropertyChangedEvent, Task, WeakEventManager<Page, ()>, u8"].assert_eq(&names.join(", "));
    assert!(!before.leaks().unwrap().to_string().contains("{owner index}"));
}

#[test]
fn dot_labels_stay_under_the_limit_of_graphviz() {
    #[derive(Trace)]
    enum History<'gc> {
        First(Gc<'gc, u32>),
        Later { the_previous_revision: Box<History<'gc>> },
    }
    let heap = Heap::new();
    let (_history, first) = heap.mutate(|mc| {
        let first = mc.alloc(7_u32);
        let revise = |old, _| History::Later { the_previous_revision: Box::new(old) };
        (mc.root(mc.alloc((0..1000).fold(History::First(first), revise))), mc.weak_root(first))
    });
    let path = retention_path(&first).unwrap().unwrap();
    assert!(path.culprit().field().len() > 16_384);
    for dot in [path.to_dot(), HeapSnapshot::take(&heap).unwrap().to_dot()] {
        assert!(dot.len() < 2000 && dot.contains("the_previous_revision"), "{dot}");
    }
}

#[test]
fn traced_containers_are_named_and_sized_like_those_of_std() {
    #[derive(Trace)]
    struct Mailbox<'gc> {
        open: ephemeron::GcMap<'gc, String, Gc<'gc, u8>>,
        drafts: ephemeron::GcVec<'gc, Gc<'gc, u8>>,
        bodies: ephemeron::GcVec<'gc, String>,
    }
    let heap = Heap::new();
    let before = Checkpoint::take(&heap).unwrap();
    let (mailbox, watched) = heap.mutate(|mc| {
        let (open, drafts, bodies) = Default::default();
        let (mailbox, mails) =
            (mc.alloc(Mailbox { open, drafts, bodies }), [mc.alloc(0), mc.alloc(0)]);
        mailbox.open.insert(mc, "guest-17".into(), mails[0]);
        (0..1000)
            .for_each(|n| mailbox.drafts.push(mc, if n == 777 { mails[1] } else { mc.alloc(0) }));
        mailbox.bodies.push(mc, "x".repeat(MB));
        (mc.root(mailbox), mails.map(|mail| mc.weak_root(mail)))
    });
    let fields =
        watched.map(|it| retention_path(&it).unwrap().unwrap().culprit().field().to_owned());
    assert_eq!(fields, [r#"open["guest-17"]"#, "drafts[777]"]);
    assert!(before.leaks().unwrap().bytes() > MB + 8000);

    let save = || mailbox.with(|mc, it| it.bodies.push(mc, String::new()));
    assert!(check_steady(&heap, save).unwrap_err().to_string().contains("in Mailbox.bodies"));
}
