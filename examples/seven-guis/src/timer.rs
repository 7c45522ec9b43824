//! Timer: time that runs up to a duration, which can change meanwhile.

use std::time::Duration;

use ephemeron::reactive::prelude::*;

/// Its times are in seconds. It has no clock: the window or a test calls [`tick`](Self::tick).
#[derive(Trace)]
pub struct Timer<'gc> {
    pub duration: Property<'gc, f64>,
    pub elapsed: Property<'gc, f64>,
    /// From 0 to 1.
    pub progress: Computed<'gc, f64>,
    pub reset: Command<'gc>,
}

impl<'gc> Timer<'gc> {
    pub fn new(mc: &Mutation<'gc>, seconds: f64) -> Gc<'gc, Self> {
        let (duration, elapsed) = (Property::new(mc, seconds), Property::new(mc, 0.0));
        let progress = computed!(mc, [duration, elapsed], {
            let (elapsed, duration) = (elapsed.get(mc), duration.get(mc));
            if elapsed < duration { elapsed / duration } else { 1.0 }
        });
        with_commands(mc, |this| Self {
            duration,
            elapsed,
            progress,
            reset: this.command(Self::reset),
        })
    }

    pub fn tick(&self, mc: &Mutation<'gc>, passed: Duration) {
        let (elapsed, duration) = (self.elapsed.get(mc), self.duration.get(mc));
        if elapsed < duration {
            self.elapsed.set(mc, duration.min(elapsed + passed.as_secs_f64()));
        }
    }

    fn reset(&self, mc: &Mutation<'gc>) {
        self.elapsed.set(mc, 0.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stops_at_the_duration_and_goes_on_when_that_grows() {
        Heap::new().mutate(|mc| {
            let timer = Timer::new(mc, 4.0);
            let after = |seconds| {
                timer.tick(mc, Duration::from_secs(seconds));
                (timer.elapsed.get(mc), timer.progress.get(mc))
            };
            assert_eq!(after(1), (1.0, 0.25));
            assert_eq!(after(9), (4.0, 1.0));
            timer.duration.set(mc, 10.0);
            assert_eq!(after(1), (5.0, 0.5));
            timer.duration.set(mc, 2.0);
            assert_eq!(after(1), (5.0, 1.0));
            timer.reset.execute(mc, &());
            assert_eq!(after(1), (1.0, 0.5));
        });
    }

    #[test]
    fn a_duration_of_zero_is_over_at_once() {
        Heap::new().mutate(|mc| assert_eq!(Timer::new(mc, 0.0).progress.get(mc), 1.0));
    }
}
