//! Trait objects in the heap: behind a `Gc`, and in a `Box`.

use ephemeron::prelude::*;
use ephemeron::{Downcast, HeapBuilder, Pacing, rootable_dyn, unsize};

trait Widget<'gc>: Downcast<'gc> {
    fn value(&self) -> u32;
}
rootable_dyn!(Widget<'gc>);

#[derive(Trace)]
struct Label<'gc>(Gc<'gc, u32>);

impl<'gc> Widget<'gc> for Label<'gc> {
    fn value(&self) -> u32 {
        *self.0
    }
}

#[derive(Trace)]
struct Frame<W>(W);

impl<'gc, W: Widget<'gc> + ephemeron::Storable<'gc>> Widget<'gc> for Frame<W> {
    fn value(&self) -> u32 {
        self.0.value()
    }
}

fn stressed() -> Heap {
    HeapBuilder::new().pacing(Pacing::Stress).build()
}

#[test]
fn a_rooted_trait_object_casts_back_to_its_own_type_alone() {
    let heap = stressed();
    let root =
        heap.mutate(|mc| mc.root(unsize!(mc.alloc(Frame(Label(mc.alloc(7)))) => dyn Widget)));
    root.with(|_, widget| {
        let frame = Gc::cast::<Frame<Label>>(widget).unwrap();
        assert!(Gc::ptr_eq(frame, widget) && frame.value() == 7);
        // It has the same address and layout.
        let error = Gc::cast::<Label>(widget).err().unwrap();
        assert!(error.found().contains("Frame") && !error.wanted().contains("Frame"), "{error}");
    });
}

#[test]
fn a_trait_with_no_lifetime_casts_too() {
    trait Shape: for<'gc> Downcast<'gc> {}
    impl Shape for u32 {}
    Heap::new().mutate(|mc| {
        let shape = unsize!(mc.alloc(4_u32) => dyn Shape);
        assert_eq!(*Gc::cast::<u32>(shape).unwrap(), 4);
        assert!(Gc::cast::<i32>(shape).is_err());
    });
}
