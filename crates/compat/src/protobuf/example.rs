//! Small records, encoded by the writer's schema and decoded by the reader's, until one breaks.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::Message;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, ReflectMessage, Value};
use serde_json::{Value as Json, json};

use super::names::{local_name, map_parts};
use crate::Example;

/// Required fields can make the smallest record huge, or endless.
const MAX_VALUES: usize = 64;

/// What a record must hold to show a finding. The fields are the writer's.
pub(super) enum Probe {
    Value(FieldDescriptor),
    /// Looked for under its name, and not its number.
    Named(FieldDescriptor),
    TwoValues(FieldDescriptor),
    Symbol(FieldDescriptor, i32),
    Together(FieldDescriptor, FieldDescriptor),
    /// Nothing under this number.
    Absent(u32),
}

/// Where a message stands in a whole record.
pub(super) struct Site {
    pub reader_root: MessageDescriptor,
    /// The writer's fields, from the root down.
    pub route: Vec<FieldDescriptor>,
    pub writer: MessageDescriptor,
}

impl Site {
    pub fn example(&self, probe: &Probe) -> Option<Example> {
        let mut maker = Maker { values_left: MAX_VALUES };
        let attempts = maker.attempts(probe)?;
        attempts.into_iter().find_map(|values| {
            let mut maker = Maker { values_left: MAX_VALUES };
            let written = maker.message(&self.writer, values)?;
            let mut record = written.clone();
            for field in self.route.iter().rev() {
                let value = maker.holding(field, Value::Message(record))?;
                record = maker.message(field.parent_message(), vec![(field.clone(), value)])?;
            }
            let bytes = record.encode_to_vec();
            let outcome = self.outcome(probe, &written, &bytes)?;
            Some(Example::binary(to_json(&record), &bytes, outcome))
        })
    }

    /// None if the reader gets what was written.
    fn outcome(&self, probe: &Probe, written: &DynamicMessage, bytes: &[u8]) -> Option<String> {
        let root = local_name(&self.reader_root);
        let record = match DynamicMessage::decode(self.reader_root.clone(), bytes) {
            Ok(record) => record,
            Err(error) => {
                let error = error.to_string();
                let why = error.trim_start_matches("failed to decode Protobuf message: ");
                return Some(format!("the reader fails: not a valid {root}: {why}"));
            }
        };
        let read = self.route.iter().try_fold(&record, |outer, field| inner_message(outer, field.number()))?;
        let differs = |field: &FieldDescriptor, counterpart: Option<FieldDescriptor>| {
            values_of(written, field) != counterpart.and_then(|counterpart| values_of(read, &counterpart))
        };
        let by_number = |field: &FieldDescriptor| differs(field, read.descriptor().get_field(field.number()));
        let breaks = match probe {
            Probe::Value(field) | Probe::TwoValues(field) | Probe::Symbol(field, _) => by_number(field),
            Probe::Together(one, other) => by_number(one) || by_number(other),
            Probe::Named(field) => differs(field, read.descriptor().get_field_by_name(field.name())),
            Probe::Absent(number) => {
                let field = read.descriptor().get_field(*number).filter(|field| !read.has_field(field))?;
                if field.is_required() {
                    return Some(format!(
                        "the reader fails: not a valid {root}: the required field {} is missing",
                        field.name()
                    ));
                }
                let (meant, taken) = (default_of(&self.writer.get_field(*number)?), default_of(&field));
                return (meant != taken)
                    .then(|| format!("the reader sees {root} with {} = {taken}, not {meant}", field.name()));
            }
        };
        breaks.then(|| format!("the reader sees {root} {}", to_json(&record)))
    }
}

type Values = Vec<(FieldDescriptor, Value)>;

struct Maker {
    values_left: usize,
}

impl Maker {
    /// The simplest first.
    fn attempts(&mut self, probe: &Probe) -> Option<Vec<Values>> {
        let each = |field: &FieldDescriptor, values: Vec<Value>| {
            values.into_iter().map(|value| vec![(field.clone(), value)]).collect()
        };
        Some(match probe {
            Probe::Value(field) | Probe::Named(field) => each(field, self.field_samples(field)?),
            Probe::TwoValues(field) => {
                let two = self.samples(&field.kind())?.iter().cycle().take(2).cloned().collect();
                each(field, vec![Value::List(two)])
            }
            Probe::Symbol(field, number) => each(field, vec![self.holding(field, Value::EnumNumber(*number))?]),
            Probe::Together(one, other) => {
                vec![vec![(one.clone(), self.field_sample(one)?), (other.clone(), self.field_sample(other)?)]]
            }
            Probe::Absent(_) => vec![Vec::new()],
        })
    }

    /// With these values, and whatever else it requires.
    fn message(&mut self, described: &MessageDescriptor, values: Values) -> Option<DynamicMessage> {
        let mut message = DynamicMessage::new(described.clone());
        for (field, value) in values {
            message.try_set_field(&field, value).ok()?;
        }
        for field in described.fields().filter(FieldDescriptor::is_required) {
            if !message.has_field(&field) {
                message.try_set_field(&field, self.field_sample(&field)?).ok()?;
            }
        }
        Some(message)
    }

