//! The collector's entry points, as methods of a table.

use ephemeron_gc::internal::Callee;

use super::{BindError, MethodTable};
use crate::{Delegate, MAX_GENERATION, Mode, Mutation};

impl<'gc, M: Mode> MethodTable<'gc, M> {
    /// Registers the collector's own entry points as static methods.
    ///
    /// | Name | Takes | Returns | Does |
    /// |---|---|---|---|
    /// | `GC.Collect` | `()` | `()` | Collects everything when the scope ends. |
    /// | `GC.Collect` | `usize` | `()` | The same for one generation and the younger ones. Panics if there is no such generation. |
    /// | `GC.MaxGeneration` | `()` | `usize` | Gives [`MAX_GENERATION`]. |
    /// | `GC.GetTotalMemory` | `()` | `usize` | Gives [`Stats::total_memory`](crate::Stats::total_memory). |
    ///
    /// # Errors
    ///
    /// At the first of them that the table already has.
    pub fn register_collector(&mut self, mc: &Mutation<'gc, M>) -> Result<(), BindError> {
        self.register(mc, "GC.Collect", function(mc, collect))?;
        self.register(mc, "GC.Collect", function(mc, collect_generation))?;
        self.register(mc, "GC.MaxGeneration", function(mc, |_, (): &()| MAX_GENERATION))?;
        self.register(mc, "GC.GetTotalMemory", function(mc, total_memory))
    }
}

fn function<'gc, A, R, M: Mode>(
    mc: &Mutation<'gc, M>,
    body: impl Fn(&Mutation<'gc, M>, &A) -> R + Copy + Send + Sync + 'static,
) -> Delegate<'gc, A, R, M> {
    Delegate::from_callees(mc, &[Callee::thread_safe_function(body)])
}

fn collect<M: Mode>(mc: &Mutation<'_, M>, (): &()) {
    mc.heap().collect();
}

fn collect_generation<M: Mode>(mc: &Mutation<'_, M>, generation: &usize) {
    mc.heap().collect_generation(*generation);
}

fn total_memory<M: Mode>(mc: &Mutation<'_, M>, (): &()) -> usize {
    mc.heap().stats().total_memory
}
