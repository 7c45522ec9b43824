//! A sensor whose displays must end up showing its latest reading.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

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
    use super::*;

    type Attach = for<'gc> fn(&Sensor<'gc>, &Mutation<'gc>, Gc<'gc, Display>);

    /// What a display shows after it is attached while another thread sets the reading to 7.
    fn race(attach: Attach) -> u32 {
        let heap = Heap::shared();
        let sensor = heap.mutate(|mc| mc.root(mc.alloc(Sensor::default())));
        let theirs = sensor.clone();
        let setter = loom::thread::spawn(move || theirs.with(|mc, sensor| sensor.set(mc, 7)));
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
        loom::model(|| assert_eq!(race(|sensor, mc, display| sensor.attach(mc, display)), 7));
    }

    #[test]
    fn loom_finds_the_change_that_careless_code_misses() {
        static MISSES: AtomicU32 = AtomicU32::new(0);
        loom::model(|| {
            let shown = race(|sensor, mc, display| sensor.attach_carelessly(mc, display));
            MISSES.fetch_add(u32::from(shown != 7), Relaxed);
        });
        assert!(MISSES.load(Relaxed) > 0);
    }
}
