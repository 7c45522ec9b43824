//! Listeners and callbacks that live outside the heap.
