//! The types of two fields with one number.

use prost_reflect::{EnumDescriptor, FieldDescriptor, Kind, Syntax};

use super::{Sides, Walk};
use crate::protobuf::example::Probe;
use crate::protobuf::names::{local_name, map_parts, type_words};

/// Types that are encoded alike.
#[derive(PartialEq, Eq)]
enum Family {
    Varint,
    ZigZag,
    Fixed32,
    Fixed64,
    Float,
    Double,
    Text,
    Message,
    Group,
}

fn family(field: &FieldDescriptor) -> Family {
    match field.kind() {
        Kind::Int32 | Kind::Int64 | Kind::Uint32 | Kind::Uint64 | Kind::Bool | Kind::Enum(_) => Family::Varint,
        Kind::Sint32 | Kind::Sint64 => Family::ZigZag,
        Kind::Fixed32 | Kind::Sfixed32 => Family::Fixed32,
        Kind::Fixed64 | Kind::Sfixed64 => Family::Fixed64,
        Kind::Float => Family::Float,
        Kind::Double => Family::Double,
        Kind::String | Kind::Bytes => Family::Text,
        Kind::Message(_) if field.is_group() => Family::Group,
        Kind::Message(_) => Family::Message,
    }
}

/// What becomes of some values, between two scalars or enums of one family.
fn alteration(reader: &Kind, writer: &Kind) -> Option<&'static str> {
    use Kind::*;
    match (writer, reader) {
        _ if reader == writer => None,
        (Int32, Int64) | (Uint32, Int64 | Uint64) | (Sint32, Sint64) | (String, Bytes) | (Enum(_), Enum(_)) => None,
        (Bytes, String) => Some("bytes that are not UTF-8 cannot be read as a string"),
        (Bool | Enum(_), _) | (_, Bool | Enum(_)) => Some("the same number means something else"),
        (Int64, Int32) | (Uint64, Uint32 | Int32) | (Sint64, Sint32) => Some("a value beyond 32 bits is cut short"),
        _ => Some("a negative or large value changes its sign"),
    }
}

impl Walk {
    pub(super) fn types(&mut self, fields: &Sides<FieldDescriptor>) {
        match (map_parts(&fields.reader), map_parts(&fields.writer)) {
            (None, None) => self.part(fields, fields),
            (Some(reader), Some(writer)) => {
                self.part(fields, &Sides { reader: reader.0, writer: writer.0 });
                self.part(fields, &Sides { reader: reader.1, writer: writer.1 });
            }
            _ => self.type_changed(fields, "type-changed", "a map can only stay a map"),
        }
    }

    /// `parts` are the fields themselves, or their maps' keys or values.
    fn part(&mut self, fields: &Sides<FieldDescriptor>, parts: &Sides<FieldDescriptor>) {
        if family(&parts.reader) != family(&parts.writer) {
            return self.type_changed(fields, "type-changed", "the two are encoded differently");
        }
        match (parts.reader.kind(), parts.writer.kind()) {
            (Kind::Message(reader), Kind::Message(writer)) if local_name(&reader) == local_name(&writer) => {
                self.pair(Sides { reader, writer }, Some(&fields.writer));
            }
            (Kind::Message(_), _) => self.type_changed(fields, "type-renamed", "a message type must keep its name"),
            (Kind::Enum(reader), Kind::Enum(writer)) => self.enums(fields, &Sides { reader, writer }),
            (reader, writer) => {
                let Some(effect) = alteration(&reader, &writer) else { return };
                let (old, new) = self.old_and_new(fields);
                let reason = format!("the type changes from {} to {}, and {effect}", type_words(old), type_words(new));
                let finding = self.finding("value-altered", fields, reason).fixed_by(type_fix(old));
                self.warning(finding, Some(Probe::Value(fields.writer.clone())));
            }
        }
    }

    fn type_changed(&mut self, fields: &Sides<FieldDescriptor>, kind: &str, why: &str) {
        let (schemas, types) = (self.schemas(), fields.map(type_words));
        let reason = format!(
            "{} writes number {} as {}, {} reads it as {}, and {why}",
            schemas.writer,
            fields.writer.number(),
            types.writer,
            schemas.reader,
            types.reader
        );
        let finding = self.finding(kind, fields, reason).fixed_by(type_fix(self.old_and_new(fields).0));
        self.problem(finding, Some(Probe::Value(fields.writer.clone())));
    }

    /// Each pair of enums is compared at its first field, and gets at most one warning of a kind.
    fn enums(&mut self, fields: &Sides<FieldDescriptor>, enums: &Sides<EnumDescriptor>) {
        if !self.paired_enums.insert((enums.reader.full_name().to_owned(), enums.writer.full_name().to_owned())) {
            return;
        }
        let probe = |number| Some(Probe::Symbol(fields.writer.clone(), number));
        let (old, new) = self.old_and_new(enums);
        // One large enum may meet many small ones.
        let smaller = if old.values().len() < new.values().len() { old } else { new };
        let mut by_name = smaller
            .values()
            .filter_map(|value| old.get_value_by_name(value.name()).zip(new.get_value_by_name(value.name())));
        let mut by_number =
            smaller.values().filter_map(|value| old.get_value(value.number()).zip(new.get_value(value.number())));

        if let Some((before, after)) = by_name.find(|(before, after)| before.number() != after.number()) {
            let (name, from, to) = (before.name(), before.number(), after.number());
            let reason =
                format!("the enum value {name} moves from number {from} to {to}, and records hold only the number");
            let finding = self.finding("enum-renumbered", fields, reason).fixed_by(format!("keep {name} = {from}"));
            return self.warning(finding, probe(if self.is_backward() { from } else { to }));
        }
        if let Some((before, after)) = by_number.find(|(before, after)| {
            new.get_value_by_name(before.name()).is_none() && old.get_value_by_name(after.name()).is_none()
        }) {
            let (from, to, number) = (before.name(), after.name(), before.number());
            let reason = format!("the enum's number {number} was {from} and is now {to}, so each is read as the other");
            let fix = format!("unless this only renames it, give {to} a new number and reserve {number}");
            self.warning(self.finding("enum-number-reused", fields, reason).fixed_by(fix), probe(number));
        }

        // An open enum keeps a number that it does not know, so gaining a value is what it is made for.
        let is_closed = enums.reader.parent_file().syntax() == Syntax::Proto2;
        let unknown = enums.writer.values().find(|value| enums.reader.get_value(value.number()).is_none());
        if let Some(value) = unknown.filter(|_| is_closed || self.is_backward()) {
            let effect = if is_closed { "a proto2 reader takes it for unset" } else { "reads it as a bare number" };
            let (name, number) = (value.name(), value.number());
            let reason = format!("{} lacks the enum value {name} = {number}, and {effect}", self.schemas().reader);
            let fix = if self.is_backward() {
                format!("keep {name}")
            } else {
                format!("update readers before writing {name}")
            };
            self.warning(self.finding("enum-value-unknown", fields, reason).fixed_by(fix), probe(number));
        }
    }
}

fn type_fix(old: &FieldDescriptor) -> String {
    format!("keep it {}, or give the new type a new number and reserve {}", type_words(old), old.number())
}
