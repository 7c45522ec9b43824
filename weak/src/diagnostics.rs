//! What the testing kit needs to know about subscriptions. Not part of the public API.
