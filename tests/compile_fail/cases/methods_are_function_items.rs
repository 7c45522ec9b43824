//@error-in-other-file: must be a function item

use ephemeron::prelude::*;

fn method(_: &u8, _: &Mutation<'_>, _: &()) {}

pub fn item<'gc>(mc: &Mutation<'gc>, target: Gc<'gc, u8>) {
    Delegate::new(mc, target, method);
}

pub fn pointer<'gc>(mc: &Mutation<'gc>, target: Gc<'gc, u8>) { Delegate::new(mc, target, method as fn(&u8, &Mutation<'_>, &())); }
