//! A terminal dashboard that shows what weak and strong subscriptions do to memory.
//!
//! Run it with `cargo run --release -p dashboard`. Open some panels, then close or forget them:
//! idle collection frees them either way. Press `s` and do the same. The forgotten ones now leak,
//! and `w` shows what holds them.
//!
//! Start reading at `desk.rs`, which has the objects and their events, and then `app.rs`.

pub mod app;
pub mod desk;
pub mod history;
pub mod view;
pub mod worker;
