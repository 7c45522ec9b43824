//! A value that is loaded by a future, and loaded again when its input changes.
//!
//! Requests are numbered. A computed value reads the input and starts the next request, so nothing is
//! loaded until somebody reads the result. A property holds the number of the request that ended
//! last, and the value is loading while the two numbers differ.

use std::any::type_name;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;

use ephemeron_gc::internal::{MadeAt, detached};

use crate::reactive::{Computed, Property, batch};
use crate::task::{self, Task};
use crate::{Gc, Mutation, Trace, WeakRoot, adopt, closure, is_closed};

type Delay = Rc<dyn Fn() -> Pin<Box<dyn Future<Output = ()>>>>;

/// A value that a future loads from an input, with loading and error states.
///
/// Like a [`Computed`], it works only when it is read: the first read starts a request, and so does
/// the first read after the input has changed. A new request drops the future of the one before, so
/// the latest always wins. It needs no owner, and its request ends when it is collected.
///
/// ```
/// use ephemeron::reactive::prelude::*;
/// use ephemeron::{prelude::*, task};
/// use futures::{executor::LocalPool, task::LocalSpawnExt};
///
/// let (heap, mut pool) = (Heap::new(), LocalPool::new());
/// let spawner = pool.spawner();
/// task::set_executor(&heap, move |task| _ = spawner.spawn_local(task));
///
/// let number = heap.mutate(|mc| {
///     let text = Property::new(mc, "42");
///     let number = AsyncComputed::new(mc, text, |text| async move { text.parse::<u32>() });
///     assert!(number.loading().get(mc));
///     mc.root(mc.alloc(number.value()))
/// });
/// pool.run();
/// assert_eq!(number.with(|mc, number| number.get(mc)), Some(42));
/// ```
#[derive(Trace)]
pub struct AsyncComputed<'gc, T: 'static, E: 'static> {
    requests: Gc<'gc, Requests<'gc>>,
    value: Computed<'gc, Option<T>>,
    error: Computed<'gc, Option<Rc<E>>>,
    loading: Computed<'gc, bool>,
}

/// The owner of the requests' tasks.
#[derive(Trace)]
#[trace(role = Named("AsyncComputed"))]
struct Requests<'gc> {
    /// The number of the request that was started last, and of the one that ended last.
    started: Cell<u64>,
    ended: Property<'gc, u64>,
    /// How many reloads have been asked for, and how many of those have been acted on.
    reloads: Property<'gc, u64>,
    reloads_seen: Cell<u64>,
    task: RefCell<Option<Task<()>>>,
    #[trace(skip)]
    delay: RefCell<Option<Delay>>,
    made_at: MadeAt,
}

/// What the requests have given.
struct Results<T, E> {
    value: Option<T>,
    /// With the number of its request.
    error: Option<(u64, Rc<E>)>,
}

impl<'gc, T: Trace<'gc> + Clone + PartialEq, E> AsyncComputed<'gc, T, E> {
    /// A value that `load` makes from `input`, which is a property or a computed value. For several
    /// inputs, compute a tuple.
    ///
    /// If `load` or its future panics, the request ends with no result, and the panic goes to the
    /// [failure hook](task::on_failure). Reading the value panics if the heap has no
    /// [executor](task::set_executor).
    #[track_caller]
    pub fn new<I: Trace<'gc> + Clone + 'static, F: Future<Output = Result<T, E>> + 'static>(
        mc: &Mutation<'gc>,
        input: impl Into<Computed<'gc, I>>,
        load: impl Fn(I) -> F + 'static,
    ) -> Self {
        let requests = mc.alloc(Requests {
            started: Cell::new(0),
            ended: Property::new(mc, 0),
            reloads: Property::new(mc, 0),
            reloads_seen: Cell::new(0),
            task: RefCell::new(None),
            delay: RefCell::new(None),
            made_at: MadeAt(Location::caller()),
        });
        let results = Rc::new(RefCell::new(Results { value: None, error: None }));
        let (input, load, stored) = (input.into(), Rc::new(load), results.clone());
        let start = closure!(mc, [requests, input], |mc, ()| {
            let (input, load, results) = (input.get(mc), load.clone(), stored.clone());
            Requests::start(requests, mc, type_name::<F>(), move |number| {
                Box::pin(async move {
                    match load(input).await {
                        Ok(value) => results.borrow_mut().value = Some(value),
                        Err(error) => results.borrow_mut().error = Some((number, Rc::new(error))),
                    }
                })
            })
        });
        let started = Computed::new(mc, start).named("request");
        let ended = requests.ended;

        let loading = closure!(mc, [started, ended], |mc, ()| started.get(mc) != ended.get(mc));
        let stored = results.clone();
        let value = closure!(mc, [started, ended], |mc, ()| {
            let _inputs = (started.get(mc), ended.get(mc));
            stored.borrow().value.clone()
        });
        let error = closure!(mc, [started, ended], |mc, ()| {
            let (latest, _) = (started.get(mc), ended.get(mc));
            let error = results.borrow().error.clone();
            error.filter(|(number, _)| *number == latest).map(|(_, error)| error)
        });
        let is_same = |old: &Option<Rc<E>>, new: &Option<Rc<E>>| {
            old.as_ref().map(Rc::as_ptr) == new.as_ref().map(Rc::as_ptr)
        };
        Self {
            requests,
            value: Computed::new(mc, value).named("value"),
            error: Computed::with_equality(mc, error, is_same).named("error"),
            loading: Computed::new(mc, loading).named("loading"),
        }
    }
}

