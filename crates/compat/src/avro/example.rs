//! Records that are really written with one schema and read with the other.
//!
//! The reader is cut down to the field in question, so that what goes wrong is about that field and no other. Logical
//! types are taken off for the resolution and put on afterwards, as Avro's libraries do. Frazil's own reader would
//! convert units and scales, and so hide what other readers get.

use frazil_codec::{Fault, Format, Origin, Resolver, Scratch};
use frazil_schema::avro::{self, Payload};
use frazil_schema::{Field, GenericRecord, JsonDialect, MessageType, Record, Schema, TextForm, TimeUnit, Type, Value};

use super::model;
use super::resolution::Step;
use super::sample::{Sampler, Wish};
use crate::Example;

/// A report holds the record as JSON, which its readers take only to a depth of 128.
pub(super) const MAX_WAY: usize = 40;
const MAX_RECORD_BYTES: usize = 32 << 10;
/// To see whether a union's branch needs naming, the value is tried against the others, at every level.
const MAX_TRIALS_FOR_NAMES: usize = 1000;

/// What an example is to show.
#[derive(Debug, Clone, Copy)]
pub(super) enum Goal<'a> {
    Failure(Wish<'a>),
    Misreading(Wish<'a>),
    Nothing,
}

pub(super) struct Trial {
    reader: Schema,
    writer: Schema,
    written: Wrapped,
    bare: Wrapped,
    widest_union: usize,
}

impl Trial {
    pub fn new(reader: &model::Schema, writer: &model::Schema) -> Option<Self> {
        let parse = |schema: &model::Schema| avro::parse(schema.resolved().as_bytes(), Payload::Avro).ok();
        let (reader, writer) = (parse(reader)?, parse(writer)?);
        let (written, bare) = (rebuilt(&writer, Type::clone), rebuilt(&writer, without_logical_type));
        let types = writer.records().iter().flat_map(|record| &record.fields).map(|field| &field.ty);
        let widest_union = types.chain([&writer.root]).map(widest_union).max().unwrap_or(1);
        Some(Self { written: Wrapped::new(written)?, bare: Wrapped::new(bare)?, reader, writer, widest_union })
    }

    pub fn example(&self, way: &[Step], goal: Goal) -> Option<Example> {
        let (Goal::Failure(wish) | Goal::Misreading(wish)) = goal else { return None };
        let mut sampler = Sampler::new(&self.writer);
        let bytes = self.written.write(sampler.along(&self.writer.root, way, wish)?)?;
        let written = self.written.read(&bytes).ok()?;
        let names_branches = self.widest_union.saturating_pow(depth(&written) - 1) <= MAX_TRIALS_FOR_NAMES;
        let record = serde_json::from_str(&self.written.json(&written, names_branches)?).ok()?;

        let mut narrowed = Schema::of(Type::Null);
        let mut place = &self.reader.root;
        narrowed.root = self.narrow(&mut place, way, &mut narrowed)?;
        let resolver = Resolver::new(self.bare.0.clone(), Wrapped::new(narrowed)?.0);
        let outcome = match (resolver.resolve(self.bare.read(&bytes).ok()?), goal) {
            (Err(fault), Goal::Failure(_) | Goal::Misreading(Wish::NotText)) => failed(&fault),
            (Ok(read), Goal::Misreading(_)) => misreading(place, innermost(read), &sampler.placed)?,
            _ => return None,
        };
        Some(Example::binary(record, &bytes, outcome))
    }

    /// The reader's type with only what lies on the way. `place` moves to the end of the way.
    fn narrow<'s>(&'s self, place: &mut &'s Type, way: &[Step], out: &mut Schema) -> Option<Type> {
        let ty = *place;
        let Some((step, rest)) = way.split_first() else { return Some(self.hollow(ty, out)) };
        let mut inside = |inner: &'s Type| {
            *place = inner;
            self.narrow(place, rest, out)
        };
        match (*step, ty) {
            (Step::WrittenBranch(_), _) => inside(ty),
            (Step::ReadBranch(index), Type::Union(branches)) => inside(branches.get(index)?),
            (Step::Item, Type::List(item)) => Some(Type::List(inside(item)?.into())),
            (Step::Item, Type::Map { value, .. }) => Some(Type::map_of(inside(value)?)),
            (Step::Field { read, .. }, Type::Record(id)) => {
                let record = self.reader.record(*id);
                let field = record.fields.get(read)?;
                let field = Field { aliases: field.aliases.clone(), ..Field::new(&field.name, inside(&field.ty)?) };
                Some(Type::Record(out.add_record(Record::new(&record.name, vec![field]))))
            }
            _ => None,
        }
    }

    /// With records that have no fields.
    fn hollow(&self, ty: &Type, out: &mut Schema) -> Type {
        match ty {
            Type::Record(id) => Type::Record(out.add_record(Record::new(&self.reader.record(*id).name, Vec::new()))),
            Type::List(_) => Type::List(Type::Null.into()),
            Type::Map { .. } => Type::map_of(Type::Null),
            Type::Union(branches) => {
                let mut hollow: Vec<_> = branches.iter().map(|branch| self.hollow(branch, out)).collect();
                // Frazil's reader takes a sole named type for any other of its kind, where Avro goes by the name.
                if let named @ (Type::Record(_) | Type::Enum(_)) = ty.present() {
                    hollow.push(self.hollow(named, out));
                }
                Type::Union(hollow)
            }
            _ => without_logical_type(ty),
        }
    }
}

