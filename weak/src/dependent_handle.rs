//! A value that lives as long as a key, held from outside the heap.
