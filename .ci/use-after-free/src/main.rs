//! Reads a collected object, which AddressSanitizer must report. With `--rooted` the read is valid.

use ephemeron_gc::{Gc, Heap};

fn main() {
    let heap = Heap::new();
    // The neighbour keeps the block allocated, so only the collector's poisoning shows the fault.
    let (_neighbour, root, pointer) = heap.mutate(|mc| {
        let (neighbour, number) = (mc.alloc(1_u64), mc.alloc(2_u64));
        (mc.root(neighbour), mc.root(number), Gc::as_ptr(number))
    });
    let _root = std::env::args().any(|argument| argument == "--rooted").then_some(root);
    heap.collect();
    // SAFETY: I1, if it is rooted. Otherwise this is the planted fault.
    assert_eq!(unsafe { pointer.read_volatile() }, 2);
}
