//! Collections end, and memory stays bounded, however the program keeps the marker busy.

use ephemeron::{HeapBuilder, Pacing, Stats};
use fastrand::Rng;

use crate::support::in_both_modes;

const MIB: usize = 1 << 20;
const ROWS: usize = 100_000;

/// What each frame does.
#[derive(Clone, Copy, Debug, Default)]
struct Rates {
    /// The images that are alive, and the frames between replacing one.
    images: usize,
    frames_per_image: usize,
    tree_depth: u32,
    refilled: usize,
    table_updates: usize,
    new_keys: usize,
    new_listeners: usize,
    cell_writes: usize,
    garbage_kib: usize,
}

impl Rates {
    /// Each kind of work is left out as often as not, so that the others can dominate.
    fn random(random: &mut Rng) -> Self {
        let mut up_to = |most: usize| if random.bool() { random.usize(..=most) } else { 0 };
        Self {
            images: up_to(16),
            frames_per_image: up_to(20),
            tree_depth: up_to(15) as u32,
            refilled: up_to(ROWS),
            table_updates: up_to(ROWS / 10),
            new_keys: up_to(500),
            new_listeners: up_to(500),
            cell_writes: up_to(3000),
            garbage_kib: 48 + up_to(200),
        }
    }
}

fn size(stats: Stats) -> usize {
    stats.total_memory + stats.owned_memory
}

in_both_modes! {
    #[derive(Trace)]
    struct Node<'gc>(Option<[Gc<'gc, Node<'gc>>; 2]>);

    fn tree<'gc>(mc: &Mutation<'gc>, depth: u32) -> Gc<'gc, Node<'gc>> {
        mc.alloc(Node((depth > 0).then(|| [tree(mc, depth - 1), tree(mc, depth - 1)])))
    }

    type Slots<'gc, T> = Gc<'gc, [GcCell<'gc, Gc<'gc, T>>]>;

    #[derive(Trace)]
    struct App<'gc> {
        images: Slots<'gc, Vec<u8>>,
        view: GcCell<'gc, Gc<'gc, Node<'gc>>>,
        rows: Vec<Gc<'gc, usize>>,
        shown: GcVec<'gc, Gc<'gc, usize>>,
        table: ConditionalWeakTable<'gc, usize, usize>,
        tick: Event<'gc, ()>,
        keys: Slots<'gc, usize>,
        listeners: Slots<'gc, usize>,
        cells: Slots<'gc, usize>,
    }

    impl<'gc> App<'gc> {
        fn new(mc: &Mutation<'gc>, rates: Rates) -> Self {
            let slots = |count| mc.alloc_slice((0..count).map(|n| GcCell::new(mc.alloc(n))));
            let image = |_| GcCell::new(mc.alloc(vec![0; MIB / 2]));
            let app = Self {
                images: mc.alloc_slice((0..rates.images).map(image)),
                view: GcCell::new(tree(mc, rates.tree_depth)),
                rows: (0..ROWS).map(|n| mc.alloc(n)).collect(),
                shown: Default::default(),
                table: Default::default(),
                tick: Event::new(),
                keys: slots(10_000),
                listeners: slots(2_000),
                cells: slots(50_000),
            };
            app.rows[..ROWS / 5].iter().for_each(|&row| _ = app.table.try_add(mc, row, 0));
            app
        }

        fn frame(&self, mc: &Mutation<'gc>, rates: Rates, random: &mut Rng) {
            if rates.images > 0 && rates.frames_per_image > 0 && random.usize(..rates.frames_per_image) == 0 {
                self.images[random.usize(..rates.images)].set(mc, mc.alloc(vec![0; MIB / 2]));
            }
            self.view.set(mc, tree(mc, rates.tree_depth));
            self.shown.clear(mc);
            self.shown.extend(mc, self.rows[..rates.refilled].iter().copied());
            for &row in &self.rows[..rates.table_updates] {
                self.table.add_or_update(mc, row, 1);
            }
            let mut replace = |slots: Slots<'gc, usize>| {
                let new = mc.alloc(0);
                slots[random.usize(..slots.len())].set(mc, new);
                new
            };
            (0..rates.new_keys).for_each(|_| _ = self.table.try_add(mc, replace(self.keys), 2));
            for _ in 0..rates.new_listeners {
                self.tick.listen(mc, replace(self.listeners), |_, _, ()| {});
            }
            (0..rates.cell_writes).for_each(|_| _ = replace(self.cells));
            (0..rates.garbage_kib).for_each(|_| _ = mc.alloc([0_u8; 1000]));
        }
    }

    fn start(heap: &Heap, rates: Rates) -> Root<App<'static>> {
        let app = heap.mutate(|mc| mc.root(mc.alloc(App::new(mc, rates))));
        (0..2).for_each(|_| _ = heap.collect());
        app
    }

    /// Runs frames until they have allocated five times the live size, and checks the pacer's bound.
    #[track_caller]
    fn assert_bounded(rates: Rates, random: &mut Rng) {
        let heap = build(HeapBuilder::new());
        let app = start(&heap, rates);
        let at_start = size(heap.stats());
        let (mut peak, mut largest_scope, mut allocated) = (0, 0, 0);
        while allocated < 5 * at_start {
            app.with(|mc, app| {
                let before = size(heap.stats());
                app.frame(mc, rates, random);
                let after = size(heap.stats());
                let growth = after.saturating_sub(before);
                (peak, largest_scope) = (peak.max(after), largest_scope.max(growth));
                // A table's rebuild counts for the largest scope, but soon frees as much as it took.
                allocated += growth.min(MIB);
            });
        }
        heap.collect();
        let live = at_start.max(size(heap.stats()));
        let bound = live * 5 / 2 + 2 * MIB + 2 * largest_scope;
        assert!(peak <= bound, "{peak} bytes for {live} live and scopes of {largest_scope}: {rates:?}");
    }

    #[test]
    fn memory_is_bounded_at_random_rates() {
        for seed in 0..10 {
            let mut random = Rng::with_seed(seed);
            assert_bounded(Rates::random(&mut random), &mut random);
        }
    }

    /// Each gives the marker more new work in a frame than the frame's allocation pays for.
    fn outrunning_programs() -> [Rates; 3] {
        let quiet = Rates { garbage_kib: 64, ..Rates::default() };
        [
            Rates { images: 64, tree_depth: 15, ..quiet },
            Rates { refilled: ROWS, ..quiet },
            Rates { table_updates: ROWS / 5, ..quiet },
        ]
    }

    #[test]
    fn memory_is_bounded_when_the_program_outruns_the_marker() {
        for rates in outrunning_programs() {
            assert_bounded(rates, &mut Rng::with_seed(0));
        }
    }

    #[test]
    fn slices_on_request_end_a_collection_that_the_program_outruns() {
        for rates in &outrunning_programs()[1..] {
            let heap = build(HeapBuilder::new().pacing(Pacing::Manual));
            let (rates, mut random) = (Rates { garbage_kib: 0, ..*rates }, Rng::with_seed(0));
            let app = start(&heap, rates);
            let has_ended = (0..500).any(|_| {
                app.with(|mc, app| app.frame(mc, rates, &mut random));
                heap.collect_slice(2, 10_000) == Collection::Done
            });
            assert!(has_ended, "{rates:?}");
        }
    }
}
