use ephemeron::{EventView, prelude::*};

fn raised<'gc>(mc: &Mutation<'gc>, event: &Event<'gc, ()>, view: &EventView<'gc, ()>) {
    event.raise(mc, &());
    view.listen(mc, mc.alloc(1), |_, _, _| {});
    view.raise(mc, &()); //~ E0599
    view.raise_isolated(mc, &()); //~ E0599
    view.deliver(mc, None, &()); //~ E0599
}

fn written<'gc>(mc: &Mutation<'gc>, mut cell: Gc<'gc, GcCell<'gc, u8>>) {
    cell.set(mc, 1);
    *cell = GcCell::new(1); //~ E0594
}

fn derived<'gc>(mc: &Mutation<'gc>, source: ephemeron::reactive::Property<'gc, u8>) {
    source.set(mc, 1);
    ephemeron::reactive::Computed::from(source).set(mc, 1); //~ E0599
}
