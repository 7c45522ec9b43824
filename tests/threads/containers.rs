//! `GcVec` and `GcMap`, changed by threads while another marks them in pieces.

use ephemeron::sync::{GcMap, GcVec, prelude::*};

use crate::concurrent::{Census, Item, beside_the_marker, heap};

/// Several of the marker's pieces.
const LENGTH: usize = 1500;

#[test]
fn items_that_move_within_and_between_containers_survive_and_the_rest_are_freed() {
    #[derive(Trace, Default)]
    struct Stock<'gc> {
        list: GcVec<'gc, Gc<'gc, Item<'gc>>>,
        map: GcMap<'gc, usize, Gc<'gc, Item<'gc>>>,
    }
    let (heap, census) = (heap(), Census::default());
    let stock = heap.mutate(|mc| {
        let stock = mc.alloc(Stock::default());
        for key in 0..LENGTH {
            stock.list.push(mc, census.item(mc));
            stock.map.insert(mc, key, census.item(mc));
        }
        mc.root(stock)
    });
    beside_the_marker(&heap, |mc, rng| {
        let Stock { list, map } = Gc::get_ref(stock.get(mc));
        // The other threads may have taken a few out for the moment.
        let [a, b, key] = [(); 3].map(|()| rng.usize(..LENGTH - 32));
        match rng.u8(..64) {
            0 => list.reverse(mc),
            1 => list.shrink_to_fit(mc),
            2..8 => list.extend(mc, list.drain(mc, a..a + 8)),
            8..16 => list.insert(mc, a, list.remove(mc, b)),
            16..24 => list.push(mc, list.swap_remove(mc, a)),
            24..32 => list.swap(mc, a, b),
            32..40 => _ = list.replace(mc, a, census.item(mc)).check(),
            _ => {
                if let Some(item) = map.remove(mc, &key) {
                    item.check();
                    map.insert(mc, key, list.replace(mc, a, item));
                }
            }
        }
    });
    census.assert_left(&heap, 2 * LENGTH);
    stock.with(|_, it| it.list.iter().chain(it.map.values()).for_each(|item| _ = item.check()));
}
