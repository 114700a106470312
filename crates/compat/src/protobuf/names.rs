//! What messages and types are called, and which of them a file is about.

use frazil_schema::protobuf::unused_messages;
use prost_reflect::{FieldDescriptor, FileDescriptor, Kind, MessageDescriptor, OneofDescriptor};

/// The full name without the package.
pub(super) fn local_name(message: &MessageDescriptor) -> &str {
    without_package(message.full_name(), message.package_name())
}

fn without_package<'a>(name: &'a str, package: &str) -> &'a str {
    name[package.len()..].trim_start_matches('.')
}

/// A file's messages, each before those inside it. The entries of maps are left out.
pub(super) fn declared_messages(file: &FileDescriptor) -> Vec<MessageDescriptor> {
    fn add(message: MessageDescriptor, all: &mut Vec<MessageDescriptor>) {
        all.push(message.clone());
        message.child_messages().filter(|inner| !inner.is_map_entry()).for_each(|inner| add(inner, all));
    }
    let mut all = Vec::new();
    file.messages().for_each(|message| add(message, &mut all));
    all
}

/// The top-level messages that no other uses, in the file's order.
pub(super) fn standalone_messages(file: &FileDescriptor) -> Vec<MessageDescriptor> {
    let names = unused_messages(file.file_descriptor_proto());
    names.iter().filter_map(|name| file.parent_pool().get_message_by_name(name)).collect()
}

/// The message that a topic carries, unless it is told another.
pub(super) fn root_message(file: &FileDescriptor) -> Option<MessageDescriptor> {
    standalone_messages(file).into_iter().next().or_else(|| file.messages().next())
}

/// Not the one that stands for proto3's `optional`.
pub(super) fn real_oneof(field: &FieldDescriptor) -> Option<OneofDescriptor> {
    field.containing_oneof().filter(|_| !field.field_descriptor_proto().proto3_optional())
}

/// A map's key and value.
pub(super) fn map_parts(field: &FieldDescriptor) -> Option<(FieldDescriptor, FieldDescriptor)> {
    let entry = field.kind().as_message().filter(|_| field.is_map())?.clone();
    entry.get_field(1).zip(entry.get_field(2))
}

/// The type of a field's values, or of a map's.
pub(super) fn value_kind(field: &FieldDescriptor) -> Kind {
    map_parts(field).map_or_else(|| field.kind(), |(_, value)| value.kind())
}

/// The label as it is written, which is not at all in a oneof, on a map, or for proto3's plain fields.
pub(super) fn label(field: &FieldDescriptor) -> Option<&'static str> {
    let is_proto2 = field.parent_file().syntax() == prost_reflect::Syntax::Proto2;
    if field.is_map() || real_oneof(field).is_some() {
        None
    } else if field.is_list() {
        Some("repeated")
    } else if field.is_required() {
        Some("required")
    } else {
        (is_proto2 || field.field_descriptor_proto().proto3_optional()).then_some("optional")
    }
}

/// For people: `repeated Item`, `map<string, int32>`.
pub(super) fn type_words(field: &FieldDescriptor) -> String {
    let package = field.parent_file();
    let name = |kind: Kind| {
        let (full, own) = match &kind {
            Kind::Message(message) => (message.full_name(), message.package_name()),
            Kind::Enum(declared) => (declared.full_name(), declared.package_name()),
            scalar => return format!("{scalar:?}"),
        };
        if own == package.package_name() { without_package(full, own) } else { full }.to_owned()
    };
    if let Some((key, value)) = map_parts(field) {
        return format!("map<{}, {}>", name(key.kind()), name(value.kind()));
    }
    let words =
        [label(field).map(str::to_owned), field.is_group().then(|| "group".to_owned()), Some(name(field.kind()))];
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// In the order of the text. prost-reflect lists them by number.
pub(super) fn written_fields(message: &MessageDescriptor) -> impl Iterator<Item = FieldDescriptor> {
    message.descriptor_proto().field.iter().filter_map(|field| message.get_field(field.number() as u32))
}
