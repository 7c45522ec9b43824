//! What views show, announce and cost, and how long they live.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;

use ephemeron::prelude::*;
use ephemeron::reactive::prelude::*;
use ephemeron::reactive::{ListView, LiveList};
use ephemeron::{ListChange, ObservableList, ObservableProperty};

use crate::{Mirror, manual_heap, panic_message};

#[derive(Trace)]
pub struct Item<'gc> {
    pub id: u32,
    pub score: Property<'gc, u32>,
}

pub type Row<'gc> = Gc<'gc, Item<'gc>>;

pub fn item<'gc>(mc: &Mutation<'gc>, id: u32, score: u32) -> Row<'gc> {
    mc.alloc(Item { id, score: Property::new(mc, score) })
}

pub fn ids<'gc>(mc: &Mutation<'gc>, rows: ListView<'gc, Row<'gc>>) -> ListView<'gc, u32> {
    rows.map(mc, closure!(mc, [], |_, row: &Row<'gc>| row.id))
}

pub fn mirror<'gc>(mc: &Mutation<'gc>, view: ListView<'gc, u32>) -> Gc<'gc, Mirror> {
    Mirror::of(mc, &view.to_vec(mc), &view.changed())
}

fn evens<'gc>(mc: &Mutation<'gc>, list: &impl LiveList<'gc, u32>) -> ListView<'gc, u32> {
    list.filter(mc, Delegate::from_fn(mc, |_, n: &u32| n.is_multiple_of(2)))
}

/// Rows whose score is at least `least`, by score, and a count of the calls to all three functions.
struct Table<'gc> {
    list: ObservableList<'gc, Row<'gc>>,
    least: Property<'gc, u32>,
    shown: ListView<'gc, u32>,
    mirror: Gc<'gc, Mirror>,
    calls: Gc<'gc, Cell<u32>>,
}

impl<'gc> Table<'gc> {
    /// Row `n` has the score `10 * n`.
    fn new(mc: &Mutation<'gc>, len: u32) -> Self {
        let list = ObservableList::from_iter((0..len).map(|id| item(mc, id, 10 * id)));
        let (least, calls) = (Property::new(mc, 0), mc.alloc(Cell::new(0)));
        let score = closure!(mc, [calls], |mc, row: &Row<'gc>| {
            calls.set(calls.get() + 1);
            row.score.get(mc)
        });
        let passes = closure!(mc, [score, least], |mc, row| score.invoke(mc, row) >= least.get(mc));
        let id = closure!(mc, [calls], |_, row: &Row<'gc>| {
            calls.set(calls.get() + 1);
            row.id
        });
        let shown = list.filter(mc, passes).sort_by_key(mc, score).map(mc, id);
        assert_eq!(calls.get(), 0, "a view is lazy");
        let mirror = mirror(mc, shown);
        assert_eq!(calls.take(), 3 * len);
        Self { list, least, shown, mirror, calls }
    }

    fn set(&self, mc: &Mutation<'gc>, index: usize, score: u32) {
        self.list.get(index).unwrap().score.set(mc, score);
    }

    fn take(&self) -> (u32, Vec<ListChange<u32>>) {
        (self.calls.take(), self.mirror.take_heard())
    }
}

#[test]
fn one_changed_item_costs_a_few_calls_and_one_change() {
    Heap::new().mutate(|mc| {
        let table = Table::new(mc, 20_000);
        table.set(mc, 5, 51);
        assert_eq!(table.take(), (2, vec![]));
        table.set(mc, 5, 150_005);
        assert_eq!(table.take(), (2, vec![ListChange::Moved { from: 5, to: 15_000, item: 5 }]));
        table.list.insert(mc, 0, item(mc, 77_777, 15));
        assert_eq!(table.take(), (3, vec![ListChange::Added { index: 2, item: 77_777 }]));
        table.list.remove(mc, 4);
        assert_eq!(table.take(), (0, vec![ListChange::Removed { index: 4, item: 3 }]));
        table.list.replace(mc, 0, item(mc, 88_888, 16));
        let replaced = ListChange::Replaced { index: 2, old: 77_777, new: 88_888 };
        assert_eq!(table.take(), (3, vec![replaced]));
        table.list.reverse(mc);
        assert_eq!(table.take(), (0, vec![]));
    });
}

