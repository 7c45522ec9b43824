//! Misuse that must not compile: `cargo test -p compile-fail [-- FILTER]`.
//!
//! Each file under `cases/` must give exactly the errors that its comments announce, and sets each
//! refused line beside a twin that is accepted. The comments are those of
//! [`ui_test`](https://docs.rs/ui_test):
//!
//! | Comment | The line is refused with |
//! |---|---|
//! | `//~ E0277` | that code |
//! | `//~ ERROR: text` | a message that contains the text, or matches it if written `/text/` |
//! | `//~^ NOTE: text`, on the next line | that note as well |
//!
//! Use a code where the compiler has one, and text for this library's own messages, so that the
//! cases outlast a compiler's rewording. For the same reason there are no snapshots of its output.
