//! Generates the `Rebrand` impl.
//!
//! Each traced parameter `T` gets a twin, tied to it by `T: Rebrand<'__new, At = Twin>`. Unlike the
//! projection itself, a parameter can take over `T`'s bounds as written, `?Sized` and `T::Item` too.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Ident, Lifetime, Path, Type, WherePredicate, parse_quote};

use crate::subject::Subject;

pub(crate) fn expand(subject: &Subject<'_>) -> TokenStream {
    let Subject { krate, ty, traced, .. } = subject;
    let new = new_brand();
    let mut at = ty.clone();
    Rename { subject, changed: false }.visit_type_mut(&mut at);

    let mut generics = subject.generics.clone();
    generics.params.insert(0, parse_quote!(#new));
    let declared = generics.make_where_clause().predicates.clone();
    let carried = declared.iter().flat_map(|predicate| carry_over(predicate, subject));
    generics.make_where_clause().predicates.extend(carried);
    for param in traced {
        let twin = twin(param);
        generics.params.push(parse_quote!(#twin));
        let predicates = &mut generics.make_where_clause().predicates;
        predicates.push(parse_quote!(#param: #krate::Rebrand<#new, At = #twin>));
        predicates.push(parse_quote!(#twin: #new));
    }

    let (params, _, where_clause) = generics.split_for_impl();
    quote! {
        #[automatically_derived]
        impl #params #krate::Rebrand<#new> for #ty #where_clause {
            type At = #at;
        }
    }
}

fn new_brand() -> Lifetime {
    parse_quote!('__new)
}

fn twin(param: &Ident) -> Ident {
    format_ident!("__New{param}", span = Span::call_site())
}

/// What `predicate` demands of the rebranded type and does not already demand of the original.
fn carry_over(predicate: &WherePredicate, subject: &Subject<'_>) -> Option<WherePredicate> {
    let mut predicate = predicate.clone();
    let mut rename = Rename { subject, changed: false };
    let WherePredicate::Type(typed) = &mut predicate else {
        rename.visit_where_predicate_mut(&mut predicate);
        return rename.changed.then_some(predicate);
    };

    rename.visit_type_mut(&mut typed.bounded_ty);
    let type_changed = rename.changed;
    for mut bound in std::mem::take(&mut typed.bounds) {
        rename.changed = type_changed;
        rename.visit_type_param_bound_mut(&mut bound);
        if rename.changed {
            typed.bounds.push(bound);
        }
    }
    (!typed.bounds.is_empty()).then_some(predicate)
}

/// Replaces the brand and the traced parameters.
struct Rename<'a> {
    subject: &'a Subject<'a>,
    changed: bool,
}

impl VisitMut for Rename<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if self.subject.brand.as_ref() == Some(lifetime) {
            *lifetime = new_brand();
            self.changed = true;
        }
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        if matches!(ty, Type::Path(ty) if ty.path.is_ident("Self")) {
            *ty = self.subject.ty.clone();
        }
        visit_mut::visit_type_mut(self, ty);
    }

    fn visit_path_mut(&mut self, path: &mut Path) {
        if path.leading_colon.is_none()
            && let Some(first) = path.segments.first_mut()
            && self.subject.traced.contains(&first.ident)
        {
            first.ident = twin(&first.ident);
            self.changed = true;
        }
        visit_mut::visit_path_mut(self, path);
    }
}
