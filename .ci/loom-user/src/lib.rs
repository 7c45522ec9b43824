//! A sensor whose displays must end up showing its latest reading.

use ephemeron::model::sync::atomic::{AtomicU32, Ordering::Relaxed};
use ephemeron::sync::prelude::*;

#[derive(Trace, Default)]
pub struct Sensor<'gc> {
    reading: GcRefCell<'gc, u32>,
    changed: Event<'gc, u32>,
}

#[derive(Trace, Default)]
pub struct Display(AtomicU32);

impl Display {
    fn show(&self, _: &Mutation<'_>, reading: &u32) {
        self.0.store(*reading, Relaxed);
    }

    pub fn shown(&self) -> u32 {
        self.0.load(Relaxed)
    }
}

impl<'gc> Sensor<'gc> {
    pub fn set(&self, mc: &Mutation<'gc>, value: u32) {
        let mut reading = self.reading.borrow_mut(mc);
        *reading = value;
        self.changed.raise(mc, &value);
    }

    /// Holds the reading until `display` is subscribed, so that no change falls in between.
    pub fn attach(&self, mc: &Mutation<'gc>, display: Gc<'gc, Display>) {
        let reading = self.reading.borrow();
        display.show(mc, &reading);
        self.changed.add_weak(mc, display, Display::show);
    }

    /// The mistake that a model should find: it lets go of the reading first.
    pub fn attach_carelessly(&self, mc: &Mutation<'gc>, display: Gc<'gc, Display>) {
        display.show(mc, &self.reading.borrow());
        self.changed.add_weak(mc, display, Display::show);
    }
}

#[cfg(all(test, loom))]
mod models {
    use ephemeron::model::{self, thread};

    use super::*;

    type Attach = for<'gc> fn(&Sensor<'gc>, &Mutation<'gc>, Gc<'gc, Display>);

    /// What a display shows after it is attached while another thread sets the reading to 7.
    fn race(heap: &Heap, attach: Attach) -> u32 {
        let sensor = heap.mutate(|mc| mc.root(mc.alloc(Sensor::default())));
        let theirs = sensor.clone();
        let setter = thread::spawn(move || theirs.with(|mc, sensor| sensor.set(mc, 7)));
        let display = sensor.with(|mc, sensor| {
            let display = mc.alloc(Display::default());
            attach(&sensor, mc, display);
            mc.root(display)
        });
        setter.join().unwrap();
        display.with(|_, display| display.shown())
    }

    #[test]
    fn an_attached_display_misses_no_change() {
        let report = model::check(|heap| race(heap, |it, mc, display| it.attach(mc, display)));
        assert_eq!(report.outcomes(), [7]);
    }

    #[test]
    fn a_model_finds_the_change_that_careless_code_misses() {
        let careless: Attach = |it, mc, display| it.attach_carelessly(mc, display);
        assert_eq!(model::check(move |heap| race(heap, careless)).outcomes(), [0, 7]);
    }

    #[test]
    #[should_panic = "the change was missed"]
    fn plain_loom_finds_it_too() {
        loom::model(|| {
            let shown = race(&Heap::shared(), |it, mc, display| it.attach_carelessly(mc, display));
            assert_eq!(shown, 7, "the change was missed");
        });
    }
}

#[cfg(all(test, loom))]
mod manual {
    include!(concat!(env!("OUT_DIR"), "/manual.rs"));
}