#[test]
fn one_changed_key_costs_a_logarithmic_number_of_comparisons() {
    thread_local!(static COMPARISONS: Cell<u32> = const { Cell::new(0) });
    #[derive(Trace, PartialEq, Eq)]
    struct Key(u32);
    impl Ord for Key {
        fn cmp(&self, other: &Self) -> std::cmp::Ordering {
            COMPARISONS.set(COMPARISONS.get() + 1);
            self.0.cmp(&other.0)
        }
    }
    impl PartialOrd for Key {
        fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
            Some(self.cmp(other))
        }
    }
    Heap::new().mutate(|mc| {
        let list = ObservableList::from_iter(0..100_000);
        let sorted = list.sort_by_key(mc, Delegate::from_fn(mc, |_, n: &u32| Key(*n / 2)));
        assert_eq!(sorted.len(mc), 100_000);
        COMPARISONS.set(0);
        list.replace(mc, 0, 70_001);
        assert_eq!(sorted.get(mc, 69_999), Some(70_001));
        assert!(COMPARISONS.get() <= 2 * 17, "{}", COMPARISONS.get());
    });
}

#[test]
fn a_new_query_tests_each_item_once_and_announces_ranges() {
    Heap::new().mutate(|mc| {
        let table = Table::new(mc, 5_000);
        let range = Vec::from_iter(0..2_000);
        table.least.set(mc, 20_000);
        let gone = ListChange::Spliced { index: 0, removed: range.clone(), added: vec![] };
        assert_eq!(table.take(), (5_000, vec![gone]));
        table.least.set(mc, 0);
        let back = ListChange::Spliced { index: 0, removed: vec![], added: range };
        assert_eq!(table.take(), (5_000 + 2 * 2_000, vec![back]));
    });
}

#[test]
fn a_batch_is_one_update_and_a_read_inside_is_current() {
    manual_heap().mutate(|mc| {
        let table = Table::new(mc, 100);
        batch(mc, || {
            table.list.push(mc, item(mc, 100, 5));
            table.list.pop(mc);
            table.set(mc, 0, 15);
            table.set(mc, 99, 975);
        });
        let (_, heard) = table.take();
        assert!(matches!(heard[..], [ListChange::Moved { .. }, ListChange::Moved { .. }]));
        batch(mc, || {
            table.least.set(mc, 500);
            assert_eq!((table.shown.get(mc, 0), table.mirror.take_heard()), (Some(50), vec![]));
        });
        assert_eq!(table.mirror.items(), table.shown.to_vec(mc));
    });
}

#[test]
fn mapped_items_keep_their_identity() {
    manual_heap().mutate(|mc| {
        let (list, is_reversed) = (ObservableList::from_iter(0..50), Property::new(mc, false));
        let key =
            closure!(mc, [is_reversed], |mc, n: &u32| Reverse(is_reversed.get(mc).then_some(*n)));
        let boxed = list.sort_by_key(mc, key).map(mc, closure!(mc, [], |mc, n: &u32| mc.alloc(*n)));
        let first = boxed.to_vec(mc);
        list.swap(mc, 3, 40);
        list.retain(mc, |n| n % 7 != 0);
        assert_eq!(boxed.len(mc), 42);
        is_reversed.set(mc, true);
        list.sort(mc);
        assert_eq!(*boxed.get(mc, 0).unwrap(), 48);
        assert!(boxed.to_vec(mc).iter().all(|&now| Gc::ptr_eq(now, first[*now as usize])));
    });
}

#[test]
fn a_count_stops_where_it_is_equal_and_effects_see_no_glitch() {
    manual_heap().mutate(|mc| {
        let (list, seen) = (mc.alloc(ObservableList::new()), mc.alloc(RefCell::new(Vec::new())));
        let (all, even) = (list.count(mc), evens(mc, &list).count(mc));
        effect!(mc, seen, [seen, all, even], seen.borrow_mut().push((all.get(mc), even.get(mc))));
        list.extend(mc, [1, 2]);
        list.replace(mc, 1, 4);
        list.push(mc, 6);
        assert_eq!(seen.take(), [(0, 0), (2, 1), (3, 2)]);
    });
}

