//! The derive for `frazil_pulsar::Described`. Use it from there.

use proc_macro2::TokenStream;
use quote::quote;
use serde_derive_internals::ast::{Container, Data, Field, Style, Variant};
use serde_derive_internals::attr::{self, TagType};
use serde_derive_internals::{Ctxt, Derive};
use syn::{Attribute, DeriveInput, Error, Expr, ExprLit, Lit, LitStr, parse_macro_input, parse_quote};

/// Derives the schema of a struct or an enum, under the names that serde gives it. The trait has the details.
#[proc_macro_derive(Described, attributes(pulsar, serde))]
pub fn derive_described(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    implement(&parse_macro_input!(input as DeriveInput)).unwrap_or_else(Error::into_compile_error).into()
}

fn implement(input: &DeriveInput) -> syn::Result<TokenStream> {
    let context = Ctxt::new();
    let container = Container::from_ast(&context, input, Derive::Deserialize);
    context.check()?;
    let container =
        container.ok_or_else(|| Error::new_spanned(&input.ident, "only a struct or an enum has a schema"))?;
    let description = describe(&container)?;

    let mut generics = input.generics.clone();
    generics.type_params_mut().for_each(|parameter| parameter.bounds.push(parse_quote!(::frazil_pulsar::Described)));
    let (name, (parameters, arguments, conditions)) = (&input.ident, generics.split_for_impl());
    Ok(quote! {
        impl #parameters ::frazil_pulsar::Described for #name #arguments #conditions {
            fn data_type() -> ::frazil_pulsar::DataType {
                ::frazil_pulsar::DataType::deferred(::std::any::type_name::<Self>(), || #description)
            }
        }
    })
}

