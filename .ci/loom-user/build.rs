//! Copies the manual's models to `manual.rs`, so that they run as they are written.

use std::path::Path;
use std::{env, fs};

const PAGE: &str = "../../docs/loom.md";

fn main() {
    println!("cargo::rerun-if-changed={PAGE}");
    let page = fs::read_to_string(PAGE).unwrap();
    let blocks = page.split("```rust,ignore").skip(1).filter_map(|it| it.split("```").next());
    let [faulty, recipe] = Vec::from_iter(blocks)[..] else { panic!("expected two models") };
    let is_kept = |line: &&str| !line.contains("the added line") && !line.contains("should_panic");
    let mended = Vec::from_iter(faulty.lines().filter(is_kept)).join("\n");
    let code = format!("mod recipe {{{recipe}}} mod faulty {{{faulty}}} mod mended {{{mended}}}");
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join("manual.rs"), code).unwrap();
}