#[test]
fn a_handler_of_the_list_finds_its_views_current() {
    manual_heap().mutate(|mc| {
        let (list, lens) = (mc.alloc(ObservableList::new()), mc.alloc(RefCell::new(Vec::new())));
        let view = evens(mc, &list);
        let note = closure!(mc, [view, lens], |mc, _| lens.borrow_mut().push(view.len(mc)));
        list.changed().add(mc, note);
        list.extend(mc, [2, 3, 4]);
        assert_eq!(lens.take(), [2]);
    });
}

#[test]
fn listeners_may_change_the_list_and_subscribe_meanwhile() {
    manual_heap().mutate(|mc| {
        let (list, late) = (mc.alloc(ObservableList::new()), mc.alloc(Mirror::default()));
        let view = evens(mc, &list);
        let meddle = closure!(mc, [list, view, late], |mc, change: &ListChange<u32>| {
            if change.added() == [2] {
                list.insert(mc, 0, 4);
                view.changed().add_weak(mc, late, Mirror::hear);
                late.items.replace(view.to_vec(mc));
                list.push(mc, 6);
            }
        });
        view.changed().add_while(mc, list, meddle);
        let early = mirror(mc, view);
        list.push(mc, 2);
        assert_eq!([early.items(), late.items()], [[4, 2, 6]; 2]);
    });
}

#[test]
fn the_last_change_of_an_update_can_be_told_from_the_others() {
    manual_heap().mutate(|mc| {
        let (list, more) = (ObservableList::from_iter(0..9), mc.alloc(RefCell::new(Vec::new())));
        let view = list.view(mc);
        let note =
            closure!(mc, [view, more], |mc, _| more.borrow_mut().push(view.has_queued_changes(mc)));
        view.changed().add_while(mc, more, note);
        list.retain(mc, |n: &u32| !n.is_multiple_of(3));
        assert_eq!((more.take(), list.view(mc)), (vec![true, true, false], view));
    });
}

/// Checks that a listener keeps a view, which is freed once `end` has had the listener.
fn view_is_freed_after(end: fn(Root<Mirror>) -> Option<Root<Mirror>>) {
    let heap = manual_heap();
    let list = heap.mutate(|mc| mc.root(mc.alloc(ObservableList::<u32>::new())));
    let start = || list.with(|mc, list| mc.root(mirror(mc, evens(mc, &list))));
    let settle = || {
        (0..3).for_each(|_| _ = heap.collect());
        heap.stats().objects
    };
    drop(start());
    let without_view = settle();

    let listener = start();
    settle();
    list.with(|mc, list| list.extend(mc, [1, 2]));
    assert_eq!(listener.with(|_, listener| listener.items()), [2]);
    let kept = end(listener);
    assert_eq!(settle(), without_view + usize::from(kept.is_some()));
}

#[test]
fn a_listener_keeps_a_view_until_its_owner_is_collected() {
    view_is_freed_after(|_| None);
}

#[test]
fn a_listener_keeps_a_view_until_its_owner_is_closed() {
    view_is_freed_after(|listener| {
        listener.with(|mc, listener| ephemeron::close(mc, listener));
        Some(listener)
    });
}

#[test]
fn a_removed_item_is_let_go_and_no_longer_followed() {
    let heap = manual_heap();
    let (_held, removed) = heap.mutate(|mc| {
        let table = Table::new(mc, 10);
        let removed = table.list.remove(mc, 3);
        assert_eq!(removed.score.reader_count(mc), 0);
        (mc.root(mc.alloc((table.shown, table.mirror, table.least))), mc.weak_root(removed))
    });
    heap.collect();
    assert!(!removed.is_alive());
}

