use ephemeron::prelude::*;

#[derive(Trace)] #[trace(crate = ephemeron)] enum Fine { A(#[trace(skip)] u8, #[trace(flatten)] u8) }

#[derive(Trace)] union Union { a: u8 } //~ ERROR: use an enum
#[derive(Trace)] struct Two<'a, 'b>(&'a u8, &'b u8); //~ ERROR: allows one lifetime
#[derive(Trace)] struct Typo(#[trace(skipp)] u8); //~ ERROR: expected `skip` or `flatten`
#[derive(Trace)] struct Both(#[trace(skip, flatten)] u8); //~ ERROR: only one of
#[derive(Trace)] #[trace(skip)] struct OnType(u8); //~ ERROR: other options go on fields
#[derive(Trace)] #[trace(crate = ephemeron, crate = ephemeron)] struct Twice(u8); //~ ERROR: given twice
#[derive(Trace)] enum OnVariant { #[trace(skip)] A(u8) } //~ ERROR: on the variant's fields
