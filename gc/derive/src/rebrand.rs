//! Generates the `Rebrand` impl.
//!
//! Each traced parameter `T` becomes `<T as Rebrand<'__new>>::At`, which takes over `T`'s bounds. A
//! second parameter tied to `T` would be simpler, but rustc cannot infer it under a `for<'gc>`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Lifetime, Type, WherePredicate, parse_quote};

use crate::subject::{Subject, is_relaxation};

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
        let sized = (!subject.may_be_unsized(param)).then(|| quote!(, At: ::core::marker::Sized));
        let predicates = &mut generics.make_where_clause().predicates;
        predicates.push(parse_quote!(#param: #krate::Rebrand<#new #sized>));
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
        if rename.changed && !is_relaxation(&bound) {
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
        let Subject { krate, traced, .. } = self.subject;
        let name = match ty {
            Type::Path(ty) if ty.qself.is_none() => ty.path.get_ident().cloned(),
            _ => None,
        };
        if let Some(param) = name.as_ref().filter(|name| traced.contains(name)) {
            let new = new_brand();
            *ty = parse_quote!(<#param as #krate::Rebrand<#new>>::At);
            self.changed = true;
            return;
        }
        if name.is_some_and(|name| name == "Self") {
            *ty = self.subject.ty.clone();
        }
        visit_mut::visit_type_mut(self, ty);
    }
}
