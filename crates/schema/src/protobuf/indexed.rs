//! A file's messages by their places in it, which is how Confluent's frames name them.

use std::collections::{BTreeSet, HashMap};

use prost::Message;
use protox::prost_reflect::prost_types::{DescriptorProto, FileDescriptorProto, FileDescriptorSet};

use super::{Compiled, EncodedFiles, ProtobufSchema, PulsarNative, compile, scoped, source};
use crate::SchemaError;

/// The name under which a schema's own text is compiled.
const OWN_FILE: &str = "registered schema";

#[derive(Debug, Clone)]
pub struct ProtoFile(Compiled);

impl ProtoFile {
    pub(crate) fn compile(text: &str, imports: &[(String, String)]) -> Result<Self, SchemaError> {
        let import = |name: &str| imports.iter().rev().find(|(known, _)| known == name).map(|(_, text)| text.clone());
        let open = |name: &str| Ok(if name == OWN_FILE { Some(text.to_owned()) } else { import(name) });
        compile(OWN_FILE, &open).map(Self).map_err(|error| SchemaError::new(error.to_string()))
    }

    pub(crate) fn parse(&self, message: &str) -> Result<ProtobufSchema, SchemaError> {
        super::parse(&self.0.file_set(), message)
    }

    fn own(&self) -> (&str, &[DescriptorProto]) {
        (self.0.file.package_name(), &self.0.file.file_descriptor_proto().message_type)
    }

    /// The full names of the messages that are not inside another.
    pub fn top_level(&self) -> Vec<String> {
        let (package, messages) = self.own();
        messages.iter().map(|message| scoped(package, message.name())).collect()
    }

    /// The full name of the message at these places, outermost first.
    pub fn message_at(&self, path: impl IntoIterator<Item = usize>) -> Option<String> {
        let (package, mut messages) = self.own();
        let mut name = None;
        for index in path {
            // A descriptor lists a message for each map, and clients that go by the text do not count those.
            let is_written = |message: &&DescriptorProto| !message.options.as_ref().is_some_and(|own| own.map_entry());
            let found =
                messages.get(index).filter(is_written).or_else(|| messages.iter().filter(is_written).nth(index))?;
            (name, messages) = (Some(scoped(name.as_deref().unwrap_or(package), found.name())), &found.nested_type);
        }
        name
    }

    /// The places of a message, which may be named without its package.
    pub fn find(&self, message: &str) -> Result<Vec<usize>, SchemaError> {
        let own = FileDescriptorSet { file: vec![self.0.file.file_descriptor_proto().clone()] };
        let (_, name) = source::find_message(&own, message.trim_start_matches('.'))?;
        let (package, mut messages) = self.own();
        let place = |part: &str| {
            let index = messages.iter().position(|message| message.name() == part)?;
            messages = &messages[index].nested_type;
            Some(index)
        };
        Ok(name[scoped(package, "").len()..].split('.').filter_map(place).collect())
    }
}

/// The files of a PROTOBUF_NATIVE schema, each after those that it imports. The last one has the message.
#[derive(Debug, Clone)]
pub struct NativeFiles {
    pub files: Vec<NativeFile>,
    pub message: String,
}

#[derive(Debug, Clone)]
pub struct NativeFile {
    pub name: String,
    pub imports: Vec<String>,
    pub descriptor: Vec<u8>,
}

impl NativeFiles {
    pub fn parse(data: &[u8]) -> Option<Self> {
        let native = PulsarNative::read(data).ok()?;
        let read = |descriptor: Vec<u8>| {
            let file = FileDescriptorProto::decode(&descriptor[..]).ok()?;
            Some(NativeFile { name: file.name?, imports: file.dependency, descriptor })
        };
        let encoded = EncodedFiles::decode(&native.file_set().ok()?[..]).ok()?;
        let files = encoded.files.into_iter().map(read).collect::<Option<Vec<_>>>()?;
        let order = imports_first(&files, native.root_file_descriptor_name.as_ref()?)?;
        let files = order.into_iter().map(|index| files[index].clone()).collect();
        Some(Self { files, message: native.root_message_type_name })
    }
}

/// Up to the root, always the first file whose imports have all come. None if the root's never do.
fn imports_first(files: &[NativeFile], root: &str) -> Option<Vec<usize>> {
    let mut importers = HashMap::<&str, Vec<usize>>::new();
    for (index, file) in files.iter().enumerate() {
        file.imports.iter().for_each(|name| importers.entry(name).or_default().push(index));
    }
    let mut lacking: Vec<_> = files.iter().map(|file| file.imports.len()).collect();
    let mut ready: BTreeSet<_> = (0..files.len()).filter(|index| lacking[*index] == 0).collect();
    let mut order = Vec::new();
    loop {
        let next = ready.pop_first()?;
        order.push(next);
        if files[next].name == root {
            return Some(order);
        }
        for importer in importers.remove(files[next].name.as_str()).unwrap_or_default() {
            lacking[importer] -= 1;
            ready.extend((lacking[importer] == 0).then_some(importer));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_chain_of_imports_is_turned_around() {
        const LAST: usize = 100_000;
        let file = |index: usize| NativeFile {
            name: index.to_string(),
            imports: Vec::from_iter((index < LAST).then(|| (index + 1).to_string())),
            descriptor: Vec::new(),
        };
        let files: Vec<_> = (0..=LAST).map(file).collect();
        assert!(imports_first(&files, "1").unwrap().into_iter().eq((1..=LAST).rev()));
        assert_eq!(imports_first(&files[..3], "1"), None);
    }
}
