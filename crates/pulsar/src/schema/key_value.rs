//! A key and a value, each with a schema of its own.

use std::sync::Arc;

use frazil_codec::Written;

use super::{Read, Schema, Write, check_kind, format_of, payload_of};
use crate::{Error, KeyValueEncoding, SchemaInfo, SchemaType};

/// A key and a value, either of which may be null.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct KeyValue<K, V> {
    /// None for a null key.
    pub key: Option<K>,
    /// None for a null value.
    pub value: Option<V>,
}

impl<K, V> KeyValue<K, V> {
    /// A pair with both halves.
    pub fn new(key: K, value: V) -> Self {
        Self { key: Some(key), value: Some(value) }
    }
}

impl<K: 'static, V: 'static> Schema<KeyValue<K, V>> {
    /// `KEY_VALUE`. A half can have any schema but an automatic one or another pair.
    pub fn key_value(key: Schema<K>, value: Schema<V>, encoding: KeyValueEncoding) -> Result<Self, Error> {
        let info = SchemaInfo::key_value(key.own_info()?, value.own_info()?, encoding);
        format_of(&info)?;
        let announced = key.announced().zip(value.announced());
        let placeholder = announced.map(|(key, value)| SchemaInfo::key_value(key, value, encoding));
        let placeholder = placeholder.filter(|announced| *announced != info);
        let (write_key, write_value) = (key.writer(key.own_info()?)?, value.writer(value.own_info()?)?);
        let write: Write<KeyValue<K, V>> = Arc::new(move |pair, out| {
            Written::pair(encoding, out, |half, out| match half {
                0 => write_half(&write_key, &pair.key, out).map_err(|error| error.in_field("key")),
                _ => write_half(&write_value, &pair.value, out).map_err(|error| error.in_field("value")),
            })
        });
        let make_reader = move |written: Option<&SchemaInfo>| {
            check_kind(SchemaType::KeyValue, written)?;
            let halves =
                written.filter(|info| info.kind == SchemaType::KeyValue).map(SchemaInfo::halves).transpose()?;
            let key = key.reader(halves.as_ref().map(|(key, ..)| key)).map_err(|error| error.in_field("key"))?;
            let value =
                value.reader(halves.as_ref().map(|(_, value, _)| value)).map_err(|error| error.in_field("value"))?;
            let encoding = halves.map_or(encoding, |(.., written)| written);
            let read = Read::new(move |parts| {
                if encoding == KeyValueEncoding::Inline {
                    payload_of(parts)?;
                }
                let halves = parts.halves(encoding)?;
                Ok(KeyValue {
                    key: read_half(&key, halves.key, "key")?,
                    value: read_half(&value, halves.value, "value")?,
                })
            });
            Ok(Read { needs_key: encoding == KeyValueEncoding::Separated, ..read })
        };
        Ok(Self { placeholder, ..Self::new(Some(info), move |_| Ok(write.clone()), make_reader) })
    }
}

fn write_half<T>(write: &Write<T>, half: &Option<T>, out: &mut Vec<u8>) -> Result<Written, Error> {
    half.as_ref().map_or(Ok(Written::NULL), |half| write(half, out))
}

fn read_half<T>(read: &Read<T>, bytes: Option<&[u8]>, name: &str) -> Result<Option<T>, Error> {
    bytes.map(|bytes| (read.decode)(bytes.into()).map_err(|error| error.in_field(name))).transpose()
}
