//! A message type with the descriptors that it needs, from `.proto` text or from a compiler's descriptor set.

use std::collections::HashSet;
use std::sync::Arc;

use base64::Engine;
use prost::{DecodeError, Message};
use protox::prost_reflect::prost_types::{DescriptorProto, FileDescriptorProto, FileDescriptorSet};

use super::encoded::{EncodedFiles, as_java_writes};
use super::{ProtobufSchema, compile, scoped};
use crate::files::SchemaFiles;
use crate::{SchemaError, short_name, suggestion};

#[derive(Debug, Clone)]
pub struct Descriptor {
    file_set: Vec<u8>,
    root_message: String,
    root_file: String,
}

impl Descriptor {
    /// Without a name, the message is the only one in the file that no other uses.
    pub fn compile(files: Arc<dyn SchemaFiles>, file: &str, message: Option<&str>) -> Result<Self, SchemaError> {
        let compiled = compile(file, &|name| files.read(name)).map_err(|error| SchemaError::new(error.to_string()))?;
        let message = match message {
            Some(message) => message.to_owned(),
            None => only_unused_message(compiled.file.file_descriptor_proto())?,
        };
        Self::from_file_set(&compiled.file_set(), &message)
    }

    /// The message may be named without its package, if no other has that name.
    pub fn from_file_set(bytes: &[u8], message: &str) -> Result<Self, SchemaError> {
        let malformed = |error| SchemaError::new(format!("the descriptor set is malformed: {error}"));
        let set = FileDescriptorSet::decode(bytes).map_err(malformed)?;
        let (root_file, root_message) = find_message(&set, message.trim_start_matches('.'))?;
        // The features of editions would be lost in writing the set again.
        if set.file.iter().any(|file| file.syntax() == "editions") {
            return Ok(Self { file_set: bytes.to_vec(), root_message, root_file });
        }
        let file_set = trim_as_java_does(bytes, &set, &root_file).map_err(malformed)?;
        Ok(Self { file_set, root_message, root_file })
    }

    pub fn parse(&self) -> Result<ProtobufSchema, SchemaError> {
        super::parse(&self.file_set, &self.root_message)
    }

    /// The schema data of a PROTOBUF_NATIVE topic.
    pub(crate) fn to_pulsar_native(&self) -> String {
        let data = serde_json::json!({
            "fileDescriptorSet": base64::engine::general_purpose::STANDARD.encode(&self.file_set),
            "rootMessageTypeName": self.root_message,
            "rootFileDescriptorName": self.root_file,
        });
        data.to_string()
    }
}

/// Every message under `scope`, nested ones too, by its full name.
fn messages_in<'a>(scope: &str, messages: &'a [DescriptorProto]) -> Vec<(String, &'a DescriptorProto)> {
    let with_nested = |message: &'a DescriptorProto| {
        let name = scoped(scope, message.name());
        let nested = messages_in(&name, &message.nested_type);
        [(name, message)].into_iter().chain(nested)
    };
    messages.iter().flat_map(with_nested).collect()
}

/// The full names of a file's top-level messages that no other message in it uses.
pub fn unused_messages(file: &FileDescriptorProto) -> Vec<String> {
    let mut used = HashSet::new();
    for top in file.message_type.chunks(1) {
        let inside = messages_in(file.package(), top);
        let types = inside.iter().flat_map(|(_, message)| &message.field).map(|field| field.type_name());
        used.extend(types.map(|name| name.trim_start_matches('.')).filter(|name| *name != inside[0].0));
    }
    let top_level = file.message_type.iter().map(|message| scoped(file.package(), message.name()));
    top_level.filter(|name| !used.contains(name.as_str())).collect()
}

fn only_unused_message(file: &FileDescriptorProto) -> Result<String, SchemaError> {
    match &unused_messages(file)[..] {
        [only] => Ok(only.clone()),
        [] => Err(SchemaError::new(format!(
            "{} has no message that stands alone; name one as protobuf:Name",
            file.name()
        ))),
        several => Err(SchemaError::new(format!(
            "{} has several messages, {}; name one as protobuf:Name",
            file.name(),
            several.join(", ")
        ))),
    }
}

/// The name of the file that declares a message, and the message's full name.
pub(super) fn find_message(set: &FileDescriptorSet, wanted: &str) -> Result<(String, String), SchemaError> {
    let in_file = |file: &FileDescriptorProto| -> Vec<_> {
        let messages = messages_in(file.package(), &file.message_type).into_iter();
        messages.map(|(name, _)| (file.name().to_owned(), name)).collect()
    };
    let all: Vec<_> = set.file.iter().flat_map(in_file).collect();
    let exact = all.iter().find(|(_, name)| name == wanted);
    let suffix = format!(".{wanted}");
    let by_end: Vec<_> = all.iter().filter(|(_, name)| name.ends_with(&suffix)).collect();
    match (exact, &by_end[..]) {
        (Some(found), _) | (None, &[found]) => Ok(found.clone()),
        (None, []) => {
            let hint = suggestion(short_name(wanted), all.iter().map(|(_, name)| name.as_str()));
            Err(SchemaError::new(format!("there is no message {wanted:?}{hint}")))
        }
        (None, [(_, first), (_, second), ..]) => {
            Err(SchemaError::new(format!("{wanted:?} could be {first} or {second}; write its full name")))
        }
    }
}

/// A broker compares these schemas byte by byte, so anything that Java's classes leave out would make a new version.
fn trim_as_java_does(bytes: &[u8], set: &FileDescriptorSet, root_file: &str) -> Result<Vec<u8>, DecodeError> {
    let (mut needed, mut to_visit) = (HashSet::new(), vec![root_file.to_owned()]);
    while let Some(name) = to_visit.pop() {
        let imports = set.file.iter().filter(|file| file.name() == name).flat_map(|file| file.dependency.clone());
        if needed.insert(name.clone()) {
            to_visit.extend(imports);
        }
    }
    let files = EncodedFiles::decode(bytes)?.files.into_iter().zip(&set.file);
    let files = files.filter(|(_, file)| needed.contains(file.name())).map(|(bytes, _)| as_java_writes(&bytes));
    Ok(EncodedFiles { files: files.collect::<Result<_, _>>()? }.encode_to_vec())
}
