//! The observable twins of plain structs.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use ephemeron::reactive::prelude::*;
use ephemeron::{Leaf, ListChange, ObservableList};

use crate::support::{Log, on_a_small_stack, stressed, watch};

/// A type from another crate, as far as `Trace` goes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Date(u16);

#[derive(Clone, Debug, Default, PartialEq, ViewModel)]
struct Person {
    #[view_model(key)]
    id: u8,
    name: String,
}

#[derive(Clone, Debug, Default, PartialEq, ViewModel)]
#[view_model(name = Card)]
struct Task {
    #[view_model(key)]
    id: u8,
    tags: Vec<u8>,
    #[view_model(leaf)]
    due: Option<Date>,
    #[view_model(leaf)]
    reminders: Vec<Date>,
    #[view_model(nested)]
    author: Person,
    #[view_model(nested)]
    assignee: Option<Person>,
    #[view_model(nested)]
    parts: Vec<Task>,
}

fn person(random: &mut fastrand::Rng) -> Person {
    Person { id: random.u8(..2), name: random.u8(..2).to_string() }
}

/// Values are drawn from so few that keys repeat and fields often stay.
fn task(random: &mut fastrand::Rng, depth: u8) -> Task {
    Task {
        id: random.u8(..4),
        tags: (0..random.u8(..5)).map(|_| random.u8(..3)).collect(),
        due: random.bool().then_some(Date(1)),
        reminders: vec![Date(2); random.usize(..2)],
        author: person(random),
        assignee: random.bool().then(|| person(random)),
        parts: (0..random.u8(..=2 * depth)).map(|_| task(random, depth - 1)).collect(),
    }
}

fn changes<'gc, T: Trace<'gc> + Clone>(
    mc: &Mutation<'gc>,
    list: &ObservableList<'gc, T>,
) -> Log<&'static str> {
    let log = Log::new();
    let heard = log.clone();
    list.changed().listen(mc, mc.alloc(()), move |_, _, change| {
        heard.push(match change {
            ListChange::Added { .. } => "added",
            ListChange::Removed { .. } => "removed",
            ListChange::Replaced { .. } => "replaced",
            ListChange::Moved { .. } => "moved",
            _ => "other",
        });
    });
    log
}

#[test]
fn a_twin_reads_back_whatever_it_was_assigned_and_wakes_its_reader_once_if_that_differs() {
    let (heap, seen, mut random) = (stressed(), Log::new(), fastrand::Rng::with_seed(28));
    let mut latest = task(&mut random, 2);
    let card: Root<Card> = heap.mutate(|mc| {
        let (card, seen) = (Card::from_value(mc, latest.clone()), seen.clone());
        effect(mc, card, move |card, mc| seen.push(card.to_value(mc)));
        mc.root(card)
    });
    assert_eq!(seen.take(), [latest.clone()]);
    for _ in 0..60 {
        latest = task(&mut random, 2);
        card.with(|mc, card| card.assign(mc, latest.clone()));
        card.with(|mc, card| card.assign(mc, latest.clone()));
        assert_eq!(seen.take(), [latest.clone()]);
    }
}

#[test]
fn rows_keep_their_twins_by_key_and_only_what_differs_wakes() {
    Heap::new().mutate(|mc| {
        let part = |id, due| Task { id, due, ..Task::default() };
        let mut value =
            Task { parts: vec![part(1, None), part(2, None), part(3, None)], ..Task::default() };
        let card = Card::from_value(mc, value.clone());
        let rows = card.parts.borrow().clone();
        let (heard, dues) = (changes(mc, &card.parts), [0, 1].map(|at| watch(mc, rows[at].due)));

        value.parts = vec![part(2, Some(Date(9))), part(3, None), part(1, None), part(4, None)];
        card.assign(mc, value);
        let mut heard = heard.take();
        heard.sort_unstable();
        assert_eq!(heard, ["added", "moved"]);
        assert!(
            [1, 2, 0].iter().zip(&*card.parts.borrow()).all(|(&at, &it)| Gc::ptr_eq(rows[at], it))
        );
        assert_eq!(
            dues.map(|it| it.take()),
            [vec![Leaf(None)], vec![Leaf(None), Leaf(Some(Date(9)))]]
        );
    });
}

