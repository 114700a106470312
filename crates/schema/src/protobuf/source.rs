//! A message type with the descriptors that it needs, from `.proto` text or from a compiler's descriptor set.

use std::collections::HashSet;
use std::sync::Arc;

use base64::Engine;
use prost::Message;
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};
use protox::prost_reflect::prost_types::{DescriptorProto, FileDescriptorProto, FileDescriptorSet};

use super::{ProtobufSchema, scoped};
use crate::files::SchemaFiles;
use crate::nesting::too_deep;
use crate::{MAX_NESTING, SchemaError, short_name, suggestion};

#[derive(Debug, Clone)]
pub struct Descriptor {
    file_set: Vec<u8>,
    root_message: String,
    root_file: String,
}

impl Descriptor {
    /// Without a name, the message is the only one in the file that no other uses.
    pub fn compile(files: Arc<dyn SchemaFiles>, file: &str, message: Option<&str>) -> Result<Self, SchemaError> {
        let mut resolver = ChainFileResolver::new();
        resolver.add(Resolver(files));
        resolver.add(GoogleFileResolver::new());
        let mut compiler = protox::Compiler::with_file_resolver(resolver);
        // The debug form is the one that has the line and column.
        compiler.include_imports(true).open_file(file).map_err(|error| SchemaError::new(format!("{error:?}")))?;
        let set = compiler.file_descriptor_set();
        let message = match (message, set.file.last()) {
            (None, Some(file)) => only_unused_message(file)?,
            (message, _) => message.unwrap_or_default().to_owned(),
        };
        Self::from_file_set(&set.encode_to_vec(), &message)
    }

    /// The message may be named without its package, if no other has that name.
    pub fn from_file_set(bytes: &[u8], message: &str) -> Result<Self, SchemaError> {
        let mut set = FileDescriptorSet::decode(bytes)
            .map_err(|error| SchemaError::new(format!("the descriptor set is malformed: {error}")))?;
        let (root_file, root_message) = find_message(&set, message.trim_start_matches('.'))?;
        // The features of editions would be lost in writing the set again.
        if set.file.iter().any(|file| file.syntax() == "editions") {
            return Ok(Self { file_set: bytes.to_vec(), root_message, root_file });
        }
        trim_as_java_does(&mut set, &root_file);
        Ok(Self { file_set: set.encode_to_vec(), root_message, root_file })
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

struct Resolver(Arc<dyn SchemaFiles>);

impl FileResolver for Resolver {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let fail = |error: SchemaError| protox::Error::new(Plainly(error));
        let text = self.0.read(name).map_err(fail)?.ok_or_else(|| protox::Error::file_not_found(name))?;
        // The parser recurses without a limit.
        let depths = text.bytes().scan(0_usize, |depth, byte| {
            *depth = (*depth + usize::from(byte == b'{')).saturating_sub(usize::from(byte == b'}'));
            Some(*depth)
        });
        if depths.max() > Some(MAX_NESTING) {
            return Err(fail(too_deep()));
        }
        File::from_source(name, &text)
    }
}

/// An error whose debug form is its message.
#[derive(thiserror::Error)]
#[error("{0}")]
struct Plainly(SchemaError);

impl std::fmt::Debug for Plainly {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{self}")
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

fn only_unused_message(file: &FileDescriptorProto) -> Result<String, SchemaError> {
    let all = messages_in(file.package(), &file.message_type);
    let is_used = |name: &String| {
        let mut others = all.iter().filter(|(user, _)| user != name && !user.starts_with(&format!("{name}.")));
        others.any(|(_, user)| user.field.iter().any(|field| field.type_name().trim_start_matches('.') == name))
    };
    let top_level = file.message_type.iter().map(|message| scoped(file.package(), message.name()));
    match &top_level.filter(|name| !is_used(name)).collect::<Vec<_>>()[..] {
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
fn find_message(set: &FileDescriptorSet, wanted: &str) -> Result<(String, String), SchemaError> {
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
fn trim_as_java_does(set: &mut FileDescriptorSet, root_file: &str) {
    fn drop_json_names(message: &mut DescriptorProto) {
        message.field.iter_mut().for_each(|field| field.json_name = None);
        message.nested_type.iter_mut().for_each(drop_json_names);
    }
    let (mut needed, mut to_visit) = (HashSet::new(), vec![root_file.to_owned()]);
    while let Some(name) = to_visit.pop() {
        let imports = set.file.iter().filter(|file| file.name() == name).flat_map(|file| file.dependency.clone());
        if needed.insert(name.clone()) {
            to_visit.extend(imports);
        }
    }
    set.file.retain(|file| needed.contains(file.name()));
    for file in &mut set.file {
        file.source_code_info = None;
        file.message_type.iter_mut().for_each(drop_json_names);
    }
}
