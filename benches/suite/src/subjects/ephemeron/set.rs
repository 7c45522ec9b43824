//! The set on a shared heap, step for step as crossbeam-epoch's subject has it.

use ephemeron::sync::{AtomicGc, prelude::*};
use suite::workloads::Scale;
use suite::workloads::set::{self, Call, Set};

const REMOVED: usize = 1;

pub fn run(workload: &str, scale: Scale) -> Option<f64> {
    set::run::<Rooted>(workload, scale)
}

type Link<'gc> = AtomicGc<'gc, Node<'gc>>;

#[derive(Trace)]
struct Node<'gc> {
    key: u64,
    next: Link<'gc>,
}

#[derive(Trace, Default)]
struct List<'gc>(Link<'gc>);

impl<'gc> List<'gc> {
    fn find(&self, mc: &Mutation<'gc>, key: u64) -> (&Link<'gc>, Option<Gc<'gc, Node<'gc>>>) {
        let (mut link, mut current) = (&self.0, self.0.load());
        while let Some(node) = current {
            let next = node.next.load_tagged();
            if next.tag() == 0 {
                if node.key >= key {
                    break;
                }
                (link, current) = (&Gc::get_ref(node).next, next.pointer());
            } else if link.compare_exchange(mc, current, next.pointer()).is_ok() {
                current = next.pointer();
            } else {
                (link, current) = (&self.0, self.0.load());
            }
        }
        (link, current)
    }

    fn insert(&self, mc: &Mutation<'gc>, key: u64) -> bool {
        loop {
            let (link, next) = self.find(mc, key);
            if next.is_some_and(|next| next.key == key) {
                return false;
            }
            let node = mc.alloc(Node { key, next: AtomicGc::new(next) });
            if link.compare_exchange(mc, next, Some(node)).is_ok() {
                return true;
            }
        }
    }

    fn remove(&self, mc: &Mutation<'gc>, key: u64) -> bool {
        let (link, node) = self.find(mc, key);
        let Some(node) = node.filter(|node| node.key == key) else { return false };
        let next = node.next.fetch_or_tag(REMOVED);
        _ = link.compare_exchange(mc, Some(node), next.pointer());
        next.tag() == 0
    }

    fn contains(&self, key: u64) -> bool {
        let mut next = self.0.load();
        while let Some(node) = next.filter(|node| node.key < key) {
            next = node.next.load();
        }
        next.is_some_and(|node| node.key == key && node.next.load_tagged().tag() == 0)
    }
}

struct Rooted {
    list: Root<List<'static>>,
    _heap: Heap,
}

impl Default for Rooted {
    fn default() -> Self {
        let heap = Heap::shared();
        Self { list: heap.mutate(|mc| mc.root(mc.alloc(List::default()))), _heap: heap }
    }
}

impl Set for Rooted {
    fn apply(&self, calls: &[Call], mut sink: impl FnMut(Call, bool)) {
        self.list.with(|mc, list| {
            for &call in calls {
                let has_succeeded = match call {
                    Call::Insert(key) => list.insert(mc, key),
                    Call::Remove(key) => list.remove(mc, key),
                    Call::Contains(key) => list.contains(key),
                };
                sink(call, has_succeeded);
            }
        });
    }
}
