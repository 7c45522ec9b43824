//! Running the effects that are due, in the order in which they were made.
//!
//! An effect is made after the effect or view that made it, so its maker has its turn first and can end
//! it. The effects that the program's own writes queued are sorted once. Those that effects queue go
//! through a heap, and so overtake any younger ones that are still waiting.
//!
//! An effect that adds up what many younger ones write would then run after each of them. So one that
//! has made nothing may overtake only a few times in an update, and then waits for the others.
//!
//! Each entry remembers the turn that caused it. A long line of causes proves nothing, since a long
//! line of effects that feed one another does end. So from time to time a line is searched for an
//! effect that keeps coming back. That effect loses its turn, and the rest go on.

use std::collections::BinaryHeap;
use std::ops::Range;

use ephemeron_gc::internal::reactive::{Queued, Workspace, as_innermost, is_innermost};
use ephemeron_gc::internal::{FirstPanic, catch};
use rustc_hash::FxHashMap;

use super::failure::{self, Payload};
use super::{CHECK, CHILDLESS, DIRTY, GUARDED, Node, Notice, pull, push};
use crate::Mutation;

/// How often an effect may cause itself to run again in one update, directly or through others.
/// Soon after that, the update panics.
pub const MAX_EFFECT_RERUNS: usize = 100;

/// How often in one update an effect that has made nothing may be woken by a younger one and go next.
const MOST_OVERTAKINGS: usize = 3;
/// Added to the rank of an effect that waits for the others.
const LAST: u64 = 1 << 63;

/// The entries of the queue that have yet to have their turn.
struct Waiting<'gc> {
    /// The positions of those that were there at the start, which are sorted.
    sorted: Range<usize>,
    /// The others, by the complement of their ranks, since the heap gives its greatest first.
    later: BinaryHeap<(u64, u32)>,
    /// How many entries are in one of the two, or have been.
    admitted: usize,
    /// How long a line of causes may grow before it is searched for a loop.
    patience: u32,
    /// How often each effect has been woken by a younger one.
    overtakings: Option<Box<FxHashMap<Node<'gc>, usize>>>,
}

/// Gives `node` a turn in this update.
pub(crate) fn enqueue<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) {
    mc.graph().queue.push(Queued { node, rank: node.version.get(), cause: 0, depth: 0 });
}

/// Whether the effect that is running has an earlier run of its own among its causes.
pub(crate) fn is_in_a_loop(mc: &Mutation<'_>) -> bool {
    let graph = mc.graph();
    current(graph).is_some_and(|entry| causes(graph, entry).any(|cause| cause == entry.node))
}

/// Runs the queue until it is empty. No pull is in progress.
#[inline]
pub(super) fn run(mc: &Mutation<'_>, panic: &mut FirstPanic) {
    if is_innermost(mc) { run_here(mc, panic) } else { run_inside_another_heap(mc, panic) }
}

#[cold]
fn run_inside_another_heap(mc: &Mutation<'_>, panic: &mut FirstPanic) {
    as_innermost(mc, || run_here(mc, panic));
}

#[inline]
fn run_here(mc: &Mutation<'_>, panic: &mut FirstPanic) {
    let graph = mc.graph();
    if graph.queue.len() > 1 {
        sort(graph);
    }
    let mut waiting = Waiting {
        sorted: 0..graph.queue.len(),
        later: BinaryHeap::new(),
        admitted: graph.queue.len(),
        patience: MAX_EFFECT_RERUNS as u32,
        overtakings: None,
    };
    graph.depth.set(1);
    graph.queue_began.set(graph.tick());
    // One `catch` serves all the effects, since it costs as much as a small one on some platforms.
    while let Err(payload) = catch(|| waiting.run_all(mc, panic)) {
        let effect = current(graph).expect("only an effect's turn can panic").node;
        panic.keep(pull::recover(mc, effect, payload));
    }
    mc.note_effect_runs(graph.queue.len());
    graph.detach();
    graph.queue.truncate(0);
    graph.depth.set(0);
    graph.turn.set(0);
    graph.queue_began.set(0);
    if waiting.later.capacity() > 0 {
        graph.order.replace(waiting.later.into_vec());
    }
}

