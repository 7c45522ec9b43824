//! Batches, and what happens when the outermost write or batch ends.

use ephemeron_gc::internal::{FirstPanic, catch, detached, is_unwinding, resume};

use super::failure::{self, Payload};
use super::{EDITABLE, HAS_EARLIER, HEARS_EDITS, Link, Node, Notice, Readers};
use super::{advance, push, queue, removal, with_stack};
use crate::Mutation;

/// Calls `body`, and makes effects wait until it has returned or panicked.
#[inline]
#[track_caller]
pub(crate) fn batch<R>(mc: &Mutation<'_>, body: impl FnOnce() -> R) -> R {
    let holds = &mc.graph().holds;
    holds.set(holds.get() + 1);
    let outcome = catch(body);
    holds.set(holds.get().saturating_sub(1));
    match outcome {
        Ok(result) => {
            finish(mc);
            result
        }
        Err(payload) => end_failed_batch(mc, payload),
    }
}

#[cold]
#[track_caller]
fn end_failed_batch(mc: &Mutation<'_>, payload: Payload) -> ! {
    // The batch's own failure came first.
    drop(try_finish(mc));
    resume(payload)
}

/// Tells the graph that the program has given `source` a new version. Effects run now, unless this
/// is only part of an update.
#[inline]
#[track_caller]
pub(crate) fn publish<'gc>(mc: &Mutation<'gc>, source: Node<'gc>) {
    push::notify_readers(mc, source);
    note_edit(mc, source);
    if mc.graph().is_updating() {
        mc.graph().postponed_writes.update(|count| count + 1);
    }
    finish(mc);
}

/// Lets `change` alter the value of `source`, which always counts as a change.
#[track_caller]
pub(crate) fn edit_in_place<'gc>(
    mc: &Mutation<'gc>,
    source: Node<'gc>,
    holds_pointers: bool,
    change: &mut dyn FnMut(),
) {
    batch(mc, || {
        // Readers are told first, since `change` may panic halfway.
        advance(mc, source);
        push::notify_readers(mc, source);
        if holds_pointers {
            removal::note_removal(mc, source);
        }
        change();
        publish(mc, source);
    });
}

/// Lets two-way bindings store an edit of `source` while they still know which object it was meant for.
#[inline]
#[track_caller]
pub(crate) fn note_edit<'gc>(mc: &Mutation<'gc>, source: Node<'gc>) {
    if source.has(EDITABLE) {
        batch(mc, || tell_of_edit(mc, source));
    }
}

#[inline(never)]
fn tell_of_edit<'gc>(mc: &Mutation<'gc>, source: Node<'gc>) {
    let readers = Readers::new(mc).of(source).map(Link::reader);
    let mut bindings = readers.filter(|reader| reader.has(HEARS_EDITS));
    let Some(first) = bindings.next() else { return source.clear(EDITABLE) };
    // Their writes may change the list, and there is seldom more than one.
    let (others, mut panic) = (Vec::from_iter(bindings), FirstPanic::default());
    for binding in [first].into_iter().chain(others) {
        let tell = || panic.catch(|| binding.notice(mc, Notice::Edited(source)));
        detached(mc, || with_stack(tell));
    }
    panic.resume();
}

/// Ends the update, unless this is only part of one.
///
/// # Panics
///
/// With the first panic of an effect, once all have had their turn.
#[inline(always)]
#[track_caller]
pub(crate) fn finish(mc: &Mutation<'_>) {
    if let Err(payload) = try_finish(mc)
        && !is_unwinding()
    {
        failure::raise(mc, payload);
    }
}

#[inline(always)]
pub(super) fn try_finish(mc: &Mutation<'_>) -> Result<(), Payload> {
    let graph = mc.graph();
    if graph.is_updating() || (graph.queue.is_empty() && !graph.is_unsettled.get()) {
        return Ok(());
    }
    end_update(mc)
}

#[inline(never)]
fn end_update(mc: &Mutation<'_>) -> Result<(), Payload> {
    let mut panic = FirstPanic::default();
    if !mc.graph().queue.is_empty() {
        queue::run(mc, &mut panic);
    }
    if mc.graph().is_unsettled.get() {
        settle(mc, &mut panic);
    }
    panic.into_payload().map_or(Ok(()), Err)
}

/// Lets go of what was kept for the length of the update. That runs users' destructors, which may
/// start another update.
#[inline(never)]
fn settle(mc: &Mutation<'_>, panic: &mut FirstPanic) {
    let graph = mc.graph();
    graph.is_unsettled.set(false);
    graph.failed.get().into_iter().for_each(|node| drop(failure::take_put_aside(mc, node)));
    removal::look_for_stale_readers(mc);
    let drop_all = || while graph.drop_earlier(|node| node.clear(HAS_EARLIER)) {};
    while panic.catch(drop_all).is_none() {}
    if !graph.afterwards.borrow().is_empty() {
        graph.afterwards.take().into_iter().for_each(|work| _ = panic.catch(work));
    }
}
