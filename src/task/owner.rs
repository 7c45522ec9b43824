//! What ends a task when its owner is closed or collected.
//!
//! A task that lasts is *registered*: it has a heap object, which only its owner's clean-ups keep
//! alive. That costs more than all else in a short task's life. So a local heap first puts a task in
//! the nursery, a plain list that holds owners weakly, and most tasks end there.
//!
//! The nursery is settled whenever its tasks could be missed. Those whose owner has ended are then
//! stopped, and the others are registered.
//!
//! | When | Noticed by |
//! |---|---|
//! | any owner is closed | a hook that runs before the clean-ups |
//! | a collection ends, or the heap is dropped | the destructor of a [`Sentinel`] |
//! | the list has doubled | the next spawn, which leaves the tasks that have not started |
//!
//! On a shared heap another thread could close an owner while its task is being settled, so a task
//! is registered at once.

use std::mem;

use ephemeron_gc::internal::{self, Callee, Identity, MadeAt};
use ephemeron_weak::internal::{CleanUp, before_next_clean_ups};

use super::TaskMode;
use super::runtime::Runtime;
use super::state::{Stop, TaskCell};
use crate::{Gc, Measured, Mode, Mutation, Trace, WeakRoot, is_closed};

type Owner<'gc> = Gc<'gc, Identity>;

/// The most tasks that one destructor settles, so that a time budget can be kept between them.
const TASKS_PER_SENTINEL: usize = 256;
/// The shortest nursery that a spawn prunes.
const SHORTEST_PRUNED: usize = 32;

/// The heap object of a registered task. Collecting the owner, or dropping the heap, drops it.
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

pub(super) struct Nursery<M: TaskMode> {
    tasks: Vec<Young<M>>,
    /// Tasks that have ended and that nothing else holds, for reuse until the next collection.
    pub(super) spare: Vec<TaskCell<M>>,
    /// The length at which a spawn next prunes the list.
    prune_at: usize,
    /// How many sentinels have yet to be dropped.
    sentinels: usize,
    has_close_hook: bool,
}

struct Young<M: TaskMode> {
    task: TaskCell<M>,
    /// Neighbours with one owner share it.
    owner: M::Counted<WeakRoot<Identity, M>>,
}

impl<M: TaskMode> Nursery<M> {
    pub(super) const EMPTY: Self = Self {
        tasks: Vec::new(),
        spare: Vec::new(),
        prune_at: SHORTEST_PRUNED,
        sentinels: 0,
        has_close_hook: false,
    };
}

/// An object that nothing points to, so that its destructor follows the next collection. It is
/// measured as empty, or the pacer would bring that collection forward for its sake.
#[derive(Trace)]
#[trace(role = Service("{heap}"))]
pub(super) struct Sentinel<M: Mode + TaskMode>(Measured<SettleOnDrop<M>>);

struct SettleOnDrop<M: TaskMode>(Runtime<M>);

impl<M: TaskMode> Drop for SettleOnDrop<M> {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        let nursery = &mut state.nursery;
        nursery.sentinels -= 1;
        nursery.spare.truncate(nursery.sentinels * TASKS_PER_SENTINEL);
        nursery.spare.shrink_to(2 * nursery.spare.len());
        let others = nursery.tasks.len().min(nursery.sentinels * TASKS_PER_SENTINEL);
        let mut own = nursery.tasks.split_off(others);
        nursery.tasks.shrink_to(2 * others.max(TASKS_PER_SENTINEL));
        nursery.prune_at = SHORTEST_PRUNED.max(2 * others);
        let heap = state.heap.clone();
        drop(state);

        own.retain(|young| !young.task.lock().has_ended());
        if !own.is_empty() && heap.try_mutate(|mc| settle(mc, mem::take(&mut own))).is_err() {
            own.iter().for_each(|young| young.task.stop(Stop::OwnerEnded));
        }
    }
}

