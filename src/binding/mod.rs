//! Finding methods and events by name.
