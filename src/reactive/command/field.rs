//! Commands that are fields of the object whose methods they call.

use std::cell::RefCell;
use std::fmt;

use ephemeron_gc::internal::identity;

use super::Command;
use super::method::CommandMethod;
use crate::task::HandlerOutput;
use crate::{Gc, Mutation, Rootable, Trace, WeakRoot};

/// Allocates the object that `build` returns, whose fields may be commands that call its own methods.
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
///
/// #[derive(Trace)]
/// struct Counter<'gc> { count: Property<'gc, u32>, increment: Command<'gc> }
///
/// impl<'gc> Counter<'gc> {
///     fn increment(&self, mc: &Mutation<'gc>) { self.count.update(mc, |count| *count += 1) }
/// }
///
/// Heap::new().mutate(|mc| {
///     let count = Property::new(mc, 0);
///     let counter = with_commands(mc, |this| Counter { count, increment: this.command(Counter::increment) });
///     counter.increment.execute(mc, &());
///     assert_eq!(count.get(mc), 1);
/// });
/// ```
#[track_caller]
pub fn with_commands<'gc, T: Trace<'gc> + Rootable<'gc>>(
    mc: &Mutation<'gc>,
    build: impl FnOnce(&Commands<'_, 'gc, T>) -> T,
) -> Gc<'gc, T> {
    let commands = Commands { mc, waiting: RefCell::default() };
    let object = mc.alloc(build(&commands));
    commands.waiting.take().into_iter().for_each(|attach| attach(mc, object));
    object
}

/// Makes the commands of the `T` that [`with_commands`] is about to allocate. Until it has, they are
/// disabled.
pub struct Commands<'a, 'gc, T: 'gc> {
    mc: &'a Mutation<'gc>,
    waiting: RefCell<Vec<Attach<'gc, T>>>,
}

type Attach<'gc, T> = Box<dyn FnOnce(&Mutation<'gc>, Gc<'gc, T>) + 'gc>;

impl<'gc, T: Rootable<'gc>> Commands<'_, 'gc, T> {
    /// As [`Command::new`], with the new object as the owner.
    #[track_caller]
    pub fn command<A: ?Sized + 'gc, Shape>(
        &self,
        method: impl CommandMethod<'gc, T, A, Shape> + 'gc,
    ) -> Command<'gc, A> {
        let command = Command::inert(self.mc, false);
        self.waiting.borrow_mut().push(Box::new(move |mc, owner| {
            command.attach(mc, Some(identity(owner)), method.bind(mc, owner));
        }));
        command
    }

    /// As [`Command::new_async`], with the new object as the owner.
    #[track_caller]
    pub fn async_command<A: Clone + 'gc, F: Future<Output: HandlerOutput> + 'static>(
        &self,
        start: impl Fn(WeakRoot<T::Static>, A) -> F + 'static,
    ) -> Command<'gc, A> {
        let command = Command::inert(self.mc, true);
        let attach =
            move |mc: &Mutation<'gc>, owner| _ = command.attach_async::<T, F>(mc, owner, start);
        self.waiting.borrow_mut().push(Box::new(attach));
        command
    }
}

impl<T> fmt::Debug for Commands<'_, '_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Commands").finish_non_exhaustive()
    }
}
