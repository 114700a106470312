//! A file's descriptor as `.proto` text, in one layout and with every type by its full name.

use std::collections::{HashSet, VecDeque};

use frazil_schema::protobuf::json_name;
use prost::Message;
use prost_reflect::{
    DynamicMessage, EnumDescriptor, ExtensionDescriptor, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor,
    ServiceDescriptor, Syntax, Value,
};
use prost_types::FieldDescriptorProto;

use super::literal::{self, quoted};
use super::names::{label, map_parts, real_oneof, written_fields};
use super::options::Options;

const MAX_FIELD_NUMBER: i32 = (1 << 29) - 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    AsWritten,
    /// Imports by name; fields, enum values and reservations by number.
    Sorted,
    WithoutExtensions,
}

pub(super) fn print(file: &FileDescriptor, layout: Layout) -> String {
    let mut printer = Printer { out: String::new(), depth: 0, layout, options: Options::of(file) };
    printer.file(file);
    printer.out
}

struct Printer {
    out: String,
    depth: usize,
    layout: Layout,
    options: Options,
}

/// The messages of a file or a message that are yet to be printed.
///
/// A map or a group declares a message too. Confluent's indexes count those, so the others keep their places among
/// them.
type Pending = VecDeque<MessageDescriptor>;

fn pending(all: impl Iterator<Item = MessageDescriptor>, inline: impl Iterator<Item = MessageDescriptor>) -> Pending {
    let inline: HashSet<_> = inline.map(|message| message.full_name().to_owned()).collect();
    all.filter(|message| !inline.contains(message.full_name())).collect()
}

impl Printer {
    fn line(&mut self, text: &str) {
        self.out.extend(["  ".repeat(self.depth).as_str(), text, "\n"]);
    }

    fn gap(&mut self) {
        if !self.out.ends_with("{\n") && !self.out.ends_with("\n\n") {
            self.out.push('\n');
        }
    }

    fn block(&mut self, head: &str, body: impl FnOnce(&mut Self)) {
        self.line(&format!("{head} {{"));
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.line("}");
    }

    fn options(&mut self, options: &DynamicMessage) {
        self.options.written(options).iter().for_each(|option| self.line(&format!("option {option};")));
    }