impl<'gc, T, E> AsyncComputed<'gc, T, E> {
    /// Makes each change of the input wait for the future from `delay`, such as
    /// `|| sleep(Duration::from_millis(300))`. A change during the wait starts it again, so a burst of
    /// changes makes one request. The first request and a [`reload`](Self::reload) do not wait.
    #[must_use]
    pub fn debounced<F: Future + 'static>(self, delay: impl Fn() -> F + 'static) -> Self {
        self.requests.delay.replace(Some(Rc::new(move || {
            let delay = delay();
            Box::pin(async move { _ = delay.await })
        })));
        self
    }

    /// Has closing `owner` cancel the request under way, and prevent later ones.
    #[track_caller]
    pub fn close_with<O: ?Sized>(self, mc: &Mutation<'gc>, owner: Gc<'gc, O>) {
        adopt(mc, owner, self.requests);
    }

    /// The value from the last request that succeeded, which stays while the next one loads or fails.
    pub fn value(self) -> Computed<'gc, Option<T>> {
        self.value
    }

    /// The error of the latest request, once that has failed.
    pub fn error(self) -> Computed<'gc, Option<Rc<E>>> {
        self.error
    }

    /// Whether the latest request is under way, or is waiting out its delay.
    pub fn loading(self) -> Computed<'gc, bool> {
        self.loading
    }

    /// Asks for a new request with the same input, as after an error.
    #[track_caller]
    pub fn reload(self, mc: &Mutation<'gc>) {
        self.requests.reloads.update(mc, |count| *count += 1);
    }
}

impl<'gc> Requests<'gc> {
    /// Replaces the request under way, and returns the number of the new one.
    fn start(
        this: Gc<'gc, Self>,
        mc: &Mutation<'gc>,
        name: &'static str,
        request: impl FnOnce(u64) -> Pin<Box<dyn Future<Output = ()>>>,
    ) -> u64 {
        let reloads = this.reloads.get(mc);
        if is_closed(mc, this) {
            return this.started.get();
        }
        let (number, is_reload) =
            (this.started.get() + 1, this.reloads_seen.replace(reloads) != reloads);
        let delay = this.delay.borrow().clone().filter(|_| number > 1 && !is_reload);
        let (request, end) = (request(number), EndOnDrop(mc.weak_root(this), number));
        let future = async move {
            if let Some(delay) = delay {
                delay().await;
            }
            request.await;
        };
        detached(mc, || {
            this.started.set(number);
            this.task.take().inspect(Task::cancel);
            let task = task::spawn_handler(mc, this, (name, this.made_at.0), future, end);
            // An executor may poll at once.
            this.task.replace(Some(task).filter(|task| !task.is_finished()));
        });
        number
    }
}

/// Ends the loading state however the request ends, unless a later request has replaced it.
struct EndOnDrop(WeakRoot<Requests<'static>>, u64);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.with(|mc, requests| {
            if requests.started.get() == self.1 {
                // With its handle gone, the task reports its own failure.
                drop(requests.task.take());
                batch(mc, || requests.ended.set(mc, self.1));
            }
        });
    }
}

impl<T, E> Clone for AsyncComputed<'_, T, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, E> Copy for AsyncComputed<'_, T, E> {}

impl<T, E> fmt::Debug for AsyncComputed<'_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let site = self.requests.made_at.0;
        f.debug_tuple("AsyncComputed").field(&format_args!("made at {site}")).finish()
    }
}
