//! The set, with its nodes reclaimed by crossbeam-epoch.

use std::sync::atomic::Ordering::SeqCst;

use crossbeam_epoch::{Atomic, Guard, Owned, Shared, pin};
use suite::workloads::Scale;
use suite::workloads::set::{self, Call, Set};

const REMOVED: usize = 1;

pub fn run(workload: &str, scale: Scale) -> Option<f64> {
    set::run::<List>(workload, scale)
}

struct Node {
    key: u64,
    next: Atomic<Node>,
}

/// A node is retired by the one thread that unlinks it, so whatever a pinned thread loads stays
/// allocated. The nodes that are left at the end are never freed.
#[derive(Default)]
struct List(Atomic<Node>);

/// Takes the tagged `node` out of `link`.
fn unlink(link: &Atomic<Node>, node: Shared<Node>, next: Shared<Node>, guard: &Guard) -> bool {
    let is_unlinked = link.compare_exchange(node, next.with_tag(0), SeqCst, SeqCst, guard).is_ok();
    if is_unlinked {
        // SAFETY: see `List`.
        unsafe { guard.defer_destroy(node) };
    }
    is_unlinked
}

impl List {
    fn find<'a>(&'a self, key: u64, guard: &'a Guard) -> (&'a Atomic<Node>, Shared<'a, Node>) {
        let (mut link, mut current) = (&self.0, self.0.load(SeqCst, guard));
        // SAFETY: see `List`.
        while let Some(node) = unsafe { current.as_ref() } {
            let next = node.next.load(SeqCst, guard);
            if next.tag() == 0 {
                if node.key >= key {
                    break;
                }
                (link, current) = (&node.next, next);
            } else if unlink(link, current, next, guard) {
                current = next.with_tag(0);
            } else {
                (link, current) = (&self.0, self.0.load(SeqCst, guard));
            }
        }
        (link, current)
    }

    fn insert(&self, key: u64, guard: &Guard) -> bool {
        loop {
            let (link, next) = self.find(key, guard);
            // SAFETY: see `List`.
            if unsafe { next.as_ref() }.is_some_and(|next| next.key == key) {
                return false;
            }
            let node = Owned::new(Node { key, next: next.into() });
            if link.compare_exchange(next, node, SeqCst, SeqCst, guard).is_ok() {
                return true;
            }
        }
    }

    fn remove(&self, key: u64, guard: &Guard) -> bool {
        let (link, found) = self.find(key, guard);
        // SAFETY: see `List`.
        let node = unsafe { found.as_ref() };
        let Some(node) = node.filter(|node| node.key == key) else { return false };
        let next = node.next.fetch_or(REMOVED, SeqCst, guard);
        unlink(link, found, next, guard);
        next.tag() == 0
    }

    fn contains(&self, key: u64, guard: &Guard) -> bool {
        // SAFETY: see `List`.
        let follow = |link: &Atomic<Node>| unsafe { link.load(SeqCst, guard).as_ref() };
        let mut next = follow(&self.0);
        while let Some(node) = next.filter(|node| node.key < key) {
            next = follow(&node.next);
        }
        next.is_some_and(|node| node.key == key && node.next.load(SeqCst, guard).tag() == 0)
    }
}

impl Set for List {
    fn apply(&self, calls: &[Call], mut sink: impl FnMut(Call, bool)) {
        let guard = &pin();
        for &call in calls {
            let has_succeeded = match call {
                Call::Insert(key) => self.insert(key, guard),
                Call::Remove(key) => self.remove(key, guard),
                Call::Contains(key) => self.contains(key, guard),
            };
            sink(call, has_succeeded);
        }
        // Pinning alone reclaims too seldom to keep up with whole batches.
        guard.flush();
    }
}
