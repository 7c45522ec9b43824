//! One side of a two-way binding: where a write to it goes, and whether it has changed.

use ephemeron_gc::internal::finally;

use crate::Mutation;
use crate::reactive::Property;
use crate::reactive::graph::{self, Link, Node, Notice};

/// How many of the values nearest to a writable computed value are searched for paths. The bound keeps a
/// binding's run short when the value also depends on a large graph.
const MOST_SEARCHED: usize = 64;

/// Where a side's value is kept, and when that last changed. All is 0 for a path with no end.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) struct Stamp {
    pub(super) address: usize,
    /// It stands for the side's bookmarks.
    route: usize,
    version: u64,
}

impl Stamp {
    /// The same place, with the version that `node` has now.
    pub(super) fn renewed(self, node: Node<'_>) -> Self {
        Self { version: node.version.get(), ..self }
    }

    pub(super) fn is_in_the_place_of(self, other: Self) -> bool {
        (self.address, self.route) == (other.address, other.route)
    }
}

pub(super) struct Side<'gc, T: 'gc> {
    /// The property that a write reaches.
    pub(super) end: Option<Property<'gc, T>>,
    /// If that is a writable computed value, where the paths under it lead. Its setter writes through them.
    pub(super) bookmarks: Vec<Node<'gc>>,
}

impl<'gc, T> Side<'gc, T> {
    /// Brings `property` up to date. The running effect depends on it and on the way there.
    #[inline]
    pub(super) fn read(mc: &Mutation<'gc>, property: Property<'gc, T>) -> Self {
        let end = property.target(mc).inspect(|end| graph::read(mc, end.node()));
        let computed = end.map(|end| end.node()).filter(|node| node.first_source().is_some());
        Self { end, bookmarks: computed.map(|node| bookmarks_under(mc, node)).unwrap_or_default() }
    }

    pub(super) fn stamp(&self) -> Stamp {
        let route =
            self.bookmarks.iter().fold(0, |sum, it| it.address() ^ usize::rotate_left(sum, 17));
        let stamp =
            |node: Node<'gc>| Stamp { address: node.address(), route, version: node.version.get() };
        self.end.map(|end| stamp(end.node())).unwrap_or_default()
    }
}

#[inline(never)]
fn bookmarks_under<'gc>(mc: &Mutation<'gc>, top: Node<'gc>) -> Vec<Node<'gc>> {
    let (mut found, mut searched) = (vec![top], 0);
    while let Some(&node) = found.get(searched) {
        let sources = node.sources().map(Link::source).take(MOST_SEARCHED);
        for source in sources.filter(|source| source.first_source().is_some()) {
            if found.len() < MOST_SEARCHED && !found.contains(&source) {
                found.push(source);
            }
        }
        searched += 1;
    }
    found.retain_mut(|node| node.notice(mc, Notice::Bookmark).map(|it| *node = it).is_some());
    found
}

/// Runs `write` with each path leading where its bookmark says.
pub(super) fn revisiting<'gc, R>(
    mc: &Mutation<'gc>,
    bookmarks: &[Node<'gc>],
    write: impl FnOnce() -> R,
) -> R {
    let tell = |begins| bookmarks.iter().for_each(|it| _ = it.notice(mc, Notice::Revisit(begins)));
    let visit = || {
        tell(true);
        write()
    };
    finally(visit, || tell(false))
}