/// Has `task` end with `owner`. If that is closed, it ends the task now and returns `false`.
#[track_caller]
pub(super) fn attach<'gc, M: TaskMode>(
    mc: &Mutation<'gc, M>,
    runtime: &Runtime<M>,
    owner: Owner<'gc>,
    task: &TaskCell<M>,
) -> bool {
    if M::SHARED {
        return register(mc, owner, task);
    }
    if is_closed(mc, owner) {
        task.stop(Stop::OwnerEnded);
        return false;
    }
    let mut state = runtime.lock();
    let Nursery { tasks, prune_at, sentinels, has_close_hook, .. } = &mut state.nursery;
    let owner = match tasks.last() {
        Some(last) if last.owner.get(mc).is_some_and(|it| Gc::ptr_eq(it, owner)) => {
            last.owner.clone()
        }
        _ => M::counted(mc.weak_root_long(owner)),
    };
    tasks.push(Young { task: task.clone(), owner });
    if !*has_close_hook || tasks.len() > (*prune_at).min(*sentinels * TASKS_PER_SENTINEL) {
        drop(state);
        internal::without_limit(mc, || tend(mc, runtime));
    }
    true
}

/// Prunes the nursery if it has doubled, and sees that it will be settled.
#[cold]
fn tend<M: TaskMode>(mc: &Mutation<'_, M>, runtime: &Runtime<M>) {
    let mut state = runtime.lock();
    let nursery = &mut state.nursery;
    if nursery.tasks.len() > nursery.prune_at {
        // Registering tells the pacer of a task that waits, whose future may hold a file or a buffer.
        nursery.tasks.retain(|Young { task, owner }| {
            let state = task.lock();
            let (has_ended, is_waiting) = (state.has_ended(), state.executor.is_some());
            drop(state);
            if has_ended && M::is_unique(&task.0) {
                nursery.spare.push(task.clone());
            }
            let owner = is_waiting.then(|| owner.get(mc)).flatten();
            let open_owner = owner.filter(|&owner| !is_closed(mc, owner));
            !has_ended && open_owner.is_none_or(|owner| !register(mc, owner, task))
        });
        nursery.prune_at = SHORTEST_PRUNED.max(2 * nursery.tasks.len());
    }
    if nursery.tasks.len() > nursery.sentinels * TASKS_PER_SENTINEL {
        nursery.sentinels += 1;
        internal::alloc(
            mc,
            Sentinel(Measured::new(SettleOnDrop(runtime.clone()), 0)),
            M::admit_sentinel(),
        );
    }
    if !mem::replace(&mut nursery.has_close_hook, true) {
        before_next_clean_ups(mc, Callee::thread_safe_function(settle_before_clean_ups));
    }
}

fn settle_before_clean_ups<M: TaskMode>(mc: &Mutation<'_, M>, (): &()) {
    let mut state = Runtime::of(mc).lock();
    state.nursery.has_close_hook = false;
    state.nursery.prune_at = SHORTEST_PRUNED;
    let tasks = mem::take(&mut state.nursery.tasks);
    drop(state);
    settle(mc, tasks);
}

/// Registers the tasks of open owners, and then stops the rest, whose destructors may close others.
fn settle<M: TaskMode>(mc: &Mutation<'_, M>, mut tasks: Vec<Young<M>>) {
    internal::without_limit(mc, || {
        tasks.retain(|Young { task, owner }| {
            let open_owner = owner.get(mc).filter(|&owner| !is_closed(mc, owner));
            let has_ended = task.lock().has_ended();
            !has_ended && open_owner.is_none_or(|owner| !register(mc, owner, task))
        });
    });
    tasks.iter().rev().for_each(|young| young.task.stop(Stop::OwnerEnded));
}

/// Puts `task` among the clean-ups of `owner`. If that is closed, it ends the task and returns `false`.
#[track_caller]
fn register<'gc, M: TaskMode>(
    mc: &Mutation<'gc, M>,
    owner: Owner<'gc>,
    task: &TaskCell<M>,
) -> bool {
    let (state, made_at) = (M::traced_state(task), MadeAt(task.lock().origin.site));
    let object = TaskObject { task: CancelOnDrop(task.clone()), state, made_at };
    let object = internal::alloc(mc, object, M::admit_task());
    let cancel = Callee::opaque::<TaskObject<M>, _, _>(object, |object, _, ()| {
        object.task.0.stop(Stop::OwnerEnded);
    });
    let clean_up = CleanUp::register(mc, owner, cancel);
    let mut state = task.lock();
    if state.has_ended() {
        drop(state);
        clean_up.withdraw(mc);
        return false;
    }
    state.links().clean_up = Some(clean_up);
    true
}
