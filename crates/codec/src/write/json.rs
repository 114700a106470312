//! Compact JSON, for messages, for people, and for the defaults in an Avro schema.

use frazil_schema::{JsonKind, TextForm, TimeUnit, Type, Value};

use super::fit::untyped_leaf;
use super::{Fit, Origin, write_avro};
use crate::connect::as_connect_writes;
use crate::cursor::Cursor;
use crate::fault::{Decoded, deeper};
use crate::json::Number;
use crate::leaf::Leaf;
use crate::sink::parse_json;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Message,
    /// To a JSON Schema, a property that may be absent is not one that may be null.
    MessageWithoutNulls,
    /// With Kafka Connect's forms of times and decimals.
    ConnectMessage,
    /// A union's member is named wherever the value alone would not tell it.
    Line,
    AvroDefault,
}

pub(super) struct JsonWriter<'a> {
    pub fit: &'a Fit<'a>,
    pub style: Style,
    pub out: &'a mut Vec<u8>,
}

impl JsonWriter<'_> {
    pub fn value(&mut self, ty: &Type, value: &Value, depth: usize) -> Decoded {
        let fit = self.fit;
        match (ty, value) {
            (Type::Union(members), _) => {
                let (start, (index, value)) = (self.out.len(), fit.choose(ty, members, value, depth)?);
                self.value(&members[index], value, depth)?;
                if self.style == Style::Line && matches!(ty.present(), Type::Union(_)) && !value.is_null() {
                    self.name_member_if_unclear(members, index, start);
                }
                Ok(())
            }
            (Type::Record(id), _) => {
                let is_tuple = fit.schema.record(*id).is_tuple && self.style != Style::AvroDefault;
                self.enclosed(if is_tuple { b"[]" } else { b"{}" }, |writer| {
                    fit.each_field(*id, value, depth, |field, value| {
                        if writer.style == Style::MessageWithoutNulls && value.is_null() && field.default.is_some() {
                            return fit.member(&field.ty, value, depth).map(drop);
                        }
                        writer.member((!is_tuple).then_some(&field.name), &field.ty, value, depth)
                    })
                })
            }
            (Type::List(element), _) => self.list(element, fit.items(ty, value)?, depth),
            (Type::Any, Value::List(items)) => self.list(ty, items, depth),
            (Type::Any, Value::Branch(_, inner)) => self.value(ty, inner, deeper(depth)?),
            (Type::Map { .. } | Type::AnyObject, _) | (Type::Any, Value::Map(_) | Value::Record(_)) => {
                let (key, element) =
                    if let Type::Map { key, value } = ty { (&**key, &**value) } else { (&Type::TEXT, &Type::Any) };
                self.enclosed(b"{}", |writer| {
                    fit.each_entry(ty, value, |name, item| {
                        Leaf::parse(key, name).and_then(|_| writer.member(Some(name), element, item, depth))
                    })
                })
            }
            (Type::Any, _) => self.leaf(untyped_leaf(value), matches!(value, Value::Decimal(_))),
            _ => self.scalar(ty, value),
        }
    }

    fn scalar(&mut self, ty: &Type, value: &Value) -> Decoded {
        let leaf = self.fit.leaf(ty, value)?;
        if let Some(json) = (self.style == Style::ConnectMessage).then(|| as_connect_writes(ty, &leaf)).flatten() {
            return self.leaf_text(&json?, true);
        }
        let is_time = matches!(leaf, Leaf::Date(_) | Leaf::Time(_) | Leaf::Timestamp(..));
        let is_binary = matches!(leaf, Leaf::Bytes(_) | Leaf::Decimal(..)) || matches!(ty, Type::Uuid { binary: true });
        match (self.style, value) {
            // A count stays one: it may be beyond the calendar, or be meant for a reader that wants a number.
            (_, Value::Integer(count)) if is_time => self.leaf(Leaf::Integer(*count), false),
            (Style::AvroDefault, _) if is_time || is_binary => {
                let mut encoded = Vec::new();
                // Avro has no time of day in nanoseconds, and is described in microseconds.
                let ty = if matches!(ty, Type::Time(TimeUnit::Nanos)) { &Type::Time(TimeUnit::Micros) } else { ty };
                write_avro(self.fit, ty, value, &mut encoded, 0)?;
                let mut encoded = Cursor::new(&encoded);
                if is_time {
                    return self.leaf(Leaf::Integer(encoded.zigzag()?), false);
                }
                if matches!(ty, Type::Bytes | Type::Decimal(frazil_schema::Decimal { fixed_size: None, .. })) {
                    encoded.zigzag()?;
                }
                self.leaf(Leaf::Text(encoded.rest.iter().copied().map(char::from).collect::<String>().into()), false)
            }
            _ => self.leaf(
                leaf,
                matches!(self.style, Style::Message | Style::MessageWithoutNulls)
                    && matches!(ty, Type::String(TextForm::Number)),
            ),
        }
    }

    /// With `may_be_number`, text that is a number is written as one.
    fn leaf(&mut self, leaf: Leaf, may_be_number: bool) -> Decoded {
        let is_bare = match &leaf {
            Leaf::Null => return self.leaf_text("null", true),
            Leaf::Integer(value) => return self.leaf_text(itoa::Buffer::new().format(*value), true),
            Leaf::Boolean(_) | Leaf::Unsigned(_) | Leaf::Decimal(..) => true,
            Leaf::Float(value) => value.is_finite(),
            Leaf::Double(value) => value.is_finite(),
            Leaf::Text(text) if may_be_number => Number::whole(text.as_bytes()).is_some(),
            _ => false,
        };
        self.leaf_text(&leaf.text()?, is_bare)
    }

    fn leaf_text(&mut self, text: &str, is_bare: bool) -> Decoded {
        if is_bare {
            self.out.extend_from_slice(text.as_bytes());
        } else {
            // Cannot fail: a vector grows.
            let _ = serde_json::to_writer(&mut *self.out, text);
        }
        Ok(())
    }

    fn list(&mut self, element: &Type, items: &[Value], depth: usize) -> Decoded {
        self.enclosed(b"[]", |writer| {
            (items.iter().enumerate()).try_for_each(|(index, item)| {
                writer.member(None, element, item, depth).map_err(|why| why.in_item(index))
            })
        })
    }

    fn enclosed(&mut self, [open, close]: &[u8; 2], write_members: impl FnOnce(&mut Self) -> Decoded) -> Decoded {
        self.out.push(*open);
        write_members(self)?;
        self.out.pop_if(|last| *last == b',');
        self.out.push(*close);
        Ok(())
    }

    fn member(&mut self, name: Option<&str>, ty: &Type, value: &Value, depth: usize) -> Decoded {
        if let Some(name) = name {
            self.leaf_text(name, false)?;
            self.out.push(b':');
        }
        self.value(ty, value, deeper(depth)?)?;
        self.out.push(b',');
        Ok(())
    }

    /// Wraps what has been written from `start` on in an object with the member's name.
    fn name_member_if_unclear(&mut self, members: &[Type], index: usize, start: usize) {
        let schema = self.fit.schema;
        let kind = match self.out[start] {
            b'"' => JsonKind::String,
            b'[' => JsonKind::Array,
            b'{' => JsonKind::Object,
            b't' | b'f' => JsonKind::Boolean,
            _ => JsonKind::Number,
        };
        let mut alike =
            (0..members.len()).filter(|at| JsonKind::of(schema, &members[*at]).is_none_or(|its| its == kind));
        let looks_named = || {
            let written = parse_json(&self.out[start..]).unwrap_or_default();
            Fit::new(schema, Origin::Text).named_member(members, &written).is_some()
        };
        if alike.next() == Some(index) && alike.next().is_none() && !(kind == JsonKind::Object && looks_named()) {
            return;
        }
        if let Some((_, name, _)) = schema.named_branches(members).into_iter().find(|(at, ..)| *at == index) {
            self.out.splice(start..start, format!("{{{}:", serde_json::Value::from(name)).into_bytes());
            self.out.push(b'}');
        }
    }
}
