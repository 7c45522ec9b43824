//! What ends a task when its owner is closed or collected.

use ephemeron_gc::internal::{self, Callee, Identity, MadeAt};
use ephemeron_weak::internal::CleanUp;

use super::TaskMode;
use super::state::{Stop, TaskCell};
use crate::{Gc, Mode, Mutation, Trace};

/// The heap object that only a task's owner keeps alive, so that collecting the owner, or dropping
/// the heap, ends the task.
#[derive(Trace)]
#[trace(role = Named("Task"))]
pub(super) struct TaskObject<M: Mode + TaskMode> {
    #[trace(skip)]
    task: CancelOnDrop<M>,
    #[trace(flatten)]
    state: M::TracedState,
    made_at: MadeAt,
}

struct CancelOnDrop<M: TaskMode>(TaskCell<M>);

impl<M: TaskMode> Drop for CancelOnDrop<M> {
    fn drop(&mut self) {
        self.0.stop(Stop::OwnerEnded);
    }
}

/// Puts `task` among the clean-ups of `owner`. If that is closed, it ends the task.
#[track_caller]
pub(super) fn register<'gc, M: TaskMode>(
    mc: &Mutation<'gc, M>,
    owner: Gc<'gc, Identity>,
    task: &TaskCell<M>,
) {
    let made_at = MadeAt(task.lock().origin.site);
    let object =
        TaskObject { task: CancelOnDrop(task.clone()), state: M::traced_state(task), made_at };
    let object = internal::alloc(mc, object, M::admit_task());
    let cancel = Callee::opaque::<TaskObject<M>, _, _>(object, |object, _, ()| {
        object.task.0.stop(Stop::OwnerEnded);
    });
    let clean_up = CleanUp::register(mc, owner, cancel).guard(mc);
    let mut state = task.lock();
    if !state.has_ended() {
        state.links().clean_up = Some(clean_up);
    }
    drop(state);
}
