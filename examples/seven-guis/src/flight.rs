//! Flight booker: a form whose fields constrain each other.

use chrono::NaiveDate;
use ephemeron::reactive::prelude::*;

#[derive(Trace)]
pub struct Flight<'gc> {
    pub is_return: Property<'gc, bool>,
    pub start: Property<'gc, String>,
    /// The date of the flight back, which a one-way booking ignores.
    pub end: Property<'gc, String>,
    pub is_start_bad: Computed<'gc, bool>,
    pub is_end_bad: Computed<'gc, bool>,
    pub message: Property<'gc, String>,
    pub book: Command<'gc>,
}

impl<'gc> Flight<'gc> {
    /// Dates are written as `27.03.2014`.
    pub fn new(mc: &Mutation<'gc>, today: &str) -> Gc<'gc, Self> {
        let is_return = Property::new(mc, false);
        let [start, end, message] = [today, today, ""].map(|it| Property::new(mc, it.to_owned()));
        let is_start_bad = start.map(mc, |start| date(start).is_none());
        let is_end_bad =
            computed!(mc, [is_return, end], is_return.get(mc) && date(&end.get(mc)).is_none());
        let can_book = computed!(mc, [is_return, start, end], {
            let (start, end) = (date(&start.get(mc)), date(&end.get(mc)));
            start.is_some_and(|start| !is_return.get(mc) || end.is_some_and(|end| start <= end))
        });
        with_commands(mc, |this| {
            let book = this.command(Self::book).enabled_when(mc, can_book);
            Self { is_return, start, end, is_start_bad, is_end_bad, message, book }
        })
    }

    fn book(&self, mc: &Mutation<'gc>) {
        let trip = match self.is_return.get(mc) {
            true => format!("return flight from {} to {}", self.start.get(mc), self.end.get(mc)),
            false => format!("one-way flight on {}", self.start.get(mc)),
        };
        self.message.set(mc, format!("You have booked a {trip}."));
    }
}

fn date(text: &str) -> Option<NaiveDate> {
    NaiveDate::parse_from_str(text.trim(), "%d.%m.%Y").ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_dates_that_exist_and_are_in_order_can_be_booked() {
        Heap::new().mutate(|mc| {
            let flight = Flight::new(mc, "27.03.2014");
            for (is_return, start, end, bad, can_book) in [
                (false, "27.03.2014", "never", [false, false], true),
                (false, "29.02.2014", "27.03.2014", [true, false], false),
                (true, "29.02.2016", "29.02.2016", [false, false], true),
                (true, "27.03.2014", "01.04.2014", [false, false], true),
                (true, "01.04.2014", "27.03.2014", [false, false], false),
                (true, "27.03.2014", "never", [false, true], false),
                (true, "", "27.03.2014", [true, false], false),
            ] {
                flight.is_return.set(mc, is_return);
                flight.start.set(mc, start.into());
                flight.end.set(mc, end.into());
                assert_eq!([flight.is_start_bad.get(mc), flight.is_end_bad.get(mc)], bad);
                assert_eq!(flight.book.enabled(mc).get(mc), can_book, "{start} to {end}");
            }
        });
    }

    #[test]
    fn booking_says_what_was_booked() {
        Heap::new().mutate(|mc| {
            let flight = Flight::new(mc, "27.03.2014");
            flight.book.execute(mc, &());
            assert_eq!(flight.message.get(mc), "You have booked a one-way flight on 27.03.2014.");
            flight.is_return.set(mc, true);
            flight.end.set(mc, "04.04.2014".into());
            flight.book.execute(mc, &());
            assert!(flight.message.get(mc).contains("return flight from 27.03.2014 to 04.04.2014"));
        });
    }
}
