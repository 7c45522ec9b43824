//! Circle drawer: a canvas, a dialog that resizes a circle, and undo.
//!
//! The history is a list of plain `Drawing`s. Undo assigns one to the observable twin, which wakes
//! only what differs.

use std::cell::RefCell;

use ephemeron::reactive::prelude::*;

const NEW_DIAMETER: f64 = 40.0;

pub type Point = (f64, f64);

#[derive(Clone, Debug, PartialEq, Trace, ViewModel)]
pub struct Circle {
    pub centre: Point,
    pub diameter: f64,
}

#[derive(Clone, Default, PartialEq, Trace, ViewModel)]
pub struct Drawing {
    #[view_model(nested)]
    pub circles: Vec<Circle>,
}

type Choice<'gc> = Option<Gc<'gc, CircleModel<'gc>>>;

#[derive(Trace)]
pub struct Circles<'gc> {
    pub drawing: Gc<'gc, DrawingModel<'gc>>,
    pub pointer: Property<'gc, Option<Point>>,
    /// The circle that is being adjusted, or else the nearest of those under the pointer.
    pub selected: Computed<'gc, Choice<'gc>>,
    /// The diameter of the circle that is being adjusted.
    pub diameter: Property<'gc, f64>,
    /// Starts an adjustment, which lasts until [`finish_adjusting`](Self::finish_adjusting).
    pub adjust: Command<'gc>,
    pub undo: Command<'gc>,
    pub redo: Command<'gc>,
    adjusted: Property<'gc, Choice<'gc>>,
    past: Gc<'gc, ObservableList<'gc, Drawing>>,
    /// The drawing after the last finished change.
    present: RefCell<Drawing>,
    future: Gc<'gc, ObservableList<'gc, Drawing>>,
}

impl<'gc> Circles<'gc> {
    pub fn new(mc: &Mutation<'gc>) -> Gc<'gc, Self> {
        let drawing = Drawing::default().into_model(mc);
        let (pointer, adjusted) = (Property::new(mc, None), Property::by_identity(mc, None));
        let selected = computed!(
            mc,
            [drawing, pointer, adjusted],
            adjusted.get(mc).or_else(|| drawing.circle_at(mc, pointer.get(mc)?)),
            equal = Identical::is_identical
        );
        let can_adjust = computed!(mc, [adjusted, selected], {
            adjusted.get(mc).is_none() && selected.get(mc).is_some()
        });
        let [past, future] = [(); 2].map(|()| mc.alloc(ObservableList::<Drawing>::new()));
        let [can_undo, can_redo] = [past, future].map(|steps| {
            computed!(mc, [adjusted, steps], adjusted.get(mc).is_none() && !steps.is_empty())
        });
        with_commands(mc, |this| Self {
            drawing,
            pointer,
            selected,
            diameter: adjusted.then(mc, |it: Gc<CircleModel>| it.diameter).or(mc, NEW_DIAMETER),
            adjust: this.command(Self::adjust).enabled_when(mc, can_adjust),
            undo: this.command(Self::undo).enabled_when(mc, can_undo),
            redo: this.command(Self::redo).enabled_when(mc, can_redo),
            adjusted,
            past,
            present: RefCell::default(),
            future,
        })
    }

    /// Draws a circle at `centre`, unless that selects one.
    pub fn click(&self, mc: &Mutation<'gc>, centre: Point) {
        batch(mc, || {
            self.pointer.set(mc, Some(centre));
            if self.selected.get(mc).is_none() {
                let circle = Circle { centre, diameter: NEW_DIAMETER };
                self.drawing.circles.push(mc, circle.into_model(mc));
                self.record(mc);
            }
        });
    }

    /// Makes all the changes of the diameter since `adjust` one step of the history.
    pub fn finish_adjusting(&self, mc: &Mutation<'gc>) {
        self.record(mc);
        self.adjusted.set(mc, None);
    }

    fn adjust(&self, mc: &Mutation<'gc>) {
        self.adjusted.set(mc, self.selected.get(mc));
    }

    fn undo(&self, mc: &Mutation<'gc>) {
        if let Some(drawing) = self.past.pop(mc) {
            self.future.push(mc, self.present.replace(drawing.clone()));
            self.drawing.assign(mc, drawing);
        }
    }

    fn redo(&self, mc: &Mutation<'gc>) {
        if let Some(drawing) = self.future.pop(mc) {
            self.past.push(mc, self.present.replace(drawing.clone()));
            self.drawing.assign(mc, drawing);
        }
    }

    fn record(&self, mc: &Mutation<'gc>) {
        let drawing = self.drawing.to_value(mc);
        if drawing != *self.present.borrow() {
            self.past.push(mc, self.present.replace(drawing));
            self.future.clear(mc);
        }
    }
}

impl<'gc> DrawingModel<'gc> {
    fn circle_at(&self, mc: &Mutation<'gc>, (x, y): Point) -> Choice<'gc> {
        let circles = self.circles.borrow();
        let hits = circles.iter().filter_map(|&circle| {
            let Circle { centre, diameter } = circle.to_value(mc);
            let distance = (x - centre.0).hypot(y - centre.1);
            (distance < diameter / 2.0).then_some((distance, circle))
        });
        hits.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, circle)| circle)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diameters<'gc>(mc: &Mutation<'gc>, circles: &Circles<'gc>) -> Vec<f64> {
        circles.drawing.to_value(mc).circles.iter().map(|circle| circle.diameter).collect()
    }

