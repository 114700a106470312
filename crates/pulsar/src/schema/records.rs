//! Schemas for records: serde's types, and generic ones.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;

use frazil_codec::{Format, Origin, Resolver, Scratch, from_value};
use frazil_schema::Type;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::data_type::Conventions;
use super::{DataType, Described, Read, Schema, Write, check_kind, format_of, kind_of, payload_of};
use crate::{Error, ErrorKind, GenericRecord, SchemaInfo, SchemaType, Value};

/// Where the schema for `T` comes from, with options and properties.
#[derive(Debug)]
#[must_use]
pub struct SchemaDefinition<T> {
    source: Source,
    conventions: Conventions,
    properties: BTreeMap<String, String>,
    of: PhantomData<fn() -> T>,
}

#[derive(Debug)]
enum Source {
    Type(DataType),
    Text(String),
}

impl<T> SchemaDefinition<T> {
    /// The schema is derived from `T`.
    pub fn of_type() -> Self
    where
        T: Described,
    {
        Self::new(Source::Type(T::data_type()))
    }

    /// The schema is this Avro text. `T` is matched to it by the names of its fields. An enum's variant is a union's
    /// member of the same name, or else the one in the same place.
    pub fn from_text(avro_schema: impl Into<String>) -> Self {
        Self::new(Source::Text(avro_schema.into()))
    }

    fn new(source: Source) -> Self {
        Self { source, conventions: Conventions::default(), properties: BTreeMap::new(), of: PhantomData }
    }

    /// Makes every field nullable that is not a number or a boolean, as Java does by default. Use it to share a topic
    /// with a Java class. A null then fails to decode into a field that is not an `Option`. Default: false.
    pub fn always_allow_null(mut self, enabled: bool) -> Self {
        self.conventions.always_allow_null = enabled;
        self
    }

    /// Keeps chrono's times in milliseconds and not microseconds, as Java does with this option. Default: false.
    pub fn jsr310_conversion(mut self, enabled: bool) -> Self {
        self.conventions.millisecond_times = enabled;
        self
    }

    /// Adds a property to the schema.
    pub fn property(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.insert(name.into(), value.into());
        self
    }

    fn into_info(self, kind: SchemaType) -> Result<SchemaInfo, Error> {
        let text = match self.source {
            Source::Type(ty) => ty.to_avro(kind, self.conventions)?,
            Source::Text(text) => text,
        };
        let mut info = SchemaInfo::new(kind, text);
        info.properties.insert("__alwaysAllowNull".to_owned(), self.conventions.always_allow_null.to_string());
        info.properties.insert("__jsr310ConversionEnabled".to_owned(), self.conventions.millisecond_times.to_string());
        info.properties.extend(self.properties);
        Ok(info)
    }
}

impl<T: Serialize + DeserializeOwned + 'static> Schema<T> {
    /// `AVRO`, derived from `T`.
    pub fn avro() -> Result<Self, Error>
    where
        T: Described,
    {
        Self::avro_from(SchemaDefinition::of_type())
    }

    /// `JSON`, derived from `T`.
    pub fn json() -> Result<Self, Error>
    where
        T: Described,
    {
        Self::json_from(SchemaDefinition::of_type())
    }

    /// `AVRO`, by a definition.
    pub fn avro_from(definition: SchemaDefinition<T>) -> Result<Self, Error> {
        Self::through_serde(definition.into_info(SchemaType::Avro)?)
    }

    /// `JSON`, by a definition. Pulsar describes JSON by an Avro schema too.
    pub fn json_from(definition: SchemaDefinition<T>) -> Result<Self, Error> {
        Self::through_serde(definition.into_info(SchemaType::Json)?)
    }

    fn through_serde(info: SchemaInfo) -> Result<Self, Error> {
        let format = format_of(&info)?;
        let writer = format.clone();
        let write: Write<T> = Arc::new(move |value, out| Ok(writer.write_serde(value, out)?));
        Ok(Self::of_records(info, format, write, |reading| {
            let is_direct = reading.resolver.as_ref().is_none_or(Resolver::is_needless_for_serde);
            Read::new(move |parts| {
                let payload = payload_of(parts)?;
                match is_direct.then(|| reading.writer.read_directly(payload)).flatten() {
                    Some(value) => Ok(value),
                    None => Ok(from_value(reading.reader.schema(), reading.value(payload)?)?),
                }
            })
        }))
    }
}

impl Schema<GenericRecord> {
    /// Generic records, by an `AVRO`, `JSON`, `PROTOBUF` or `PROTOBUF_NATIVE` schema.
    pub fn generic(info: SchemaInfo) -> Result<Self, Error> {
        let format = format_of(&info)?;
        if !matches!(format.schema().root, Type::Record(_)) || info.kind == SchemaType::KeyValue {
            return Err(not_a_record());
        }
        let writer = format.clone();
        let write: Write<GenericRecord> =
            Arc::new(move |record, out| Ok(writer.write(&record.clone().into(), Origin::Program, out)?));
        Ok(Self::of_records(info, format, write, |reading| {
            Read::new(move |parts| match reading.value(payload_of(parts)?)? {
                Value::Record(record) => Ok(record),
                _ => Err(not_a_record()),
            })
        }))
    }
}

fn not_a_record() -> Error {
    ErrorKind::Schema.because("a generic record needs the schema of a record")
}

/// How the messages of one schema version become values of the consumer's schema.
struct Reading {
    writer: Format,
    reader: Format,
    resolver: Option<Resolver>,
}

impl Reading {
    fn value(&self, payload: &[u8]) -> Result<Value, Error> {
        let value = self.writer.read(payload.into(), &mut Scratch::default())?;
        match &self.resolver {
            Some(resolver) => Ok(resolver.resolve(value)?),
            None => Ok(value),
        }
    }
}

impl<T: 'static> Schema<T> {
    fn of_records(info: SchemaInfo, format: Format, write: Write<T>, read: fn(Reading) -> Read<T>) -> Self {
        let own = info.clone();
        let make_reader = move |written: Option<&SchemaInfo>| {
            check_kind(own.kind, written)?;
            // Protobuf needs no resolving: a reader's own field numbers do it.
            let other = written.filter(|written| {
                matches!(kind_of(written), SchemaType::Avro | SchemaType::Json)
                    && (written.kind, &written.schema) != (own.kind, &own.schema)
            });
            let writer = other.map(format_of).transpose()?;
            let resolver = writer.clone().map(|writer| Resolver::new(writer, format.clone()));
            Ok(read(Reading { writer: writer.unwrap_or_else(|| format.clone()), reader: format.clone(), resolver }))
        };
        Self::new(Some(info), move |_| Ok(write.clone()), make_reader)
    }
}
