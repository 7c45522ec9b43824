// Stable Rust gives a library no say in these three errors, so the manual's page of errors has them.

use ephemeron::{prelude::*, reactive::prelude::*};

pub fn map_reads_one_value<'gc>(mc: &Mutation<'gc>, a: Property<'gc, u32>, b: Property<'gc, u32>) {
    computed!(mc, [a, b], a.get(mc) + b.get(mc));
    a.map(mc, move |a| a + b.get(mc)); //~ E0521
}

pub fn every_handle_is_listed<'gc>(mc: &Mutation<'gc>, a: Property<'gc, u32>, b: Property<'gc, u32>) {
    computed!(mc, [a, b], a.get(mc) + b.get(mc));
    computed!(mc, [a], a.get(mc) + b.get(mc)); //~ E0521
}

pub fn a_path_is_not_a_closure<'gc>(mc: &Mutation<'gc>, selected: Property<'gc, Option<Gc<'gc, u8>>>) {
    selected.map(mc, |selected| selected.is_some());
    selected.map(mc, Option::is_some); //~ E0521
}
