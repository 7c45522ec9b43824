//! What lists and views have in common: views can be made of them.

use crate::{Func, Gc, Mutation, Predicate, Rebrand, Trace, closure};

use super::ListView;
use super::derived::{Filter, Map, Sort, derive};
use super::mirror::Mirror;
use crate::ObservableList;
use crate::reactive::Computed;

/// An [`ObservableList`] or a [`ListView`]: something that live views can be made of.
///
/// A view calls its function once for each item, when it is first read. It calls it again for an
/// item only if that item is replaced, or if something that the call read has changed, be it one of
/// the item's own properties or a query that all of them read.
pub trait LiveList<'gc, T: Trace<'gc> + Clone>: Sealed {
    /// All the items, as the type that every view has. Code that shows lists need know no other.
    fn view(&self, mc: &Mutation<'gc>) -> ListView<'gc, T>;

    /// The items that `keep` accepts, in their order.
    #[must_use = "this makes a view, and leaves the list as it is: see `retain`"]
    #[track_caller]
    fn filter(&self, mc: &Mutation<'gc>, keep: Predicate<'gc, T>) -> ListView<'gc, T> {
        derive(mc, self.view(mc), Filter(keep))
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
        derive(mc, self.view(mc), Sort(key))
    }

    /// What `make` makes of each item. A result is kept while its item stays, however it moves.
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
        derive(mc, self.view(mc), Map(make))
    }

    /// The number of items. What reads it runs again only when the number differs.
    #[must_use]
    #[track_caller]
    fn count(&self, mc: &Mutation<'gc>) -> Computed<'gc, usize> {
        let view = self.view(mc);
        Computed::new(mc, closure!(mc, [view], |mc, ()| view.len(mc))).named("count")
    }
}

/// Users cannot name it.
pub trait Sealed {}

impl<T> Sealed for ListView<'_, T> {}
impl<T> Sealed for ObservableList<'_, T> {}
impl<L: Sealed> Sealed for Gc<'_, L> {}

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

impl<'gc, T: Trace<'gc> + Clone, L: LiveList<'gc, T>> LiveList<'gc, T> for Gc<'gc, L> {
    #[track_caller]
    fn view(&self, mc: &Mutation<'gc>) -> ListView<'gc, T> {
        L::view(self, mc)
    }
}