    fn sorted<T, K: Ord>(&self, items: impl Iterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<T> {
        let mut items: Vec<_> = items.collect();
        if self.layout == Layout::Sorted {
            items.sort_by_cached_key(key);
        }
        items
    }

    fn file(&mut self, file: &FileDescriptor) {
        let proto = file.file_descriptor_proto();
        self.line(if file.syntax() == Syntax::Proto3 { "syntax = \"proto3\";" } else { "syntax = \"proto2\";" });
        if !proto.package().is_empty() {
            self.line(&format!("package {};", proto.package()));
        }
        self.gap();
        for (index, import) in self.sorted((0..).zip(&proto.dependency), |(_, import)| *import) {
            let marks = [("public ", &proto.public_dependency), ("weak ", &proto.weak_dependency)];
            let mark = marks.into_iter().find(|(_, marked)| marked.contains(&index)).map_or("", |(mark, _)| mark);
            self.line(&format!("import {mark}{};", quoted(import)));
        }
        self.gap();
        self.options(&file.options());
        let mut pending = pending(file.messages(), file.extensions().filter_map(|field| extension_group(&field)));
        self.extensions(file.extensions(), &mut pending);
        self.messages_before(None, &mut pending);
        file.enums().for_each(|declared| self.enumeration(&declared));
        file.services().for_each(|service| self.service(&service));
        self.out.truncate(self.out.trim_end().len() + 1);
    }

    fn messages_before(&mut self, next: Option<&MessageDescriptor>, pending: &mut Pending) {
        let is_due = |message: &mut MessageDescriptor| next.is_none_or(|next| message.path() < next.path());
        while let Some(message) = pending.pop_front_if(is_due) {
            self.gap();
            self.block(&format!("message {}", message.name()), |printer| printer.body(&message));
        }
    }

    fn body(&mut self, message: &MessageDescriptor) {
        let proto = message.descriptor_proto();
        self.options(&message.options());
        let reserved = proto.reserved_range.iter().map(|range| (range.start(), range.end().saturating_sub(1)));
        self.reserved(reserved, MAX_FIELD_NUMBER, &proto.reserved_name);

        let fields = self.sorted(written_fields(message), FieldDescriptor::number);
        let groups = message.child_extensions().filter_map(|field| extension_group(&field));
        let mut pending = pending(message.child_messages(), fields.iter().filter_map(declared_by).chain(groups));
        let mut oneofs_printed = HashSet::new();
        for field in &fields {
            let Some(oneof) = real_oneof(field) else {
                if let Some(inline) = declared_by(field) {
                    self.messages_before(Some(&inline), &mut pending);
                }
                self.field(field);
                continue;
            };
            if oneofs_printed.insert(oneof.name().to_owned()) {
                let members = self.sorted(oneof.fields(), FieldDescriptor::number);
                if let Some(inline) = members.iter().filter_map(declared_by).max_by_key(|group| group.path().to_vec()) {
                    self.messages_before(Some(&inline), &mut pending);
                }
                self.block(&format!("oneof {}", oneof.name()), |printer| {
                    printer.options(&oneof.options());
                    members.iter().for_each(|member| printer.field(member));
                });
            }
        }

        if self.layout != Layout::WithoutExtensions {
            for (index, range) in self.sorted(proto.extension_range.iter().enumerate(), |(_, range)| range.start()) {
                let options = self.options.of_extension_range(message, index).unwrap_or_default();
                let range = span((range.start(), range.end().saturating_sub(1)), MAX_FIELD_NUMBER);
                self.line(&format!("extensions {range}{};", bracketed(&options)));
            }
        }
        self.extensions(message.child_extensions(), &mut pending);
        self.messages_before(None, &mut pending);
        message.child_enums().for_each(|declared| self.enumeration(&declared));
    }

    fn reserved(&mut self, ranges: impl Iterator<Item = (i32, i32)>, max: i32, names: &[String]) {
        let ranges = self.sorted(ranges, |range| *range).into_iter().map(|range| span(range, max)).collect();
        let names = self.sorted(names.iter(), |name| *name).into_iter().map(|name| quoted(name)).collect();
        for list in [ranges, names].iter().filter(|list: &&Vec<String>| !list.is_empty()) {
            self.line(&format!("reserved {};", list.join(", ")));
        }
    }

    fn field(&mut self, field: &FieldDescriptor) {
        let inline = declared_by(field);
        let (label, ty) = match map_parts(field) {
            Some((key, value)) if inline.is_some() => {
                (None, format!("map<{}, {}>", type_name(&key.kind()), type_name(&value.kind())))
            }
            Some(_) => (Some("repeated"), type_name(&field.kind())),
            None => (label(field), type_name(&field.kind())),
        };
        let proto = field.field_descriptor_proto();
        let default = proto.default_value.as_ref().map(|_| Value::default_value_for_field(field));
        let options = field_options(proto, &field.kind(), default, self.options.written(&field.options()));
        self.declaration(label, &ty, proto, &options, inline.filter(|_| field.is_group()));
    }

    fn declaration(
        &mut self,
        label: Option<&str>,
        ty: &str,
        proto: &FieldDescriptorProto,
        options: &str,
        group: Option<MessageDescriptor>,
    ) {
        let (label, number) = (label.map(|label| format!("{label} ")).unwrap_or_default(), proto.number());
        match group {
            Some(group) => {
                self.block(&format!("{label}group {} = {number}{options}", group.name()), |printer| {
                    printer.body(&group)
                });
            }
            None => self.line(&format!("{label}{ty} {} = {number}{options};", proto.name())),
        }
    }

    fn extensions(&mut self, all: impl Iterator<Item = ExtensionDescriptor>, pending: &mut Pending) {
        // Custom options stay, since the file may set them.
        let all = all.filter(|field| self.layout != Layout::WithoutExtensions || is_option(field));
        let all = self.sorted(all, |field| (field.containing_message().full_name().to_owned(), field.number()));
        let is_one_block = |left: &ExtensionDescriptor, right: &ExtensionDescriptor| {
            left.containing_message() == right.containing_message() && !right.is_group()
        };
        for fields in all.chunk_by(is_one_block) {
            if let Some(group) = extension_group(&fields[0]) {
                self.messages_before(Some(&group), pending);
            }
            self.gap();
            self.block(&format!("extend .{}", fields[0].containing_message().full_name()), |printer| {
                fields.iter().for_each(|field| printer.extension(field));
            });
        }
    }

    fn extension(&mut self, field: &ExtensionDescriptor) {
        let proto = field.field_descriptor_proto();
        let is_optional = field.parent_file().syntax() == Syntax::Proto2 || proto.proto3_optional();
        let label =
            if field.is_list() || field.is_map() { Some("repeated") } else { is_optional.then_some("optional") };
        let default = proto.default_value.as_ref().map(|_| Value::default_value_for_extension(field));
        let options = field_options(proto, &field.kind(), default, self.options.written(&field.options()));
        self.declaration(label, &type_name(&field.kind()), proto, &options, extension_group(field));
    }

    fn enumeration(&mut self, declared: &EnumDescriptor) {
        let proto = declared.enum_descriptor_proto();
        self.gap();
        self.block(&format!("enum {}", declared.name()), |printer| {
            printer.options(&declared.options());
            let reserved = proto.reserved_range.iter().map(|range| (range.start(), range.end()));
            printer.reserved(reserved, i32::MAX, &proto.reserved_name);
            let values = proto.value.iter().filter_map(|value| declared.get_value_by_name(value.name()));
            // The first value is the default, and so stays first.
            for (_, value) in printer.sorted(values.enumerate(), |(index, value)| (*index > 0, value.number())) {
                let options = bracketed(&printer.options.written(&value.options()));
                printer.line(&format!("{} = {}{options};", value.name(), value.number()));
            }
        });
    }

    fn service(&mut self, service: &ServiceDescriptor) {
        self.gap();
        self.block(&format!("service {}", service.name()), |printer| {
            printer.options(&service.options());
            for method in service.methods() {
                let side = |is_stream: bool, message: MessageDescriptor| {
                    format!("({}.{})", if is_stream { "stream " } else { "" }, message.full_name())
                };
                let input = side(method.is_client_streaming(), method.input());
                let output = side(method.is_server_streaming(), method.output());
                let head = format!("rpc {}{input} returns {output}", method.name());
                if printer.options.written(&method.options()).is_empty() {
                    printer.line(&format!("{head};"));
                } else {
                    printer.block(&head, |printer| printer.options(&method.options()));
                }
            }
        });
    }
}

/// The message that a group or `map<,>` stands for. An entry that `map<,>` would not make stays spelled out.
fn declared_by(field: &FieldDescriptor) -> Option<MessageDescriptor> {
    let message = field.kind().as_message()?.clone();
    let is_plain_map = map_parts(field).is_some_and(|(key, value)| {
        let has_options = |part: &FieldDescriptor| part.options().encoded_len() > 0;
        message.name() == json_name(&format!("_{}_Entry", field.name()))
            && message.parent_message().as_ref() == Some(field.parent_message())
            && message.child_messages().len() + message.child_enums().len() == 0
            && !has_options(&key)
            && !has_options(&value)
    });
    (is_plain_map || field.is_group()).then_some(message)
}

fn extension_group(field: &ExtensionDescriptor) -> Option<MessageDescriptor> {
    field.kind().as_message().filter(|_| field.is_group()).cloned()
}

fn is_option(field: &ExtensionDescriptor) -> bool {
    field.containing_message().package_name() == "google.protobuf"
}

fn type_name(kind: &Kind) -> String {
    match kind {
        Kind::Message(message) => format!(".{}", message.full_name()),
        Kind::Enum(declared) => format!(".{}", declared.full_name()),
        scalar => format!("{scalar:?}"),
    }
}

fn field_options(field: &FieldDescriptorProto, kind: &Kind, default: Option<Value>, set: Vec<String>) -> String {
    let default = default.map(|value| format!("default = {}", literal::default(&value, kind, field.default_value())));
    let json = field.json_name.as_ref().filter(|name| **name != json_name(field.name()));
    let json = json.map(|name| format!("json_name = {}", quoted(name)));
    bracketed(&default.into_iter().chain(json).chain(set).collect::<Vec<_>>())
}

fn bracketed(options: &[String]) -> String {
    if options.is_empty() { String::new() } else { format!(" [{}]", options.join(", ")) }
}

fn span((first, last): (i32, i32), max: i32) -> String {
    match last {
        _ if first == last => first.to_string(),
        _ if last >= max => format!("{first} to max"),
        _ => format!("{first} to {last}"),
    }
}
