// Each function is one entry of the manual's page of errors, beside its cure.

use ephemeron::{Leaf, ObservableList, prelude::*, reactive::prelude::*};

#[derive(Trace)]
pub struct Row;

#[derive(PartialEq)]
pub struct Foreign;

pub fn a_value_needs_trace(mc: &Mutation<'_>) {
    Property::new(mc, Leaf(Foreign));
    Property::new(mc, Foreign); //~ ERROR: derive `Trace` for it
}

pub fn a_value_needs_a_way_to_be_compared<'gc>(mc: &Mutation<'gc>, row: Gc<'gc, Row>) {
    Property::by_identity(mc, Some(row));
    Property::new(mc, Some(row)); //~ ERROR: has no `PartialEq`
    //~^ NOTE: by_identity
}

#[derive(Trace)]
pub struct Page<'gc> {
    count: Property<'gc, u32>,
}

impl<'gc> Page<'gc> {
    pub fn self_is_not_a_capture(&self, mc: &Mutation<'gc>) {
        computed!(mc, [self.count], count.get(mc));
        computed!(mc, [self], self.count.get(mc)); //~ ERROR: capture its fields
    }
}

pub fn a_list_is_not_a_handle<'gc>(mc: &Mutation<'gc>, list: ObservableList<'gc, u8>) {
    let held = mc.alloc(ObservableList::<u8>::new());
    computed!(mc, [held], held.len());
    computed!(mc, [list], list.len()); //~ ERROR: cannot be captured
    //~^ NOTE: capture the `Gc` of the object that holds it
}
