//! Growth inside std's cells, wherever the cell is.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::io::Cursor;
use std::rc::Rc;
use std::sync::{Arc, Mutex, RwLock};

use ephemeron::prelude::*;
use ephemeron::reactive::Property;
use ephemeron::testing::*;

/// Makes an object of `value`, and gives the rate at which `change` makes it grow.
macro_rules! growth {
    ($value:expr, |$it:ident, $n:ident| $change:expr) => {{
        let (heap, mut numbers) = (Heap::new(), 0_u32..);
        let root = heap.mutate(|mc| mc.root(mc.alloc($value)));
        rate(check_steady(&heap, || {
            let $n = numbers.next().unwrap();
            root.with(|_, $it| _ = $change);
        }))
    }};
}

fn rate(result: Result<(), LifetimeError>) -> Option<f64> {
    let LifetimeError::Growing(report) = result.err()? else { panic!("the check was not made") };
    let [cause] = report.causes() else { panic!("{report}") };
    assert_eq!(cause.kind(), LeakKind::Bytes, "{report}");
    Some(cause.per_repeat())
}

#[derive(Trace, Default)]
struct State {
    lines: Vec<u64>,
}

/// It does not implement `Trace`.
type Foreign = Cursor<Vec<u8>>;

#[test]
fn bytes_are_counted_in_a_cell_that_is_an_object() {
    let text = growth!(RefCell::new(String::new()), |it, _n| it.borrow_mut().push_str("abc"));
    let list = growth!(Mutex::new(Vec::<u32>::new()), |it, n| it.lock().unwrap().push(n));
    let state = growth!(RwLock::new(State::default()), |it, _n| it.write().unwrap().lines.push(0));
    let inner = growth!(RefCell::new(vec![String::new()]), |it, _n| it.borrow_mut()[0].push('a'));
    assert_eq!([text, list, state, inner], [3.0, 4.0, 8.0, 1.0].map(Some));
    let map =
        growth!(RefCell::new(HashMap::<u32, u32>::new()), |it, n| it.borrow_mut().insert(n, n));
    assert!(map.is_some());
}

#[test]
#[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
fn elements_are_counted_in_a_cell_behind_a_shared_pointer() {
    fn shared<T: Default>() -> Rc<RefCell<T>> {
        Rc::default()
    }
    let outside = shared::<Vec<Foreign>>();
    let rates = [
        growth!(shared::<String>(), |it, _n| it.borrow_mut().push('a')),
        growth!(outside.clone(), |it, _n| it.borrow_mut().push(Foreign::default())),
        growth!(shared::<VecDeque<u64>>(), |it, _n| it.borrow_mut().push_front(0)),
        growth!(shared::<HashMap<u32, String>>(), |it, n| it.borrow_mut().insert(n, String::new())),
        growth!(shared::<HashSet<u32>>(), |it, n| it.borrow_mut().insert(n)),
        growth!(shared::<BTreeMap<u32, u8>>(), |it, n| it.borrow_mut().insert(n, 0)),
        growth!(shared::<BTreeSet<u32>>(), |it, n| it.borrow_mut().insert(n)),
        growth!(Arc::new(Mutex::new(Vec::<u32>::new())), |it, n| it.lock().unwrap().push(n)),
        growth!(Arc::new(RwLock::new(String::new())), |it, _n| it.write().unwrap().push('a')),
    ];
    assert_eq!(rates, [Some(1.0); 9]);

    let heap = Heap::new();
    let _log = heap.mutate(|mc| mc.root(mc.alloc(Property::new(mc, Some(outside.clone())))));
    let report = check_steady(&heap, || outside.borrow_mut().push(Foreign::default())).unwrap_err();
    assert!(report.to_string().contains("1 element each repeat"), "{report}");
}

#[test]
fn a_counter_or_a_bounded_collection_in_a_cell_is_steady() {
    let rates = [
        growth!(Rc::new(RefCell::new(0_u64)), |it, _n| *it.borrow_mut() += 1),
        growth!(RefCell::new(BTreeSet::<u32>::new()), |it, n| it.borrow_mut().insert(n % 8)),
        growth!(Rc::new(RefCell::new(VecDeque::<u32>::with_capacity(1000))), |it, n| {
            it.borrow_mut().push_back(n);
            it.borrow_mut().pop_front()
        }),
    ];
    assert_eq!(rates, [None; 3]);
}

#[test]
fn a_field_may_be_a_cell_of_a_foreign_type() {
    type Aliased = RefCell<Foreign>;

    #[derive(Trace, Default)]
    struct Reader<'gc> {
        input: RefCell<Foreign>,
        aliased: Aliased,
        locked: Vec<Mutex<Option<Foreign>>>,
        boxed: Option<Box<RwLock<(&'static str, Foreign)>>>,
        shared: GcRefCell<'gc, Vec<Rc<RefCell<Foreign>>>>,
        pinned: Option<Root<u32>>,
    }

    let heap = Heap::new();
    let (_reader, number) = heap.mutate(|mc| {
        let number = mc.alloc(7_u32);
        let reader = Reader { pinned: Some(mc.root(number)), ..Reader::default() };
        (mc.root(mc.alloc(reader)), mc.weak_root(number))
    });
    assert_eq!(retention_path(&number).unwrap().unwrap().culprit().field(), "pinned");
}

#[test]
#[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
fn elements_are_counted_in_a_plain_cell() {
    let text = std::cell::Cell::new(String::new());
    assert_eq!(growth!(text, |it, _n| it.set(it.take() + "ab")), Some(2.0));
}

#[test]
fn a_slice_that_is_replaced_by_ever_longer_ones_grows() {
    let heap = Heap::new();
    let log = heap.mutate(|mc| mc.root(mc.alloc(GcCell::new(mc.alloc_str("")))));
    let repeat = |kept: usize| {
        let longer = |text: &str| text[..kept.min(text.len())].to_owned() + &"a".repeat(1000);
        rate(check_steady(&heap, || {
            log.with(|mc, log| log.set(mc, mc.alloc_str(&longer(&log.get()))))
        }))
    };
    assert_eq!(repeat(0), None);
    assert!(repeat(usize::MAX).is_some_and(|bytes| (500.0..2000.0).contains(&bytes)));
}
