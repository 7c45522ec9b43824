//! What `#[derive(Trace)]` does beyond tracing: measuring, trait objects, and standing among hostile names.

mod generic_code;
mod measuring;
mod names;
mod trait_objects;
