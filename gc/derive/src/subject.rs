//! Checks the input type and reduces it to what the impls need.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{
    Data, DeriveInput, Error, Expr, Fields, Generics, Ident, Lifetime, Member, Path, Result,
    TraitBound, TraitBoundModifier, Type, TypeParamBound, WherePredicate, ext::IdentExt,
    parse_quote,
};

use crate::attributes::{self, Options, Treatment};

/// The type that the derive is applied to.
pub(crate) struct Subject<'a> {
    pub krate: Path,
    pub role: Option<Expr>,
    pub name: &'a Ident,
    pub is_packed: bool,
    /// The type applied to its own parameters.
    pub ty: Type,
    pub brand: Option<Lifetime>,
    /// The declared parameters, with every type's bounds in the where clause. Leaves are `'static`.
    pub generics: Generics,
    /// The type parameters that may hold heap pointers.
    pub traced: Vec<Ident>,
    /// A struct has one.
    pub variants: Vec<Variant<'a>>,
}

pub(crate) struct Variant<'a> {
    pub path: TokenStream,
    pub fields: Vec<Field<'a>>,
}

pub(crate) struct Field<'a> {
    pub member: Member,
    pub ty: &'a Type,
    pub treatment: Treatment,
}

impl Field<'_> {
    /// What reports call it.
    pub fn name(&self) -> String {
        match &self.member {
            Member::Named(name) => name.unraw().to_string(),
            Member::Unnamed(position) => position.index.to_string(),
        }
    }
}

impl<'a> Subject<'a> {
    pub fn new(input: &'a DeriveInput) -> Result<Self> {
        let mut generics = with_bounds_in_where_clause(&input.generics);
        let (leaves, traced): (Vec<_>, Vec<_>) = generics
            .type_params()
            .map(|param| param.ident.clone())
            .partition(|param| is_leaf(param, &generics));
        // Any trait can be called `Mode`, so the name alone proves nothing.
        for leaf in leaves {
            generics.make_where_clause().predicates.push(parse_quote!(#leaf: 'static));
        }

        let name = &input.ident;
        let (_, arguments, _) = input.generics.split_for_impl();
        let Options { krate, role } = attributes::options(&input.attrs)?;
        Ok(Self {
            krate,
            role,
            name,
            is_packed: attributes::is_packed(&input.attrs),
            ty: parse_quote!(#name #arguments),
            brand: brand(&input.generics)?,
            generics,
            traced,
            variants: variants(&input.data)?,
        })
    }

    /// The traced parameters that must implement `Trace`: all but those bounded by the brand.
    pub fn stored(&self) -> impl Iterator<Item = &Ident> {
        let is_brand = |bound: &TypeParamBound| matches!(bound, TypeParamBound::Lifetime(found) if Some(found) == self.brand.as_ref());
        self.traced.iter().filter(move |param| !has_bound(param, &self.generics, is_brand))
    }

    pub fn may_be_unsized(&self, param: &Ident) -> bool {
        has_bound(param, &self.generics, is_relaxation)
    }

    /// Whether the type is `'static` whatever its arguments, and so holds no heap pointer.
    pub fn is_static(&self) -> bool {
        self.brand.is_none() && self.traced.is_empty()
    }
}

/// Whether `bound` is `?Sized`.
pub(crate) fn is_relaxation(bound: &TypeParamBound) -> bool {
    matches!(
        bound,
        TypeParamBound::Trait(TraitBound { modifier: TraitBoundModifier::Maybe(_), .. })
    )
}

fn brand(generics: &Generics) -> Result<Option<Lifetime>> {
    let mut lifetimes = generics.lifetimes().map(|param| &param.lifetime);
    match (lifetimes.next(), lifetimes.next()) {
        (_, Some(second)) => Err(Error::new_spanned(
            second,
            "`Trace` allows one lifetime, the heap's brand: an object cannot borrow anything else",
        )),
        (first, None) => Ok(first.cloned()),
    }
}

fn with_bounds_in_where_clause(declared: &Generics) -> Generics {
    let mut generics = declared.clone();
    let mut moved = Vec::<WherePredicate>::new();
    for param in generics.type_params_mut().filter(|param| !param.bounds.is_empty()) {
        let bounds = std::mem::take(&mut param.bounds);
        let name = &param.ident;
        moved.push(parse_quote!(#name: #bounds));
    }
    generics.make_where_clause().predicates.extend(moved);
    generics
}

fn is_leaf(param: &Ident, generics: &Generics) -> bool {
    has_bound(param, generics, |bound| match bound {
        TypeParamBound::Lifetime(lifetime) => lifetime.ident == "static",
        TypeParamBound::Trait(bound) => {
            bound.path.segments.last().is_some_and(|segment| segment.ident == "Mode")
        }
        _ => false,
    })
}

fn has_bound(param: &Ident, generics: &Generics, wanted: impl Fn(&TypeParamBound) -> bool) -> bool {
    let is_param = |ty: &Type| matches!(ty, Type::Path(ty) if ty.path.is_ident(param));
    generics.where_clause.iter().flat_map(|clause| &clause.predicates).any(|predicate| {
        matches!(predicate, WherePredicate::Type(predicate)
            if is_param(&predicate.bounded_ty) && predicate.bounds.iter().any(&wanted))
    })
}

fn variants(data: &Data) -> Result<Vec<Variant<'_>>> {
    match data {
        Data::Struct(data) => {
            Ok(vec![Variant { path: quote!(Self), fields: fields(&data.fields)? }])
        }
        Data::Enum(data) => data
            .variants
            .iter()
            .map(|variant| {
                attributes::refuse_on_variant(&variant.attrs)?;
                let name = &variant.ident;
                Ok(Variant { path: quote!(Self::#name), fields: fields(&variant.fields)? })
            })
            .collect(),
        Data::Union(data) => Err(Error::new_spanned(
            data.union_token,
            "`Trace` cannot tell which field of a union is in use: use an enum, or wrap it in `Leaf`",
        )),
    }
}

fn fields(fields: &Fields) -> Result<Vec<Field<'_>>> {
    let default = match fields {
        Fields::Unnamed(_) if fields.len() == 1 => Treatment::Flatten,
        _ => Treatment::Named,
    };
    std::iter::zip(fields, fields.members())
        .map(|(field, member)| {
            let treatment = attributes::treatment(&field.attrs)?.unwrap_or(default);
            Ok(Field { member, ty: &field.ty, treatment })
        })
        .collect()
}
