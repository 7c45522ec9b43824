//! Finding where the rows that an update touched were, and where they belong.
//!
//! The untouched rows are still in order, so the touched ones are sorted among themselves and merged
//! in by galloping search. Comparing keys is user code, which may panic, so nothing is written here.

use super::sequence::{Place, Row, Sequence};

/// Placing one row by search costs about as much as walking this many.
const WALK_RATIO: usize = 128;

/// The touched rows, in order of position.
pub(super) struct Placement {
    /// Those that are shown, at their present positions.
    pub(super) leaving: Vec<Place>,
    /// Those that have a key, at their new positions.
    pub(super) arriving: Vec<Place>,
}

/// Every row with a key is in `source`, and every untouched row of `shown` has a key.
pub(super) fn place<K: Ord>(
    touched: &[Row],
    is_touched: impl Fn(Row) -> bool,
    keys: &[Option<K>],
    shown: &Sequence,
    source: &Sequence,
) -> Placement {
    let key = |row: Row| keys.get(row as usize).and_then(Option::as_ref);
    if touched.len() * WALK_RATIO > source.len() {
        let leaving = shown.places().filter(|place| is_touched(place.row)).collect();
        let kept = Vec::from_iter(shown.rows().filter(|&row| !is_touched(row)));
        let (mut ranks, mut arriving) = (vec![0; source.row_limit()], Vec::new());
        for place in source.places() {
            ranks[place.row as usize] = place.index as u32;
            if is_touched(place.row) && key(place.row).is_some() {
                arriving.push(place);
            }
        }
        merge(&mut arriving, kept.len(), |at| kept[at], key, |row| ranks[row as usize] as usize);
        Placement { leaving, arriving }
    } else {
        let leaving = places_in(shown, touched.iter().copied());
        let mut arriving = places_in(source, touched.iter().copied().filter(|&r| key(r).is_some()));
        let gaps = Vec::from_iter(gaps(&leaving));
        let kept_at = |at| shown.at(at + gaps.partition_point(|&gap| gap <= at));
        let rank = |row| source.place_of(row).expect("a row with a key is in the source").index;
        merge(&mut arriving, shown.len() - leaving.len(), kept_at, key, rank);
        Placement { leaving, arriving }
    }
}

/// For each of `places`, how many rows that are not among them come before it.
pub(super) fn gaps(places: &[Place]) -> impl Iterator<Item = usize> {
    places.iter().enumerate().map(|(earlier, place)| place.index - earlier)
}

fn places_in(sequence: &Sequence, rows: impl Iterator<Item = Row>) -> Vec<Place> {
    let mut places = Vec::from_iter(rows.filter_map(|row| sequence.place_of(row)));
    places.sort_unstable_by_key(|place| place.index);
    places
}

/// Turns `arriving` from places in the source to places among `kept` rows and each other.
fn merge<K: Ord>(
    arriving: &mut [Place],
    kept: usize,
    kept_at: impl Fn(usize) -> Row,
    key: impl Fn(Row) -> K,
    rank: impl Fn(Row) -> usize,
) {
    arriving.sort_by_key(|place| key(place.row));
    let mut gap = 0;
    for (earlier, place) in arriving.iter_mut().enumerate() {
        gap = gallop(gap, kept, |at| {
            let other = kept_at(at);
            key(other).cmp(&key(place.row)).then_with(|| rank(other).cmp(&place.index)).is_lt()
        });
        place.index = gap + earlier;
    }
}

/// The first index in `low..=end` that is not `before`, in time logarithmic in its distance.
fn gallop(mut low: usize, end: usize, before: impl Fn(usize) -> bool) -> usize {
    let (mut high, mut stride) = (low, 1);
    while high < end && before(high) {
        (low, high, stride) = (high + 1, end.min(high + stride), stride * 2);
    }
    while low < high {
        let middle = low + (high - low) / 2;
        if before(middle) { low = middle + 1 } else { high = middle }
    }
    low
}
