//! The length of a standard collection in a cell behind an `Rc` or `Arc`.
//!
//! `Rc<T>` implements `Trace` for every `T`, so its impl cannot call `len`. A check for growth still
//! has to see an `Rc<RefCell<Vec<_>>>` grow. So a report recognises the cell and the collection by the
//! name of `T`, and reads the word in which a sample of that collection keeps its length. It follows
//! no pointer, so an unexpected layout can make a count wrong and can do nothing worse.

#![forbid(unsafe_code)]

use std::any::type_name;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::sync::{Mutex, RwLock};

use super::Meter;
use super::plan::Plan;
use crate::collector::trace::for_each_word;

/// The length of each sample. None of a sample's other words has this value.
const SAMPLE: u8 = 5;

/// Counts no bytes. For a report, it searches for roots and notes the value's length.
pub struct ByName;

impl<T: ?Sized> Plan<T> for ByName {
    #[inline]
    fn measure(value: &T, meter: &mut Meter) {
        meter.note_opaque(value);
        if meter.is_exact() {
            meter.note_length(type_name::<T>(), &|visit| for_each_word(value, visit));
        }
    }
}

/// Shows each word of a value to the closure that it is given.
pub(super) type Words<'a> = dyn Fn(&mut dyn FnMut(u64)) + 'a;

/// Given the name of a type, finds which of its words holds a length.
pub(crate) type FindLength = fn(&str) -> Option<usize>;

/// The [`FindLength`] for a standard collection in a standard cell or lock.
#[inline]
pub(crate) fn length_word(name: &str) -> Option<usize> {
    let cells = [
        cell::<RefCell<String>>(),
        cell::<Cell<String>>(),
        cell::<Mutex<String>>(),
        cell::<RwLock<String>>(),
    ];
    let (content, start) =
        cells.into_iter().find_map(|(cell, start)| Some((name.strip_prefix(cell)?, start)))?;

    let (mut list, mut text) = (Vec::with_capacity(64), String::with_capacity(64));
    list.extend(0..SAMPLE);
    text.extend((0..SAMPLE).map(char::from));
    let mut spare = Vec::with_capacity(64);
    spare.extend(0..SAMPLE);
    let pairs = || (0..SAMPLE).map(|key| (key, ()));
    let offset = (word_in(content, &text))
        .or_else(|| word_in(content, &list))
        .or_else(|| word_in(content, &VecDeque::from(spare)))
        .or_else(|| word_in(content, &BinaryHeap::from(list)))
        .or_else(|| word_in(content, &LinkedList::from_iter(0..SAMPLE)))
        .or_else(|| word_in(content, &HashMap::<_, _>::from_iter(pairs())))
        .or_else(|| word_in(content, &HashSet::<_>::from_iter(0..SAMPLE)))
        .or_else(|| word_in(content, &BTreeMap::from_iter(pairs())))
        .or_else(|| word_in(content, &BTreeSet::from_iter(0..SAMPLE)))?;
    Some(start + offset)
}

/// The name of the cell `C` without its content, and the word at which the content starts. Content
/// may be unsized, so it comes last.
fn cell<C>() -> (&'static str, usize) {
    (generic_name::<C>(), (size_of::<C>() - size_of::<String>()) / size_of::<u64>())
}

/// The name of `T`, up to and including the bracket that opens its arguments.
fn generic_name<T>() -> &'static str {
    type_name::<T>().split_inclusive('<').next().unwrap_or_default()
}

/// The word that holds the length of `sample`, if `name` is the same kind of collection.
fn word_in<T>(name: &str, sample: &T) -> Option<usize> {
    let mut words = Vec::new();
    if name.starts_with(generic_name::<T>()) {
        for_each_word(sample, &mut |word| words.push(word));
    }
    words.iter().position(|&word| word == u64::from(SAMPLE))
}
