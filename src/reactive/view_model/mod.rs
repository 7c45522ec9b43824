//! A plain struct's observable twin. The derive writes one line for each field, and `fields.rs` has
//! what those lines call.

pub mod fields;

use std::hash::Hash;

pub use ephemeron_derive::ViewModel;

use crate::{Gc, Mutation, Trace};

/// A plain struct that has an observable twin. Write `#[derive(ViewModel)]`.
///
/// The twin of `Task` is `TaskModel<'gc>`. Its fields have the same names and visibility:
///
/// | A field of type | Becomes | With `#[view_model(nested)]` |
/// |---|---|---|
/// | `T` | `Property<T>` | `Gc<TModel>` |
/// | `Vec<T>` | `ObservableList<T>` | `ObservableList<Gc<TModel>>` |
/// | `Option<T>` | `Property<Option<T>>` | `Property<Option<Gc<TModel>>>`, also for `Option<Box<T>>` |
///
/// | The twin's | Does |
/// |---|---|
/// | `from_value(mc, value)` | Allocates the twin of `value`. |
/// | `to_value(mc)` | Reads the value back. The running effect then depends on all of it. |
/// | `assign(mc, value)` | Makes it equal to `value` in one batch, and wakes only what differs. |
///
/// | Attribute | On | Effect |
/// |---|---|---|
/// | `#[view_model(key)]` | fields | `assign` keeps the twin of a row whose key remains, wherever it moves. Among rows with no key, or with equal keys, the unchanged ones at either end stay, and the rest are matched in order. |
/// | `#[view_model(leaf)]` | a field | Wraps its values in [`Leaf`](crate::Leaf), for a type that has no `Trace`. |
/// | `#[view_model(name = Twin)]` | the struct | Names the twin. |
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
///
/// #[derive(ViewModel)]
/// struct Contact { name: String, emails: Vec<String> }
///
/// Heap::new().mutate(|mc| {
///     let contact = ContactModel::from_value(mc, Contact { name: "Ada".into(), emails: vec![] });
///
///     // A dialog edits a copy. Cancel drops it, and OK assigns it.
///     let draft = ContactModel::from_value(mc, contact.to_value(mc));
///     draft.emails.push(mc, "ada@example.com".into());
///     assert!(contact.emails.is_empty());
///     contact.assign(mc, draft.to_value(mc));
///     assert_eq!(contact.emails.len(), 1);
/// });
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no observable twin",
    note = "add `#[derive(ViewModel)]` to it, or leave out `nested` to keep it whole in one property"
)]
pub trait ViewModel: Sized + 'static {
    /// The twin.
    type Model<'gc>: Trace<'gc>;
    /// The key fields, as a tuple.
    type Key: Clone + Eq + Hash;

    /// What the twin's `from_value` does.
    fn into_model<'gc>(self, mc: &Mutation<'gc>) -> Gc<'gc, Self::Model<'gc>>;

    /// What the twin's `to_value` does.
    fn from_model<'gc>(mc: &Mutation<'gc>, model: &Self::Model<'gc>) -> Self;

    /// What the twin's `assign` does.
    fn assign_to<'gc>(self, mc: &Mutation<'gc>, model: &Self::Model<'gc>);

    /// Whether `model` holds this value now.
    fn matches<'gc>(&self, mc: &Mutation<'gc>, model: &Self::Model<'gc>) -> bool;

    /// Its key.
    fn key(&self) -> Self::Key;

    /// The key that `model` has now.
    fn key_of<'gc>(mc: &Mutation<'gc>, model: &Self::Model<'gc>) -> Self::Key;
}

/// It lets a struct nest itself.
impl<T: ViewModel> ViewModel for Box<T> {
    type Model<'gc> = T::Model<'gc>;
    type Key = T::Key;

    fn into_model<'gc>(self, mc: &Mutation<'gc>) -> Gc<'gc, Self::Model<'gc>> {
        T::into_model(*self, mc)
    }

    fn from_model<'gc>(mc: &Mutation<'gc>, model: &Self::Model<'gc>) -> Self {
        Self::new(T::from_model(mc, model))
    }

    fn assign_to<'gc>(self, mc: &Mutation<'gc>, model: &Self::Model<'gc>) {
        T::assign_to(*self, mc, model);
    }

    fn matches<'gc>(&self, mc: &Mutation<'gc>, model: &Self::Model<'gc>) -> bool {
        T::matches(self, mc, model)
    }

    fn key(&self) -> Self::Key {
        T::key(self)
    }

    fn key_of<'gc>(mc: &Mutation<'gc>, model: &Self::Model<'gc>) -> Self::Key {
        T::key_of(mc, model)
    }
}