fn describe(container: &Container) -> syn::Result<TokenStream> {
    let attrs = &container.attrs;
    let refuse = |reason| Err(Error::new_spanned(&container.ident, reason));
    let namespace: Option<LitStr> = own_attribute(&container.original.attrs, "namespace")?;
    let prefix = namespace.map_or(String::new(), |namespace| format!("{}.", namespace.value()));
    let name = format!("{prefix}{}", attrs.name().serialize_name());
    if let Some(stand_in) = attrs.type_into() {
        return Ok(quote!(<#stand_in as ::frazil_pulsar::Described>::data_type()));
    }
    if !matches!(attrs.tag(), TagType::External | TagType::None) {
        return refuse("a schema's union needs no tag; remove serde's `tag`");
    }
    match &container.data {
        Data::Struct(style, fields) if matches!(style, Style::Newtype) || attrs.transparent() => {
            let mut kept = fields.iter().filter(|field| !field.attrs.skip_serializing());
            kept.next().map_or_else(|| refuse("the struct has no field to stand for"), field_type)
        }
        Data::Struct(Style::Tuple, _) => refuse("a record's fields need names"),
        Data::Struct(_, fields) => record(&name, fields, attrs.default()),
        Data::Enum(variants)
            if variants
                .iter()
                .any(|variant| variant.attrs.skip_serializing() || variant.attrs.skip_deserializing()) =>
        {
            refuse("a schema cannot skip a variant")
        }
        Data::Enum(variants)
            if variants.iter().any(|variant| variant.attrs.other())
                && variants.iter().any(|variant| variant.attrs.aliases().len() > 1) =>
        {
            refuse("Avro has no aliases for symbols, so an old name would be read as the `other` variant")
        }
        Data::Enum(variants) if variants.iter().all(|variant| matches!(variant.style, Style::Unit)) => {
            Ok(enumeration(&name, variants))
        }
        Data::Enum(variants) if variants.len() < 2 => refuse("a union needs two variants or more"),
        Data::Enum(variants) => {
            let members = variants.iter().map(|variant| member(&prefix, variant)).collect::<syn::Result<Vec<_>>>()?;
            Ok(quote!(::frazil_pulsar::DataType::derived_union(::std::vec![#(#members),*])))
        }
    }
}

fn enumeration(name: &str, variants: &[Variant]) -> TokenStream {
    let symbol = |variant: &Variant| variant.attrs.name().serialize_name().to_owned();
    let symbols = variants.iter().map(symbol);
    let is_numbered = variants.iter().any(|variant| variant.original.discriminant.is_some());
    let numbered = variants.iter().filter(|_| is_numbered).map(|variant| &variant.ident);
    let default = match variants.iter().find(|variant| variant.attrs.other()).map(symbol) {
        Some(symbol) => quote!(::std::option::Option::Some(#symbol)),
        None => quote!(::std::option::Option::None),
    };
    quote!(::frazil_pulsar::DataType::derived_enum(#name, &[#(#symbols),*], &[#(Self::#numbered as i64),*], #default))
}

fn member(prefix: &str, variant: &Variant) -> syn::Result<TokenStream> {
    match (variant.style, &variant.fields[..]) {
        (Style::Newtype, [only]) => field_type(only),
        (Style::Struct, fields) => {
            record(&format!("{prefix}{}", variant.attrs.name().serialize_name()), fields, &attr::Default::None)
        }
        _ => Err(Error::new_spanned(
            &variant.ident,
            "in a union, a variant needs named fields or one unnamed field; write `Name {}` for one without data",
        )),
    }
}

fn record(name: &str, fields: &[Field], record_default: &attr::Default) -> syn::Result<TokenStream> {
    let kept = fields.iter().filter(|field| !field.attrs.skip_serializing());
    let fields = kept.map(|field| record_field(field, record_default)).collect::<syn::Result<Vec<_>>>()?;
    Ok(quote!(::frazil_pulsar::DataType::from(::frazil_pulsar::SchemaBuilder::record(#name) #(#fields)*)))
}

fn record_field(field: &Field, record_default: &attr::Default) -> syn::Result<TokenStream> {
    let (attrs, rust_type, member) = (&field.attrs, field.ty, &field.member);
    let (name, ty) = (attrs.name().serialize_name(), field_type(field)?);
    if attrs.flatten() || name != attrs.name().deserialize_name() {
        return Err(Error::new_spanned(field.original, "a schema's field has one name, and cannot be flattened"));
    }
    let default = match (attrs.default(), record_default) {
        // Its default would not go through that function.
        _ if attrs.serialize_with().is_some() => None,
        (attr::Default::Default, _) => Some(quote!(<#rust_type as ::std::default::Default>::default())),
        (attr::Default::Path(path), _) => Some(quote!(#path())),
        (_, attr::Default::Default) => Some(quote!(<Self as ::std::default::Default>::default().#member)),
        (_, attr::Default::Path(path)) => Some(quote!(#path().#member)),
        (attr::Default::None, attr::Default::None) => None,
    };
    let (default, doc) = (default.into_iter(), doc_comment(&field.original.attrs).into_iter());
    let aliases = attrs.aliases().iter().filter(|alias| *alias != name);
    Ok(quote!(.field(#name, #ty) #(.default_from(&#default))* #(.doc(#doc))* #(.alias(#aliases))*))
}

fn field_type(field: &Field) -> syn::Result<TokenStream> {
    let rust_type = field.ty;
    Ok(match own_attribute::<Expr>(&field.original.attrs, "data_type")? {
        Some(given) => quote!(::frazil_pulsar::DataType::from(#given)),
        None => quote!(<#rust_type as ::frazil_pulsar::Described>::data_type()),
    })
}

/// The value in `#[pulsar(key = ...)]`, where only that one key is allowed.
fn own_attribute<T: syn::parse::Parse>(attributes: &[Attribute], key: &str) -> syn::Result<Option<T>> {
    let mut found = None;
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("pulsar")) {
        attribute.parse_nested_meta(|meta| {
            if !meta.path.is_ident(key) {
                return Err(meta.error(format_args!("only `{key} = ...` can stand here")));
            }
            meta.value()?.parse().map(|value| found = Some(value))
        })?;
    }
    Ok(found)
}

fn doc_comment(attributes: &[Attribute]) -> Option<String> {
    let line = |attribute: &Attribute| match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) if attribute.path().is_ident("doc") => {
            Some(text.value().trim().to_owned())
        }
        _ => None,
    };
    Some(attributes.iter().filter_map(line).collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
}
