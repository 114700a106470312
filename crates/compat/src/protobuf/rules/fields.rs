//! Which fields a message has, and their names, labels and defaults.

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::{Sides, Walk};
use crate::Finding;
use crate::protobuf::example::{Probe, default_of};
use crate::protobuf::names::{label, type_words, written_fields};

impl Walk {
    pub(super) fn fields(&mut self, messages: &Sides<MessageDescriptor>) {
        for writer in written_fields(&messages.writer) {
            match messages.reader.get_field(writer.number()) {
                Some(reader) => self.field(&Sides { reader, writer }),
                None if writer.is_required() => self.required_unknown(writer),
                None => {}
            }
        }
        for reader in written_fields(&messages.reader).filter(FieldDescriptor::is_required) {
            if messages.writer.get_field(reader.number()).is_none() {
                self.required_unwritten(&reader);
            }
        }
        self.numbers(messages);
    }

    fn field(&mut self, fields: &Sides<FieldDescriptor>) {
        let problems = self.findings.problems.len();
        self.types(fields);
        if self.findings.problems.len() == problems && !fields.writer.is_map() {
            self.labels(fields);
            self.defaults(fields);
        }
    }

    fn required_unknown(&mut self, field: FieldDescriptor) {
        let (name, Sides { reader, writer }) = (field.name(), self.schemas());
        let reason = format!("{writer} requires the field {name}, and {reader} drops it");
        let finding = Finding::new("required-dropped", self.path(&field), reason);
        self.problem(finding.fixed_by(required_fix(&field, !self.is_backward())), Some(Probe::Value(field)));
    }

    fn required_unwritten(&mut self, field: &FieldDescriptor) {
        let (name, Sides { reader, writer }) = (field.name(), self.schemas());
        let reason = format!("{reader} requires the field {name}, which {writer} never writes");
        let finding = Finding::new("required-missing", self.path(field), reason);
        self.problem(finding.fixed_by(required_fix(field, self.is_backward())), Some(Probe::Absent(field.number())));
    }

    fn labels(&mut self, fields: &Sides<FieldDescriptor>) {
        let (Sides { reader, writer }, schemas) = (fields, self.schemas());
        let (old, new) = self.old_and_new(fields);
        let change = format!("the field changes from {} to {}", type_words(old), type_words(new));
        let finding = |walk: &Self, kind, effect: String| {
            let fix = format!("keep it {}, and add a field with a new number if you need another", type_words(old));
            walk.finding(kind, fields, format!("{change}, {effect}")).fixed_by(fix)
        };
        let is_number = !matches!(writer.kind(), Kind::String | Kind::Bytes | Kind::Message(_));
        let labels = label(reader).zip(label(writer));

        if writer.is_list() && !reader.is_list() {
            let probe = Some(Probe::TwoValues(writer.clone()));
            let effect = match writer.kind() {
                _ if writer.is_packed() => "cannot read a packed list",
                Kind::Message(_) => "merges a list's messages into one",
                _ => "keeps only the last value of a list",
            };
            let finding = finding(self, "label-changed", format!("and {} {effect}", schemas.reader));
            if is_number { return self.problem(finding, probe) } else { self.warning(finding, probe) }
        }
        if reader.is_required() && !writer.is_required() {
            let effect = format!("and {} requires what {} may leave out", schemas.reader, schemas.writer);
            self.problem(finding(self, "required-missing", effect), Some(Probe::Absent(reader.number())));
        } else if is_number && labels.is_some_and(|(reader, writer)| reader != writer) {
            self.problem(finding(self, "label-changed", "and a number must keep its label".to_owned()), None);
        } else if reader.is_list() && !writer.is_list() {
            let effect = format!("so {} reads one value as a list", schemas.reader);
            self.warning(finding(self, "label-changed", effect), None);
        } else if !writer.is_list() && reader.supports_presence() != writer.supports_presence() {
            let effect = "and only one of the two tells an unset field from zero or empty".to_owned();
            let reason =
                format!("the field {} presence, {effect}", if new.supports_presence() { "gains" } else { "loses" });
            self.warning(self.finding("presence-changed", fields, reason), None);
        }
    }

