use ephemeron_gtk::prelude::*;
use seven_guis::temperature::Temperature;

use crate::widgets::hbox;
use crate::{entry, text};

pub fn build(mc: &Mutation<'_>, window: &gtk::Window) -> gtk::Box {
    let this = view(mc, window, Temperature::new(mc));
    let (celsius, fahrenheit) = (entry(mc, this, this.celsius), entry(mc, this, this.fahrenheit));
    hbox(8, &[&celsius, &text("Celsius ="), &fahrenheit, &text("Fahrenheit")])
}
