//! Trait objects in the heap: behind a `Gc`, and in a `Box`.

use ephemeron::prelude::*;
use ephemeron::testing::{Checkpoint, retention_path};
use ephemeron::{Downcast, DynTrace, HeapBuilder, Pacing, rootable_dyn, traceable_dyn, unsize};

trait Widget<'gc>: Downcast<'gc> + DynTrace<'gc> {
    fn value(&self) -> u32;
}
rootable_dyn!(Widget<'gc>);
traceable_dyn!(Widget<'gc>);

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

#[derive(Trace, Default)]
struct Window<'gc> {
    children: GcRefCell<'gc, Vec<Box<dyn Widget<'gc>>>>,
}

#[test]
fn a_boxed_trait_object_keeps_its_pointers_and_shows_in_paths() {
    let heap = stressed();
    let window = heap.mutate(|mc| mc.root(mc.alloc(Window::default())));
    let number = window.with(|mc, window| {
        let number = mc.alloc(7);
        window.children.borrow_mut(mc).push(Box::new(Frame(Label(number))));
        mc.weak_root(number)
    });
    assert_eq!(retention_path(&number).unwrap().unwrap().culprit().field(), "children[0]");
    window.with(|mc, window| assert_eq!(window.children.borrow_mut(mc).pop().unwrap().value(), 7));
    assert!(!number.is_alive());
}

#[test]
fn a_write_to_a_cell_in_an_old_box_is_remembered() {
    trait Slot<'gc>: DynTrace<'gc> {
        fn cell(&self) -> &GcCell<'gc, Option<Gc<'gc, u32>>>;
    }
    traceable_dyn!(Slot<'gc>);
    impl<'gc> Slot<'gc> for GcCell<'gc, Option<Gc<'gc, u32>>> {
        fn cell(&self) -> &Self {
            self
        }
    }
    #[derive(Trace)]
    struct Holder<'gc>(Box<dyn Slot<'gc>>);

    let heap = Heap::new();
    let holder = heap.mutate(|mc| mc.root(mc.alloc(Holder(Box::new(GcCell::new(None))))));
    (0..3).for_each(|_| _ = heap.collect());
    let young = holder.with(|mc, holder| {
        let young = mc.alloc(7);
        holder.0.cell().set(mc, Some(young));
        mc.weak_root(young)
    });
    heap.collect_generation(0);
    assert!(young.is_alive());
}

#[test]
fn a_boxed_trait_object_with_no_lifetime_is_measured() {
    trait Image: for<'gc> DynTrace<'gc> {}
    traceable_dyn!(Image + Send + Sync);
    impl Image for Vec<u8> {}
    #[derive(Trace)]
    struct Icon(Box<dyn Image + Send + Sync>);

    let heap = ephemeron::Heap::shared();
    let before = Checkpoint::take(&heap).unwrap();
    let _icon = heap.mutate(|mc| mc.root(mc.alloc(Icon(Box::new(vec![0_u8; 1 << 20])))));
    assert!(before.leaks().unwrap().bytes() > 1 << 20);
}