#[test]
fn a_view_whose_function_panics_names_itself_and_recovers() {
    manual_heap().mutate(|mc| {
        let (list, divisor) = (ObservableList::from_iter(0..20), Property::new(mc, 2));
        let divides = closure!(mc, [divisor], |mc, n: &u32| {
            let divisor = divisor.get(mc);
            assert!((*n, divisor) != (10, 3), "unlucky");
            n.is_multiple_of(divisor)
        });
        let view =
            list.filter(mc, divides).sort_by_key(mc, closure!(mc, [], |_, n: &u32| Reverse(*n)));
        let mirror = mirror(mc, view);
        let message = panic_message(|| divisor.set(mc, 3));
        assert!(message.contains("unlucky") && message.contains(file!()), "{message}");
        panic_message(|| view.len(mc));
        divisor.set(mc, 5);
        assert_eq!(mirror.items(), [15, 10, 5, 0]);
        panic_message(|| divisor.set(mc, 3));
        list.remove_item(mc, &10);
        assert_eq!(mirror.items(), [18, 15, 12, 9, 6, 3, 0]);
    });
}

#[test]
fn a_function_that_keeps_changing_its_list_is_refused() {
    manual_heap().mutate(|mc| {
        let list = mc.alloc(ObservableList::from(vec![1_u32]));
        let view = list.map(mc, closure!(mc, [list], |mc, n: &u32| list.replace(mc, 0, n + 1)));
        assert!(panic_message(|| view.len(mc)).contains("never settles"));
        list.clear(mc);
        assert!(view.is_empty(mc));
    });
}

#[test]
fn a_view_that_missed_a_change_says_so() {
    #[derive(Trace)]
    struct Fragile(u32);
    impl Clone for Fragile {
        fn clone(&self) -> Self {
            Self(self.0.checked_sub(1).expect("worn out"))
        }
    }
    manual_heap().mutate(|mc| {
        let list = ObservableList::new();
        let view = list.view(mc);
        list.push(mc, Fragile(9));
        panic_message(|| list.extend(mc, [Fragile(0)]));
        assert_eq!(view.len(mc), 1);
        list.push(mc, Fragile(2));
        panic_message(|| list.replace(mc, 0, Fragile(1)));
        assert!(panic_message(|| view.len(mc)).contains("missed a change"));
        assert_eq!(list.view(mc).len(mc), 2);
    });
}

#[test]
fn observables_can_be_read_as_dependencies() {
    manual_heap().mutate(|mc| {
        let (list, factor) =
            (mc.alloc(ObservableList::new()), mc.alloc(ObservableProperty::new(1)));
        factor
            .changed()
            .listen(mc, factor, |factor, mc, new: &u32| _ = factor.set(mc, 9.min(*new)));
        let total =
            computed!(mc, [list, factor], list.read(mc).iter().sum::<u32>() * factor.read(mc));
        let seen = mc.alloc(RefCell::new(Vec::new()));
        effect!(mc, seen, [seen, total], seen.borrow_mut().push(total.get(mc)));
        list.extend(mc, [1, 2]);
        factor.set(mc, 500);
        assert_eq!(seen.take(), [0, 3, 27]);
    });
}

#[test]
fn a_listener_keeps_a_view_of_the_whole_list_too() {
    let heap = manual_heap();
    let (list, listener) = heap.mutate(|mc| {
        let list = mc.alloc(ObservableList::<u32>::new());
        (mc.root(list), mc.root(mirror(mc, list.view(mc))))
    });
    heap.collect();
    list.with(|mc, list| list.push(mc, 1));
    assert_eq!(listener.with(|_, listener| listener.items()), [1]);
}

#[test]
fn a_function_may_replace_an_item_that_it_has_yet_to_be_called_for() {
    manual_heap().mutate(|mc| {
        let list = mc.alloc(ObservableList::from(vec![2, 4]));
        let shown = evens(mc, &list).map_with(mc, list, |list, mc, n| {
            assert!(n.is_multiple_of(2));
            if *n == 2 {
                list.replace(mc, 1, 5);
            }
            *n
        });
        assert_eq!(shown.to_vec(mc), [2]);
    });
}