#[test]
fn a_list_of_values_changes_only_where_it_differs() {
    Heap::new().mutate(|mc| {
        let tagged = |tags: &[u8]| Task { tags: tags.to_vec(), ..Task::default() };
        let card = Card::from_value(mc, tagged(&[1, 2, 3]));
        let heard = changes(mc, &card.tags);
        [&[0, 1, 2, 3][..], &[0, 1, 3], &[7, 1, 8]]
            .iter()
            .for_each(|it| card.assign(mc, tagged(it)));
        assert_eq!(heard.take(), ["added", "removed", "replaced", "replaced"]);
    });
}

#[test]
fn an_optional_twin_is_replaced_only_by_one_with_another_key() {
    Heap::new().mutate(|mc| {
        let given = |id, name: &str| Task {
            assignee: Some(Person { id, name: name.into() }),
            ..Task::default()
        };
        let card = Card::from_value(mc, given(1, "Ada"));
        let ada = card.assignee.get(mc).unwrap();
        card.assign(mc, given(1, "Ada King"));
        card.assign(mc, given(2, "Grace"));
        assert_eq!(
            [ada, card.assignee.get(mc).unwrap()].map(|it| it.name.get(mc)),
            ["Ada King", "Grace"]
        );
    });
}

#[test]
fn an_effect_that_assigns_does_not_depend_on_the_twin() {
    Heap::new().mutate(|mc| {
        let (card, id) = (Card::from_value(mc, Task::default()), Property::new(mc, 1));
        effect!(mc, card, [card, id], card.assign(mc, Task { id: id.get(mc), ..Task::default() }));
        card.tags.push(mc, 5);
        assert_eq!((card.id.get(mc), card.tags.len()), (1, 1));
    });
}

#[test]
fn a_generic_struct_nests_itself_deeply_on_a_small_stack() {
    #[derive(ViewModel)]
    struct Chain<T> {
        value: T,
        #[view_model(nested)]
        next: Option<Box<Chain<T>>>,
    }

    on_a_small_stack(|| {
        let link = |next, value| Some(Box::new(Chain { value, next }));
        let chain = |len| *(0..len).fold(None, link).unwrap();
        Heap::new().mutate(|mc| {
            let twin = ChainModel::<u32>::from_value(mc, chain(3_000));
            twin.assign(mc, chain(4_000));
            let links = std::iter::successors(Some(twin), |link| link.next.get(mc));
            assert!(links.map(|link| link.value.get(mc)).eq((0..4_000).rev()));
        });
    });
}

#[test]
fn rows_without_keys_stay_the_same_records_when_others_come_and_go() {
    #[derive(ViewModel)]
    struct Line {
        letter: char,
    }

    #[derive(ViewModel)]
    struct Page {
        #[view_model(nested)]
        lines: Vec<Line>,
    }

    let page = |text: &str| Page { lines: text.chars().map(|letter| Line { letter }).collect() };
    Heap::new().mutate(|mc| {
        let model = PageModel::from_value(mc, page("bd"));
        let rows = model.lines.borrow().clone();
        for text in ["abd", "abcd", "abcde", "bcde", "bde"] {
            model.assign(mc, page(text));
            assert_eq!(String::from_iter(rows.iter().map(|row| row.letter.get(mc))), "bd");
            assert_eq!(
                String::from_iter(model.to_value(mc).lines.iter().map(|it| it.letter)),
                text
            );
        }
    });
}

#[test]
fn an_assignment_is_whole_although_the_handlers_of_its_lists_panic() {
    let (random, mut panics) = (&mut fastrand::Rng::with_seed(3), 0);
    for _ in 0..50 {
        Heap::new().mutate(|mc| {
            let (card, next) = (Card::from_value(mc, task(random, 2)), task(random, 2));
            for card in card.parts.borrow().iter().copied().chain([card]) {
                card.tags.changed().listen(mc, card, |_, _, _| resume_unwind(Box::new(())));
                card.parts.changed().listen(mc, card, |_, _, _| resume_unwind(Box::new(())));
            }
            let assign = AssertUnwindSafe(|| card.assign(mc, next.clone()));
            panics += u32::from(catch_unwind(assign).is_err());
            assert_eq!(card.to_value(mc), next);
        });
    }
    assert!(panics > 40, "{panics}");
}
