//! What lists and views have in common: views can be made of them.

use std::cmp::Ordering;
use std::iter::Sum;
use std::ops::Range;

use crate::{Delegate, Func, Gc, Leaf, Mutation, Predicate, Rebrand, Trace, closure};

use super::observable::ObservableList;
use super::operators::{self, ByComparison, ByKey};
use super::stage::{Function, Mirror};
use super::{Group, ListView};
use crate::reactive::{Computed, Property};

/// Something that live views can be made of: an [`ObservableList`], a [`ListView`] or a [`Group`], a
/// `Gc` of one, or an `Option` of one, where `None` is an empty list.
///
/// A view calls its function once for each item, when it is first read. It calls it again for an
/// item only if that item is replaced, or if something that the call read has changed, be it one of
/// the item's own properties or a query that all of them read. The calls come in no particular order.
///
/// A plain closure cannot capture heap pointers, so the operators that take one also take `handles`,
/// and pass them to each call. That is a `Gc`, a property, a tuple of such things, or `()`.
///
/// ```
/// use ephemeron::{ObservableList, prelude::*, reactive::prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let (words, query) = (ObservableList::from(vec!["pear", "fig"]), Property::new(mc, ""));
///     let shown = words
///         .filter_with(mc, query, |query, mc, word| word.contains(query.get(mc)))
///         .sort_by_key_with(mc, (), |_, _, word| word.len());
///     words.push(mc, "grape");
///     assert_eq!(shown.to_vec(mc), ["fig", "pear", "grape"]);
///     query.set(mc, "g");
///     assert_eq!(shown.to_vec(mc), ["fig", "grape"]);
/// });
/// ```
pub trait LiveList<'gc, T: Trace<'gc> + Clone>: Sealed {
    /// All the items, as the type that every view has. Code that shows lists need know no other.
    fn view(&self, mc: &Mutation<'gc>) -> ListView<'gc, T>;

    /// The items that `keep` accepts, in their order.
    #[must_use = "this makes a view, and leaves the list as it is: see `retain`"]
    #[track_caller]
    fn filter(&self, mc: &Mutation<'gc>, keep: Predicate<'gc, T>) -> ListView<'gc, T> {
        operators::filter(mc, self.view(mc), Function::of(mc, keep))
    }

