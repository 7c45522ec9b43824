//! Finding every subscription of one owner.
//!
//! Most programs never ask, so subscribing only notes that its list has news. The index from owners
//! to lists catches up when [`disconnect`] runs. It holds both weakly.
//!
//! Locks nest in the order index, list, unindexed.

use ephemeron_gc::internal::{
    self, Admitted, AnyList, EphemeronArray, Identity, Retention, Writer,
};
use ephemeron_gc::{Gc, Mode, Mutation, Trace};

use crate::event::diagnostics::Ending;
use crate::event::ending::{owner_token, remove_owner};

type Lists<'gc, M> = EphemeronArray<'gc, AnyList<'gc, M>, (), M>;
type Index<'gc, M> = EphemeronArray<'gc, Identity, Lists<'gc, M>, M>;

#[derive(Trace)]
#[trace(role = Index)]
struct Owners<'gc, M: Mode> {
    index: Index<'gc, M>,
    /// The lists with entries that `index` does not know of.
    unindexed: Lists<'gc, M>,
}

impl<'gc, M: Mode> Owners<'gc, M> {
    fn of(mc: &Mutation<'gc, M>) -> Gc<'gc, Self> {
        internal::hidden_singleton(mc, 2, || Self { index: array(mc), unindexed: array(mc) })
    }
}

fn array<'gc, K: ?Sized, V, M: Mode>(mc: &Mutation<'gc, M>) -> EphemeronArray<'gc, K, V, M>
where
    V: Trace<'gc> + Copy + Send + Sync,
{
    EphemeronArray::new(mc, Retention::UntilFreed, Admitted::thread_safe(), None)
}

#[cold]
pub(crate) fn note_unindexed<'gc, M: Mode>(mc: &Mutation<'gc, M>, list: Gc<'gc, AnyList<'gc, M>>) {
    Owners::of(mc).unindexed.write(mc, |unindexed| unindexed.push(Some(list), ()));
}

/// Ends every subscription of `owner`, weak or strong, on every event, and returns their number.
///
/// A listener that is merely dropped goes on hearing events until it is collected. This stops that,
/// and lets it subscribe again; to end a view for good, [`close`](crate::close) it. It acts at once,
/// in deliveries under way too: no call starts after it returns, but for one that another thread
/// had already dispatched.
///
/// The owner of a subscription is its handler's target, or the object given to
/// [`listen`](crate::Subscribe::listen) or [`add_while`](crate::Subscribe::add_while). The cost is
/// amortised constant for each subscription.
///
/// ```
/// use ephemeron::prelude::*;
///
/// Heap::new().mutate(|mc| {
///     let (tick, page) = (Event::<()>::new(), mc.alloc("page"));
///     tick.listen(mc, page, |_, _, _| unreachable!("the page is closed"));
///     assert_eq!(disconnect(mc, page), 1);
///     tick.raise(mc, &());
/// });
/// ```
pub fn disconnect<'gc, T: ?Sized, M: Mode>(mc: &Mutation<'gc, M>, owner: Gc<'gc, T>) -> usize {
    let (owner, mut removed) = (internal::identity(owner), 0);
    let lists = internal::without_limit(mc, || {
        let owners = Owners::of(mc);
        // The index stays locked so that a racing call cannot return before the entries are gone.
        owners.index.write(mc, |index| {
            catch_up(mc, index, owners.unindexed);
            let Some((position, lists)) = index.find(Some(owner), |_, _, _| true) else {
                return Vec::new();
            };
            index.remove(position);
            let lists = keys(mc, lists);
            for &list in &lists {
                AnyList::write(list, mc, |entries| {
                    removed += remove_owner(entries, mc, owner, Ending::Disconnected);
                });
            }
            lists
        })
    });
    internal::cancel(mc, owner_token(Some(owner)));
    lists.into_iter().for_each(|list| AnyList::notify_if_empty(list, mc));
    removed
}

fn catch_up<'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    index: &mut Writer<'_, 'gc, Identity, Lists<'gc, M>, M>,
    unindexed: Lists<'gc, M>,
) {
    let mut news = Vec::new();
    unindexed.write(mc, |unindexed| {
        unindexed.take_unseen(|item| news.extend(item.key));
        unindexed.clear();
    });
    for list in news {
        let mut record = |owner| {
            let lists = index.find(Some(owner), |_, _, _| true).map(|(_, lists)| lists);
            let lists = lists.unwrap_or_else(|| {
                let lists = array(mc);
                index.push(Some(owner), lists);
                lists
            });
            lists.write(mc, |lists| {
                if lists.find(Some(list), |_, _, ()| true).is_none() {
                    lists.push(Some(list), ());
                }
            });
        };
        AnyList::write(list, mc, |entries| entries.take_unseen_keys(&mut record));
    }
}

fn keys<'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    lists: Lists<'gc, M>,
) -> Vec<Gc<'gc, AnyList<'gc, M>>> {
    lists.snapshot(mc).filter_map(|(item, _)| item.key).collect()
}