    #[test]
    fn the_nearest_circle_under_the_pointer_is_selected() {
        Heap::new().mutate(|mc| {
            let circles = Circles::new(mc);
            for x in [0.0, 30.0, 5.0] {
                circles.click(mc, (x, 0.0));
            }
            assert_eq!(diameters(mc, &circles).len(), 2, "the last click was inside a circle");
            for (x, expected) in [(14.0, Some(0.0)), (16.0, Some(30.0)), (51.0, None)] {
                circles.pointer.set(mc, Some((x, 0.0)));
                assert_eq!(circles.selected.get(mc).map(|it| it.centre.get(mc).0), expected);
                assert_eq!(circles.adjust.enabled(mc).get(mc), expected.is_some());
            }
        });
    }

    #[test]
    fn a_whole_adjustment_is_one_step_of_the_history() {
        Heap::new().mutate(|mc| {
            let circles = Circles::new(mc);
            circles.click(mc, (0.0, 0.0));
            circles.adjust.execute(mc, &());
            circles.pointer.set(mc, None);
            for diameter in [50.0, 60.0] {
                circles.diameter.set(mc, diameter);
                assert_eq!(diameters(mc, &circles), [diameter]);
            }
            assert!(!circles.undo.execute(mc, &()));
            circles.finish_adjusting(mc);

            let (undo, redo) = (circles.undo, circles.redo);
            for (command, expected) in
                [(undo, &[40.0][..]), (undo, &[]), (redo, &[40.0]), (redo, &[60.0])]
            {
                assert!(command.execute(mc, &()));
                assert_eq!(diameters(mc, &circles), expected);
            }
            assert!(!redo.execute(mc, &()));
        });
    }

    #[test]
    fn only_a_real_change_discards_what_could_be_redone() {
        Heap::new().mutate(|mc| {
            let circles = Circles::new(mc);
            circles.click(mc, (0.0, 0.0));
            circles.click(mc, (100.0, 0.0));
            circles.undo.execute(mc, &());
            circles.pointer.set(mc, Some((0.0, 0.0)));
            assert!(circles.adjust.execute(mc, &()));
            circles.finish_adjusting(mc);
            assert!(circles.redo.enabled(mc).get(mc));
            circles.click(mc, (200.0, 0.0));
            assert!(!circles.redo.enabled(mc).get(mc));
        });
    }
}
