//! Avro's schema resolution: a value of a writer's schema, as a reader with another schema sees it.

use frazil_schema::{Field, GenericRecord, MAX_NESTING, Record, RecordId, Type, Value, present_branches, short_name};

use crate::Format;
use crate::avro::AvroMessage;
use crate::fault::{Decoded, Fault, FaultKind};
use crate::leaf::not_a_symbol;
use crate::sink::ValueSink;
use crate::write::{Fit, Origin, default_value, write_avro};

#[derive(Debug)]
pub struct Resolver {
    writer: Format,
    reader: Format,
    /// For each of the reader's records and fields.
    defaults: Vec<Vec<Option<Value>>>,
}

impl Resolver {
    pub fn new(writer: Format, reader: Format) -> Self {
        let schema = reader.schema();
        let defaults_of = |record: &Record| record.fields.iter().map(|field| default_value(schema, field, 0)).collect();
        Self { defaults: schema.records().iter().map(defaults_of).collect(), writer, reader }
    }

    /// Takes a value that the writer's format has read.
    pub fn resolve(&self, value: Value) -> Result<Value, Fault> {
        self.value(value, &self.writer.schema().root, &self.reader.schema().root)
    }

    /// Whether serde makes the same of the writer's values as they are: it matches fields by name, passes over
    /// others, and takes a missing one for null.
    pub fn is_needless_for_serde(&self) -> bool {
        self.is_alike(&self.writer.schema().root, &self.reader.schema().root, &mut Vec::new())
    }

    fn is_alike(&self, written: &Type, wanted: &Type, met: &mut Vec<(RecordId, RecordId)>) -> bool {
        match (written.present(), wanted.present()) {
            (Type::Record(written), Type::Record(wanted)) if met.contains(&(*written, *wanted)) => true,
            (Type::Record(written), Type::Record(wanted)) => {
                met.push((*written, *wanted));
                let written = &self.writer.schema().record(*written).fields;
                let mut fields = self.reader.schema().record(*wanted).fields.iter().zip(&self.defaults[wanted.index()]);
                met.len() <= MAX_NESTING
                    && fields.all(|(field, default)| match written.iter().find(|known| known.name == field.name) {
                        Some(known) => self.is_alike(&known.ty, &field.ty, met),
                        None => field.aliases.is_empty() && *default == Some(Value::Null),
                    })
            }
            (Type::List(written), Type::List(wanted))
            | (Type::Map { value: written, .. }, Type::Map { value: wanted, .. }) => {
                self.is_alike(written, wanted, met)
            }
            (Type::Enum(written), Type::Enum(wanted)) => {
                written.symbols().all(|symbol| wanted.number_of(symbol).is_some())
            }
            (Type::Time(written), Type::Time(wanted)) => written == wanted,
            (Type::Timestamp { unit, zoned }, Type::Timestamp { unit: same_unit, zoned: same_zoned }) => {
                (unit, zoned) == (same_unit, same_zoned)
            }
            (written, wanted) => written.is_scalar() && self.distance(written, wanted) == Some(0),
        }
    }

