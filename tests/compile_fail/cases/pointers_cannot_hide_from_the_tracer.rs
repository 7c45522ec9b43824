use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use ephemeron::{Leaf, prelude::*};

fn stored<'gc, T: Trace<'gc>>(_: &Mutation<'gc>, _: T) {}

macro_rules! hide {
    ($value:expr, |$it:ident| $wrapped:expr) => {
        const _: () = {
            fn case<'gc>(mc: &Mutation<'gc>) {
                let $it = $value(mc);
                stored(mc, $wrapped);
            }
        };
    };
}

fn pointer<'gc>(mc: &Mutation<'gc>) -> Gc<'gc, u8> { mc.alloc(1) }
fn number(_: &Mutation<'_>) -> u8 { 1 }

hide!(pointer, |it| Box::new(GcCell::<_>::new(it)));
hide!(number, |it| (Rc::new(it), Arc::new(it), Cell::new(it), RefCell::new(it), Mutex::new(it)));
hide!(number, |it| (OnceCell::from(it), Leaf(it), &*Box::leak(Box::new(it))));
hide!(pointer, |it| Rc::new(GcCell::<_>::new(it))); //~ lifetime
hide!(pointer, |it| Arc::new(it)); //~ lifetime
hide!(pointer, |it| Cell::new(it)); //~ lifetime
hide!(pointer, |it| RefCell::new(it)); //~ lifetime
hide!(pointer, |it| Mutex::new(it)); //~ lifetime
hide!(pointer, |it| OnceCell::from(it)); //~ lifetime
hide!(pointer, |it| Leaf(it)); //~ lifetime
hide!(pointer, |it| &*Box::leak(Box::new(it))); //~ lifetime

fn unlisted<'gc>(mc: &Mutation<'gc>, a: Gc<'gc, u8>, b: Gc<'gc, u8>) {
    closure!(mc, [a, b], |_, _: &()| *a + *b);
    closure!(mc, [a], |_, _: &()| *a + *b); //~ lifetime
}

fn listened<'gc>(mc: &Mutation<'gc>, event: &Event<'gc, ()>, a: Gc<'gc, u8>) {
    event.listen(mc, a, move |a, _, _| assert!(*a > 0));
    event.listen(mc, a, move |_, _, _| assert!(*a > 0)); //~ lifetime
}

fn function<'gc>(mc: &Mutation<'gc>, a: Gc<'gc, u8>, b: u8) {
    Delegate::from_fn(mc, move |_, _: &()| b);
    Delegate::from_fn(mc, move |_, _: &()| *a); //~ lifetime
}

#[derive(Trace)] struct Skipped<'gc>(Gc<'gc, u8>, #[trace(skip)] std::fs::File);
#[derive(Trace)] struct SkippedPointer<'gc>(#[trace(skip)] Gc<'gc, u8>); //~ lifetime
#[derive(Trace)] struct InACell<'gc>(Cell<Gc<'gc, u8>>); //~ lifetime
#[derive(Trace)] struct Foreign<'gc>(Gc<'gc, u8>, Gc<'static, u8>); //~ lifetime
#[derive(Trace)] struct Opaque<'gc>(Gc<'gc, u8>, std::fs::File); //~ E0277 cannot be stored in the heap
#[derive(Trace)] enum Variant<'gc> { A(Gc<'gc, u8>), B(std::fs::File) } //~ E0277 #[trace(skip)]

// A parameter bounded by any trait named `Mode` is not traced.
trait Mode {}
impl<T> Mode for T {}
#[derive(Trace)] struct Impostor<M: Mode>(M);
hide!(number, |it| Impostor(it));
hide!(pointer, |it| Impostor(it)); //~ lifetime

// Nor need one bounded by the brand implement `Trace`, unless it is stored.
#[derive(Trace)] struct Behind<'gc, T: 'gc>(Gc<'gc, T>);
#[derive(Trace)] struct Inline<'gc, T: 'gc>(Gc<'gc, T>, T); //~ E0277 cannot be stored in the heap

// A crate path whose `Tracer` does nothing must not stand in for the real one.
mod shim {
    pub use ephemeron::{Rebrand, Trace};
    pub trait Tracer<'gc> { fn field<T>(&mut self, _: &'static str, _: &T) {} }
    impl<V> Tracer<'_> for V {}
}
#[derive(Trace)] #[trace(crate = shim)] struct Untraced<'gc> { number: Gc<'gc, u64> } //~ E0277
