//! `list-api FILE.json...` prints each public item on a line.

fn main() -> Result<(), public_api::Error> {
    for path in std::env::args().skip(1) {
        let builder = public_api::Builder::from_rustdoc_json(path);
        let builder = builder.omit_blanket_impls(true).omit_auto_trait_impls(true);
        print!("{}", builder.omit_auto_derived_impls(true).build()?);
    }
    Ok(())
}
