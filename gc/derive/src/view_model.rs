//! The derive of a plain struct's observable twin.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    Attribute, Data, DataStruct, DeriveInput, Error, Fields, GenericArgument, Ident, PathArguments,
    Type, parse_quote,
};

/// A field of the plain struct, and what the twin makes of it.
struct Field<'a> {
    source: &'a syn::Field,
    name: &'a Ident,
    /// The type of its value, or of each of its values.
    item: &'a Type,
    is_key: bool,
    is_nested: bool,
    is_leaf: bool,
    /// The type in `ephemeron::reactive::__fields` that makes, reads and assigns it.
    kind: TokenStream,
    twin: TokenStream,
}

pub(crate) fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let Data::Struct(DataStruct { fields: Fields::Named(named), .. }) = &input.data else {
        let cure = "`ViewModel` needs a struct with named fields: for any other type, derive `Trace` \
                    and it is kept whole in one property";
        return Err(Error::new_spanned(&input.ident, cure));
    };
    if let Some(lifetime) = input.generics.lifetimes().next() {
        return Err(Error::new_spanned(
            lifetime,
            "a `ViewModel` must own its fields, and borrow none",
        ));
    }
    let fields = named.named.iter().map(Field::new).collect::<syn::Result<Vec<_>>>()?;
    if fields.is_empty() {
        return Err(Error::new_spanned(&input.ident, "a `ViewModel` needs a field to observe"));
    }
    let (plain, vis, twin) = (&input.ident, &input.vis, twin_name(input)?);

    let mut generics = input.generics.clone();
    generics.type_params_mut().for_each(|param| param.bounds.push(parse_quote!('static)));
    if generics.type_params().next().is_some() {
        let bounds = fields.iter().filter_map(|field| field.bound(plain));
        generics.make_where_clause().predicates.extend(bounds);
    }
    let mut branded = generics.clone();
    branded.params.insert(0, parse_quote!('gc));
    let (params, arguments, where_clause) = generics.split_for_impl();
    let (twin_params, twin_arguments, _) = branded.split_for_impl();
    let declared = &branded.params;

    let reactive = quote!(::ephemeron::reactive);
    let (gc, mc) = (quote!(::ephemeron::Gc), quote!(mc: &::ephemeron::Mutation<'gc>));
    let names = Vec::from_iter(fields.iter().map(|field| field.name));
    let declarations = fields.iter().map(Field::declaration);
    let [make, read, assign, holds] = ["make", "read", "assign", "holds"]
        .map(|name| Vec::from_iter(fields.iter().map(|it| it.method(name))));
    let keys = Vec::from_iter(fields.iter().filter(|field| field.is_key));
    let key_types = keys.iter().map(|field| &field.source.ty);
    let key_names = Vec::from_iter(keys.iter().map(|field| field.name));
    let read_keys = keys.iter().map(|field| field.method("read"));
    let doc = format!("The observable twin of [`{plain}`].");

    Ok(quote! {
        #[doc = #doc]
        #[derive(::ephemeron::Trace)]
        #vis struct #twin<#declared> #where_clause { #(#declarations,)* }

        #[automatically_derived]
        impl #params #reactive::ViewModel for #plain #arguments #where_clause {
            type Model<'gc> = #twin #twin_arguments;
            type Key = (#(#key_types,)*);

            fn into_model<'gc>(self, #mc) -> #gc<'gc, Self::Model<'gc>> {
                mc.alloc(#twin { #(#names: #make(mc, self.#names),)* })
            }

            fn from_model<'gc>(#mc, model: &Self::Model<'gc>) -> Self {
                Self { #(#names: #read(mc, &model.#names),)* }
            }

            fn assign_to<'gc>(self, #mc, model: &Self::Model<'gc>) {
                #reactive::__fields::assign_all(mc, |panics| {
                    #(panics.catch(|| #assign(mc, &model.#names, self.#names));)*
                });
            }

            fn matches<'gc>(&self, #mc, model: &Self::Model<'gc>) -> bool {
                #(#holds(mc, &model.#names, &self.#names))&&*
            }

            #[allow(clippy::unused_unit, reason = "a struct may have no key")]
            fn key(&self) -> Self::Key {
                (#(::core::clone::Clone::clone(&self.#key_names),)*)
            }

            #[allow(unused_variables, clippy::unused_unit, reason = "a struct may have no key")]
            fn key_of<'gc>(#mc, model: &Self::Model<'gc>) -> Self::Key {
                (#(#read_keys(mc, &model.#key_names),)*)
            }
        }

        #[allow(dead_code, reason = "a nested twin is reached through its parent's")]
        impl #twin_params #twin #twin_arguments #where_clause {
            /// Allocates the twin of `value`.
            #vis fn from_value(#mc, value: #plain #arguments) -> #gc<'gc, Self> {
                #reactive::ViewModel::into_model(value, mc)
            }

            /// The plain value, on all of which the running effect then depends.
            #vis fn to_value(&self, #mc) -> #plain #arguments {
                #reactive::ViewModel::from_model(mc, self)
            }

            /// Makes it equal to `value` in one batch, and wakes only what differs.
            #vis fn assign(&self, #mc, value: #plain #arguments) {
                #reactive::ViewModel::assign_to(value, mc, self);
            }
        }

        #[automatically_derived]
        impl #twin_params ::core::fmt::Debug for #twin #twin_arguments #where_clause {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.debug_struct(::core::stringify!(#twin)).finish_non_exhaustive()
            }
        }
    })
}

