//! Asynchronous calls and the dispatcher.