    fn value(&self, value: Value, written: &Type, wanted: &Type) -> Decoded<Value> {
        let (value, written) = match (value, written) {
            (Value::Branch(branch, inner), Type::Union(members)) => {
                (*inner, present_branches(members).nth(branch).map_or(written, |(_, member)| member))
            }
            (Value::Null, _) => (Value::Null, &Type::Null),
            (value, _) => (value, written.present()),
        };
        Ok(match (value, written, wanted) {
            (Value::Null, ..) if wanted.is_nullable() => Value::Null,
            (value, _, Type::Union(members)) => {
                let matching = present_branches(members).enumerate();
                let matching = matching.filter_map(|(branch, (_, ty))| Some((self.distance(written, ty)?, branch, ty)));
                // Of two types with one short name, that of the same namespace is meant.
                let is_named_otherwise =
                    |ty| self.reader.schema().type_name(ty) != self.writer.schema().type_name(written);
                match (matching.min_by_key(|(distance, _, ty)| (*distance, is_named_otherwise(ty))), wanted.present()) {
                    (Some((_, branch, ty)), Type::Union(_)) => {
                        Value::Branch(branch, self.value(value, written, ty)?.into())
                    }
                    (None, Type::Union(_)) => return Err(self.mismatch(written, wanted)),
                    (_, only) => self.value(value, written, only)?,
                }
            }
            (Value::Record(record), Type::Record(written), Type::Record(wanted)) => {
                self.record(record.into_values(), *written, *wanted)?
            }
            (Value::List(items), Type::List(written), Type::List(wanted)) => {
                let item = |(index, item)| self.value(item, written, wanted).map_err(|fault| fault.in_item(index));
                Value::List(items.into_iter().enumerate().map(item).collect::<Decoded<_>>()?)
            }
            (Value::Map(entries), Type::Map { value: written, .. }, Type::Map { value: wanted, .. }) => {
                let entry = |(key, value)| Ok((key, self.value(value, written, wanted)?));
                Value::Map(entries.into_iter().map(entry).collect::<Decoded<_>>()?)
            }
            (value, Type::Enum(_), Type::Enum(declared)) => match value {
                Value::String(symbol) if declared.has_symbol(symbol.as_bytes()) => Value::String(symbol),
                Value::String(symbol) => {
                    declared.default.as_deref().ok_or_else(|| not_a_symbol(declared, &symbol))?.into()
                }
                number => {
                    number.as_i64().and_then(|number| declared.symbol_for_value(number)).map_or(number, Value::from)
                }
            },
            (value, ..) => self.scalar(value, written, wanted)?,
        })
    }

    fn record(&self, values: Vec<Value>, written: RecordId, wanted: RecordId) -> Decoded<Value> {
        let written = &self.writer.schema().record(written).fields;
        let mut values: Vec<_> = values.into_iter().map(Some).collect();
        // Most fields keep their order, so the search goes on from the last one found.
        let mut next = 0;
        let resolve = |(field, default): (&Field, &Option<Value>)| {
            let mut names = [&field.name].into_iter().chain(&field.aliases);
            let index =
                names.find_map(|name| (next..written.len()).chain(0..next).find(|at| written[*at].name == *name));
            next = index.map_or(next, |index| index + 1);
            let value = match index.and_then(|index| Some((values[index].take()?, &written[index].ty))) {
                Some((value, written)) => self.value(value, written, &field.ty),
                None => default.clone().ok_or_else(|| {
                    FaultKind::MissingField
                        .because("the message's schema has no such field, and the reader's gives no default")
                }),
            };
            value.map_err(|fault| fault.in_field(&field.name))
        };
        let fields = self.reader.schema().record(wanted).fields.iter().zip(&self.defaults[wanted.index()]);
        let values = fields.map(resolve).collect::<Decoded<_>>()?;
        Ok(Value::Record(GenericRecord::from_parts(self.reader.names()[wanted.index()].clone(), values)))
    }

