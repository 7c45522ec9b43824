//! View models: properties, computed values, effects, bindings, commands and live lists, with
//! nothing to dispose. They are for local heaps.
//!
//! ```
//! use ephemeron::{prelude::*, reactive::prelude::*};
//! use std::cell::RefCell;
//!
//! Heap::new().mutate(|mc| {
//!     let (first, last) = (Property::new(mc, "Ada"), Property::new(mc, "Byron"));
//!     let name = computed!(mc, [first, last], format!("{} {}", first.get(mc), last.get(mc)));
//!
//!     let label = mc.alloc(RefCell::new(Vec::new()));
//!     effect!(mc, label, [label, name], label.borrow_mut().push(name.get(mc)));
//!     batch(mc, || {
//!         first.set(mc, "Grace");
//!         last.set(mc, "Hopper");
//!     });
//!     assert_eq!(*label.borrow(), ["Ada Byron", "Grace Hopper"]);
//! });
//! ```
//!
//! A reader holds what it read, and what it read does not hold it. So a computed value is collected
//! like any other object, and an effect or binding lasts as long as its owner.
//!
//! | To | Use |
//! |---|---|
//! | hold state | [`Property`] |
//! | derive a value | [`computed!`], [`Computed::map`] |
//! | act on changes | [`effect`](fn@effect), [`effect!`], [`on_cleanup`], [`Computed::changed`] |
//! | act once a frame | [`deferred_effect`], [`flush`] |
//! | make several changes as one | [`batch`] |
//! | read without depending | [`Computed::peek`], [`untracked`] |
//! | keep two values in step | [`bind`], [`bind_two_way`], [`bind_converted`] |
//! | follow `order.customer.name` | [`Path`] |
//! | filter, sort or map a list | [`LiveList`] |
//! | offer an action | [`Command`] |
//! | find out why an effect ran | [`Effect::why`] |

mod announcer;
mod binding;
mod changed;
mod cleanup;
mod command;
mod command_method;
mod computed_value;
mod effects;
mod frame;
mod graph;
mod identical;
pub(crate) mod list;
mod path;
mod property;
mod value;

use crate::{Delegate, Local, Mutation};
use ephemeron_gc::internal::Callee;

#[doc(hidden)]
pub use crate::closure as __closure;
#[doc(inline)]
pub use crate::{__computed as computed, __effect as effect};
pub use binding::{Binding, bind, bind_converted, bind_two_way};
pub use changed::{Change, Changed};
pub use cleanup::{on_cleanup, on_cleanup_with};
pub use command::Command;
pub use command_method::CommandMethod;
#[doc(hidden)]
pub use computed_value::__compare;
pub use computed_value::Computed;
pub use effects::{Effect, deferred_effect, effect};
pub use frame::{flush, flush_needed};
use graph::Graph;
pub use graph::{MAX_EFFECT_RERUNS, MAX_EVALUATION_DEPTH};
pub use identical::Identical;
pub use list::{ListChanged, ListView, LiveList};
pub use path::Path;
pub use property::Property;

/// What a view model needs, beside the crate's own prelude: `use crate::reactive::prelude::*`.
pub mod prelude {
    pub use super::{
        Change, Command, Computed, Effect, Identical, ListView, LiveList, Property, batch, bind,
        bind_converted, bind_two_way, computed, deferred_effect, effect, on_cleanup,
        on_cleanup_with, untracked,
    };
}

/// Calls `changes`, and makes effects and change events wait until the outermost batch has ended.
///
/// A read inside sees the values set so far. A property that is set and set back has not changed.
///
/// # Panics
///
/// If `changes` does, after running the effects of what it had set, and if an effect does.
#[inline]
pub fn batch<R>(mc: &Mutation<'_>, changes: impl FnOnce() -> R) -> R {
    Graph::of(mc).batch(mc, changes)
}

/// Calls `reads`, without making the running effect or computed value depend on what it reads.
#[inline]
pub fn untracked<R>(mc: &Mutation<'_>, reads: impl FnOnce() -> R) -> R {
    Graph::of(mc).untracked(reads)
}

/// An entry that does what `delegate` does. Calling it skips the bookkeeping of a delivery, whose
/// limit on depth is not the graph's.
#[track_caller]
fn single_callee<'gc, A: ?Sized, R>(
    mc: &Mutation<'gc>,
    delegate: Delegate<'gc, A, R>,
) -> Callee<'gc, A, R, Local> {
    match delegate.callees(mc) {
        &[callee] => callee,
        _ => crate::closure!(mc, [delegate], |mc, args| delegate.invoke(mc, args)).callees(mc)[0],
    }
}

/// The name of a function, without its module. A lambda has none: its line says more.
fn function_name<F>(_: &F) -> Option<&'static str> {
    std::any::type_name::<F>().rsplit("::").next().filter(|name| !name.ends_with(['}', '>']))
}
