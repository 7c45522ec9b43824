//! An order of rows that answers both "which row is here" and "where is this row".
//!
//! It is a B+ tree whose branches count the rows under each child. Each row knows its leaf, and each
//! node knows its place in its parent, so a search can start at either end.
//!
//! A full node is split, and an empty one is cut off, but nodes are never merged. Instead the tree is
//! rebuilt when it has far more nodes than its rows need, which a linear number of changes pays for.

use std::ops::Range;

use crate::Trace;

use super::{Place, Row, Table};

/// The most entries in a node.
const FULL: usize = 96;
/// The entries that a rebuild puts in each node, which leaves room for insertions.
const FILLED: usize = 80;
/// With fewer rows than this for each node, the tree is rebuilt.
const SPARSE: usize = 8;

/// An index into `Sequence::nodes`, plus one.
type Id = u32;
const NONE: Id = 0;

#[derive(Trace, Default)]
pub(crate) struct Sequence {
    len: usize,
    nodes: Vec<Node>,
    root: Id,
    leaf_of: Table<Id>,
}

#[derive(Trace, Default)]
struct Node {
    parent: Id,
    /// Its index among its parent's entries.
    slot: u32,
    /// The rows of a leaf, or the children of a branch.
    entries: Vec<u32>,
    /// The number of rows under each child. A leaf has none.
    counts: Vec<u32>,
}

impl Node {
    fn is_leaf(&self) -> bool {
        self.counts.is_empty()
    }

    fn rows(&self) -> u32 {
        if self.is_leaf() { self.entries.len() as u32 } else { self.counts.iter().sum() }
    }

    fn offset_of(&self, row: Row) -> usize {
        // Whole blocks are tested without branches, which the compiler turns into vector code.
        let has_row = |block: &[Row]| block.iter().fold(false, |has, &other| has | (other == row));
        let start = 16 * self.entries.chunks_exact(16).take_while(|block| !has_row(block)).count();
        start + self.entries[start..].iter().take_while(|&&other| other != row).count()
    }
}

impl Sequence {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn contains(&self, row: Row) -> bool {
        self.leaf_of.get(row) != NONE
    }

    /// The row at `index`.
    pub fn get(&self, index: usize) -> Option<Row> {
        let (leaf, offset) = (index < self.len).then(|| self.locate(index))?;
        Some(self.node(leaf).entries[offset])
    }

    pub fn position(&self, row: Row) -> Option<usize> {
        let mut node = self.contains(row).then(|| self.node(self.leaf_of.get(row)))?;
        let mut index = node.offset_of(row) as u32;
        while node.parent != NONE {
            let parent = self.node(node.parent);
            index += parent.counts[..node.slot as usize].iter().sum::<u32>();
            node = parent;
        }
        Some(index as usize)
    }

    /// Those of `rows` that it contains, in order of position.
    pub fn places(&self, rows: &[Row]) -> Vec<Place> {
        let place = |&row| Some(Place { index: self.position(row)? as u32, row });
        let mut places = Vec::from_iter(rows.iter().filter_map(place));
        places.sort_unstable_by_key(|place| place.index);
        places
    }

    /// Whether it has both rows, and `a` comes first. This is faster than finding their positions.
    pub fn precedes(&self, a: Row, b: Row) -> bool {
        let (first, second) = (self.leaf_of.get(a), self.leaf_of.get(b));
        if first == NONE || second == NONE {
            return false;
        }
        let (mut left, mut right) = (self.node(first), self.node(second));
        if first == second {
            return left.offset_of(a) < left.offset_of(b);
        }
        while left.parent != right.parent {
            (left, right) = (self.node(left.parent), self.node(right.parent));
        }
        left.slot < right.slot
    }

    /// The first position whose row is not `is_before`, by binary search.
    pub fn partition_point(&self, is_before: &mut dyn FnMut(Row) -> bool) -> usize {
        if self.len == 0 {
            return 0;
        }
        let (mut node, mut index) = (self.node(self.root), 0);
        while !node.is_leaf() {
            let slot = node.entries[1..].partition_point(|&child| is_before(self.first(child)));
            index += node.counts[..slot].iter().sum::<u32>() as usize;
            node = self.node(node.entries[slot]);
        }
        index + node.entries.partition_point(|&row| is_before(row))
    }

    pub fn to_vec(&self) -> Vec<Row> {
        self.slice(0..self.len)
    }

    /// The rows at those of the positions in `range` that exist.
    pub fn slice(&self, range: Range<usize>) -> Vec<Row> {
        let range = range.start..range.end.min(self.len);
        let mut rows = Vec::with_capacity(range.len());
        while rows.len() < range.len() {
            let (leaf, offset) = self.locate(range.start + rows.len());
            let rest = &self.node(leaf).entries[offset..];
            rows.extend_from_slice(&rest[..rest.len().min(range.len() - rows.len())]);
        }
        rows
    }

    /// The position of every row.
    pub fn ranks(&self) -> Table<u32> {
        let mut ranks = Table::with_len(self.leaf_of.len());
        self.to_vec().into_iter().zip(0..).for_each(|(row, index)| ranks.set(row, index));
        ranks
    }

    pub fn insert(&mut self, index: usize, row: Row) {
        if self.len == 0 {
            return self.rebuild(&[row]);
        }
        let (mut id, offset) = self.locate(index);
        let entries = &mut self.node_mut(id).entries;
        if entries.len() >= FULL / 2 {
            entries.reserve_exact(FULL - entries.len());
        }
        entries.insert(offset, row);
        self.leaf_of.set(row, id);
        self.count(id, 1);
        while self.node(id).entries.len() >= FULL {
            id = self.split(id);
        }
    }

