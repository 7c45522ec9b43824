//! Listeners that take their events through one trait method.
