//! A panic or a JavaScript exception in an effect or a command is reported, and stops nothing else.

#![cfg(target_family = "wasm")]

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::pin::Pin;
use std::rc::Rc;
use std::time::Duration;

use ephemeron::adapter::{self, EventLoop, When};
use ephemeron::reactive::prelude::*;
use ephemeron::{HeapBuilder, prelude::*, task};
use wasm_bindgen::prelude::*;
use wasm_bindgen_test::wasm_bindgen_test;
use web_time::Instant;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = Reflect)]
    fn apply(code: &mut dyn FnMut(), this: &JsValue, args: Vec<JsValue>) -> Result<(), JsValue>;
}

/// Has JavaScript call `code`, as it does an event's handler, and says whether that threw.
fn throws(mut code: impl FnMut()) -> bool {
    apply(&mut code, &JsValue::NULL, Vec::new()).is_err()
}

type Work = Box<dyn FnOnce()>;

#[derive(Clone, Default)]
struct Page(Rc<RefCell<VecDeque<Work>>>);

impl EventLoop for Page {
    fn schedule(&self, _: When, work: Work) {
        self.0.borrow_mut().push_back(work);
    }

    fn spawn(&self, _: Pin<Box<dyn Future<Output = ()>>>) {}
}

impl Page {
    /// Runs what is scheduled, and says whether that came to an end.
    fn falls_asleep(&self) -> bool {
        let next = || self.0.borrow_mut().pop_front();
        // The page runs its timers early, so idle collection may ask many times whether it is due.
        let deadline = Instant::now() + Duration::from_secs(30);
        while let Some(work) = next().filter(|_| Instant::now() < deadline) {
            work();
        }
        Instant::now() < deadline
    }
}

#[derive(Trace)]
struct Model<'gc> {
    level: Property<'gc, u32>,
    raise: Command<'gc>,
    seen: Cell<u32>,
}

/// Has the level's first reader call `fail` at levels 1 and 3, and its command at level 5.
fn survives(fail: fn(), is_deferred: bool) {
    let (page, failures) = (Page::default(), Rc::new(Cell::new(0)));
    let (heap, heard) = (adapter::attach(HeapBuilder::new(), page.clone()), failures.clone());
    task::on_failure(&heap, move |_, _| heard.update(|count| count + 1));
    let model = heap.mutate(|mc| {
        let level = Property::new(mc, 0);
        let raise = closure!(mc, [level], |mc, (): &()| {
            level.update(mc, |level| *level += 1);
            level.with(mc, |&level| (level == 5).then(fail));
        });
        let raise = Command::from_delegate(mc, raise);
        let model = mc.alloc(Model { level, raise, seen: Cell::new(0) });
        let checked = level.map(mc, move |&level| (level == 1).then(fail).map_or(level, |()| 0));
        let faulty = closure!(mc, [checked], |mc, ()| _ = (checked.get(mc) == 3).then(fail));
        let start = if is_deferred { Effect::deferred } else { Effect::new };
        start(mc, model, faulty);
        effect(mc, model, |model, mc| model.seen.set(model.level.get(mc)));
        mc.root(model)
    });
    assert!(page.falls_asleep());

    for level in 1..=6 {
        let has_thrown = throws(|| _ = model.with(|mc, model| model.raise.execute(mc, &())));
        let fails = level % 2 == 1;
        assert_eq!(has_thrown, fails && (level == 5 || !is_deferred));
        assert!(page.falls_asleep());
        assert_eq!((model.with(|_, it| it.seen.get()), failures.take()), (level, u32::from(fails)));
    }
    let watched = model.downgrade();
    drop(model);
    assert!(page.falls_asleep() && !watched.is_alive(), "collection goes on");
}

#[wasm_bindgen_test]
fn an_exception_is_reported_once_and_everything_goes_on() {
    for is_deferred in [false, true] {
        survives(|| wasm_bindgen::throw_val("thrown".into()), is_deferred);
    }
}

#[wasm_bindgen_test]
fn a_panic_is_reported_once_and_everything_goes_on() {
    for is_deferred in [false, true] {
        survives(|| panic!("faulty"), is_deferred);
    }
}

#[wasm_bindgen_test]
fn a_chain_is_read_up_to_the_limit_and_refused_past_it() {
    let limit = ephemeron::reactive::MAX_EVALUATION_DEPTH;
    Heap::new().mutate(|mc| {
        let chain = |links| (0..links).fold(*Property::new(mc, 0), |it, _| it.map(mc, |n| n + 1));
        assert!(throws(|| _ = chain(limit + 1).get(mc)));
        assert_eq!(chain(limit).get(mc), limit);
    });
}
