//! The types of fields, and the Avro schema that they make.

use std::collections::HashMap;
use std::sync::Arc;

use frazil_codec::default_text;
use frazil_schema::avro::{self, Payload};
use frazil_schema::pulsar::primitive_type;
use frazil_schema::{Decimal, Enum, Field, MAX_NESTING, Record, RecordId, Schema, TimeUnit, Type};
use frazil_schema::{differ_in_avro, differ_in_json, first_clash};

use super::SchemaBuilder;
use super::builder::FieldDraft;
use crate::{Error, ErrorKind, SchemaType, Value};

/// The type of a field. A primitive [`SchemaType`] and a [`SchemaBuilder`] convert into one.
///
/// As in Java's builder, a field of `Date` is a day, one of `Time` a time of day, and one of `Timestamp` an instant;
/// the last two in milliseconds. `Instant`, `LocalTime` and `LocalDateTime` are in microseconds.
#[derive(Debug, Clone)]
pub struct DataType(Kind);

#[derive(Debug, Clone)]
enum Kind {
    Primitive(SchemaType),
    Scalar(Type),
    List(Box<DataType>),
    Map(Box<DataType>),
    Union(Vec<DataType>),
    /// A Rust enum's, which must stay one for each variant.
    Variants(Vec<DataType>),
    Record(SchemaBuilder),
    /// A Rust type by its full name. It is described only when it is needed, since it may hold itself.
    Deferred(&'static str, fn() -> DataType),
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Conventions {
    pub always_allow_null: bool,
    pub millisecond_times: bool,
}

impl DataType {
    /// A list.
    pub fn list(element: impl Into<DataType>) -> Self {
        Self(Kind::List(Box::new(element.into())))
    }

    /// A map with text for keys.
    pub fn map(value: impl Into<DataType>) -> Self {
        Self(Kind::Map(Box::new(value.into())))
    }

    /// The type, or null.
    pub fn optional(present: impl Into<DataType>) -> Self {
        Self::union([Self::null(), present.into()])
    }

    /// Any one of several types.
    pub fn union(members: impl IntoIterator<Item = DataType>) -> Self {
        Self(Kind::Union(members.into_iter().collect()))
    }

    /// One of some symbols.
    pub fn enumeration(name: impl Into<String>, symbols: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Kind::Scalar(Type::Enum(Arc::new(Enum::new(name.into(), symbols.into_iter().map(Into::into))))))
    }

    /// An exact number with `precision` digits, of which `scale` are after the point. Its values are text or
    /// [`Value::Decimal`].
    pub fn decimal(precision: u32, scale: u32) -> Self {
        Self(Kind::Scalar(Type::Decimal(Decimal { precision, scale, fixed_size: None })))
    }

    /// A UUID.
    pub fn uuid() -> Self {
        Self(Kind::Scalar(Type::Uuid { binary: false }))
    }

    /// Exactly `size` bytes.
    pub fn fixed(name: &str, size: usize) -> Self {
        Self(Kind::Scalar(Type::Fixed { name: name.into(), size }))
    }

    pub(super) fn null() -> Self {
        Self(Kind::Scalar(Type::Null))
    }

    #[doc(hidden)]
    pub fn deferred(rust_name: &'static str, describe: fn() -> DataType) -> Self {
        Self(Kind::Deferred(rust_name, describe))
    }

    #[doc(hidden)]
    pub fn derived_union(variants: Vec<DataType>) -> Self {
        Self(Kind::Variants(variants))
    }

    #[doc(hidden)]
    pub fn derived_enum(name: &str, symbols: &[&str], values: &[i64], default: Option<&str>) -> Self {
        let mut declared = Enum::new(name.to_owned(), symbols.iter().map(|symbol| symbol.to_string()));
        (declared.values, declared.default) = (values.to_vec(), default.map(str::to_owned));
        Self(Kind::Scalar(Type::Enum(Arc::new(declared))))
    }

    pub(super) fn to_avro(&self, kind: SchemaType, conventions: Conventions) -> Result<String, Error> {
        let mut lowering =
            Lowering { schema: Schema::of(Type::Null), conventions, described: HashMap::new(), defaults: vec![] };
        lowering.schema.root = lowering.lower(self, None, 0)?;
        let Lowering { mut schema, defaults, .. } = lowering;
        // Only now, because a default may be of a record that was still open when its field was reached.
        for (id, index, value) in defaults {
            let field = &schema.record(id).fields[index];
            let text = default_text(&schema, &field.ty, &value)
                .map_err(|fault| mistake(format_args!("the default does not fit: {fault}")).in_field(&field.name))?;
            schema.record_mut(id).fields[index].default = Some(text);
        }
        if kind == SchemaType::Json {
            check_json_unions(&schema, &schema.root)?;
            for field in schema.records().iter().flat_map(|record| &record.fields) {
                check_json_unions(&schema, &field.ty).map_err(|error| error.in_field(&field.name))?;
            }
        }
        let text = avro::print(&schema)?;
        avro::parse(text.as_bytes(), Payload::Avro)?;
        Ok(text)
    }
}

impl From<SchemaType> for DataType {
    fn from(kind: SchemaType) -> Self {
        Self(Kind::Primitive(kind))
    }
}

impl From<SchemaBuilder> for DataType {
    fn from(record: SchemaBuilder) -> Self {
        Self(Kind::Record(record))
    }
}

fn mistake(reason: impl std::fmt::Display) -> Error {
    ErrorKind::Schema.because(reason)
}

/// JSON does not say which member a value is, so one that looks like another would come back as that.
fn check_json_unions(schema: &Schema, ty: &Type) -> Result<(), Error> {
    match ty {
        Type::List(inner) | Type::Map { value: inner, .. } => check_json_unions(schema, inner),
        Type::Union(members) => match first_clash(schema, members, differ_in_json) {
            Some((first, second)) => {
                let [first, second] = [first, second].map(|index| schema.type_name(&members[index]));
                Err(mistake(format_args!("{first} and {second} cannot be told apart in JSON; Avro can hold both")))
            }
            None => members.iter().try_for_each(|member| check_json_unions(schema, member)),
        },
        _ => Ok(()),
    }
}

struct Lowering {
    schema: Schema,
    conventions: Conventions,
    described: HashMap<&'static str, Type>,
    defaults: Vec<(RecordId, usize, Value)>,
}

impl Lowering {
    /// `rust_name` is that of the Rust type that `ty` describes, if it does.
    fn lower(&mut self, ty: &DataType, rust_name: Option<&'static str>, depth: usize) -> Result<Type, Error> {
        if depth > 2 * MAX_NESTING {
            return Err(mistake(format_args!("the type nests deeper than the limit of {MAX_NESTING} levels")));
        }
        Ok(match &ty.0 {
            Kind::Primitive(kind) => self.primitive(*kind)?,
            Kind::Scalar(Type::Decimal(Decimal { precision, scale, .. })) if *precision == 0 || scale > precision => {
                return Err(mistake(format_args!("there is no decimal({precision},{scale})")));
            }
            Kind::Scalar(ty) => ty.clone(),
            Kind::List(element) => Type::List(Box::new(self.lower(element, None, depth + 1)?)),
            Kind::Map(value) => Type::map_of(self.lower(value, None, depth + 1)?),
            Kind::Union(members) => self.union(members, depth + 1)?,
            Kind::Variants(variants) => match self.union(variants, depth + 1)? {
                Type::Union(members) if members.len() == variants.len() && !members.iter().any(Type::is_nullable) => {
                    Type::Union(members)
                }
                _ => {
                    return Err(mistake("a variant cannot hold an Option, () or another union; give it a named field"));
                }
            },
            Kind::Record(record) => self.record(record, rust_name, depth + 1)?,
            Kind::Deferred(name, _) if self.described.contains_key(name) => self.described[name].clone(),
            Kind::Deferred(name, describe) => {
                let ty = self.lower(&describe(), Some(name), depth + 1)?;
                self.described.insert(name, ty.clone());
                ty
            }
        })
    }

