//! A value that is loaded by a future.

use ephemeron::reactive::prelude::*;
use ephemeron::testing::assert_steady;
use ephemeron::{close, task};
use futures::executor::LocalPool;

use crate::support::{self, Gates, Log, spawn_here};

/// The gate that a debounced request waits for.
const DELAY: u32 = 1000;

#[derive(Trace)]
struct Search<'gc> {
    query: Property<'gc, u32>,
    hits: AsyncComputed<'gc, u32, String>,
}

/// A request logs its start and end, and waits for the gate of its query. It gives ten times the
/// query, but fails for 13 and panics for 99.
struct Scene {
    search: Root<Search<'static>>,
    gates: Gates,
    log: Log,
    pool: LocalPool,
    heap: Heap,
}

impl Scene {
    fn unread(is_debounced: bool) -> Self {
        let (heap, pool) = (support::settings().build(), support::pool());
        task::set_executor(&heap, spawn_here);
        let (gates, log) = (Gates::default(), Log::default());
        let (their_gates, timer, their_log) = (gates.clone(), gates.clone(), log.clone());
        let search = heap.mutate(|mc| {
            let query = Property::new(mc, 1);
            let mut hits = AsyncComputed::new(mc, query, move |query| {
                their_log.push(format!("+{query}"));
                let (gate, held) =
                    (their_gates.pass(query), their_log.on_drop(format!("-{query}")));
                async move {
                    let _held = held;
                    gate.await;
                    assert_ne!(query, 99);
                    if query == 13 { Err("unlucky".to_owned()) } else { Ok(10 * query) }
                }
            });
            if is_debounced {
                hits = hits.debounced(move || timer.pass(DELAY));
            }
            mc.root(mc.alloc(Search { query, hits }))
        });
        Self { search, gates, log, pool, heap }
    }

    /// With an effect that logs each state, as in "[10 loading]".
    fn shown(is_debounced: bool) -> Self {
        let scene = Self::unread(is_debounced);
        let log = scene.log.clone();
        scene.search.with(|mc, search| {
            effect(mc, search, move |search, mc| {
                let value = search.hits.value().get(mc).map(|value| value.to_string());
                let loading = search.hits.loading().get(mc).then(|| "loading".into());
                let error = search.hits.error().get(mc).map(|error| error.to_string());
                let parts = Vec::from_iter([value, loading, error].into_iter().flatten());
                log.push(format!("[{}]", parts.join(" ")));
            });
        });
        scene
    }

    fn run(&mut self) -> String {
        self.pool.run_until_stalled();
        self.heap.collect();
        self.log.take().join(" ")
    }

    fn ask(&mut self, query: u32) -> String {
        self.search.with(|mc, search| search.query.set(mc, query));
        self.run()
    }

    fn open(&mut self, gate: u32) -> String {
        self.gates.open(gate);
        self.run()
    }
}

#[test]
fn it_goes_through_loading_value_and_error_with_no_state_between() {
    let mut scene = Scene::shown(false);
    assert_eq!(scene.run(), "[loading] +1");
    assert_eq!(scene.open(1), "-1 [10]");
    assert_eq!(scene.ask(13), "[10 loading] +13");
    assert_eq!(scene.open(13), "-13 [10 unlucky]");
    scene.search.with(|mc, search| search.hits.reload(mc));
    assert_eq!(scene.run(), "[10 loading] +13 -13 [10 unlucky]");
    assert_eq!(scene.ask(1), "[10 loading] +1 -1 [10]");
}

#[test]
fn the_latest_request_wins() {
    let mut scene = Scene::shown(false);
    scene.run();
    assert_eq!(scene.ask(2), "-1 +2");
    assert_eq!(scene.open(2), "-2 [20]");
    assert_eq!(scene.open(1), "");
}

#[test]
fn a_burst_of_changes_makes_one_debounced_request() {
    let mut scene = Scene::shown(true);
    assert_eq!(scene.open(1), "[loading] +1 -1 [10]", "the first request does not wait");
    assert_eq!([2, 3].map(|query| scene.ask(query)), ["[10 loading]", ""]);
    scene.search.with(|mc, search| search.hits.reload(mc));
    assert_eq!(scene.run(), "+3", "nor does a reload");
    assert_eq!([4, 5].map(|query| scene.ask(query)), ["-3", ""]);
    assert_eq!(scene.open(DELAY), "+5");
}

#[test]
fn nothing_is_loaded_until_it_is_read_and_a_late_result_is_not_taken_for_the_latest() {
    let mut scene = Scene::unread(false);
    let is_loading = |scene: &Scene| scene.search.with(|mc, it| it.hits.loading().get(mc));
    assert_eq!(scene.ask(2), "");
    assert!(is_loading(&scene));
    assert_eq!(scene.ask(3), "+2");
    assert_eq!(scene.open(2), "-2");
    assert!(is_loading(&scene));
    assert_eq!(scene.open(3), "+3 -3");
    assert_eq!(scene.search.with(|mc, it| it.hits.value().get(mc)), Some(30));
}

#[test]
fn a_panic_ends_the_loading_and_reaches_the_failure_hook() {
    let mut scene = Scene::shown(false);
    let log = scene.log.clone();
    task::on_failure(&scene.heap, move |_, site| log.push(site.file() == file!()));
    scene.ask(99);
    assert_eq!(scene.open(99), "-99 [] true");
}

#[test]
fn its_request_ends_when_it_is_closed_or_collected() {
    let mut scene = Scene::shown(false);
    scene.run();
    scene.search.with(|mc, search| {
        let page = mc.alloc("page");
        search.hits.close_with(mc, page);
        close(mc, page);
    });
    assert_eq!(scene.ask(2), "-1 []");

    let mut scene = Scene::shown(false);
    scene.run();
    let _query = scene.search.with(|mc, search| mc.root(mc.alloc(search.query)));
    drop(scene.search);
    scene.heap.collect();
    assert_eq!(scene.log.take(), ["-1"]);
}

#[test]
fn requests_leave_nothing_behind() {
    let Scene { search, mut pool, heap, .. } = Scene::shown(false);
    assert_steady(&heap, || {
        search.with(|mc, search| search.hits.reload(mc));
        pool.run_until_stalled();
    });
}
