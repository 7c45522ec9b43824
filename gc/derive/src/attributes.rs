//! Parses `#[trace(..)]`.

use proc_macro2::TokenTree;
use syn::{Attribute, Error, Expr, Path, Result, parse_quote};

/// What `trace` does with a field.
#[derive(Clone, Copy)]
pub(crate) enum Treatment {
    Named,
    Flatten,
    Skip,
}

/// The options on the type.
pub(crate) struct Options {
    /// The path under which the generated code finds the traits.
    pub krate: Path,
    /// A variant of `internal::Role`. It is for the library's own types.
    pub role: Option<Expr>,
}

pub(crate) fn options(attributes: &[Attribute]) -> Result<Options> {
    let (mut path, mut role) = (None, None);
    for attribute in ours(attributes) {
        attribute.parse_nested_meta(|meta| {
            let (name, is_repeated) = if meta.path.is_ident("crate") {
                ("crate", path.replace(meta.value()?.call(Path::parse_mod_style)?).is_some())
            } else if meta.path.is_ident("role") {
                ("role", role.replace(meta.value()?.parse()?).is_some())
            } else {
                return Err(meta.error("expected `crate = path`; other options go on fields"));
            };
            if is_repeated { Err(meta.error(format!("`{name}` is given twice"))) } else { Ok(()) }
        })?;
    }
    Ok(Options { krate: path.unwrap_or_else(|| parse_quote!(::ephemeron)), role })
}

/// Whether the type is `#[repr(packed)]`, so that its fields cannot be borrowed.
pub(crate) fn is_packed(attributes: &[Attribute]) -> bool {
    let is_packed = |token| matches!(token, TokenTree::Ident(word) if word == "packed");
    attributes
        .iter()
        .filter_map(|attribute| attribute.meta.require_list().ok())
        .any(|list| list.path.is_ident("repr") && list.tokens.clone().into_iter().any(is_packed))
}

/// The treatment that a field asks for, if any.
pub(crate) fn treatment(attributes: &[Attribute]) -> Result<Option<Treatment>> {
    let mut treatment = None;
    for attribute in ours(attributes) {
        attribute.parse_nested_meta(|meta| {
            let chosen = if meta.path.is_ident("skip") {
                Treatment::Skip
            } else if meta.path.is_ident("flatten") {
                Treatment::Flatten
            } else {
                return Err(meta.error("expected `skip` or `flatten`"));
            };
            match treatment.replace(chosen) {
                Some(_) => Err(meta.error("a field takes only one of `skip` and `flatten`")),
                None => Ok(()),
            }
        })?;
    }
    Ok(treatment)
}

/// Variants take no options, and ignoring one would hide the mistake.
pub(crate) fn refuse_on_variant(attributes: &[Attribute]) -> Result<()> {
    match ours(attributes).next() {
        Some(found) => Err(Error::new_spanned(found, "put `#[trace]` on the variant's fields")),
        None => Ok(()),
    }
}

fn ours(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("trace"))
}