fn twin_name(input: &DeriveInput) -> syn::Result<Ident> {
    let mut name = format_ident!("{}Model", input.ident);
    for attribute in ours(&input.attrs) {
        attribute.parse_nested_meta(|meta| {
            if !meta.path.is_ident("name") {
                return Err(meta.error("on a struct, `view_model` takes `name = Twin`"));
            }
            name = meta.value()?.parse()?;
            Ok(())
        })?;
    }
    Ok(name)
}

fn ours(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("view_model"))
}

/// The `T` of a `ty` that is written as `Wrapper<T>`.
fn inside<'a>(wrapper: &str, ty: &'a Type) -> Option<&'a Type> {
    let path = match ty {
        Type::Group(group) => return inside(wrapper, &group.elem),
        Type::Path(path) => &path.path,
        _ => return None,
    };
    let last = path.segments.last().filter(|segment| segment.ident == wrapper)?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    match Vec::from_iter(&arguments.args)[..] {
        [GenericArgument::Type(item)] => Some(item),
        _ => None,
    }
}

impl<'a> Field<'a> {
    fn new(source: &'a syn::Field) -> syn::Result<Self> {
        let (mut is_key, mut is_nested, mut is_leaf) = (false, false, false);
        for attribute in ours(&source.attrs) {
            attribute.parse_nested_meta(|meta| {
                match meta.path.get_ident().map(Ident::to_string).as_deref() {
                    Some("key") => is_key = true,
                    Some("nested") if !is_leaf => is_nested = true,
                    Some("leaf") if !is_nested => is_leaf = true,
                    _ => return Err(meta.error("a field takes `key`, and `nested` or `leaf`")),
                }
                Ok(())
            })?;
        }
        let (list, option) = (inside("Vec", &source.ty), inside("Option", &source.ty));
        let (kind, item) = match (is_nested, is_leaf, list, option) {
            (true, _, Some(item), _) => ("NestedList", item),
            (true, _, _, Some(item)) => ("NestedOption", item),
            (true, ..) => ("Nested", &source.ty),
            (_, true, Some(item), _) => ("LeafValues", item),
            (_, true, ..) => ("LeafValue", &source.ty),
            (_, _, Some(item), _) => ("Values", item),
            _ => ("Value", &source.ty),
        };
        // Spelled out, the types read well in users' documentation and in errors.
        let span = source.ty.span();
        let held = match (is_nested, is_leaf) {
            (true, _) => quote_spanned! {span=>
                ::ephemeron::Gc<'gc, <#item as ::ephemeron::reactive::ViewModel>::Model<'gc>>
            },
            (_, true) => quote_spanned!(span=> ::ephemeron::Leaf<#item>),
            _ => quote!(#item),
        };
        let twin = match kind {
            "Nested" => held,
            "NestedOption" => {
                quote!(::ephemeron::reactive::Property<'gc, ::core::option::Option<#held>>)
            }
            _ if list.is_some() => quote_spanned!(span=> ::ephemeron::ObservableList<'gc, #held>),
            _ => quote_spanned!(span=> ::ephemeron::reactive::Property<'gc, #held>),
        };
        let kind = Ident::new(kind, span);
        let kind = quote_spanned!(span=> ::ephemeron::reactive::__fields::#kind<#item>);
        let name = source.ident.as_ref().expect("the fields are named");
        Ok(Self { source, name, item, is_key, is_nested, is_leaf, kind, twin })
    }

    fn declaration(&self) -> TokenStream {
        let Self { source: syn::Field { vis, attrs, .. }, name, twin, .. } = self;
        let docs = attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
        quote!(#(#docs)* #vis #name: #twin)
    }

    /// The function `name` of its kind. Errors and messages then point at the field.
    fn method(&self, name: &str) -> TokenStream {
        let (kind, span) = (&self.kind, self.source.ty.span());
        let name = Ident::new(name, span);
        quote_spanned!(span=> <#kind as ::ephemeron::reactive::__fields::Field<'gc>>::#name)
    }

    /// What a generic struct needs of the field's type. One that nests the struct itself needs nothing.
    fn bound(&self, plain: &Ident) -> Option<syn::WherePredicate> {
        let item = self.item;
        let compared = quote!(::core::clone::Clone + ::core::cmp::PartialEq);
        let key = self.is_key.then(|| quote!(+ ::core::cmp::Eq + ::core::hash::Hash));
        if self.is_nested {
            let is_recursive = quote!(#item).into_iter().any(|token| *plain == token.to_string());
            (!is_recursive).then(|| parse_quote!(#item: ::ephemeron::reactive::ViewModel))
        } else if self.is_leaf {
            Some(parse_quote!(#item: #compared #key))
        } else {
            Some(parse_quote!(#item: for<'any> ::ephemeron::Trace<'any> + #compared #key))
        }
    }
}
