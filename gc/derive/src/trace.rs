//! Generates the `Trace` impl and the ban on `Drop` that makes it sound.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Ident, Lifetime, Member, Path, ext::IdentExt, parse_quote, spanned::Spanned};

use crate::attributes::Treatment;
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

    let (body, drop_ban) = if subject.is_static() {
        Default::default()
    } else {
        let arms = variants.iter().map(|variant| arm(variant, krate, &gc));
        (quote!(match *self { #(#arms)* }), drop_ban(subject))
    };

    // SAFETY: I2. Each field is traced under this brand or is `'static`, and only a `'static` type
    // can have a `Drop` of its own.
    quote! {
        #[automatically_derived]
        unsafe impl #params #krate::Trace<#gc> for #ty #where_clause {
            const NEEDS_TRACE: ::core::primitive::bool = #needs_trace;

            #[inline]
            fn trace<__Tracer: #krate::Tracer<#gc>>(&self, __tracer: &mut __Tracer) {
                #body
            }
        }
        #drop_ban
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
        Treatment::Named => {
            let name = match &field.member {
                Member::Named(name) => name.unraw().to_string(),
                Member::Unnamed(position) => position.index.to_string(),
            };
            quote_spanned!(span=> <_ as #krate::Trace<#gc>>::__trace_as(#value, #name, #tracer);)
        }
        Treatment::Flatten => {
            quote_spanned!(span=> <_ as #krate::Trace<#gc>>::trace(#value, #tracer);)
        }
        Treatment::Skip => quote_spanned! {span=> {
            fn skipped_field_must_be_static<T: ?::core::marker::Sized + 'static>(_: &T) {}
            skipped_field_must_be_static(#value);
        }},
    }
}

/// Puts errors on the field's type, while lints still see generated code.
fn blame(field: &Field<'_>) -> Span {
    Span::call_site().located_at(field.ty.span())
}

/// Two impls that overlap exactly if the type implements `Drop`. The error quotes the trait's name.
fn drop_ban(Subject { ty, generics, .. }: &Subject<'_>) -> TokenStream {
    let (params, _, where_clause) = generics.split_for_impl();
    let ban = quote!(DropCouldFollowAFreedPointerSoMoveItToAStaticField);
    quote! {
        const _: () = {
            trait #ban {}
            impl<T: ::core::ops::Drop + ?::core::marker::Sized> #ban for T {}
            impl #params #ban for #ty #where_clause {}
        };
    }
}
