//! Misuse that must not compile.
//!
//! In each file under `cases/`, a line that ends in `//~ REASON` must be refused for that reason,
//! and without those lines the file must compile. A reason is an error code, `lifetime` for any
//! borrow-check error, or `ours` for an error from the derive. Text after it must appear in the
//! message, and is always this library's own, so a compiler may reword its messages freely.

#![cfg(not(any(loom, miri)))]

mod compiler;

use std::path::Path;

use compiler::{Diagnostic, compile};

const MARK: &str = "//~ ";

fn is_for(reason: &str, error: &Diagnostic) -> bool {
    let (kind, text) = reason.split_once(' ').unwrap_or((reason, ""));
    let code = error.code.as_deref();
    let is_of_kind = match kind {
        "ours" => code.is_none(),
        "lifetime" => matches!(code, None | Some("E0373" | "E0521" | "E0597" | "E0716")),
        _ => code == Some(kind),
    };
    is_of_kind && error.text.contains(text)
}

fn check(name: &str) {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compile_fail/cases");
    let source = std::fs::read_to_string(cases.join(name).with_extension("rs")).unwrap();

    let twin = source.lines().map(|line| if line.contains(MARK) { "" } else { line });
    let errors = compile(name, &Vec::from_iter(twin).join("\n"));
    assert!(errors.is_empty(), "{name} fails without its marked lines: {errors:#?}");

    let errors = compile(name, &source);
    // A failed `const` assertion points only into the library.
    let is_at = |line: &u64, error: &Diagnostic| {
        error.lines.contains(line) || error.code.as_deref() == Some("E0080")
    };
    assert!(!errors.is_empty(), "{name} compiles");
    let missed = Vec::from_iter((1..).zip(source.lines()).filter(|(number, line)| {
        line.split_once(MARK).is_some_and(|(_, reason)| {
            !errors.iter().any(|error| is_at(number, error) && is_for(reason, error))
        })
    }));
    assert!(missed.is_empty(), "{name} does not refuse {missed:#?} as marked: {errors:#?}");
}

macro_rules! cases {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name));
        }
    )*};
}

cases! {
    pointers_stay_in_their_scope_and_heap
    pointers_cannot_hide_from_the_tracer
    drop_cannot_follow_pointers
    the_derive_explains_what_it_refuses
    casts_and_roots_need_the_round_trip
    parameters_are_invariant
    threads_take_only_what_is_safe
    methods_are_function_items
    only_an_owner_raises_or_writes
}
