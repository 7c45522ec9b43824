//! The arena's ways to collect, with each handler tied to its target.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use gc_arena::arena::{CollectionPhase, MarkedArena, Root};
use gc_arena::{Arena, Collect, Rootable};

use super::ArenaListeners;

/// [`Arena::collect_debt`], for an arena whose `listeners` are found as in `|root| root.listeners`.
///
/// It stops at the end of a cycle. Marking is incremental, but for what only handlers reach.
pub fn collect_debt<R>(
    arena: &mut Arena<R>,
    listeners: impl for<'vm> Fn(&'vm Root<'vm, R>) -> ArenaListeners<'vm>,
) where
    R: for<'vm> Rootable<'vm>,
    for<'vm> Root<'vm, R>: Collect<'vm>,
{
    if let Some(marked) = mark_debt(arena, listeners) {
        marked.start_sweeping();
    }
    if arena.collection_phase() == CollectionPhase::Sweeping {
        arena.cycle_debt();
    }
}

/// [`Arena::finish_cycle`], for an arena with [`listeners`](collect_debt).
pub fn finish_cycle<R>(
    arena: &mut Arena<R>,
    listeners: impl for<'vm> Fn(&'vm Root<'vm, R>) -> ArenaListeners<'vm>,
) where
    R: for<'vm> Rootable<'vm>,
    for<'vm> Root<'vm, R>: Collect<'vm>,
{
    finish_marking(arena, listeners);
    arena.finish_cycle();
}

/// [`Arena::mark_debt`], for an arena with [`listeners`](collect_debt) and finalizers of its own.
///
/// The subscriptions of unmarked targets have ended by the time it returns `Some`, and do not come
/// back if a finalizer resurrects the target.
pub fn mark_debt<R>(
    arena: &mut Arena<R>,
    listeners: impl for<'vm> Fn(&'vm Root<'vm, R>) -> ArenaListeners<'vm>,
) -> Option<MarkedArena<'_, R>>
where
    R: for<'vm> Rootable<'vm>,
    for<'vm> Root<'vm, R>: Collect<'vm>,
{
    mark(arena, listeners, |arena| arena.mark_debt().is_some())
}

/// [`Arena::finish_marking`], in the manner of [`mark_debt`].
pub fn finish_marking<R>(
    arena: &mut Arena<R>,
    listeners: impl for<'vm> Fn(&'vm Root<'vm, R>) -> ArenaListeners<'vm>,
) -> Option<MarkedArena<'_, R>>
where
    R: for<'vm> Rootable<'vm>,
    for<'vm> Root<'vm, R>: Collect<'vm>,
{
    mark(arena, listeners, |arena| arena.finish_marking().is_some())
}

/// Lets `advance` mark with the handlers hidden. If it gets to the end, settles their fate.
fn mark<R>(
    arena: &mut Arena<R>,
    listeners: impl for<'vm> Fn(&'vm Root<'vm, R>) -> ArenaListeners<'vm>,
    advance: impl FnOnce(&mut Arena<R>) -> bool,
) -> Option<MarkedArena<'_, R>>
where
    R: for<'vm> Rootable<'vm>,
    for<'vm> Root<'vm, R>: Collect<'vm>,
{
    if arena.collection_phase() == CollectionPhase::Sweeping {
        return None;
    }
    arena.mutate(|vm, root| listeners(root).table.hide_handlers(vm));
    let is_marked = catch_unwind(AssertUnwindSafe(|| {
        let is_marked = advance(arena);
        while is_marked && let Some(marked) = arena.finish_marking() {
            let is_settled = marked.finalize(|vm, root| {
                let table = listeners(root).table;
                let is_settled = !table.revive_handlers(vm);
                if is_settled {
                    table.remove_where(vm, |target| target.is_dead(vm));
                }
                is_settled
            });
            if is_settled {
                break;
            }
        }
        is_marked
    }));
    arena.mutate(|vm, root| listeners(root).table.show_handlers(vm));
    is_marked.unwrap_or_else(|payload| resume_unwind(payload)).then(|| arena.finish_marking())?
}
