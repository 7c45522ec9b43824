//! An action that knows whether it can be taken.

pub(super) mod field;
pub(super) mod method;

use std::cell::{OnceCell, RefCell};
use std::fmt;

use crate::{
    Delegate, Gc, GcCell, Local, Mutation, Predicate, Root, Rootable, Trace, WeakRoot, closure,
};
use ephemeron_gc::internal::{self, Admitted, Callee, EphemeronArray, Identity, MadeAt, Retention};

use super::graph::{self, Observable};
use super::value::formula::single_callee;
use super::{Computed, Property};
use crate::task::{self, HandlerOutput, Task};
use crate::{Subscription, is_closed};
use ephemeron_weak::internal::{CleanUp, note_needs_closing};

/// Something that a button or a menu item does, with an `&A`, and whether it can be done now.
///
/// The handle is `Copy`. It does not keep the command's owner alive, and once that is closed or
/// collected the command is disabled for good.
///
/// | The action is | Use |
/// |---|---|
/// | a method of the owner | [`new`](Self::new) |
/// | a method of the object that has the command as a field | [`with_commands`](super::with_commands) |
/// | a closure | [`from_delegate`](Self::from_delegate) |
/// | a future | [`new_async`](Self::new_async) |
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
///
/// #[derive(Trace)]
/// struct Inbox<'gc> { unread: Property<'gc, u32> }
///
/// impl<'gc> Inbox<'gc> {
///     fn read_all(&self, mc: &Mutation<'gc>) { self.unread.set(mc, 0); }
/// }
///
/// Heap::new().mutate(|mc| {
///     let inbox = mc.alloc(Inbox { unread: Property::new(mc, 3) });
///     let read_all = Command::new(mc, inbox, Inbox::read_all)
///         .enabled_when(mc, inbox.unread.map(mc, |&unread| unread > 0));
///     assert!(read_all.execute(mc, &()));
///     assert!(!read_all.enabled(mc).get(mc));
/// });
/// ```
#[derive(Trace)]
pub struct Command<'gc, A: ?Sized + 'gc = ()>(Gc<'gc, Shell<'gc, A>>);

/// The part that the handle holds, none of which leads to the owner.
#[derive(Trace)]
#[trace(role = Named("Command"))]
struct Shell<'gc, A: ?Sized + 'gc> {
    /// One entry, under the owner.
    #[trace(flatten)]
    owned: EphemeronArray<'gc, Identity, Gc<'gc, Owned<'gc, A>>, Local>,
    /// Stands for the entry and its condition.
    source: Gc<'gc, Changes<'gc>>,
    activity: Option<Gc<'gc, Activity<'gc>>>,
    /// Withdraws the owner's clean-up, which would otherwise outlive the command.
    on_close: OnceCell<Subscription>,
    made_at: MadeAt,
}

/// What `enabled` depends on, besides the command's condition and its run.
#[derive(Trace, Default)]
#[trace(role = Storage("{command}"))]
struct Changes<'gc>(#[trace(flatten)] Observable<'gc>);

impl<'gc> Changes<'gc> {
    /// The call that says that the command's owner has ended.
    fn hook(this: Gc<'gc, Self>) -> Callee<'gc, (), (), Local> {
        Callee::opaque::<(), _, _>(this, |this, mc, ()| this.announce(mc))
    }

    fn announce(&self, mc: &Mutation<'gc>) {
        self.0.changing(mc, true, || {});
    }
}

/// The part that may lead to the owner, and so lives only as long as that does.
#[derive(Trace)]
#[trace(role = Storage("{command}"))]
struct Owned<'gc, A: ?Sized + 'gc> {
    /// A command that is a field has none until the object that holds it exists.
    action: GcCell<'gc, Option<Callee<'gc, A, (), Local>>>,
    enabled_when: GcCell<'gc, Option<Computed<'gc, bool>>>,
    enabled_if: GcCell<'gc, Option<Predicate<'gc, A>>>,
    enabled: Computed<'gc, bool>,
}

/// The run of an async command.
#[derive(Trace)]
#[trace(role = Storage("{running command}"))]
struct Activity<'gc> {
    running: Property<'gc, bool>,
    task: RefCell<Option<Task<()>>>,
}

