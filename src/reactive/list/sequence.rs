//! An order of rows that answers both "which row is here" and "where is this row".
//!
//! Rows lie in chunks of bounded length. Each row knows its chunk, and a Fenwick tree over the
//! chunks' lengths turns a chunk into a position and back. Splitting a chunk rebuilds that tree, once
//! in hundreds of insertions. A change to many rows rebuilds everything, in linear time.

use crate::Trace;

/// The number that a mirror gave an item.
pub(super) type Row = u32;

/// A row and its position.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) index: usize,
    pub(super) row: Row,
}

/// A chunk starts with this many rows, and is split at twice as many.
const CHUNK: usize = 128;
/// One row changed in place costs about as much as this many in a rebuild.
const REBUILD_RATIO: usize = 32;
const ABSENT: u32 = u32::MAX;

#[derive(Trace, Default)]
pub(super) struct Sequence {
    len: usize,
    /// In order of creation, so that a split leaves other chunks their numbers.
    chunks: Vec<Chunk>,
    /// The chunks' numbers, in the sequence's order.
    order: Vec<u32>,
    /// The Fenwick tree: entry `i` adds up the lengths in `order[i & (i + 1)..=i]`.
    sums: Vec<usize>,
    /// By row.
    chunk_of: Vec<u32>,
}

#[derive(Trace)]
struct Chunk {
    rows: Vec<Row>,
    /// Its index in `order`.
    rank: usize,
}

impl Sequence {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// A number above every row that it has ever held.
    pub(super) fn row_limit(&self) -> usize {
        self.chunk_of.len()
    }

    pub(super) fn contains(&self, row: Row) -> bool {
        self.chunk_of.get(row as usize).is_some_and(|&chunk| chunk != ABSENT)
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = Row> {
        self.order.iter().flat_map(|&chunk| &self.chunks[chunk as usize].rows).copied()
    }

    pub(super) fn places(&self) -> impl Iterator<Item = Place> {
        self.rows().enumerate().map(|(index, row)| Place { index, row })
    }

    /// The row at `index`, which is below the length.
    pub(super) fn at(&self, index: usize) -> Row {
        let (chunk, offset) = self.locate(index);
        self.chunks[chunk].rows[offset]
    }

    pub(super) fn place_of(&self, row: Row) -> Option<Place> {
        let chunk = self.chunks.get(*self.chunk_of.get(row as usize)? as usize)?;
        let (mut index, mut end) = (chunk.rows.iter().position(|&other| other == row)?, chunk.rank);
        while end > 0 {
            index += self.sums[end - 1];
            end &= end - 1;
        }
        Some(Place { index, row })
    }

    /// Takes out `leaving`, at their old positions, and puts in `arriving`, at their new ones. Both
    /// are in order of position.
    pub(super) fn rearrange(&mut self, leaving: &[Place], arriving: &[Place]) {
        let is_sparse = self.chunks.len() > 2 + self.len / (CHUNK / 4);
        if is_sparse || (leaving.len() + arriving.len()) * REBUILD_RATIO > self.len {
            return self.rebuild(leaving, arriving);
        }
        leaving.iter().rev().for_each(|place| self.remove(place.index));
        arriving.iter().for_each(|&place| self.insert(place));
    }

    fn rebuild(&mut self, leaving: &[Place], arriving: &[Place]) {
        leaving.iter().for_each(|place| self.chunk_of[place.row as usize] = ABSENT);
        let mut rows = Vec::with_capacity(self.len - leaving.len() + arriving.len());
        let mut kept = self.rows().filter(|&row| self.contains(row));
        for place in arriving {
            rows.extend(kept.by_ref().take(place.index - rows.len()));
            rows.push(place.row);
        }
        rows.extend(kept);

        (self.len, self.chunks) = (rows.len(), Vec::new());
        self.order = rows.chunks(CHUNK).map(|rows| self.add_chunk(rows.to_vec())).collect();
        if self.order.is_empty() {
            self.order = vec![self.add_chunk(Vec::new())];
        }
        self.recount();
    }

    fn remove(&mut self, index: usize) {
        let (chunk, offset) = self.locate(index);
        let row = self.chunks[chunk].rows.remove(offset);
        self.chunk_of[row as usize] = ABSENT;
        self.count(chunk, -1);
    }

    fn insert(&mut self, Place { index, row }: Place) {
        let (chunk, offset) = match index.checked_sub(1).map(|before| self.locate(before)) {
            Some((chunk, offset)) => (chunk, offset + 1),
            None => (self.order[0] as usize, 0),
        };
        self.chunks[chunk].rows.insert(offset, row);
        self.file(row, chunk as u32);
        self.count(chunk, 1);
        if self.chunks[chunk].rows.len() == 2 * CHUNK {
            let upper = self.chunks[chunk].rows.split_off(CHUNK);
            let upper = self.add_chunk(upper);
            self.order.insert(self.chunks[chunk].rank + 1, upper);
            self.recount();
        }
    }

    /// The chunk that holds `index`, and the offset in it.
    fn locate(&self, mut index: usize) -> (usize, usize) {
        let mut rank = 0;
        for bit in (0..=self.sums.len().ilog2()).rev() {
            if let Some(&sum) = self.sums.get(rank + (1 << bit) - 1).filter(|&&sum| sum <= index) {
                (rank, index) = (rank + (1 << bit), index - sum);
            }
        }
        (self.order[rank] as usize, index)
    }

    fn add_chunk(&mut self, rows: Vec<Row>) -> u32 {
        let chunk = self.chunks.len() as u32;
        rows.iter().for_each(|&row| self.file(row, chunk));
        self.chunks.push(Chunk { rows, rank: 0 });
        chunk
    }

    fn file(&mut self, row: Row, chunk: u32) {
        if self.chunk_of.len() <= row as usize {
            self.chunk_of.resize(row as usize + 1, ABSENT);
        }
        self.chunk_of[row as usize] = chunk;
    }

    fn count(&mut self, chunk: usize, gain: isize) {
        self.len = self.len.wrapping_add_signed(gain);
        let mut entry = self.chunks[chunk].rank;
        while let Some(sum) = self.sums.get_mut(entry) {
            *sum = sum.wrapping_add_signed(gain);
            entry |= entry + 1;
        }
    }

    fn recount(&mut self) {
        self.sums.clear();
        self.sums.resize(self.order.len(), 0);
        for (rank, &chunk) in self.order.iter().enumerate() {
            let chunk = &mut self.chunks[chunk as usize];
            chunk.rank = rank;
            let sum = self.sums[rank] + chunk.rows.len();
            self.sums[rank] = sum;
            if let Some(parent) = self.sums.get_mut(rank | (rank + 1)) {
                *parent += sum;
            }
        }
    }
}
