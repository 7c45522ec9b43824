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
//! | offer an action | [`Command`], [`with_commands`] |
//! | make a plain struct observable | `ViewModel`, with the feature `view-model` |
//! | find out why an effect ran | [`Effect::why`] |

mod command;
mod effect;
pub(crate) mod graph;
pub(crate) mod list;
mod value;
#[cfg(feature = "view-model")]
mod view_model;

#[doc(hidden)]
pub use ephemeron_gc::__capturing;

use crate::Mutation;
#[doc(inline)]
pub use crate::{__computed as computed, __effect as effect};
pub use command::Command;
pub use command::field::{Commands, with_commands};
pub use command::method::CommandMethod;
#[doc(hidden)]
pub use effect::__new_effect;
pub use effect::binding::{Binding, bind, bind_converted, bind_two_way};
pub use effect::cleanup::{Run, on_cleanup, on_cleanup_with, this_run};
pub use effect::frame::{FlushNeeded, flush, flush_needed};
pub use effect::{Effect, deferred_effect, effect};
pub use graph::{Cycle, MAX_EFFECT_RERUNS, MAX_EVALUATION_DEPTH};
pub use list::observable::{ListChange, ListSpan, ObservableList};
pub use list::{Group, ListChanged, ListView, LiveList};
pub use value::async_computed::AsyncComputed;
pub use value::changed::{Change, Changed};
pub use value::computed::Computed;
#[doc(hidden)]
pub use value::computed::{__compare, __computed, __computed_with};
pub use value::identical::Identical;
pub use value::path::Path;
pub use value::property::Property;
#[cfg(feature = "view-model")]
pub use view_model::ViewModel;
#[cfg(feature = "view-model")]
#[doc(hidden)]
pub use view_model::fields as __fields;

/// What a program with view models needs, the crate's own prelude included: `use crate::reactive::prelude::*`.
pub mod prelude {
    pub use crate::prelude::*;

    #[cfg(feature = "view-model")]
    pub use super::ViewModel;
    pub use super::{
        AsyncComputed, Change, Command, Computed, Effect, Identical, ListChange, ListView,
        LiveList, ObservableList, Property, batch, bind, bind_converted, bind_two_way, computed,
        deferred_effect, effect, on_cleanup, on_cleanup_with, this_run, untracked, with_commands,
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
#[track_caller]
pub fn batch<R>(mc: &Mutation<'_>, changes: impl FnOnce() -> R) -> R {
    graph::batch(mc, changes)
}

/// Calls `reads`, without making the running effect or computed value depend on what it reads.
#[inline]
pub fn untracked<R>(mc: &Mutation<'_>, reads: impl FnOnce() -> R) -> R {
    graph::untracked(mc, reads)
}

/// The name of a function, without its module. A closure has none: its line says more.
fn function_name<F>() -> Option<&'static str> {
    std::any::type_name::<F>().rsplit("::").next().filter(|name| !name.ends_with(['}', '>']))
}
