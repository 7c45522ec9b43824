//! Finalizers.

use super::stored::finalize;
use crate::collector::handles::Job;
use crate::heap::pause::garbage;
use crate::{Fits, Gc, Local, Mode, Mutation, Trace};

/// Code that runs once an object is unreachable, with all that it points to still intact.
///
/// Prefer `Drop` on a `'static` field, which frees the object a collection sooner. A finalizer is
/// for clean-up that must read other objects. It runs in a scope of its own, on the thread that
/// collected, in no set order, and may store `this` somewhere to resurrect it. As in .NET,
/// dropping the heap runs no finalizers.
///
/// ```
/// use ephemeron::{Finalize, prelude::*};
/// use std::sync::mpsc::{Sender, channel};
///
/// #[derive(Trace)]
/// struct Document<'gc> { title: Gc<'gc, str>, log: Sender<String> }
///
/// impl<'gc> Finalize<'gc> for Document<'gc> {
///     fn finalize(this: Gc<'gc, Self>, _: &Mutation<'gc>) {
///         this.log.send(format!("{} was never closed", this.title)).unwrap();
///     }
/// }
///
/// let (heap, (log, messages)) = (Heap::new(), channel());
/// heap.mutate(|mc| {
///     mc.alloc_finalized(Document { title: mc.alloc_str("notes"), log });
/// });
/// heap.collect();
/// assert_eq!(messages.try_recv().unwrap(), "notes was never closed");
/// ```
pub trait Finalize<'gc, M: Mode = Local>: 'gc {
    /// Runs once for each registration.
    fn finalize(this: Gc<'gc, Self>, mc: &Mutation<'gc, M>);
}

impl<'gc, M: Mode> Mutation<'gc, M> {
    /// Allocates `value` and registers its finalizer.
    #[inline]
    #[track_caller]
    pub fn alloc_finalized<T>(&self, value: T) -> Gc<'gc, T>
    where
        T: Finalize<'gc, M> + Trace<'gc> + Fits<M>,
    {
        let gc = self.alloc(value);
        self.register_for_finalize(gc);
        gc
    }

    /// Has `gc` finalized when it next becomes unreachable. Registering twice counts once.
    #[inline]
    pub fn register_for_finalize<T: Finalize<'gc, M>>(&self, gc: Gc<'gc, T>) {
        self.core().handles.lock().register_finalizer(gc.object(), finalize::<T, M>);
    }

    /// Cancels the finalizer of `gc`, even one that is already queued.
    pub fn suppress_finalize<T: ?Sized>(&self, gc: Gc<'gc, T>) {
        self.core().handles.lock().suppress_finalizer(gc.object());
        // The marking in progress may be keeping it, and all that it holds, for that finalizer.
        if self.core().garbage.has(garbage::COLLECTING) {
            self.note_garbage();
        }
    }
}

/// Has the finalizer of `gc` run next, though `gc` may be alive: after the one that is running, or else
/// after the next pause. This is how long work goes in pieces, between which a timed call may stop.
///
/// Dropping the heap still runs it. Once that has begun this returns `false`, and queues nothing.
pub fn finalize_next<'gc, T: Finalize<'gc, M>, M: Mode>(
    mc: &Mutation<'gc, M>,
    gc: Gc<'gc, T>,
) -> bool {
    let job = Job { object: gc.object(), run: finalize::<T, M> };
    mc.core().handles.lock().queue_unfinished(job)
}
