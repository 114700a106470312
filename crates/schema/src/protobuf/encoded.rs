//! Descriptors as bytes. prost-types drops custom options, so these go through reflection.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost::{DecodeError, Message};
use protox::prost_reflect::prost_types::FileDescriptorProto;
use protox::prost_reflect::{DynamicMessage, FileDescriptor, Kind, MessageDescriptor, ReflectMessage, Value};

use super::link::Compiled;

/// A `FileDescriptorSet` whose files stay as bytes.
#[derive(Message)]
pub struct EncodedFiles {
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub files: Vec<Vec<u8>>,
}

impl Compiled {
    /// The file's `FileDescriptorProto`, the same bytes every time.
    pub fn encoded(&self) -> Vec<u8> {
        encode(&self.file)
    }

    /// A `FileDescriptorSet` of the file after its imports.
    pub fn file_set(&self) -> Vec<u8> {
        EncodedFiles { files: self.file.parent_pool().files().map(|file| encode(&file)).collect() }.encode_to_vec()
    }
}

fn encode(file: &FileDescriptor) -> Vec<u8> {
    let bytes = file.encode_to_vec();
    // Without this message in the pool, there is no custom option.
    let described = file.parent_pool().get_message_by_name("google.protobuf.FileDescriptorProto");
    let bytes = described.and_then(|described| sort_maps(&bytes, &described, 0)).unwrap_or(bytes);
    // What nests too deep to be decoded stays as it is.
    as_java_writes(&bytes).unwrap_or(bytes)
}

pub(super) fn decode_file(bytes: &[u8]) -> Result<DynamicMessage, DecodeError> {
    DynamicMessage::decode(FileDescriptorProto::default().descriptor(), bytes)
}

/// Without comments, and the JSON names that follow from the fields' own.
pub(super) fn as_java_writes(file: &[u8]) -> Result<Vec<u8>, DecodeError> {
    fn drop_json_names(declaration: &mut DynamicMessage) {
        let text = |field| Some(declaration.get_field_by_name(field)?.as_str()?.to_owned());
        if text("json_name").is_some_and(|json| Some(json) == text("name").as_deref().map(json_name)) {
            declaration.clear_field_by_name("json_name");
        }
        for list in ["message_type", "nested_type", "field", "extension"] {
            let parts = declaration.get_field_by_name_mut(list).and_then(Value::as_list_mut);
            parts.into_iter().flatten().filter_map(Value::as_message_mut).for_each(drop_json_names);
        }
    }
    let mut file = decode_file(file)?;
    file.clear_field_by_name("source_code_info");
    drop_json_names(&mut file);
    Ok(file.encode_to_vec())
}

/// What a field is called in JSON, unless it says otherwise.
pub fn json_name(field: &str) -> String {
    let mut words = field.split('_');
    let mut name = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        name.extend(letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters));
    }
    name
}

/// prost-reflect writes a map in an option in the order of a hash table, and a broker compares schemas byte by byte.
fn sort_maps(mut bytes: &[u8], message: &MessageDescriptor, depth: usize) -> Option<Vec<u8>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let start = bytes;
        let (number, wire) = decode_key(&mut bytes).ok()?;
        let mut body = bytes;
        skip_field(wire, number, &mut bytes, DecodeContext::default()).ok()?;
        let mut field = start[..start.len() - bytes.len()].to_vec();
        let kind = message.get_field(number).map(|field| field.kind());
        let mut is_entry = false;
        if let Some(Kind::Message(inner)) = kind.or_else(|| Some(message.get_extension(number)?.kind()))
            && wire == WireType::LengthDelimited
            && depth < crate::MAX_NESTING
        {
            let length = decode_varint(&mut body).ok()? as usize;
            field.splice(field.len() - length.., sort_maps(&body[..length], &inner, depth + 1)?);
            is_entry = inner.is_map_entry();
        }
        fields.push((number, is_entry.then(|| field.clone()), field));
    }
    fields.sort_by(|left, right| (left.0, &left.1).cmp(&(right.0, &right.1)));
    Some(fields.into_iter().flat_map(|(.., field)| field).collect())
}
