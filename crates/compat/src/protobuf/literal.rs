//! Options and defaults, as a `.proto` file writes them.

use std::collections::HashMap;

use prost_reflect::{DescriptorPool, DynamicMessage, FileDescriptor, Kind, MapKey, MessageDescriptor, Value};

use super::names::declared_messages;

/// Each as `name = value`, in the order of their numbers. A repeated option is set once for each value.
pub(super) fn options(options: &DynamicMessage) -> Vec<String> {
    let own = options.fields().map(|(field, value)| (field.name().to_owned(), field.kind(), value));
    let custom = options.extensions().map(|(field, value)| (format!("({})", field.full_name()), field.kind(), value));
    let set = |(name, kind, value): (String, Kind, &Value)| {
        let is_float = matches!(kind, Kind::Float | Kind::Double);
        // protox takes `inf` only as a default or inside braces.
        let spelled = move |value: String| if is_float { value.replace("inf", "1e999") } else { value };
        literals(value, &kind).into_iter().map(move |value| format!("{name} = {}", spelled(value)))
    };
    own.chain(custom).flat_map(set).collect()
}

/// A proto2 field's default. `written` is the descriptor's text for it.
pub(super) fn default(value: &Value, kind: &Kind, written: &str) -> String {
    match value {
        // Its number may have several names.
        Value::EnumNumber(_) => written.to_owned(),
        _ => literals(value, kind).concat(),
    }
}

fn literals(value: &Value, kind: &Kind) -> Vec<String> {
    vec![match value {
        Value::Bool(value) => value.to_string(),
        Value::I32(value) => value.to_string(),
        Value::I64(value) => value.to_string(),
        Value::U32(value) => value.to_string(),
        Value::U64(value) => value.to_string(),
        Value::F32(value) => format!("{value:?}").to_lowercase(),
        Value::F64(value) => format!("{value:?}").to_lowercase(),
        Value::String(text) => quoted(text),
        Value::Bytes(bytes) => format!("\"{}\"", bytes.iter().map(|byte| escaped(*byte)).collect::<String>()),
        Value::EnumNumber(number) => {
            let named = kind.as_enum().and_then(|declared| declared.get_value(*number));
            named.map_or_else(|| number.to_string(), |value| value.name().to_owned())
        }
        Value::Message(message) => aggregate(message),
        Value::List(values) => return values.iter().flat_map(|value| literals(value, kind)).collect(),
        Value::Map(entries) => {
            let held = kind.as_message().and_then(|entry| entry.get_field(2)).map_or(Kind::Bool, |field| field.kind());
            let mut entries: Vec<(&MapKey, _)> = entries.iter().collect();
            entries.sort_by_key(|(key, _)| *key);
            let entry = |(key, value): (&MapKey, _)| {
                let key = literals(&key.clone().into(), kind).concat();
                format!("{{ key: {key}, value: {} }}", literals(value, &held).concat())
            };
            return entries.into_iter().map(entry).collect();
        }
    }]
}

fn aggregate(message: &DynamicMessage) -> String {
    let own = message.fields().map(|(field, value)| {
        let kind = field.kind();
        let group = kind.as_message().filter(|_| field.is_group());
        (group.map_or(field.name(), |group| group.name()).to_owned(), field.kind(), value)
    });
    let custom = message.extensions().map(|(field, value)| (format!("[{}]", field.full_name()), field.kind(), value));
    let member = |(name, kind, value): (String, Kind, &Value)| match value {
        Value::List(_) | Value::Map(_) => format!("{name}: [{}]", literals(value, &kind).join(", ")),
        _ => format!("{name}: {}", literals(value, &kind).concat()),
    };
    let members: Vec<_> = own.chain(custom).map(member).collect();
    if members.is_empty() { "{}".to_owned() } else { format!("{{ {} }}", members.join(", ")) }
}

pub(super) fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for letter in text.chars() {
        if letter.is_ascii() || letter.is_control() {
            out.extend(letter.encode_utf8(&mut [0; 4]).bytes().map(escaped));
        } else {
            out.push(letter);
        }
    }
    out + "\""
}

fn escaped(byte: u8) -> String {
    match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    }
}

/// The options of extension ranges, by their message's path and their index. prost-reflect has no getter for them.
pub(super) fn range_options(file: &FileDescriptor) -> HashMap<(Vec<i32>, usize), Vec<String>> {
    let has_some = |message: &MessageDescriptor| {
        message.descriptor_proto().extension_range.iter().any(|range| range.options.is_some())
    };
    let messages: Vec<_> = declared_messages(file).into_iter().filter(has_some).collect();
    let mut found = HashMap::new();
    if messages.is_empty() {
        return found;
    }
    let described = [file.parent_pool().clone(), DescriptorPool::global()]
        .iter()
        .find_map(|pool| pool.get_message_by_name("google.protobuf.FileDescriptorProto"));
    let Some(Ok(whole)) = described.map(|described| DynamicMessage::decode(described, &file.encode_to_vec()[..]))
    else {
        return found;
    };
    fn member(of: &DynamicMessage, number: i32) -> Option<&Value> {
        of.fields().find(|(field, _)| field.number() == number as u32).map(|(_, value)| value)
    }
    for message in messages {
        let step = |outer, step: &[i32]| member(outer, step[0])?.as_list()?.get(step[1] as usize)?.as_message();
        let ranges = message.path().chunks(2).try_fold(&whole, step).and_then(|found| member(found, 5)?.as_list());
        for (index, range) in ranges.into_iter().flatten().enumerate() {
            let options = range.as_message().and_then(|range| member(range, 3)?.as_message());
            found.insert((message.path().to_vec(), index), options.map(self::options).unwrap_or_default());
        }
    }
    found
}
