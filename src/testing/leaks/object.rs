//! Checks on one watched object.

use ephemeron_gc::internal::graph;

use crate::testing::error::{LifetimeError, or_fail, unavailable};
use crate::testing::graph::{Model, names};
use crate::testing::path::RetentionPath;
use crate::{Gc, Mode, Rebrand, WeakRoot};

/// Collects, and panics with the [`RetentionPath`] if the watched object is still alive.
///
/// The answer is exact: it collects until destructors and finalizers release nothing more. On a
/// shared heap it first waits for the destructors and the polls of tasks that other threads are in.
///
/// # Panics
///
/// If [`check_collected`] fails.
#[track_caller]
pub fn assert_collected<T, M: Mode>(watched: &WeakRoot<T, M>)
where
    T: for<'gc> Rebrand<'gc> + ?Sized,
{
    or_fail(check_collected(watched));
}

/// Collects, and panics if that or an earlier collection took the watched object.
///
/// # Panics
///
/// If [`check_alive`] fails.
#[track_caller]
pub fn assert_alive<T: ?Sized, M: Mode>(watched: &WeakRoot<T, M>) {
    or_fail(check_alive(watched));
}

/// [`assert_collected`] as a `Result`.
///
/// # Errors
///
/// [`LifetimeError::Retained`], or why the heap could not be checked.
pub fn check_collected<T, M: Mode>(watched: &WeakRoot<T, M>) -> Result<(), LifetimeError>
where
    T: for<'gc> Rebrand<'gc> + ?Sized,
{
    retention_path(watched)?.map_or(Ok(()), |path| Err(LifetimeError::Retained(Box::new(path))))
}

/// [`assert_alive`] as a `Result`.
///
/// # Errors
///
/// [`LifetimeError::Collected`], or why the heap could not be checked.
pub fn check_alive<T: ?Sized, M: Mode>(watched: &WeakRoot<T, M>) -> Result<(), LifetimeError> {
    graph::collect_all(watched.heap()).map_err(unavailable)?;
    watched.cleared_in().map_or(Ok(()), |collection| {
        let type_name = names::short(std::any::type_name::<T>());
        Err(LifetimeError::Collected { type_name, collection })
    })
}

/// Collects, and says why the watched object is alive, or `None` if it is not.
///
/// It takes time and memory in proportion to the heap.
///
/// # Errors
///
/// Inside a scope, or if the heap is busy or dropped.
pub fn retention_path<T, M: Mode>(
    watched: &WeakRoot<T, M>,
) -> Result<Option<RetentionPath>, LifetimeError>
where
    T: for<'gc> Rebrand<'gc> + ?Sized,
{
    Ok(locate(watched)?.map(|(model, node)| RetentionPath::new(&model, node)))
}

/// Collects, and finds the watched object in a model of its heap.
pub(crate) fn locate<T, M: Mode>(
    watched: &WeakRoot<T, M>,
) -> Result<Option<(Model, u32)>, LifetimeError>
where
    T: for<'gc> Rebrand<'gc> + ?Sized,
{
    graph::collect_all(watched.heap()).map_err(unavailable)?;
    if watched.cleared_in().is_some() {
        return Ok(None);
    }
    let address = watched.with(|_, object| Gc::as_ptr(object).addr());
    let model = Model::new(graph::capture(watched.heap()).map_err(unavailable)?);
    // Had another thread's collection taken it meanwhile, the address could be another object's.
    let node = address.filter(|_| watched.is_alive()).and_then(|address| model.find(address));
    Ok(node.map(|node| (model, node)))
}
