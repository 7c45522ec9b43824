//! Generates the `Trace` impl and the ban on `Drop` that makes it sound.
//!
//! Any name in the output may be shadowed by the user's. So the output declares no item, and all that
//! soundness rests on goes through the one trait that is being implemented: if that is an impostor,
//! nothing has been promised to the collector.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Ident, Lifetime, Path, Type, parse_quote, spanned::Spanned};

use crate::attributes::Treatment;
use crate::measure;
use crate::subject::{Field, Subject, Variant};

pub(crate) fn expand(subject: &Subject<'_>) -> TokenStream {
    let Subject { krate, ty, brand, variants, .. } = subject;
    let gc = brand.clone().unwrap_or_else(|| parse_quote!('__gc));

    let mut generics = subject.generics.clone();
    if brand.is_none() {
        generics.params.insert(0, parse_quote!(#gc));
    }
    // Bounds and `NEEDS_TRACE` come from the parameters: a recursive type's fields form a cycle.
    let traced: Vec<_> = subject.stored().collect();
    for param in &traced {
        generics.make_where_clause().predicates.push(parse_quote!(#param: #krate::Trace<#gc>));
    }
    let (params, _, where_clause) = generics.split_for_impl();
    let branded = brand.is_some();
    let needs_trace = quote!(#branded #(|| <#traced as #krate::Trace<#gc>>::NEEDS_TRACE)*);

    // A `'static` type has no pointers, but one with a role may have fields that speak to reports.
    let body = (!subject.is_static() || subject.role.is_some()).then(|| {
        let drop_ban = (!subject.is_static()).then(|| drop_ban(subject, &gc));
        let arms = variants.iter().map(|variant| arm(variant, krate, &gc));
        quote!(#drop_ban match *self { #(#arms)* })
    });
    let role = subject.role.iter();
    let measure = measure::expand(subject);

    // SAFETY: I2. Each field is traced under this brand or is `'static`, and only a `'static` type
    // can have a `Drop` of its own.
    quote! {
        #[automatically_derived]
        unsafe impl #params #krate::Trace<#gc> for #ty #where_clause {
            const NEEDS_TRACE: ::core::primitive::bool = #needs_trace;
            #[doc(hidden)]
            const __IS_BUILT_IN: ::core::primitive::bool = true;
            #(
                #[doc(hidden)]
                const __ROLE: ::ephemeron_gc::internal::Role = ::ephemeron_gc::internal::Role::#role;
            )*

            #[inline]
            fn trace<__Tracer: #krate::Tracer<#gc>>(&self, __tracer: &mut __Tracer) {
                #body
            }

            #measure
        }
    }
}

fn arm(Variant { path, fields }: &Variant<'_>, krate: &Path, gc: &Lifetime) -> TokenStream {
    let members = fields.iter().map(|field| &field.member);
    let bindings: Vec<_> = (0..fields.len())
        .map(|index| format_ident!("__field{index}", span = blame(&fields[index])))
        .collect();
    let visits = fields.iter().zip(&bindings).map(|(field, value)| visit(field, value, krate, gc));
    // No `..`, so a field added by a later macro is an error. `ref` cannot name a constant.
    quote!(#path { #(#members: ref #bindings),* } => { #(#visits)* })
}

fn visit(field: &Field<'_>, value: &Ident, krate: &Path, gc: &Lifetime) -> TokenStream {
    let tracer = quote!(__tracer);
    let span = blame(field);
    match field.treatment {
        Treatment::Named if may_be_opaque_cell(field.ty) => {
            let name = field.name();
            quote_spanned! {span=>
                <Self as #krate::Trace<#gc>>::__trace_or_skip(#value, #name, #tracer, |__probe| {
                    __probe.__treatment()
                });
            }
        }
        Treatment::Named => {
            let name = field.name();
            quote_spanned!(span=> <_ as #krate::Trace<#gc>>::__trace_as(#value, #name, #tracer);)
        }
        Treatment::Flatten => {
            quote_spanned!(span=> <_ as #krate::Trace<#gc>>::__trace_flattened(#value, #tracer);)
        }
        Treatment::Skip => quote_spanned! {span=>
            <Self as #krate::Trace<#gc>>::__skipped_field_must_be_static(#value);
        },
    }
}

/// Whether `ty` could hold a cell of a foreign type, and could be `'static`. A wrong answer costs
/// only compile time, or a compile error.
fn may_be_opaque_cell(ty: &Type) -> bool {
    !measure::is_whole(ty) && !has_lifetime(ty.to_token_stream())
}

fn has_lifetime(tokens: TokenStream) -> bool {
    let mut tokens = tokens.into_iter();
    while let Some(token) = tokens.next() {
        let found = match token {
            TokenTree::Group(group) => has_lifetime(group.stream()),
            TokenTree::Punct(tick) if tick.as_char() == '\'' => {
                !matches!(tokens.next(), Some(TokenTree::Ident(name)) if name == "static")
            }
            _ => false,
        };
        if found {
            return true;
        }
    }
    false
}

/// Puts errors on the field's type, while lints still see generated code.
fn blame(field: &Field<'_>) -> Span {
    Span::call_site().located_at(field.ty.span())
}

/// A statement that fails to compile exactly if the type implements `Drop`.
fn drop_ban(Subject { krate, name, .. }: &Subject<'_>, gc: &Lifetime) -> TokenStream {
    quote_spanned! {Span::call_site().located_at(name.span())=>
        <Self as #krate::Trace<#gc>>::__refuse_drop(|__probe| __probe.__verdict());
    }
}
