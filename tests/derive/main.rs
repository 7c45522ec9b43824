//! What `#[derive(Trace)]` does beyond tracing: measuring, trait objects, and standing among hostile names.

mod measuring;
mod names;
