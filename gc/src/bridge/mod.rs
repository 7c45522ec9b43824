//! The collector's side of listeners that live outside the heap.