    /// One value, as the whole of a field.
    fn holding(&mut self, field: &FieldDescriptor, value: Value) -> Option<Value> {
        Some(match map_parts(field) {
            Some((key, _)) => Value::Map(HashMap::from([(self.field_sample(&key)?.into_map_key()?, value)])),
            None if field.is_list() => Value::List(vec![value]),
            None => value,
        })
    }

    fn field_sample(&mut self, field: &FieldDescriptor) -> Option<Value> {
        self.field_samples(field)?.into_iter().next()
    }

    fn field_samples(&mut self, field: &FieldDescriptor) -> Option<Vec<Value>> {
        let Some((key, value)) = map_parts(field) else {
            return self.samples(&field.kind())?.into_iter().map(|value| self.holding(field, value)).collect();
        };
        let (keys, values) = (self.samples(&key.kind())?, self.samples(&value.kind())?);
        let entries = keys.iter().flat_map(|key| values.iter().map(move |value| (key.clone(), value.clone())));
        entries.map(|(key, value)| Some(Value::Map(HashMap::from([(key.into_map_key()?, value)])))).collect()
    }

    /// A plain value, and then those that other types cannot hold.
    fn samples(&mut self, kind: &Kind) -> Option<Vec<Value>> {
        self.values_left = self.values_left.checked_sub(1)?;
        Some(match kind {
            Kind::Double => vec![Value::F64(1.5)],
            Kind::Float => vec![Value::F32(1.5)],
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => [7, 1, -1].map(Value::I32).into(),
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => [7, 1, -1, 5_000_000_000].map(Value::I64).into(),
            Kind::Uint32 | Kind::Fixed32 => [7, 1, 3_000_000_000].map(Value::U32).into(),
            Kind::Uint64 | Kind::Fixed64 => [7, 1, 5_000_000_000, u64::MAX].map(Value::U64).into(),
            Kind::Bool => vec![Value::Bool(true)],
            Kind::String => ["abc", "def"].map(|text| Value::String(text.to_owned())).into(),
            Kind::Bytes => [0xff, 0xfe].map(|byte| Value::Bytes(vec![byte].into())).into(),
            Kind::Enum(declared) => {
                let numbers = declared.values().map(|value| value.number()).filter(|number| *number != 0).take(2);
                numbers.chain(declared.get_value(0).map(|_| 0)).map(Value::EnumNumber).collect()
            }
            Kind::Message(described) => {
                let plain = described.fields().find(|field| field.kind().as_message().is_none());
                let values = plain.and_then(|field| Some((field.clone(), self.field_sample(&field)?)));
                vec![Value::Message(self.message(described, values.into_iter().collect())?)]
            }
        })
    }
}

fn inner_message(outer: &DynamicMessage, number: u32) -> Option<&DynamicMessage> {
    match outer.fields().find(|(field, _)| field.number() == number)?.1 {
        Value::List(values) => values.last()?.as_message(),
        Value::Map(entries) => entries.values().next()?.as_message(),
        value => value.as_message(),
    }
}

/// One value and a list of it alone are the same. None if the field is known to be unset.
fn values_of(message: &DynamicMessage, field: &FieldDescriptor) -> Option<Json> {
    if field.supports_presence() && !message.has_field(field) {
        return None;
    }
    let value = value_to_json(&message.get_field(field), &field.kind());
    Some(if value.is_array() { value } else { json!([value]) })
}

pub(super) fn default_of(field: &FieldDescriptor) -> Json {
    value_to_json(&Value::default_value_for_field(field), &field.kind())
}

/// Field by field as it travels, where Protobuf's own JSON has special forms that not every value fits.
fn to_json(message: &DynamicMessage) -> Json {
    message.fields().map(|(field, value)| (field.name().to_owned(), value_to_json(value, &field.kind()))).collect()
}

fn value_to_json(value: &Value, kind: &Kind) -> Json {
    let float = |text: String| text.parse().unwrap_or(Json::String(text));
    match value {
        Value::Bool(value) => json!(value),
        Value::I32(value) => json!(value),
        Value::I64(value) => json!(value),
        Value::U32(value) => json!(value),
        Value::U64(value) => json!(value),
        Value::F32(value) => float(format!("{value:?}")),
        Value::F64(value) => float(format!("{value:?}")),
        Value::String(text) => json!(text),
        Value::Bytes(bytes) => json!(STANDARD.encode(bytes)),
        Value::EnumNumber(number) => {
            let named = kind.as_enum().and_then(|declared| declared.get_value(*number));
            named.map_or_else(|| json!(number), |value| json!(value.name()))
        }
        Value::Message(message) => to_json(message),
        Value::List(values) => values.iter().map(|value| value_to_json(value, kind)).collect(),
        Value::Map(entries) => {
            let held = kind.as_message().and_then(|entry| entry.get_field(2)).map_or(Kind::Bool, |field| field.kind());
            let name = |key: Json| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
            let entry = |(key, value): (&prost_reflect::MapKey, _)| {
                (name(value_to_json(&key.clone().into(), kind)), value_to_json(value, &held))
            };
            entries.iter().map(entry).collect()
        }
    }
}
