//! The bytes that a value owns outside the heap.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BinaryHeap, HashMap, LinkedList, VecDeque};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Mutex, OnceLock, RwLock};

use ephemeron::prelude::*;
use ephemeron::{Leaf, Measured};
use ephemeron_gc::test_hooks::Meter;

const MB: usize = 1 << 20;

fn read<'gc>(mut meter: Meter, value: &impl Trace<'gc>) -> usize {
    meter.measure(value);
    meter.bytes()
}

fn exact<'gc>(value: &impl Trace<'gc>) -> usize {
    read(Meter::exact(), value)
}

fn sampled<'gc>(value: &impl Trace<'gc>) -> usize {
    read(Meter::sampling(), value)
}

fn megabyte() -> Vec<u8> {
    vec![0; MB]
}

fn text() -> String {
    "x".repeat(MB)
}

/// Does not implement `Trace`.
#[derive(Clone)]
struct Foreign(#[expect(dead_code)] u8);

type Shared<T> = Rc<RefCell<T>>;
type Buffer = RefCell<Vec<u8>>;

/// Checks that a field of each type is seen to own a megabyte and little more.
macro_rules! assert_fields_own_a_megabyte {
    ($($ty:ty = $value:expr;)*) => {$({
        #[derive(Trace)]
        struct Holder($ty);
        let holder = Holder($value);
        for bytes in [exact(&holder), sampled(&holder)] {
            assert!((MB..MB + 1024).contains(&bytes), "{}: {bytes}", stringify!($ty));
        }
    })*};
}

#[test]
fn containers_count_their_buffers_and_contents() {
    assert_fields_own_a_megabyte! {
        String = String::with_capacity(MB);
        PathBuf = text().into();
        Box<str> = text().into();
        Cow<'static, str> = text().into();
        Vec<u64> = Vec::with_capacity(MB / 8);
        Vec<Foreign> = vec![Foreign(0); MB];
        (u8, u8, Option<Box<[String; 1]>>) = (0, 0, Some(Box::new([text()])));
        Result<Foreign, String> = Err(text());
        VecDeque<String> = [text()].into();
        LinkedList<String> = [text()].into();
        BinaryHeap<String> = [text()].into();
        BTreeMap<String, Foreign> = [(text(), Foreign(0))].into();
        HashMap<u8, Vec<u8>> = [(0, megabyte())].into();
        indexmap::IndexMap<u8, String> = [(0, text())].into();
        smallvec::SmallVec<[String; 2]> = [text()].into_iter().collect();
        Arc<[u8]> = megabyte().into();
        Leaf<Vec<u8>> = Leaf(megabyte());
        Measured<u32> = Measured::new(7, MB);
    }
}

#[test]
fn standard_cells_are_seen_through_at_any_depth() {
    assert_fields_own_a_megabyte! {
        Buffer = megabyte().into();
        Shared<Vec<u8>> = Rc::new(megabyte().into());
        Cell<Option<String>> = Some(text()).into();
        OnceCell<String> = text().into();
        OnceLock<Measured<Foreign>> = Measured::new(Foreign(0), MB).into();
        RwLock<Vec<Foreign>> = vec![Foreign(0); MB].into();
        Mutex<HashMap<u8, Vec<Option<RefCell<String>>>>> =
            HashMap::from([(0, vec![Some(text().into())])]).into();
    }
}

#[test]
fn skipped_and_generic_fields_count() {
    #[derive(Trace)]
    enum Page<'gc, T> {
        Blank,
        Full(Option<Gc<'gc, u8>>, #[trace(skip)] Vec<Foreign>, T),
    }
    assert_eq!(exact(&Page::Full(None, vec![Foreign(0); 100], text())), MB + 100);
    assert_eq!(exact(&Page::<String>::Blank), 0);
}

#[test]
fn a_cell_in_use_counts_as_empty_and_a_poisoned_one_counts() {
    #[derive(Trace)]
    struct Cells(RefCell<Vec<u8>>, Mutex<Vec<u8>>, RwLock<Vec<u8>>);
    let cells = Cells(megabyte().into(), megabyte().into(), megabyte().into());
    let guards = (cells.0.borrow_mut(), cells.1.lock(), cells.2.write());
    let mut meter = Meter::exact();
    meter.measure(&cells);
    assert_eq!((meter.bytes(), meter.saw_cell()), (0, true));
    let poison = std::panic::AssertUnwindSafe(move || {
        let _guards = guards;
        std::panic::resume_unwind(Box::new(()))
    });
    assert!(std::panic::catch_unwind(poison).is_err() && cells.1.is_poisoned());
    assert_eq!(exact(&cells), 3 * MB);
}

#[test]
fn a_cell_that_cannot_own_anything_is_not_noted() {
    #[derive(Trace)]
    struct Counter(Cell<u32>, Mutex<u32>, String);
    let mut meter = Meter::sampling();
    meter.measure(&Counter(0.into(), 0.into(), text()));
    assert_eq!((meter.bytes(), meter.saw_cell()), (MB, false));
}

#[test]
fn shared_allocations_are_divided_and_cycles_end() {
    let shared: Rc<[u8]> = megabyte().into();
    assert_eq!(exact(&[shared.clone(), shared]), MB);

    #[derive(Trace)]
    struct Viewer(Shared<Vec<u8>>);
    let shared = Rc::new(RefCell::new(megabyte()));
    let viewers = [Viewer(shared.clone()), Viewer(shared)];
    assert_eq!(exact(&viewers), MB + size_of::<RefCell<Vec<u8>>>());

    #[derive(Trace)]
    struct Ring(RefCell<Option<Rc<Ring>>>);
    let ring = Rc::new(Ring(None.into()));
    ring.0.replace(Some(ring.clone()));
    assert!((1..size_of::<Ring>()).contains(&exact(&*ring)));
    ring.0.take();
}

#[test]
fn sampling_estimates_trends_and_periods() {
    let shapes: [fn(usize) -> usize; 3] = [|_| 100, |n| n / 50, |n| n % 2 * 400];
    for size in shapes {
        let list: Vec<_> = (0..10_000).map(|n| String::with_capacity(size(n))).collect();
        let truth = 10_000 * size_of::<String>() + (0..10_000).map(size).sum::<usize>();
        assert_eq!(exact(&list), truth);
        assert!(sampled(&list).abs_diff(truth) < truth / 3, "{} for {truth}", sampled(&list));
    }
    let cube = vec![vec![vec![String::from("0123456789"); 40]; 40]; 40];
    assert_eq!(sampled(&cube), exact(&cube));
}

#[test]
fn sampling_looks_at_a_bounded_part_and_still_reaches_later_fields() {
    #[derive(Trace)]
    struct Tree(Option<Box<Tree>>, Option<Box<Tree>>);
    fn tree(depth: u32) -> Tree {
        let child = || (depth > 0).then(|| Box::new(tree(depth - 1)));
        Tree(child(), child())
    }
    let value = Box::new((tree(14), Box::new(megabyte())));
    let nodes_seen = (sampled(&value) - MB) / size_of::<Tree>();
    assert!((1..1024).contains(&nodes_seen), "{nodes_seen}");
    assert!(exact(&value) > MB + 32_000 * size_of::<Tree>());
}

#[test]
fn a_long_chain_of_boxes_fits_a_small_stack() {
    #[derive(Trace)]
    struct Chain(Option<Box<Chain>>);
    let measure = || {
        let mut chain = (0..100_000).fold(Chain(None), |next, _| Chain(Some(Box::new(next))));
        assert!(sampled(&chain) > 0 && exact(&chain) >= 128 * size_of::<Chain>());
        while let Some(next) = chain.0.take() {
            chain = *next;
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(measure).unwrap().join().unwrap();
}

#[test]
fn totals_saturate() {
    assert_eq!(sampled(&vec![Measured::new((), usize::MAX); 100]), usize::MAX);
}

#[test]
fn a_static_type_may_still_have_fields_of_any_type() {
    #[derive(Trace)]
    #[repr(C, packed)]
    struct Packed(u8, std::time::Duration);

    type Borrowing = for<'a> fn(&'a str) -> &'a str;

    #[derive(Trace)]
    #[expect(clippy::type_complexity)]
    struct Odd<T: 'static>(
        Option<Borrowing>,
        Vec<Box<dyn Fn(&str)>>,
        (u8, u8, Option<Box<dyn FnMut(&mut String) + Send>>),
        Option<Gc<'static, u8>>,
        Option<T>,
        Packed,
        String,
    );
    let packed = Packed(0, Default::default());
    assert_eq!(exact(&Odd::<Foreign>(None, vec![], (0, 0, None), None, None, packed, text())), MB);
}
