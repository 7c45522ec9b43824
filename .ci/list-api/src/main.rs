//! `list-api FILE.json...` prints each public item on a line.

fn main() -> Result<(), public_api::Error> {
    for path in std::env::args().skip(1) {
        let builder = public_api::Builder::from_rustdoc_json(path);
        print!("{}", builder.omit_blanket_impls(true).build()?);
    }
    Ok(())
}