/// Without defaults, which can stand for values of any size.
fn rebuilt(schema: &Schema, convert: fn(&Type) -> Type) -> Schema {
    let mut rebuilt = Schema::of(convert(&schema.root));
    for record in schema.records() {
        let fields = record.fields.iter().map(|field| Field::new(&field.name, convert(&field.ty)));
        rebuilt.add_record(Record::new(&record.name, fields.collect()));
    }
    rebuilt
}

/// Counts only branches that hold other values, since trying a scalar leads no further.
fn widest_union(ty: &Type) -> usize {
    match ty {
        Type::List(inner) | Type::Map { value: inner, .. } => widest_union(inner),
        Type::Union(branches) => branches
            .iter()
            .map(widest_union)
            .fold(branches.iter().filter(|branch| !branch.is_scalar()).count(), usize::max),
        _ => 1,
    }
}

fn depth(value: &Value) -> u32 {
    let around = |inner: &mut dyn Iterator<Item = &Value>| 1 + inner.map(depth).max().unwrap_or(0);
    match value {
        Value::Record(record) => around(&mut record.iter().map(|(_, value)| value)),
        Value::List(items) => around(&mut items.iter()),
        Value::Map(entries) => around(&mut entries.iter().map(|(_, value)| value)),
        Value::Branch(_, inner) => depth(inner),
        _ => 0,
    }
}

fn failed(fault: &Fault) -> String {
    // A hint at a slip of the pen is of no use here.
    let message = fault.message().split("; the nearest is").next().unwrap_or_default();
    format!("the reader fails: {}", model::clipped(message, 200))
}

/// None if the reader gets what was written.
fn misreading(ty: &Type, bare: Value, written: &Value) -> Option<String> {
    let wrapped = |ty| Wrapped::new(Schema::of(ty));
    let reader = wrapped(Some(ty.clone()).filter(Type::is_scalar)?)?;
    let read = match reader.read(&wrapped(without_logical_type(ty))?.write(bare)?) {
        Ok(read) => read,
        Err(fault) => return Some(failed(&fault)),
    };
    let as_written = || reader.read(&reader.write(written.clone())?).ok();
    let keeps_its_type = matches!(ty, Type::Decimal(_) | Type::Enum(_) | Type::String(_) | Type::Uuid { .. });
    if keeps_its_type && as_written().as_ref() == Some(&read) {
        return None;
    }
    Some(format!("the reader sees {}", model::clipped(&reader.json(&read, true)?, 200)))
}

/// The one value that a narrowed reader gets.
fn innermost(value: Value) -> Value {
    match value {
        Value::Record(record) => record.into_values().pop().map_or(Value::Null, innermost),
        Value::List(mut items) => items.pop().map_or(Value::Null, innermost),
        Value::Map(mut entries) => entries.pop().map_or(Value::Null, |(_, value)| innermost(value)),
        value => value,
    }
}

fn without_logical_type(ty: &Type) -> Type {
    let fixed = |size| Type::Fixed { name: "fixed".into(), size };
    match ty {
        Type::Date | Type::Time(TimeUnit::Millis) => Type::Int,
        Type::Time(_) | Type::Timestamp { .. } => Type::Long,
        Type::Uuid { binary: false } | Type::String(TextForm::Number) => Type::TEXT,
        Type::Uuid { binary: true } => fixed(16),
        Type::Decimal(decimal) => decimal.fixed_size.map_or(Type::Bytes, fixed),
        Type::List(item) => Type::List(without_logical_type(item).into()),
        Type::Map { value, .. } => Type::map_of(without_logical_type(value)),
        Type::Union(branches) => Type::Union(branches.iter().map(without_logical_type).collect()),
        _ => ty.clone(),
    }
}

/// A schema as a record's only field. The bytes are the same, and a null at the top is no tombstone.
struct Wrapped(Format);

impl Wrapped {
    const FIELD: &str = "value";

    fn new(mut schema: Schema) -> Option<Self> {
        let field = Field::new(Self::FIELD, schema.root.clone());
        schema.root = Type::Record(schema.add_record(Record::new("", vec![field])));
        Format::new(MessageType::avro(schema)).ok().map(Self)
    }

    fn write(&self, value: Value) -> Option<Vec<u8>> {
        let (record, mut bytes) = (GenericRecord::builder().set(Self::FIELD, value).build(), Vec::new());
        self.0.write(&record.into(), Origin::Program, &mut bytes).ok().map(|_| bytes)
    }

    /// The value stays wrapped.
    fn read(&self, bytes: &[u8]) -> Result<Value, Fault> {
        self.0.read(bytes.into(), &mut Scratch::default())
    }

    fn json(&self, wrapped: &Value, names_branches: bool) -> Option<String> {
        let mut text = Vec::new();
        if names_branches {
            self.0.write_json(wrapped, &mut text).ok()?;
        } else {
            let plain = Format::new(MessageType::json(self.0.schema().clone(), JsonDialect::Plain)).ok()?;
            plain.write(wrapped, Origin::Program, &mut text).ok()?;
        }
        let text = Some(text).filter(|text| text.len() <= MAX_RECORD_BYTES)?;
        Some(std::str::from_utf8(&text).ok()?.split_once(':')?.1.strip_suffix('}')?.to_owned())
    }
}
