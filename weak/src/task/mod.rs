//! Tasks that belong to an owner.
