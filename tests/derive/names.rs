//! The generated code among the user's names.

use ephemeron::prelude::*;
use ephemeron_gc::test_hooks::Meter;

mod facade {
    pub use ephemeron::{Rebrand, Trace, Tracer};
}

#[test]
fn a_facade_need_export_only_the_three_traits() {
    #[derive(Trace)]
    #[trace(crate = facade)]
    struct Page<'gc>(Option<Gc<'gc, u8>>, #[trace(skip)] String);

    let mut meter = Meter::exact();
    meter.measure(&Page(None, String::with_capacity(100)));
    assert_eq!(meter.bytes(), 100);
}
