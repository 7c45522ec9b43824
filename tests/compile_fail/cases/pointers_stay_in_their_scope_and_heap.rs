use ephemeron::prelude::*;

fn returned(heap: &Heap) {
    heap.mutate(|mc| mc.root(mc.alloc(1)));
    heap.mutate(|mc| mc.alloc(1)); //~ ERROR: lifetime
}

fn borrowed(root: &Root<u32>) {
    root.with(|_, number| *Gc::get_ref(number));
    root.with(|_, number| Gc::get_ref(number)); //~ ERROR: lifetime
}

fn from_a_leaked_heap(heap: &'static Heap, keep: fn(Gc<'static, u32>)) {
    heap.mutate(|mc| _ = mc.alloc(1));
    heap.mutate(|mc| keep(mc.alloc(1))); //~ E0521
}

fn into_a_second_heap(first: &Heap, second: &Heap) {
    first.mutate(|a| second.mutate(|b| _ = b.alloc(*a.alloc(1))));
    first.mutate(|a| second.mutate(|b| _ = b.alloc(a.alloc(1)))); //~ E0521
}

fn rooted_in_a_second_heap(first: &Heap, second: &Heap) {
    first.mutate(|a| second.mutate(|b| _ = a.root(a.alloc(1))));
    first.mutate(|a| second.mutate(|b| _ = b.root(a.alloc(1)))); //~ E0521
}

fn a_cell_of_a_second_heap<'a: 'b, 'b>(a: &Mutation<'a>, b: &Mutation<'b>, cell: GcCell<'a, u8>) {
    cell.set(a, 1);
    b.alloc(cell); //~ ERROR: lifetime
}

fn written_with_a_second_heap<'a, 'b>(a: &Mutation<'a>, b: &Mutation<'b>, cell: &GcCell<'a, u8>) {
    cell.set(a, 1);
    cell.set(b, 1); //~ ERROR: lifetime
}

fn a_cell_taken_out(root: &Root<GcCell<'static, GcCell<'static, u8>>>) {
    root.with(|mc, outer| outer.take(mc).get());
    root.with(|mc, outer| outer.take(mc)); //~ ERROR: lifetime
}

fn a_local_borrowed_by_an_object(heap: &Heap, local: &String) {
    heap.mutate(|mc| _ = mc.alloc(local.clone()));
    heap.mutate(|mc| _ = mc.alloc(local)); //~ E0521
}
