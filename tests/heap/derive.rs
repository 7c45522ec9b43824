//! The shapes of type that `#[derive(Trace)]` accepts, and the containers that it sees through.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::io::{Cursor, Empty};

use ephemeron::prelude::*;
use ephemeron::{Leaf, Local, Mode, Rootable};

use crate::support::*;

type Number<'gc> = Gc<'gc, u32>;

#[derive(Trace)]
struct Pair<A, B = u8>(A, B);

#[derive(Trace)]
enum List<T, const N: usize = 2>
where
    T: Clone,
{
    Nil,
    One(T),
    Cons { head: [T; N], tail: Box<Self> },
}

#[derive(Trace)]
struct Tree<'a> {
    r#type: Number<'a>,
    children: Vec<Tree<'a>>,
    #[trace(skip)]
    _input: Option<Empty>,
    #[trace(flatten)]
    _extra: (u8, Option<Number<'a>>),
}

#[derive(Trace)]
struct Behind<'gc, T: ?Sized + 'gc>(Gc<'gc, T>);

#[derive(Trace)]
struct Observed<'gc, A: ?Sized + 'static, V: Copy, M: Mode = Local> {
    value: GcCell<'gc, V, M>,
    changed: Event<'gc, A, M>,
}

#[derive(Trace)]
struct Items<'gc, T: IntoIterator>(T, Gc<'gc, <T as IntoIterator>::Item>);

#[derive(Trace)]
struct Tail<T: ?Sized>(u8, T);

#[derive(Trace)]
enum Never {}

macro_rules! generated {
    ($name:ident, $field:ty, $brand:lifetime) => {
        #[derive(Trace)]
        struct $name<$brand>($field);
    };
}
generated!(Generated, Number<'x>, 'x);

/// Roots `$value`, in which each `$n()` is a new object, and checks that all of those survive.
macro_rules! assert_traces {
    ($(|$n:ident| $value:expr;)*) => {$({
        let (heap, watched) = (verified(), std::cell::RefCell::new(Vec::new()));
        let root = heap.mutate(|mc| {
            let $n = || {
                let number = mc.alloc(watched.borrow().len() as u32);
                watched.borrow_mut().push(mc.weak_root(number));
                number
            };
            mc.root(mc.alloc($value))
        });
        heap.collect();
        assert!(watched.borrow().iter().all(WeakRoot::is_alive), "{}", stringify!($value));
        drop(root);
        heap.collect();
        assert_eq!(heap.stats().objects, 0);
    })*};
}

#[test]
fn derived_types_trace_every_field() {
    assert_traces! {
        |n| Pair(n(), Pair(1, n()));
        |n| List::Cons { head: [n(), n()], tail: Box::new(List::One(n())) };
        |n| {
            let tree = |children| Tree { r#type: n(), children, _input: None, _extra: (0, Some(n())) };
            tree(vec![tree(Vec::new())])
        };
        |n| Behind(n());
        |n| Generated(n());
        |n| Box::new(Tail(0, [n(), n()])) as Box<Tail<[Number]>>;
        |n| Ok::<_, Never>(n());
    }
}

#[test]
fn standard_containers_trace_every_element() {
    assert_traces! {
        |n| (Some(n()), Err::<(), _>(n()), [n(), n()], Box::new(n()), std::cmp::Reverse(n()));
        |n| (vec![n(), n()], VecDeque::from([n(), n()]), LinkedList::from([n(), n()]));
        |n| (BTreeSet::from([n(), n()]), HashSet::from([n(), n()]), BinaryHeap::from([n(), n()]));
        |n| (BTreeMap::from([(n(), n())]), HashMap::from([(n(), n())]));
        |n| (n(), n(), n(), n(), n(), n(), n(), n(), n(), n(), n(), n());
        |n| (n(), Leaf(Cursor::new("text")), Box::new(|| 1_u8) as Box<dyn Fn() -> u8 + Send>);
    }
}

#[test]
fn generic_types_come_back_from_their_roots() {
    let heap = verified();
    let (pair, list, text, items, observed) = heap.mutate(|mc| {
        let observed: Observed<str, Number> =
            Observed { value: GcCell::new(mc.alloc(5)), changed: Event::new() };
        (
            mc.root(mc.alloc(Pair(mc.alloc(1_u32), 2_u8))),
            mc.root(mc.alloc([List::<Number>::One(mc.alloc(3)), List::Nil])),
            mc.root(mc.alloc(Behind(mc.alloc_str("text")))),
            mc.root(mc.alloc(Items(vec![mc.alloc(4_u32)], mc.alloc(mc.alloc(6_u32))))),
            mc.root(mc.alloc(observed)),
        )
    });
    heap.collect();
    let pair: Root<Pair<Number<'static>>> = pair;
    assert_eq!(pair.with(|_, pair| (*pair.0, pair.1)), (1, 2));
    assert!(list.with(|_, list| matches!(list[0], List::One(number) if *number == 3)));
    assert_eq!(text.with(|_, text| text.0.to_string()), "text");
    assert_eq!(items.with(|_, items| *items.0[0] + **items.1), 10);
    observed.with(|mc, observed| observed.value.set(mc, pair.get(mc).0));
    assert_eq!(observed.downgrade().with(|_, observed| *observed.value.get()), Some(1));
}

#[test]
fn generic_code_roots_with_one_bound() {
    fn keep<'gc, T: Trace<'gc> + Rootable<'gc>>(mc: &Mutation<'gc>, value: T) -> Root<T::Static> {
        mc.root(mc.alloc(value))
    }
    let heap = verified();
    let root = heap.mutate(|mc| keep(mc, Pair(mc.alloc(1_u32), 2_u8)));
    heap.collect();
    assert_eq!(root.with(|_, pair| *pair.0), 1);
}

#[test]
fn types_without_pointers_are_skipped() {
    const { assert!(!List::<u8>::NEEDS_TRACE && List::<Number>::NEEDS_TRACE && !Token::NEEDS_TRACE) }
}
