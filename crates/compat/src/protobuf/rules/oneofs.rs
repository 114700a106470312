//! Fields of which only one may be set.

use std::collections::HashSet;

use prost_reflect::{FieldDescriptor, MessageDescriptor, OneofDescriptor};

use super::{Sides, Walk};
use crate::Finding;
use crate::protobuf::example::Probe;
use crate::protobuf::names::real_oneof;

impl Walk {
    pub(super) fn oneofs(&mut self, messages: &Sides<MessageDescriptor>) {
        let reader_names: HashSet<_> = real_oneofs(&messages.reader).map(|oneof| oneof.name().to_owned()).collect();
        for oneof in real_oneofs(&messages.writer) {
            let counterpart = |member: &FieldDescriptor| messages.reader.get_field(member.number());
            let is_kept = reader_names.contains(oneof.name())
                || oneof.fields().any(|member| counterpart(&member).as_ref().and_then(real_oneof).is_some());
            for member in oneof.fields().filter(|member| is_kept && counterpart(member).is_none()) {
                self.unknown_member(&oneof, member);
            }
        }
        for oneof in real_oneofs(&messages.reader) {
            let mut members = oneof
                .fields()
                .filter_map(|reader| messages.writer.get_field(reader.number()).map(|writer| Sides { reader, writer }));
            let Some(first) = members.next() else { continue };
            let first_oneof = real_oneof(&first.writer);
            if let Some(other) = members.find(|other| first_oneof.is_none() || real_oneof(&other.writer) != first_oneof)
            {
                self.set_together(&oneof, first, other);
            }
        }
    }

    fn unknown_member(&mut self, oneof: &OneofDescriptor, member: FieldDescriptor) {
        let (name, oneof, Sides { reader, writer }) = (member.name(), oneof.name(), self.schemas());
        let reason = format!("{writer} may set the oneof {oneof} to {name}, which {reader} takes for no value at all");
        let (kind, fix) = if self.is_backward() {
            ("oneof-member-removed", format!("keep {name}, with `[deprecated = true]` if it is not to be used"))
        } else {
            ("oneof-member-added", format!("add {name} outside the oneof, or use a backward mode"))
        };
        self.problem(Finding::new(kind, self.path(&member), reason).fixed_by(fix), Some(Probe::Value(member)));
    }

    fn set_together(&mut self, oneof: &OneofDescriptor, one: Sides<FieldDescriptor>, other: Sides<FieldDescriptor>) {
        let (oneof, Sides { reader, writer }) = (oneof.name(), self.schemas());
        // The finding is about the one that moved.
        let stays = real_oneof(&other.writer).is_some_and(|written| written.name() == oneof);
        let (stayed, moved) = if stays { (other, one) } else { (one, other) };
        let (first, second) = (self.old_and_new(&stayed).1.name(), self.old_and_new(&moved).1.name());
        let reason =
            format!("{writer} may set both {first} and {second}, and {reader} keeps only one, in the oneof {oneof}");
        let fix = if self.is_backward() {
            format!("keep {second} out of the oneof {oneof}")
        } else {
            format!("keep {first} and {second} in one oneof")
        };
        let finding = self.finding("oneof-joins-fields", &moved, reason).fixed_by(fix);
        self.problem(finding, Some(Probe::Together(stayed.writer, moved.writer)));
    }
}

fn real_oneofs(message: &MessageDescriptor) -> impl Iterator<Item = OneofDescriptor> {
    message.oneofs().filter(|oneof| oneof.fields().next().as_ref().and_then(real_oneof).is_some())
}