    /// Takes out `row`, if it is there.
    pub fn remove(&mut self, row: Row) {
        if !self.contains(row) {
            return;
        }
        let mut id = self.leaf_of.replace(row, NONE);
        let leaf = self.node_mut(id);
        leaf.entries.remove(leaf.offset_of(row));
        self.count(id, -1);
        while self.node(id).entries.is_empty() && id != self.root {
            let Node { parent, slot, .. } = std::mem::take(self.node_mut(id));
            self.node_mut(parent).entries.remove(slot as usize);
            self.node_mut(parent).counts.remove(slot as usize);
            self.claim_entries(parent);
            id = parent;
        }
        if self.nodes.len() > SPARSE + self.len / SPARSE {
            self.rebuild(&self.to_vec());
        }
    }

    /// Puts `added` in the place of the rows in `range`, and returns those.
    pub fn splice(&mut self, range: Range<usize>, added: &[Row]) -> Vec<Row> {
        if super::is_bulk(range.len() + added.len(), self.len) {
            let mut rows = self.to_vec();
            let removed = rows.splice(range, added.iter().copied()).collect();
            self.rebuild(&rows);
            return removed;
        }
        let removed = self.slice(range.clone());
        removed.iter().for_each(|&row| self.remove(row));
        added.iter().zip(range.start..).for_each(|(&row, index)| self.insert(index, row));
        removed
    }

    /// Makes `rows` its contents, in linear time.
    pub fn rebuild(&mut self, rows: &[Row]) {
        // The old nodes' buffers are used again.
        let mut spare = std::mem::take(&mut self.nodes);
        if self.len > self.leaf_of.len() / 16 {
            self.leaf_of.reset();
        } else {
            let old = spare.iter().filter(|node| node.is_leaf()).flat_map(|leaf| &leaf.entries);
            old.for_each(|&row| self.leaf_of.set(row, NONE));
        }
        if let Some(&last) = rows.iter().max() {
            self.leaf_of.entry(last);
        }
        self.nodes.reserve_exact(rows.len().div_ceil(FILLED - 2));
        let mut add = |this: &mut Self, part: &[u32], counts| {
            let mut entries = spare.pop().unwrap_or_default().entries;
            entries.clear();
            entries.reserve_exact(part.len());
            entries.extend_from_slice(part);
            this.add(Node { entries, counts, ..Node::default() })
        };
        let mut level = Vec::from_iter(rows.chunks(FILLED).map(|rows| add(self, rows, Vec::new())));
        while level.len() > 1 {
            level = Vec::from_iter(level.chunks(FILLED).map(|children| {
                let counts = children.iter().map(|&child| self.node(child).rows()).collect();
                add(self, children, counts)
            }));
        }
        (self.len, self.root) = (rows.len(), level.pop().unwrap_or(NONE));
    }

    #[inline]
    fn node(&self, id: Id) -> &Node {
        &self.nodes[id as usize - 1]
    }

    #[inline]
    fn node_mut(&mut self, id: Id) -> &mut Node {
        &mut self.nodes[id as usize - 1]
    }

    fn first(&self, id: Id) -> Row {
        let mut node = self.node(id);
        while !node.is_leaf() {
            node = self.node(node.entries[0]);
        }
        node.entries[0]
    }

    /// The leaf and offset of `index`, which may be the length.
    fn locate(&self, mut index: usize) -> (Id, usize) {
        let mut id = self.root;
        while let Some((_, counts)) = self.node(id).counts.split_last() {
            let mut slot = 0;
            while slot < counts.len() && counts[slot] as usize <= index {
                (index, slot) = (index - counts[slot] as usize, slot + 1);
            }
            id = self.node(id).entries[slot];
        }
        (id, index)
    }

    /// Notes that a leaf has gained or lost a row.
    fn count(&mut self, mut id: Id, gain: i32) {
        self.len = self.len.wrapping_add_signed(gain as isize);
        while id != self.root {
            let &Node { parent, slot, .. } = self.node(id);
            let count = &mut self.node_mut(parent).counts[slot as usize];
            (*count, id) = (count.wrapping_add_signed(gain), parent);
        }
    }

    /// Moves half of a node's entries to a new sibling, and returns their parent.
    fn split(&mut self, id: Id) -> Id {
        if id == self.root {
            let counts = vec![self.len as u32];
            self.root = self.add(Node { entries: vec![id], counts, ..Node::default() });
        }
        let node = self.node_mut(id);
        let (parent, slot) = (node.parent, node.slot as usize);
        let counts = if node.is_leaf() { Vec::new() } else { node.counts.split_off(FULL / 2) };
        let sibling = Node { entries: node.entries.split_off(FULL / 2), counts, ..Node::default() };
        let (moved, sibling) = (sibling.rows(), self.add(sibling));
        let branch = self.node_mut(parent);
        branch.counts[slot] -= moved;
        branch.counts.insert(slot + 1, moved);
        branch.entries.insert(slot + 1, sibling);
        self.claim_entries(parent);
        parent
    }

    fn add(&mut self, node: Node) -> Id {
        self.nodes.push(node);
        let id = self.nodes.len() as Id;
        self.claim_entries(id);
        id
    }

    /// Has the entries of a node point back to it.
    fn claim_entries(&mut self, id: Id) {
        let entries = std::mem::take(&mut self.node_mut(id).entries);
        if self.node(id).is_leaf() {
            entries.iter().for_each(|&row| self.leaf_of.set(row, id));
        } else {
            for (&child, slot) in entries.iter().zip(0..) {
                let child = self.node_mut(child);
                (child.parent, child.slot) = (id, slot);
            }
        }
        self.node_mut(id).entries = entries;
    }
}
