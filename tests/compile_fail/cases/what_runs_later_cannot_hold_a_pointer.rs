use ephemeron::prelude::*;
use ephemeron::reactive::{Property, effect, on_cleanup};
use ephemeron::{on_close, task};

fn after_the_scope<'gc>(mc: &Mutation<'gc>, number: Gc<'gc, u8>) {
    let root = mc.root(number);
    mc.after_scope(move || drop(root));
    mc.after_scope(move || drop(number)); //~ E0521
}

fn on_closing<'gc>(mc: &Mutation<'gc>, owner: Gc<'gc, u8>) {
    on_close(mc, owner, |owner, _| drop(owner));
    on_close(mc, owner, move |_, _| drop(owner)); //~ E0521
}

fn in_a_garbage_hook<'gc>(heap: &Heap, number: Gc<'gc, u8>) {
    let copy = *number;
    heap.on_garbage(move || drop(copy));
    heap.on_garbage(move || drop(number)); //~ E0521
}

fn in_a_task<'gc>(mc: &Mutation<'gc>, owner: Gc<'gc, u8>) {
    task::spawn(mc, owner, |owner| async move { drop(owner) });
    task::spawn(mc, owner, |_| async move { drop(owner) }); //~ ERROR: lifetime
}

fn in_an_effect<'gc>(mc: &Mutation<'gc>, owner: Gc<'gc, Property<'gc, u8>>) {
    effect(mc, owner, |owner, mc| drop(owner.get(mc)));
    effect(mc, owner, move |_, mc| drop(owner.get(mc))); //~ E0521
}

fn in_an_effects_clean_up<'gc>(mc: &Mutation<'gc>, number: Gc<'gc, u8>) {
    let copy = *number;
    on_cleanup(mc, move || drop(copy));
    on_cleanup(mc, move || drop(number)); //~ E0521
}

fn from_step_to_step(heap: &Heap) {
    let mut last = None;
    heap.mutate_in_steps(|mc| std::ops::ControlFlow::Break(last = Some(*mc.alloc(1))));
    let mut last = None;
    heap.mutate_in_steps(|mc| std::ops::ControlFlow::Break(last = Some(mc.alloc(1)))); //~ E0521
}
