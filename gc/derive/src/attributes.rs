//! Parses `#[trace(..)]`.

use syn::{Attribute, Error, Path, Result, parse_quote};

/// What `trace` does with a field.
#[derive(Clone, Copy)]
pub(crate) enum Treatment {
    Named,
    Flatten,
    Skip,
}

/// The path under which the generated code finds the traits.
pub(crate) fn crate_path(attributes: &[Attribute]) -> Result<Path> {
    let mut path = None;
    for attribute in ours(attributes) {
        attribute.parse_nested_meta(|meta| {
            if !meta.path.is_ident("crate") {
                return Err(meta.error("expected `crate = path`; other options go on fields"));
            }
            match path.replace(meta.value()?.call(Path::parse_mod_style)?) {
                Some(_) => Err(meta.error("`crate` is given twice")),
                None => Ok(()),
            }
        })?;
    }
    Ok(path.unwrap_or_else(|| parse_quote!(::ephemeron)))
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
