//! Live views of lists.
