//! Values, as a `.proto` file writes them.

use prost_reflect::{DynamicMessage, Kind, MapKey, Value};

/// A proto2 field's default. `written` is the descriptor's text for it.
pub(super) fn default(value: &Value, kind: &Kind, written: &str) -> String {
    match value {
        // Its number may have several names.
        Value::EnumNumber(_) => written.to_owned(),
        _ => literals(value, kind).concat(),
    }
}

pub(super) fn literals(value: &Value, kind: &Kind) -> Vec<String> {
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
