//! The derives. Use them through the `ephemeron` crate.

mod attributes;
mod measure;
mod rebrand;
mod subject;
mod trace;
#[cfg(feature = "view-model")]
mod view_model;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, parse_macro_input};

use subject::Subject;

/// Lets a struct or enum be stored in the heap and rooted, by implementing `Trace` and `Rebrand`.
///
/// ```text
/// #[derive(Trace)]
/// struct Editor<'gc, T> {
///     document: Gc<'gc, T>,
///     #[trace(skip)]
///     file: std::fs::File,
/// }
/// ```
///
/// # Parameters
///
/// - The type may have one lifetime, of any name: its *brand*. Without one it fits in every heap.
/// - A type parameter bounded by `'static` or `Mode` is a *leaf*. It need not implement `Trace`, so
///   a field that holds one directly is marked `#[trace(skip)]`.
/// - A type parameter bounded by the brand, as in `T: ?Sized + 'gc`, need not implement `Trace`
///   either. Use that for one that appears only behind a `Gc`, or as an event's argument.
/// - Every other type parameter is *traced* and must implement `Trace`. In a `where` clause,
///   spell its associated types in full, as `<T as Iterator>::Item`.
///
/// A type with no brand and no traced parameter cannot hold a heap pointer, so its fields may be of
/// any type. In other types, each field implements `Trace` or is skipped.
///
/// # Attributes
///
/// | Attribute | On | Effect |
/// |---|---|---|
/// | `#[trace(skip)]` | a field | Does not trace the field, whose type must be `'static`. |
/// | `#[trace(flatten)]` | a field | Leaves the field's name out of leak reports, as is always done for a tuple struct or variant of one field. |
/// | `#[trace(crate = path)]` | the type | Finds the traits under `path` instead of `::ephemeron`. |
///
/// # Owned memory
///
/// The heap counts what the fields own towards its pacing: strings, boxes and the standard
/// containers, also in a skipped field or inside a `RefCell`, `Mutex` or other standard cell. For
/// what it cannot see into, such as a texture, use `Measured`.
///
/// On a shared heap, any thread may do that counting in a pause. A type that implements `Send` or
/// `Sync` by hand around an `Rc` that is also used outside scopes should keep it in a struct that
/// does not derive `Trace`, which is not looked into.
///
/// # `Drop`
///
/// A type with a brand or a traced parameter cannot implement `Drop`: dead objects are dropped in no
/// particular order, so its pointers may dangle by then. Fields are still dropped. Move the resource
/// and its `Drop` into a `'static` field, or use a finalizer.
#[proc_macro_derive(Trace, attributes(trace))]
pub fn derive_trace(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    expand(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Gives a plain struct its observable twin. The trait of the same name has the details.
#[cfg(feature = "view-model")]
#[proc_macro_derive(ViewModel, attributes(view_model))]
pub fn derive_view_model(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    view_model::expand(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}

fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let subject = Subject::new(input)?;
    let trace = trace::expand(&subject);
    let rebrand = rebrand::expand(&subject);
    // The impls repeat the type's parameters, and with them whatever lint it has allowed.
    let allowed = input.attrs.iter().filter(|attribute| attribute.path().is_ident("allow"));
    Ok(quote! {
        #(#allowed)*
        const _: () = { #trace #rebrand };
    })
}
