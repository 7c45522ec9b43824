//! The rules of the manual's page on view models, each held against every type that it covers.
//!
//! The rule on rows is in the suite `lists`, and the rule on lost work in the suite `tasks`.

mod clean_ups;
mod edits;
mod listeners;
mod need;
mod order;
mod ownership;
mod sameness;
mod sources;
mod tracking;
