//! Runs rustc against the library that Cargo has already built for this test.

use std::cmp::Reverse;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

#[derive(Debug)]
pub struct Diagnostic {
    pub code: Option<String>,
    /// The message and its notes, without the quoted source.
    pub text: String,
    /// The lines of the case that it points to.
    pub lines: Vec<u64>,
}

/// The errors in `source`.
pub fn compile(name: &str, source: &str) -> Vec<Diagnostic> {
    static LIBRARY: LazyLock<PathBuf> = LazyLock::new(find_library);
    run_rustc(&LIBRARY, name, source)
}

fn dependencies() -> PathBuf {
    env::current_exe().unwrap().parent().unwrap().to_owned()
}

/// Builds with other features or compilers may lie beside ours. The newest that loads is current.
fn find_library() -> PathBuf {
    let files = dependencies().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut builds = Vec::from_iter(files.filter(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libephemeron-") && name.ends_with(".rlib")
    }));
    builds.sort_by_key(|path| Reverse(path.metadata().unwrap().modified().unwrap()));
    let loads = |path: &PathBuf| run_rustc(path, "probe", "pub use ephemeron::Heap;").is_empty();
    builds.into_iter().find(loads).expect("a build of `ephemeron` beside the test executable")
}

fn run_rustc(library: &Path, name: &str, source: &str) -> Vec<Diagnostic> {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compile_fail");
    let file = scratch.join(name).with_extension("rs");
    std::fs::create_dir_all(&scratch).unwrap();
    std::fs::write(&file, source).unwrap();

    // With `--target`, the derive is built one directory up, under the same profile.
    let deps = dependencies();
    let profile = deps.parent().and_then(Path::file_name).unwrap();
    let host_deps = deps.join("../../..").join(profile).join("deps");
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(env::var("RUSTFLAGS").unwrap_or_default().split_whitespace())
        .args(["--edition=2024", "--crate-type=lib", "--error-format=json", "--cap-lints=allow"])
        // A `const` assertion in a generic function is checked only when code is generated.
        .arg("--emit=llvm-bc")
        .args([deps, host_deps].map(|path| format!("-Ldependency={}", path.display())))
        .arg(format!("--extern=ephemeron={}", library.display()))
        .arg("--out-dir")
        .args([&scratch, &file])
        .output()
        .expect("rustc is on the path");

    let stderr = String::from_utf8_lossy(&output.stderr);
    let messages = stderr.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut errors = Vec::<Diagnostic>::new();
    for message in messages {
        if message["level"] == "error" {
            let code = message["code"]["code"].as_str().map(str::to_owned);
            errors.push(Diagnostic { code, text: String::new(), lines: Vec::new() });
        }
        // A note of its own, which says where a function was instantiated, extends the last error.
        if let Some(error) = errors.last_mut() {
            gather(&message, &file, error);
        }
    }
    assert_eq!(output.status.success(), errors.is_empty(), "{stderr}");
    errors
}

/// Collects text and lines from a message, its notes, and the macro calls behind its spans.
fn gather(value: &Value, file: &Path, error: &mut Diagnostic) {
    if let Some(text) = value["message"].as_str() {
        error.text.extend([text, "\n"]);
    }
    if value["file_name"].as_str().is_some_and(|name| Path::new(name) == file) {
        error.lines.extend(value["line_start"].as_u64());
    }
    let lists = ["spans", "children"].into_iter().filter_map(|key| value[key].as_array());
    for part in lists.flatten().chain(value["expansion"].get("span")) {
        gather(part, file, error);
    }
}
