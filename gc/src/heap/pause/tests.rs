//! How pauses share a marking with the thread beside the scopes. One thread plays every part in turn,
//! so the steps that each takes are the same in every run.

use super::background::{CONCURRENT_STEPS, mark_concurrently};
use crate::heap::reference::PATIENCE;
use crate::{Gc, GcCell, Heap, HeapBuilder, MAX_GENERATION, Mutation, Root, Shared};

type Cell<'gc> = GcCell<'gc, Gc<'gc, u64>, Shared>;
type Cells = Root<[Gc<'static, Cell<'static>>], Shared>;

const CELLS: usize = 200_000;

/// A heap whose old cells are spread over `roots` roots.
fn old_heap(roots: usize) -> (Heap<Shared>, Vec<Cells>) {
    let heap = HeapBuilder::new().concurrent_marking(true).verify(true).build_shared();
    let cells = |mc: &Mutation<'_, Shared>| {
        mc.root(mc.alloc_slice((0..CELLS / roots).map(|_| mc.alloc(Cell::new(mc.alloc(0))))))
    };
    let roots = (0..roots).map(|_| heap.mutate(cells)).collect();
    heap.collect();
    heap.collect();
    (heap, roots)
}

/// Starts a full collection as a background collector would.
fn begin_with_helper(heap: &Heap<Shared>) {
    heap.as_ref().core().gate.add_helper();
    let begun = heap.as_ref().pause(PATIENCE, |pause| {
        pause.has_concurrent_marker = true;
        pause.begin(MAX_GENERATION);
        Ok(())
    });
    assert!(begun.is_ok());
}

fn rewrite(root: &Cells, count: usize) {
    root.with(|mc, cells| cells[..count].iter().for_each(|cell| cell.set(mc, cell.get())));
}

/// Runs a full collection with `program` before each pause. Returns the steps that the pauses took,
/// and those of the marker beside the scopes.
fn collect_in_turns(heap: &Heap<Shared>, mut program: impl FnMut()) -> (u64, u64) {
    let (inner, before) = (heap.as_ref(), heap.stats());
    let gate = &inner.core().gate;
    begin_with_helper(heap);
    let (mut in_pauses, steps) = (0, || heap.stats().collector_steps);
    let has_ended = (0..100).any(|_| {
        program();
        let start = steps();
        inner.pace(gate.stop(PATIENCE).ok().unwrap()).resume();
        in_pauses += steps() - start;
        while mark_concurrently(inner, CONCURRENT_STEPS) {}
        heap.stats().collections[MAX_GENERATION] > before.collections[MAX_GENERATION]
    });
    gate.remove_helper();
    assert!(has_ended);
    (in_pauses, steps() - before.collector_steps - in_pauses)
}

#[test]
fn a_steady_stream_of_writes_neither_starves_the_marker_nor_keeps_it_from_ending() {
    for (writes, most_in_pauses) in [(1500, 0.1), (5000, 0.1), (20_000, 0.2)] {
        let (heap, roots) = old_heap(1);
        let (in_pauses, beside) = collect_in_turns(&heap, || rewrite(&roots[0], writes));
        let share = in_pauses as f64 / (in_pauses + beside) as f64;
        assert!(share < most_in_pauses, "pauses took {share} with {writes} writes to a round");
    }
}

#[test]
fn what_many_roots_lead_to_is_marked_beside_the_scopes() {
    for roots in [100, 2000, 20_000] {
        let (heap, _roots) = old_heap(roots);
        let (in_pauses, beside) = collect_in_turns(&heap, || {});
        assert!(in_pauses < beside / 8, "{in_pauses} steps against {beside}, with {roots} roots");
    }
}

#[test]
fn pauses_finish_a_marking_whose_thread_has_gone() {
    let (heap, roots) = old_heap(1);
    let before = heap.stats().collections[MAX_GENERATION];
    begin_with_helper(&heap);
    heap.as_ref().core().gate.remove_helper();
    // This is well within the head start that the thread was given.
    for _ in 0..60 {
        rewrite(&roots[0], 5000);
        heap.mutate(|mc| _ = mc.alloc_slice(0..16 * 1024_u64));
    }
    assert!(heap.stats().collections[MAX_GENERATION] > before);
}
