//! What the checks make of effects and bindings.

use ephemeron::close;
use ephemeron::prelude::*;
use ephemeron::reactive::prelude::*;
use ephemeron::testing::*;
use expect_test::expect;

use crate::stable;

#[derive(Trace)]
struct Page<'gc> {
    clock: Property<'gc, u32>,
    shown: Property<'gc, u32>,
}

fn open<'gc>(mc: &Mutation<'gc>, clock: Property<'gc, u32>) -> Gc<'gc, Page<'gc>> {
    let page = mc.alloc(Page { clock, shown: Property::new(mc, 0) });
    effect(mc, page, |page, mc| _ = page.clock.get(mc));
    bind(mc, page, clock, page.shown);
    page
}

#[test]
fn effects_and_bindings_of_a_dropped_owner_are_zombies() {
    let heap = Heap::new();
    let detector = ZombieDetector::start(&heap);
    let clock = heap.mutate(|mc| mc.root(mc.alloc(Property::new(mc, 0_u32))));
    let page = clock.with(|mc, clock| {
        close(mc, open(mc, *clock));
        mc.root(open(mc, *clock))
    });
    clock.with(|mc, clock| clock.set(mc, 1));
    detector.assert_none();

    drop(page);
    (2..4).for_each(|time| _ = clock.with(|mc, clock| clock.set(mc, time)));
    let zombies: Vec<_> = detector.zombies().iter().map(stable).collect();
    expect![[r#"
        an unreachable Page got 2 runs of its effect, made at FILE:LINE
        an unreachable Page got 2 runs of its binding, made at FILE:LINE"#]]
    .assert_eq(&zombies.join("\n"));
}