    fn defaults(&mut self, fields: &Sides<FieldDescriptor>) {
        let (old, new) = self.old_and_new(fields);
        let is_declared = |field: &FieldDescriptor| field.field_descriptor_proto().default_value.is_some();
        // A proto2 enum's default is its first value, whatever the number.
        let implied = fields.map(|field| field.kind().as_enum().map_or(0, |all| all.default_value().number()));
        let may_differ = is_declared(old) || is_declared(new) || implied.reader != implied.writer;
        if !may_differ || fields.writer.is_required() || old.is_list() || new.is_list() {
            return;
        }
        let (before, after) = (default_of(old), default_of(new));
        if before != after {
            let reason =
                format!("the default changes from {before} to {after}, and with it every record that omits the field");
            let finding =
                self.finding("default-changed", fields, reason).fixed_by(format!("keep the default {before}"));
            self.warning(finding, Some(Probe::Absent(old.number())));
        }
    }

    /// Records hold only numbers, so a number must never come to mean something else.
    fn numbers(&mut self, messages: &Sides<MessageDescriptor>) {
        let (old_message, new_message) = self.old_and_new(messages);
        let (was_reserved, is_reserved) = (Reserved::of(old_message), Reserved::of(new_message));
        for old in written_fields(old_message) {
            let (name, number) = (old.name(), old.number());
            match (new_message.get_field_by_name(name), new_message.get_field(number)) {
                (Some(new), _) if new.number() == number => {}
                (Some(new), _) => {
                    let reason = format!(
                        "the field moves from number {number} to {}, and its values do not follow",
                        new.number()
                    );
                    let finding = Finding::new("field-renumbered", self.path(&new), reason);
                    let written = if self.is_backward() { old.clone() } else { new };
                    self.warning(finding.fixed_by(format!("keep {name} = {number}")), Some(Probe::Named(written)));
                }
                (None, Some(new)) => {
                    let reason =
                        format!("number {number} was {name} and is now {}, so each is read as the other", new.name());
                    let fix =
                        format!("unless this only renames it, give {} a new number and reserve {number}", new.name());
                    let finding = Finding::new("number-reused", self.path(&new), reason).fixed_by(fix);
                    self.warning(finding, Some(Probe::Named(if self.is_backward() { old } else { new })));
                }
                (None, None) if is_reserved.has(number) || old.is_required() => {}
                (None, None) => {
                    let reason =
                        format!("the field is removed and number {number} is not reserved, so it could be reused");
                    let finding = Finding::new("number-not-reserved", self.path(&old), reason);
                    self.warning(finding.fixed_by(format!("add `reserved {number};` to {}", new_message.name())), None);
                }
            }
        }
        for new in written_fields(new_message).filter(|field| was_reserved.has(field.number())) {
            let reason =
                format!("number {} was reserved, and earlier records may hold something else there", new.number());
            let finding = Finding::new("reserved-reused", self.path(&new), reason);
            self.warning(finding.fixed_by(format!("give {} a number that was never used", new.name())), None);
        }
    }
}

fn required_fix(field: &FieldDescriptor, is_added: bool) -> String {
    if is_added {
        format!("make {} optional", field.name())
    } else {
        format!("keep `{} {} = {};`", type_words(field), field.name(), field.number())
    }
}

/// A message's reserved numbers: where each range starts, and the furthest end so far.
struct Reserved(Vec<(u32, u32)>);

impl Reserved {
    fn of(message: &MessageDescriptor) -> Self {
        let mut ranges: Vec<_> = message.reserved_ranges().map(|range| (range.start, range.end)).collect();
        ranges.sort_unstable();
        (1..ranges.len()).for_each(|at| ranges[at].1 = ranges[at].1.max(ranges[at - 1].1));
        Self(ranges)
    }

    fn has(&self, number: u32) -> bool {
        self.0[..self.0.partition_point(|(start, _)| *start <= number)].last().is_some_and(|(_, end)| number < *end)
    }
}