    fn primitive(&self, kind: SchemaType) -> Result<Type, Error> {
        let unit = if self.conventions.millisecond_times { TimeUnit::Millis } else { TimeUnit::Micros };
        Ok(match kind {
            SchemaType::Date => Type::Date,
            SchemaType::Time => Type::Time(TimeUnit::Millis),
            SchemaType::LocalTime => Type::Time(unit),
            SchemaType::Instant => Type::Timestamp { unit, zoned: true },
            SchemaType::LocalDateTime => Type::Timestamp { unit, zoned: false },
            _ => primitive_type(kind).ok_or_else(|| mistake(format_args!("{kind} cannot be the type of a field")))?,
        })
    }

    fn union(&mut self, members: &[DataType], depth: usize) -> Result<Type, Error> {
        let mut flat = Vec::<Type>::new();
        for member in members {
            let parts = match self.lower(member, None, depth)? {
                Type::Union(inner) => inner,
                ty => vec![ty],
            };
            for ty in parts {
                match flat.iter().any(|earlier| !differ_in_avro(&self.schema, earlier, &ty)) {
                    false => flat.push(ty),
                    true if ty.is_nullable() => {}
                    true => {
                        let name = self.schema.type_name(&ty);
                        return Err(mistake(format_args!(
                            "a union cannot have two members that Avro writes as {name}"
                        )));
                    }
                }
            }
        }
        Ok(Type::Union(flat))
    }

    fn record(&mut self, draft: &SchemaBuilder, rust_name: Option<&'static str>, depth: usize) -> Result<Type, Error> {
        draft.mistake.clone().map_or(Ok(()), Err)?;
        let id =
            self.schema.add_record(Record { aliases: draft.aliases.clone(), ..Record::new(&draft.name, Vec::new()) });
        self.described.extend(rust_name.map(|name| (name, Type::Record(id))));
        for (index, field) in draft.fields.iter().enumerate() {
            let (lowered, default) = self.field(field, depth).map_err(|error| error.in_field(&field.name))?;
            self.defaults.extend(default.map(|default| (id, index, default)));
            self.schema.record_mut(id).fields.push(lowered);
        }
        Ok(Type::Record(id))
    }

    fn field(&mut self, draft: &FieldDraft, depth: usize) -> Result<(Field, Option<Value>), Error> {
        let mut ty = self.lower(&draft.ty, None, depth)?;
        let is_java_primitive = matches!(
            ty,
            Type::Boolean | Type::Byte | Type::Short | Type::Int | Type::Long | Type::Float | Type::Double
        );
        if self.conventions.always_allow_null && !is_java_primitive {
            ty = ty.or_null();
        }
        let default = draft.default.clone().or(ty.is_nullable().then_some(Value::Null));
        // Avro takes a union's default to be of its first member.
        if let (Type::Union(members), Some(default)) = (&mut ty, &default) {
            members.sort_by_key(|member| member.is_nullable() != default.is_null());
        }
        Ok((Field { doc: draft.doc.clone(), aliases: draft.aliases.clone(), ..Field::new(&draft.name, ty) }, default))
    }
}
