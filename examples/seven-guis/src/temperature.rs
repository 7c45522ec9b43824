//! Temperature converter: two text fields, each of which updates the other.

use ephemeron::reactive::prelude::*;

#[derive(Trace)]
pub struct Temperature<'gc> {
    pub celsius: Property<'gc, String>,
    pub fahrenheit: Property<'gc, String>,
}

impl<'gc> Temperature<'gc> {
    pub fn new(mc: &Mutation<'gc>) -> Self {
        let [celsius, fahrenheit] = [(); 2].map(|()| Property::new(mc, String::new()));
        Self {
            celsius: field(mc, celsius, fahrenheit, |c| c * 1.8 + 32.0),
            fahrenheit: field(mc, fahrenheit, celsius, |f| (f - 32.0) / 1.8),
        }
    }
}

/// A field that keeps what is typed in `own`, and converts it into `other` if it is a number. The
/// conversion does not go through the other field's setter, so rounding never comes back.
fn field<'gc>(
    mc: &Mutation<'gc>,
    own: Property<'gc, String>,
    other: Property<'gc, String>,
    convert: fn(f64) -> f64,
) -> Property<'gc, String> {
    let set = closure!(mc, [own, other], |mc, text: &String| {
        own.set(mc, text.clone());
        let rounded = text.trim().parse().map(|degrees| (convert(degrees) * 100.0).round() / 100.0);
        if let Some(degrees) = rounded.ok().filter(|degrees| degrees.is_finite()) {
            // Adding zero turns -0 into 0.
            other.set(mc, (degrees + 0.0).to_string());
        }
    });
    Property::computed(mc, own.into(), set)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_field_converts_into_the_other_and_keeps_what_was_typed() {
        Heap::new().mutate(|mc| {
            let Temperature { celsius, fahrenheit } = Temperature::new(mc);
            assert_eq!([celsius.get(mc), fahrenheit.get(mc)], ["", ""]);
            celsius.set(mc, "100.".into());
            assert_eq!([celsius.get(mc), fahrenheit.get(mc)], ["100.", "212"]);
            fahrenheit.set(mc, "33.3".into());
            assert_eq!([celsius.get(mc), fahrenheit.get(mc)], ["0.72", "33.3"]);
            fahrenheit.set(mc, "31.999".into());
            assert_eq!(celsius.get(mc), "0");
        });
    }

    #[test]
    fn text_that_is_no_temperature_leaves_the_other_field_alone() {
        Heap::new().mutate(|mc| {
            let Temperature { celsius, fahrenheit } = Temperature::new(mc);
            celsius.set(mc, "-40".into());
            for text in ["", "-", "warm", "NaN", "inf", "1e308"] {
                celsius.set(mc, text.into());
                assert_eq!([celsius.get(mc), fahrenheit.get(mc)], [text, "-40"]);
            }
        });
    }
}
