//! `GcVec` and `GcMap` as containers: std's behaviour, bad input, and what reports say of them.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use ephemeron::prelude::*;
use ephemeron::testing::retention_path;
use ephemeron::{GcMap, GcVec};

use crate::{manual_heap, panic_message};

#[test]
fn a_vec_has_the_methods_of_stds() {
    manual_heap().mutate(|mc| {
        let list = GcVec::with_capacity(4);
        assert!(list.is_empty() && list.pop(mc).is_none() && list.get_mut(mc, 0).is_none());
        list.extend(mc, [3, 1, 2]);
        list.extend(mc, list.iter().map(|n| n * 10));
        *list.get_mut(mc, 0).unwrap() += 2;
        assert_eq!(format!("{list:?}"), "[5, 1, 2, 30, 10, 20]");
        list.sort(mc);
        assert_eq!((list.drain(mc, 1..=2), list.get(1), list.get(4)), (vec![2, 5], Some(10), None));
        list.sort_by_key(mc, |n| n % 20);
        list.reverse(mc);
        assert_eq!(list.to_vec(), [30, 10, 1, 20]);
        list.sort_by(mc, |a, b| b.cmp(a));
        assert_eq!(list.into_inner(), [30, 20, 10, 1]);
    });
}

#[test]
fn a_bad_index_or_a_panic_leaves_a_vec_as_it_was() {
    manual_heap().mutate(|mc| {
        let list = GcVec::from(vec![1, 2, 3]);
        let misuses: [&dyn Fn(); 8] = [
            &|| list.insert(mc, 4, 0),
            &|| _ = list.remove(mc, 3),
            &|| _ = list.swap_remove(mc, usize::MAX),
            &|| _ = list.replace(mc, 3, 0),
            &|| list.swap(mc, 0, 3),
            &|| _ = list.drain(mc, 2..4),
            &|| _ = list.drain(mc, ..=usize::MAX),
            &|| list.retain(mc, |&n| n == 3 && panic!("in a predicate")),
        ];
        for misuse in misuses {
            panic_message(misuse);
            assert_eq!(list.to_vec(), [1, 2, 3]);
        }
        let message = panic_message(|| list.iter().for_each(|n| list.push(mc, n)));
        assert!(message.contains("already borrowed"), "{message}");
    });
}

/// A key that shares its hash with many others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Crowded(u32);

impl Hash for Crowded {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0 % 61).hash(state);
    }
}

#[test]
fn random_changes_to_a_map_match_a_hash_map() {
    manual_heap().mutate(|mc| {
        let (map, mut model) = (GcMap::<Crowded, u32>::new(), HashMap::<Crowded, u32>::new());
        let mut random = fastrand::Rng::with_seed(3);
        for step in 0..20_000_u32 {
            let key = Crowded(random.u32(..600));
            match random.u16(..1000) {
                0 => assert_eq!(HashMap::from_iter(map.drain(mc)), std::mem::take(&mut model)),
                1..5 => map.shrink_to_fit(mc),
                5..9 => map.reserve(mc, 100),
                9..12 => {
                    map.retain(mc, |key, value| (key.0 + value) % 3 != 0);
                    model.retain(|key, value| (key.0 + *value) % 3 != 0);
                }
                12..300 => assert_eq!(map.remove(mc, &key), model.remove(&key)),
                300..400 => {
                    *map.get_or_insert_with(mc, key, || step) += 1;
                    *model.entry(key).or_insert(step) += 1;
                }
                _ => assert_eq!(map.insert(mc, key, step), model.insert(key, step)),
            }
            let key = Crowded(random.u32(..600));
            assert_eq!((map.get(&key), map.len()), (model.get(&key).copied(), model.len()));
        }
        assert_eq!(HashMap::from_iter(map.iter()), model);
    });
}

#[test]
fn a_map_keeps_the_order_of_insertion_and_takes_borrowed_keys() {
    manual_heap().mutate(|mc| {
        let map = GcMap::from([("a", 1), ("b", 2), ("a", 3)].map(|(k, v)| (k.to_owned(), v)));
        map.extend(mc, [("c".to_owned(), 4), ("d".to_owned(), 4)]);
        map.extend(mc, map.iter().filter(|(key, _)| key == "d").map(|(key, n)| (key, n + 1)));
        *map.get_mut(mc, "b").unwrap() *= 10;
        assert_eq!(format!("{map:?}"), r#"{"a": 3, "b": 20, "c": 4, "d": 5}"#);
        assert_eq!((map.remove(mc, "a"), map.remove(mc, "a")), (Some(3), None));
        assert!(map.keys().eq(["d", "b", "c"]) && map.values().eq([5, 20, 4]));
        panic_message(|| _ = map.get_or_insert_with(mc, "e".into(), || panic!("in a factory")));
        assert!(!map.contains_key("e") && map.len() == 3);
        map.clear(mc);
        assert!(map.is_empty() && map.get_ref("b").is_none());
    });
}

#[test]
fn buffers_count_as_owned_memory() {
    let heap = manual_heap();
    let both = heap.mutate(|mc| mc.root(mc.alloc((GcVec::<u64>::new(), GcMap::<u64, u64>::new()))));
    let owned = || (heap.collect(), heap.stats().owned_memory).1;
    let empty = owned();
    both.with(|mc, both| both.0.extend(mc, 0..10_000));
    assert_eq!(owned() - empty, 80_000);
    both.with(|mc, both| {
        both.0.clear(mc);
        both.1.extend(mc, (0..10_000).map(|n| (n, n)));
        both.1.shrink_to_fit(mc);
    });
    assert_eq!(owned() - empty, 320_000);
}

#[test]
fn a_leak_path_shows_the_key_and_the_index() {
    #[derive(Trace, Default)]
    struct Mailbox<'gc> {
        folders: GcMap<'gc, String, GcVec<'gc, Gc<'gc, u32>>>,
    }
    let heap = manual_heap();
    let (_mailbox, mail) = heap.mutate(|mc| {
        let (mailbox, mails) = (mc.alloc(Mailbox::default()), GcVec::new());
        mails.extend(mc, (0..500).map(|n| mc.alloc(n)));
        let mail = mc.weak_root(mails.get(321).unwrap());
        mailbox.folders.insert(mc, "sent".into(), mails);
        (mc.root(mailbox), mail)
    });
    let path = retention_path(&mail).unwrap().unwrap();
    assert_eq!(path.culprit().field(), r#"folders["sent"][321]"#);
}
