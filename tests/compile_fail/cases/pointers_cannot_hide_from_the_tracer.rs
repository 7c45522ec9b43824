use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use ephemeron::{Leaf, prelude::*};

fn stored<'gc, T: Trace<'gc>>(_: &Mutation<'gc>, _: T) {}

fn boxed<'gc>(mc: &Mutation<'gc>, it: Gc<'gc, u8>) { stored(mc, Box::new(GcCell::<_>::new(it))) }
fn plain_data<'gc>(mc: &Mutation<'gc>, it: u8) { stored(mc, (Rc::new(it), Arc::new(it), Cell::new(it), RefCell::new(it), Mutex::new(it))) }
fn more_plain_data<'gc>(mc: &Mutation<'gc>, it: u8) { stored(mc, (OnceCell::from(it), Leaf(it), &*Box::leak(Box::new(it)))) }
fn rc<'gc>(mc: &Mutation<'gc>, it: Gc<'gc, u8>) { stored(mc, Rc::new(GcCell::<_>::new(it))) } //~ E0521
fn arc<'gc>(mc: &Mutation<'gc>, it: Gc<'gc, u8>) { stored(mc, Arc::new(it)) } //~ E0521
fn cell<'gc>(mc: &Mutation<'gc>, it: Gc<'gc, u8>) { stored(mc, Cell::new(it)) } //~ E0521
fn ref_cell<'gc>(mc: &Mutation<'gc>, it: Gc<'gc, u8>) { stored(mc, RefCell::new(it)) } //~ E0521
fn mutex<'gc>(mc: &Mutation<'gc>, it: Gc<'gc, u8>) { stored(mc, Mutex::new(it)) } //~ E0521
fn once_cell<'gc>(mc: &Mutation<'gc>, it: Gc<'gc, u8>) { stored(mc, OnceCell::from(it)) } //~ E0521
fn leaf<'gc>(mc: &Mutation<'gc>, it: Gc<'gc, u8>) { stored(mc, Leaf(it)) } //~ E0521
fn leaked<'gc>(mc: &Mutation<'gc>, it: Gc<'gc, u8>) { stored(mc, &*Box::leak(Box::new(it))) } //~ E0521

fn listed<'gc>(mc: &Mutation<'gc>, a: Gc<'gc, u8>, b: Gc<'gc, u8>) { closure!(mc, [a, b], |_, _: &()| *a + *b); }
fn unlisted<'gc>(mc: &Mutation<'gc>, a: Gc<'gc, u8>, b: Gc<'gc, u8>) { closure!(mc, [a], |_, _: &()| *a + *b); } //~ E0521

fn listened<'gc>(mc: &Mutation<'gc>, event: &Event<'gc, ()>, a: Gc<'gc, u8>) {
    event.listen(mc, a, move |a, _, _| assert!(*a > 0));
    event.listen(mc, a, move |_, _, _| assert!(*a > 0)); //~ E0521
}

fn function<'gc>(mc: &Mutation<'gc>, a: Gc<'gc, u8>, b: u8) {
    Delegate::from_fn(mc, move |_, _: &()| b);
    Delegate::from_fn(mc, move |_, _: &()| *a); //~ E0521
}

#[derive(Trace)] struct Skipped<'gc>(Gc<'gc, u8>, #[trace(skip)] std::fs::File);
#[derive(Trace)] struct SkippedPointer<'gc>(#[trace(skip)] Gc<'gc, u8>); //~ E0521
#[derive(Trace)] struct InACell<'gc>(Cell<Gc<'gc, u8>>); //~ E0521
#[derive(Trace)] struct Foreign<'gc>(Gc<'gc, u8>, Gc<'static, u8>); //~ ERROR: lifetime
#[derive(Trace)] struct Opaque<'gc>(Gc<'gc, u8>, std::fs::File); //~ ERROR: cannot be stored in the heap
#[derive(Trace)] enum Variant<'gc> { A(Gc<'gc, u8>), B(std::fs::File) } //~ ERROR: cannot be stored in the heap
//~^ NOTE: #[trace(skip)]

// A parameter bounded by any trait named `Mode` is not traced.
trait Mode {}
impl<T> Mode for T {}
#[derive(Trace)] struct Impostor<M: Mode>(M);
fn data_as_a_mode<'gc>(mc: &Mutation<'gc>, it: u8) { stored(mc, Impostor(it)) }
fn pointer_as_a_mode<'gc>(mc: &Mutation<'gc>, it: Gc<'gc, u8>) { stored(mc, Impostor(it)) } //~ E0521

// Nor need one bounded by the brand implement `Trace`, unless it is stored.
#[derive(Trace)] struct Behind<'gc, T: 'gc>(Gc<'gc, T>);
#[derive(Trace)] struct Inline<'gc, T: 'gc>(Gc<'gc, T>, T); //~ ERROR: cannot be stored in the heap

// A crate path whose `Tracer` does nothing must not stand in for the real one.
mod shim {
    pub use ephemeron::{Rebrand, Trace};
    pub trait Tracer<'gc> { fn field<T>(&mut self, _: &'static str, _: &T) {} }
    impl<V> Tracer<'_> for V {}
}
#[derive(Trace)] #[trace(crate = shim)] struct Untraced<'gc> { number: Gc<'gc, u64> } //~ E0277
