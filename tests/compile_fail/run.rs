//! Compiles each of the cases. `lib.rs` says how to write one.

use std::collections::HashSet;
use std::path::Path;

use ui_test::custom_flags::edition::Edition;
use ui_test::custom_flags::rustfix::RustfixMode;
use ui_test::dependencies::DependencyBuilder;
use ui_test::diagnostics::rustc::rustc_diagnostics_extractor;
use ui_test::diagnostics::{Diagnostics, Level};
use ui_test::spanned::Spanned;
use ui_test::{Config, ignore_output_conflict, run_tests};

fn main() -> ui_test::Result<()> {
    let mut config = Config::rustc("cases");
    config.out_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compile_fail");
    config.output_conflict_handling = ignore_output_conflict;
    config.diagnostic_extractor = without_repeats;
    // A `const` assertion in a generic function is checked only when code is generated.
    let flags = ["--crate-type=lib", "--emit=llvm-bc", "--cap-lints=allow"];
    config.program.args.extend(flags.map(Into::into));

    let mut library = DependencyBuilder::default();
    library.program.envs.push(("CARGO_PROFILE_DEV_OPT_LEVEL".into(), Some("0".into())));

    let defaults = config.comment_defaults.base();
    defaults.require_annotations_for_level = Spanned::dummy(Level::Error).into();
    defaults.set_custom("edition", Edition("2024".into()));
    defaults.set_custom("rustfix", RustfixMode::Disabled);
    defaults.set_custom("dependencies", library);
    run_tests(config)
}

/// Keeps a line's first error of each code. The compiler repeats one for each private field that
/// is not `Send`, for example, and a case should not have to count those.
fn without_repeats(file: &Path, stderr: &[u8]) -> Diagnostics {
    let mut diagnostics = rustc_diagnostics_extractor(file, stderr);
    for line in &mut diagnostics.messages {
        let mut codes = HashSet::new();
        line.retain(|message| message.level != Level::Error || codes.insert(message.code.clone()));
    }
    diagnostics
}
