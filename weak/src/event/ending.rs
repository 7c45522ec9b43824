//! What follows when the program ends a subscription.

use ephemeron_gc::internal::{self, AnyList, AnyWriter, Identity};
use ephemeron_gc::{Gc, Mode, Mutation};

use super::diagnostics::{self, Ending};
use super::entry::{KEEPS_ALIVE, Owner};
use crate::SubscriptionId;
use crate::owner::clean_ups;

/// Follows the removal of an entry from a list with `tag`.
#[inline]
pub(crate) fn ended(mc: &Mutation<'_, impl Mode>, tag: u64, serial: u64, ending: Ending) {
    diagnostics::note_ended(mc, serial, ending);
    if tag & KEEPS_ALIVE != 0 {
        clean_ups::remove(mc, serial);
    }
}

#[inline]
pub(crate) fn remove_serials<'gc, M: Mode>(
    entries: &mut (impl AnyWriter<'gc> + ?Sized),
    mc: &Mutation<'gc, M>,
    id: SubscriptionId,
    ending: Ending,
) -> bool {
    let tag = entries.tag();
    let removed = id.serials(mc).filter(|&serial| entries.remove_serial(serial));
    removed.inspect(|&serial| ended(mc, tag, serial, ending)).count() > 0
}

/// Removes the entries of `owner`, and returns their number.
pub(crate) fn remove_owner<'gc, M: Mode>(
    entries: &mut (impl AnyWriter<'gc> + ?Sized),
    mc: &Mutation<'gc, M>,
    owner: Gc<'gc, Identity>,
    ending: Ending,
) -> usize {
    let serials = entries.remove_key(owner);
    serials.iter().for_each(|&serial| ended(mc, entries.tag(), serial, ending));
    serials.len()
}

/// Ends a subscription at once, for deliveries in progress too.
pub(crate) fn cancel<'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    list: Gc<'gc, AnyList<'gc, M>>,
    id: SubscriptionId,
) {
    AnyList::write(list, mc, |entries| _ = remove_serials(entries, mc, id, Ending::GuardDropped));
    id.serials(mc).for_each(|serial| internal::cancel(mc, serial_token(serial)));
    AnyList::notify_if_empty(list, mc);
}

/// Tokens for [`internal::cancel`]. Those of serials are odd and those of owners even.
pub(crate) fn serial_token(serial: u64) -> u64 {
    serial << 1 | 1
}

pub(crate) fn owner_token(owner: Owner<'_>) -> u64 {
    owner.map_or(0, |owner| Gc::as_ptr(owner).addr() as u64)
}