    fn scalar(&self, value: Value, written: &Type, wanted: &Type) -> Decoded<Value> {
        Ok(match (value, written, wanted) {
            // These keep their meaning, where Avro would keep the count and change the unit or the scale under it.
            (value @ Value::Time(_), _, Type::Time(_))
            | (value @ Value::Timestamp(_), _, Type::Timestamp { zoned: true, .. })
            | (value @ Value::LocalTimestamp(_), _, Type::Timestamp { zoned: false, .. })
            | (value @ Value::Decimal(_), _, Type::Decimal(_)) => value,
            _ if !wanted.is_scalar() || self.distance(written, wanted).is_none() => {
                return Err(self.mismatch(written, wanted));
            }
            (value, Type::String(_), Type::String(_)) | (value, Type::Int | Type::Long, Type::Int | Type::Long) => {
                value
            }
            (value, Type::Boolean, _) | (value, Type::Double, _) | (value, Type::Float, Type::Float) => value,
            (Value::Integer(value), _, Type::Float) => Value::Float(value as f32),
            (Value::Integer(value), _, Type::Double) => Value::Double(value as f64),
            (Value::Float(value), _, Type::Double) => Value::Double(value.into()),
            (_, Type::Date | Type::Time(_) | Type::Timestamp { .. }, Type::Float | Type::Double)
            | (_, Type::Date | Type::Time(_) | Type::Timestamp { .. }, Type::Time(_) | Type::Timestamp { .. }) => {
                return Err(self.mismatch(written, wanted));
            }
            // What is left has the same bytes in both types.
            (value, ..) => {
                let (mut bytes, schema) = (Vec::new(), self.reader.schema());
                write_avro(&Fit::new(self.writer.schema(), Origin::Program), written, &value, &mut bytes, 0)?;
                ValueSink::collect_as(wanted, schema, &[], AvroMessage { schema, root: wanted, bytes: &bytes })?
            }
        })
    }

    /// How well a member of the reader's union suits: 0 the same type, 1 the same under its logical type, 2 promoted.
    fn distance(&self, written: &Type, wanted: &Type) -> Option<u8> {
        let (writer, reader) = (self.writer.schema(), self.reader.schema());
        let name = short_name(writer.type_name(written));
        let is_same = name == short_name(reader.type_name(wanted));
        match (written, wanted) {
            (Type::Record(_), Type::Record(id)) => {
                (is_same || reader.record(*id).aliases.iter().any(|alias| short_name(alias) == name)).then_some(0)
            }
            (Type::Enum(_), Type::Enum(_)) | (Type::List(_), Type::List(_)) | (Type::Map { .. }, Type::Map { .. }) => {
                is_same.then_some(0)
            }
            _ => match (Underlying::of(written)?, Underlying::of(wanted)?) {
                (written, wanted) if written == wanted => Some(u8::from(!is_same)),
                (Underlying::Number(written), Underlying::Number(wanted)) if written < wanted => Some(2),
                (Underlying::Sized { .. }, Underlying::Sized { .. }) => Some(2),
                _ => None,
            },
        }
    }

    #[cold]
    fn mismatch(&self, written: &Type, wanted: &Type) -> Fault {
        let (written, wanted) = (self.writer.schema().type_name(written), self.reader.schema().type_name(wanted));
        FaultKind::WrongType.because(format_args!("the message has {written}, which cannot be read as {wanted}"))
    }
}

/// A scalar as Avro sees it, without any logical type.
#[derive(PartialEq, Eq, Clone, Copy)]
enum Underlying {
    Boolean,
    /// In the order of promotion: int, long, float, double.
    Number(u8),
    Sized {
        is_text: bool,
    },
    Fixed(usize),
}

impl Underlying {
    fn of(ty: &Type) -> Option<Self> {
        Some(match ty {
            Type::Boolean => Self::Boolean,
            Type::Byte | Type::Short | Type::Int | Type::Date | Type::Time(frazil_schema::TimeUnit::Millis) => {
                Self::Number(0)
            }
            Type::Long | Type::Time(_) | Type::Timestamp { .. } => Self::Number(1),
            Type::Float => Self::Number(2),
            Type::Double => Self::Number(3),
            Type::String(_) | Type::Uuid { binary: false } => Self::Sized { is_text: true },
            Type::Bytes | Type::UnsignedLong => Self::Sized { is_text: false },
            Type::Decimal(decimal) => decimal.fixed_size.map_or(Self::Sized { is_text: false }, Self::Fixed),
            Type::Fixed { size, .. } => Self::Fixed(*size),
            Type::Uuid { binary: true } => Self::Fixed(16),
            _ => return None,
        })
    }
}