    /// [`filter`](Self::filter), with a plain closure.
    #[must_use = "this makes a view, and leaves the list as it is: see `retain`"]
    #[track_caller]
    fn filter_with<H: Trace<'gc> + Copy>(
        &self,
        mc: &Mutation<'gc>,
        handles: H,
        keep: impl Fn(H, &Mutation<'gc>, &T) -> bool + 'static,
    ) -> ListView<'gc, T> {
        operators::filter(mc, self.view(mc), Function::with(mc, handles, keep))
    }

    /// The items in order of `key`. Those with equal keys keep their order. For a descending order
    /// use [`Reverse`](std::cmp::Reverse), and for several criteria a tuple.
    #[must_use = "this makes a view, and leaves the list as it is: see `sort_by`"]
    #[track_caller]
    fn sort_by_key<K: Trace<'gc> + Ord>(
        &self,
        mc: &Mutation<'gc>,
        key: Func<'gc, T, K>,
    ) -> ListView<'gc, T> {
        operators::sort(mc, self.view(mc), ByKey(Function::of(mc, key)))
    }

    /// [`sort_by_key`](Self::sort_by_key), with a plain closure.
    #[must_use = "this makes a view, and leaves the list as it is: see `sort_by`"]
    #[track_caller]
    fn sort_by_key_with<H: Trace<'gc> + Copy, K: Trace<'gc> + Ord>(
        &self,
        mc: &Mutation<'gc>,
        handles: H,
        key: impl Fn(H, &Mutation<'gc>, &T) -> K + 'static,
    ) -> ListView<'gc, T> {
        operators::sort(mc, self.view(mc), ByKey(Function::with(mc, handles, key)))
    }

    /// The items in the order of `compare`. Those that it finds equal keep their order.
    ///
    /// The view follows whatever `compare` reads. To learn which properties are an item's own, it
    /// compares each item with itself. Sorting by a key is faster, since a key is read once.
    ///
    /// # Panics
    ///
    /// A read of the view may panic if `compare` is not a total order.
    #[must_use = "this makes a view, and leaves the list as it is: see `sort_by`"]
    #[track_caller]
    fn sorted_by<H: Trace<'gc> + Copy>(
        &self,
        mc: &Mutation<'gc>,
        handles: H,
        compare: impl Fn(H, &Mutation<'gc>, &T, &T) -> Ordering + 'static,
    ) -> ListView<'gc, T> {
        operators::sort(mc, self.view(mc), ByComparison { handles, function: Leaf(compare) })
    }

    /// What `make` makes of each item. A result is kept while its item stays, however it moves.
    ///
    /// If a call makes an object and gives it effects, bindings, subscriptions or tasks, that object
    /// is [closed](crate::close) when the result leaves this view. Older objects never are.
    ///
    /// To start a row's view model from a property's value, without making another whenever that
    /// changes, read it with [`peek`](crate::reactive::Computed::peek).
    #[must_use = "this makes a view, and leaves the list as it is"]
    #[track_caller]
    fn map<U: Trace<'gc> + Clone>(
        &self,
        mc: &Mutation<'gc>,
        make: Func<'gc, T, U>,
    ) -> ListView<'gc, U> {
        operators::map(mc, self.view(mc), Function::of(mc, make))
    }

    /// [`map`](Self::map), with a plain closure.
    #[must_use = "this makes a view, and leaves the list as it is"]
    #[track_caller]
    fn map_with<H: Trace<'gc> + Copy, U: Trace<'gc> + Clone>(
        &self,
        mc: &Mutation<'gc>,
        handles: H,
        make: impl Fn(H, &Mutation<'gc>, &T) -> U + 'static,
    ) -> ListView<'gc, U> {
        operators::map(mc, self.view(mc), Function::with(mc, handles, make))
    }

    /// A [`Group`] for each `key` that an item has, in order of key.
    ///
    /// ```
    /// use ephemeron::{ObservableList, prelude::*, reactive::prelude::*};
    ///
    /// Heap::new().mutate(|mc| {
    ///     let words = ObservableList::from(vec!["pear", "fig"]);
    ///     let by_length = words.group_by(mc, (), |_, _, word| word.len());
    ///     let longest = by_length.get(mc, 1).unwrap();
    ///     words.push(mc, "plum");
    ///     assert_eq!((longest.key, longest.items.to_vec(mc)), (4, vec!["pear", "plum"]));
    /// });
    /// ```
    #[must_use]
    #[track_caller]
    fn group_by<H: Trace<'gc> + Copy, K: Trace<'gc> + Clone + Ord>(
        &self,
        mc: &Mutation<'gc>,
        handles: H,
        key: impl Fn(H, &Mutation<'gc>, &T) -> K + 'static,
    ) -> ListView<'gc, Group<'gc, K, T>> {
        operators::group(mc, self.view(mc), Function::with(mc, handles, key))
    }

    /// The items of each list in this list of lists, end to end.
    #[must_use]
    #[track_caller]
    fn flatten<U: Trace<'gc> + Clone>(&self, mc: &Mutation<'gc>) -> ListView<'gc, U>
    where
        T: LiveList<'gc, U>,
    {
        let view = closure!(mc, [], |mc, list: &T| list.view(mc));
        operators::flatten(mc, self.view(mc), Function::of(mc, view))
    }

    /// The items at those of the positions in `range` that exist: a page, or the first few.
    ///
    /// ```
    /// use ephemeron::{ObservableList, prelude::*, reactive::prelude::*};
    ///
    /// Heap::new().mutate(|mc| {
    ///     let (list, page) = (ObservableList::from_iter(0..5), Property::new(mc, 0));
    ///     let shown = list.window(mc, page.map(mc, |page| 3 * page..3 * page + 3));
    ///     page.set(mc, 1);
    ///     assert_eq!(shown.to_vec(mc), [3, 4]);
    ///     assert_eq!(list.window(mc, 0..2).to_vec(mc), [0, 1]);
    /// });
    /// ```
    #[must_use]
    #[track_caller]
    fn window(&self, mc: &Mutation<'gc>, range: impl LiveRange<'gc>) -> ListView<'gc, T> {
        operators::window(mc, self.view(mc), range.computed(mc))
    }

    /// The number of items. What reads it runs again only when the number differs.
    #[must_use]
    #[track_caller]
    fn count(&self, mc: &Mutation<'gc>) -> Computed<'gc, usize> {
        let view = self.view(mc);
        Computed::new(mc, closure!(mc, [view], |mc, ()| view.len(mc))).named("count")
    }

    /// The sum of the items, which are added in no particular order. Rounding errors do not build
    /// up as the list changes.
    #[must_use]
    #[track_caller]
    fn sum(&self, mc: &Mutation<'gc>) -> Computed<'gc, T>
    where
        T: Sum + PartialEq,
    {
        operators::sum(mc, self.view(mc))
    }
}

/// Users cannot name it.
pub trait Sealed {}

impl<T> Sealed for ListView<'_, T> {}
impl<T> Sealed for ObservableList<'_, T> {}
impl<K, T> Sealed for Group<'_, K, T> {}
impl<L: Sealed> Sealed for Gc<'_, L> {}
impl<L: Sealed> Sealed for Option<L> {}

impl<'gc, T: Trace<'gc> + Clone> LiveList<'gc, T> for ListView<'gc, T> {
    fn view(&self, _: &Mutation<'gc>) -> Self {
        *self
    }
}

/// The last bound holds for every type that can be rooted.
impl<'gc, T> LiveList<'gc, T> for ObservableList<'gc, T>
where
    T: Trace<'gc> + Clone + Rebrand<'static, At: Sized + Rebrand<'gc, At = T>>,
{
    #[track_caller]
    fn view(&self, mc: &Mutation<'gc>) -> ListView<'gc, T> {
        Mirror::of(mc, self)
    }
}

impl<'gc, K, T: Trace<'gc> + Clone> LiveList<'gc, T> for Group<'gc, K, T> {
    fn view(&self, _: &Mutation<'gc>) -> ListView<'gc, T> {
        self.items
    }
}

impl<'gc, T: Trace<'gc> + Clone, L: LiveList<'gc, T>> LiveList<'gc, T> for Gc<'gc, L> {
    #[track_caller]
    fn view(&self, mc: &Mutation<'gc>) -> ListView<'gc, T> {
        L::view(self, mc)
    }
}

impl<'gc, T: Trace<'gc> + Clone, L: LiveList<'gc, T>> LiveList<'gc, T> for Option<L> {
    #[track_caller]
    fn view(&self, mc: &Mutation<'gc>) -> ListView<'gc, T> {
        match self {
            Some(list) => list.view(mc),
            None => Mirror::constant(mc, Vec::new()),
        }
    }
}

/// The positions of a [window](LiveList::window). Users cannot name it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a range of positions",
    note = "a window takes `start..end`, or a `Property` or `Computed` of a `Range<usize>`"
)]
pub trait LiveRange<'gc> {
    fn computed(self, mc: &Mutation<'gc>) -> Computed<'gc, Range<usize>>;
}

impl<'gc> LiveRange<'gc> for Range<usize> {
    fn computed(self, mc: &Mutation<'gc>) -> Computed<'gc, Self> {
        Computed::new(mc, Delegate::from_fn(mc, move |_, ()| self.clone()))
    }
}

impl<'gc> LiveRange<'gc> for Computed<'gc, Range<usize>> {
    fn computed(self, _: &Mutation<'gc>) -> Self {
        self
    }
}

impl<'gc> LiveRange<'gc> for Property<'gc, Range<usize>> {
    fn computed(self, _: &Mutation<'gc>) -> Computed<'gc, Range<usize>> {
        self.into()
    }
}