impl<'gc, A: ?Sized> Command<'gc, A> {
    /// A command that calls `method` on `owner`.
    #[track_caller]
    pub fn new<T: Rootable<'gc> + ?Sized, Shape>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, T>,
        method: impl super::CommandMethod<'gc, T, A, Shape>,
    ) -> Self {
        Self::inert(mc, false).attach(mc, Some(internal::identity(owner)), method.bind(mc, owner))
    }

    /// A command with no owner, which keeps `action` alive as a computed value does its function.
    ///
    /// ```
    /// use ephemeron::{prelude::*, reactive::prelude::*};
    ///
    /// Heap::new().mutate(|mc| {
    ///     let zoom = Property::new(mc, 100);
    ///     let zoom_by = Command::from_delegate(mc, closure!(mc, [zoom], |mc, step: &i32| {
    ///         zoom.update(mc, |zoom| *zoom += step);
    ///     }));
    ///     zoom_by.execute(mc, &-10);
    ///     assert_eq!(zoom.get(mc), 90);
    /// });
    /// ```
    #[track_caller]
    pub fn from_delegate(mc: &Mutation<'gc>, action: Delegate<'gc, A>) -> Self {
        Self::inert(mc, false).attach(mc, None, single_callee(mc, action))
    }

    /// A command that runs the future from `start` as a [task](crate::task) of `owner`.
    ///
    /// `start` gets a weak handle of `owner` and a clone of the argument. While the future is
    /// unfinished the command is [`running`](Self::running), and disabled. An error or a panic goes to
    /// [`task::on_failure`]. Executing the command panics if the heap has no executor.
    ///
    /// ```
    /// use ephemeron::{prelude::*, reactive::prelude::*, task};
    /// use futures::{executor::LocalPool, task::LocalSpawnExt};
    ///
    /// async fn fetch() -> u32 { 7 }
    ///
    /// let (heap, mut pool) = (Heap::new(), LocalPool::new());
    /// let spawner = pool.spawner();
    /// task::set_executor(&heap, move |task| _ = spawner.spawn_local(task));
    ///
    /// let unread = heap.mutate(|mc| {
    ///     let unread = mc.alloc(Property::new(mc, 0_u32));
    ///     let refresh = Command::new_async(mc, unread, |unread, ()| async move {
    ///         let count = fetch().await;
    ///         unread.with(|mc, unread| _ = unread.set(mc, count));
    ///     });
    ///     refresh.execute(mc, &());
    ///     assert!(refresh.running(mc).get(mc) && !refresh.enabled(mc).get(mc));
    ///     mc.root(unread)
    /// });
    /// pool.run();
    /// assert_eq!(unread.with(|mc, unread| unread.get(mc)), 7);
    /// ```
    #[track_caller]
    pub fn new_async<T, F>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, T>,
        start: impl Fn(WeakRoot<T::Static>, A) -> F + 'static,
    ) -> Self
    where
        A: Clone,
        T: Rootable<'gc> + ?Sized,
        F: Future<Output: HandlerOutput> + 'static,
    {
        Self::inert(mc, true).attach_async(mc, owner, start)
    }

    /// Gives an inert async command its owner and its action.
    #[track_caller]
    fn attach_async<T, F>(
        self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, T>,
        start: impl Fn(WeakRoot<T::Static>, A) -> F + 'static,
    ) -> Self
    where
        A: Clone,
        T: Rootable<'gc> + ?Sized,
        F: Future<Output: HandlerOutput> + 'static,
    {
        let (activity, site) = (self.0.activity.expect("it is async"), self.0.made_at.0);
        let action = closure!(mc, [owner, activity], |mc, args: &A| {
            let finish = FinishOnDrop(mc.root(activity));
            activity.running.set(mc, true);
            let future = start(mc.weak_root(owner), args.clone());
            let origin = (std::any::type_name::<F>(), site);
            let task = task::spawn_handler(mc, owner, origin, future, finish);
            // An executor may poll at once.
            if !task.is_finished() {
                activity.task.replace(Some(task));
            }
        });
        self.attach(mc, Some(internal::identity(owner)), single_callee(mc, action))
    }

    /// A command with no owner and no action yet.
    #[track_caller]
    fn inert(mc: &Mutation<'gc>, is_async: bool) -> Self {
        let source = mc.alloc(Changes::default());
        let (retention, hook) = (Retention::UntilUnreachable, Some(Changes::hook(source)));
        let owned = EphemeronArray::new(mc, retention, Admitted::checked(), hook);
        let mut activity = None;
        if is_async {
            let running = Property::new(mc, false).named("running");
            activity = Some(mc.alloc(Activity { running, task: RefCell::new(None) }));
        }
        let (on_close, made_at) = (OnceCell::new(), MadeAt::caller());
        let this = Self(mc.alloc(Shell { owned, source, activity, on_close, made_at }));
        let (action, enabled_when, enabled_if) = Default::default();
        let entry =
            mc.alloc(Owned { action, enabled_when, enabled_if, enabled: this.new_enabled(mc) });
        owned.write(mc, |owned| owned.push(None, entry));
        this
    }

    /// Gives an inert command its owner and its action.
    #[track_caller]
    fn attach(
        self,
        mc: &Mutation<'gc>,
        owner: Option<Gc<'gc, Identity>>,
        action: Callee<'gc, A, (), Local>,
    ) -> Self {
        let entry = self.owned(mc).expect("it has had no owner to lose");
        if let Some(owner) = owner {
            self.0.owned.write(mc, |owned| {
                owned.push(Some(owner), entry);
                owned.remove(0);
            });
            let on_close = CleanUp::register(mc, owner, Changes::hook(self.0.source));
            _ = self.0.on_close.set(on_close.guard(mc));
            note_needs_closing(mc, owner);
        }
        entry.action.set(mc, Some(action));
        self.0.source.announce(mc);
        self
    }

    /// Enables it only while `condition` is true, as well as any earlier one. This changes the command
    /// itself, and returns the same handle.
    #[track_caller]
    pub fn enabled_when(
        self,
        mc: &Mutation<'gc>,
        condition: impl Into<Computed<'gc, bool>>,
    ) -> Self {
        if let Some(owned) = self.owned(mc) {
            let mut condition = condition.into();
            if let Some(earlier) = owned.enabled_when.get() {
                let both = closure!(mc, [earlier, condition], |mc, ()| earlier.get(mc)
                    && condition.get(mc));
                condition = Computed::new(mc, both).named("conditions");
            }
            owned.enabled_when.set(mc, Some(condition));
            self.0.source.announce(mc);
        }
        self
    }

    /// Lets it execute only with an argument that `accepts` does, as well as any earlier such test.
    /// The closure is given `handles`, since it cannot capture them.
    ///
    /// ```
    /// use ephemeron::{prelude::*, reactive::prelude::*};
    ///
    /// Heap::new().mutate(|mc| {
    ///     let page = Property::new(mc, 1);
    ///     let go_to = Command::from_delegate(mc, closure!(mc, [page], |mc, &to: &u32| _ = page.set(mc, to)))
    ///         .enabled_if(mc, page, |page, mc, &to| to != page.get(mc));
    ///     let is_second_offered = computed!(mc, [go_to], go_to.can_execute(mc, &2));
    ///     assert!(is_second_offered.get(mc) && go_to.execute(mc, &2));
    ///     assert!(!is_second_offered.get(mc) && !go_to.execute(mc, &2));
    /// });
    /// ```
    #[track_caller]
    pub fn enabled_if<H: Trace<'gc> + Copy>(
        self,
        mc: &Mutation<'gc>,
        handles: H,
        accepts: impl Fn(H, &Mutation<'gc>, &A) -> bool + 'static,
    ) -> Self {
        if let Some(owned) = self.owned(mc) {
            let earlier = owned.enabled_if.get();
            let accepts = closure!(mc, [earlier, handles], |mc, args| {
                earlier.is_none_or(|earlier| earlier.invoke(mc, args)) && accepts(handles, mc, args)
            });
            owned.enabled_if.set(mc, Some(accepts));
            self.0.source.announce(mc);
        }
        self
    }

    /// Whether it is [`enabled`](Self::enabled), and [accepts](Self::enabled_if) `args`. The running
    /// effect or computed value depends on the answer.
    #[track_caller]
    pub fn can_execute(self, mc: &Mutation<'gc>, args: &A) -> bool {
        let Some(owned) = self.owned(mc) else { return false };
        self.track(mc);
        owned.enabled.get(mc) && owned.enabled_if.get().is_none_or(|it| it.invoke(mc, args))
    }

    /// Runs the action if the command [can execute](Self::can_execute), and says whether it could.
    ///
    /// The action is one [`batch`](super::batch), and nothing comes to depend on what it reads.
    #[track_caller]
    pub fn execute(self, mc: &Mutation<'gc>, args: &A) -> bool {
        let can_execute = internal::detached(mc, || self.can_execute(mc, args));
        let Some(action) = self.owned(mc).filter(|_| can_execute).and_then(|it| it.action.get())
        else {
            return false;
        };
        let call = || internal::deliver(mc, None, || action.call(mc, args));
        let action = || internal::detached(mc, call);
        // A failure inside an effect is reported as the effect's.
        graph::batch(mc, || match mc.graph().depth.get() {
            0 => task::reporting_thrown(mc, "a command", self.0.made_at.0, action),
            _ => action(),
        });
        true
    }

    /// Whether it would execute with an argument that it accepts: its condition holds, it is not
    /// running, and its owner is open.
    #[track_caller]
    pub fn enabled(self, mc: &Mutation<'gc>) -> Computed<'gc, bool> {
        match self.owned(mc) {
            Some(owned) => owned.enabled,
            None => self.new_enabled(mc),
        }
    }

    /// Whether the future of an [async command](Self::new_async) is unfinished. Any other command is
    /// never running.
    #[track_caller]
    pub fn running(self, mc: &Mutation<'gc>) -> Computed<'gc, bool> {
        match self.0.activity {
            Some(activity) => activity.running.into(),
            None => Property::new(mc, false).into(),
        }
    }

    /// Drops the future of a command that is running: at once, or if it is being polled, when that
    /// poll returns. Says whether there was one.
    pub fn cancel(self, _: &Mutation<'gc>) -> bool {
        let task = self.0.activity.and_then(|activity| activity.task.take());
        task.inspect(Task::cancel).is_some()
    }

    fn track(self, mc: &Mutation<'gc>) {
        graph::track(mc, self.0.source.0.node(mc, "command"));
    }

    fn owned(self, mc: &Mutation<'gc>) -> Option<Gc<'gc, Owned<'gc, A>>> {
        let (entry, _) = self.0.owned.snapshot(mc).next()?;
        entry.key.is_none_or(|owner| !is_closed(mc, owner)).then_some(entry.value)
    }

    #[track_caller]
    fn new_enabled(self, mc: &Mutation<'gc>) -> Computed<'gc, bool> {
        let command = self;
        let enabled = closure!(mc, [command], |mc, ()| {
            command.track(mc);
            let Some(owned) = command.owned(mc) else { return false };
            owned.action.get().is_some()
                && command.0.activity.is_none_or(|activity| !activity.running.get(mc))
                && owned.enabled_when.get().is_none_or(|condition| condition.get(mc))
        });
        Computed::new(mc, enabled).named("enabled")
    }
}

/// Travels with the future of an async command, which can end in many ways but is always dropped.
struct FinishOnDrop(Root<Activity<'static>>);

impl Drop for FinishOnDrop {
    fn drop(&mut self) {
        // A heap that has been dropped has nobody left to tell.
        _ = self.0.try_with(|mc, activity| {
            // With its handle gone, the task reports its own failure.
            drop(activity.task.take());
            super::batch(mc, || activity.running.set(mc, false));
        });
    }
}

impl<A: ?Sized> Clone for Command<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: ?Sized> Copy for Command<'_, A> {}

impl<A: ?Sized> PartialEq for Command<'_, A> {
    fn eq(&self, other: &Self) -> bool {
        Gc::ptr_eq(self.0, other.0)
    }
}

impl<A: ?Sized> Eq for Command<'_, A> {}

impl<A: ?Sized> fmt::Debug for Command<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Command").field(&format_args!("made at {}", self.0.made_at.0)).finish()
    }
}