impl<'gc> Waiting<'gc> {
    #[inline(always)]
    fn run_all(&mut self, mc: &Mutation<'gc>, panic: &mut FirstPanic) {
        let graph = mc.graph();
        loop {
            let position = if graph.queue.len() == self.admitted && self.later.is_empty() {
                self.sorted.next()
            } else {
                self.next_of_both(graph)
            };
            let Some((position, entry)) = position.and_then(|at| Some((at, graph.queue.get(at)?)))
            else {
                return;
            };
            let node = entry.node;
            graph.turn.set(position as u32 + 1);
            if node.has(CHECK | DIRTY)
                && (!node.has(GUARDED) || node.notice(mc, Notice::Due).is_some())
                && (entry.depth <= self.patience
                    || panic.keep(self.refuse_loop(graph, entry)).is_some())
            {
                pull::drive(mc, node);
            }
        }
    }

    /// Takes in what the last turn has queued, and returns the position of the oldest effect.
    #[inline(never)]
    fn next_of_both(&mut self, graph: &Workspace<'gc>) -> Option<usize> {
        if self.later.capacity() == 0 {
            self.later = graph.order.replace(Vec::new()).into();
        }
        let (depth, waker) = current(graph).map_or((0, 0), |entry| (entry.depth + 1, entry.rank));
        let cause = graph.turn.get();
        while let Some(entry) = graph.queue.get(self.admitted) {
            graph.queue.set(self.admitted, Queued { cause, depth, ..entry });
            let waits = entry.rank < waker && self.has_overtaken_enough(entry.node);
            self.later.push((!(entry.rank | if waits { LAST } else { 0 }), self.admitted as u32));
            self.admitted += 1;
        }
        let sorted = self.sorted.clone().next().and_then(|position| graph.queue.get(position));
        match self.later.peek() {
            Some(&(later, _)) if sorted.is_none_or(|sorted| !later < sorted.rank) => {
                self.later.pop().map(|(_, position)| position as usize)
            }
            _ => self.sorted.next(),
        }
    }

    #[inline(never)]
    fn has_overtaken_enough(&mut self, node: Node<'gc>) -> bool {
        node.has(CHILDLESS) && {
            let count = self.overtakings.get_or_insert_default().entry(node).or_default();
            *count += 1;
            *count > MOST_OVERTAKINGS
        }
    }

    /// Fails if `entry` is part of a loop. If no loop led to it, allows longer lines of causes.
    #[cold]
    fn refuse_loop(&mut self, graph: &Workspace<'gc>, entry: Queued<'gc>) -> Result<(), Payload> {
        let mut runs = FxHashMap::<Node<'gc>, usize>::default();
        causes(graph, entry).for_each(|cause| *runs.entry(cause).or_default() += 1);
        if runs.get(&entry.node).is_some_and(|&runs| runs > MAX_EFFECT_RERUNS) {
            let mut others =
                Vec::from_iter(causes(graph, entry).take_while(|&it| it != entry.node));
            others.reverse();
            push::rearm(entry.node);
            return Err(failure::never_settles(entry.node, &others));
        }
        if runs.values().all(|&runs| runs <= MAX_EFFECT_RERUNS) {
            self.patience = self.patience.saturating_mul(2);
        }
        Ok(())
    }
}

/// Puts the queue in order of rank.
#[inline(never)]
fn sort(graph: &Workspace<'_>) {
    let mut queue = graph.queue.replace(Vec::new());
    if !queue.is_sorted_by_key(|entry| entry.rank) {
        let (len, ranks) = (queue.len(), queue.iter().map(|entry| entry.rank));
        let (least, most) = ranks.fold((u64::MAX, 0), |(a, b), rank| (a.min(rank), b.max(rank)));
        // Effects that were made together have ranks that lie close, which need no comparisons.
        if len > 16 && most - least < 4 * len as u64 {
            queue.resize(len + (most - least) as usize + 1, Queued { rank: 0, ..queue[0] });
            let (entries, places) = queue.split_at_mut(len);
            entries.iter().for_each(|entry| places[(entry.rank - least) as usize] = *entry);
            queue.drain(..len);
            queue.retain(|entry| entry.rank != 0);
        } else {
            queue.sort_unstable_by_key(|entry| entry.rank);
        }
    }
    graph.queue.replace(queue);
}

/// The entry whose turn it is.
fn current<'gc>(graph: &Workspace<'gc>) -> Option<Queued<'gc>> {
    at_turn(graph, graph.turn.get())
}

fn at_turn<'gc>(graph: &Workspace<'gc>, turn: u32) -> Option<Queued<'gc>> {
    graph.queue.get(turn.checked_sub(1)? as usize)
}

/// The effects that led to `entry`, latest first.
fn causes<'gc>(graph: &Workspace<'gc>, entry: Queued<'gc>) -> impl Iterator<Item = Node<'gc>> {
    let cause = |entry: &Queued<'gc>| at_turn(graph, entry.cause);
    std::iter::successors(cause(&entry), cause).map(|entry| entry.node)
}
