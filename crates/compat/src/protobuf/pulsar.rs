//! To and from Pulsar's PROTOBUF_NATIVE schemas.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use frazil_schema::protobuf::{Compiled, Descriptor, EncodedFiles, PulsarNative, is_built_in, without_panic};
use frazil_schema::pulsar::{SchemaInfo, protobuf_native_info};
use frazil_schema::{SchemaError, short_name};
use prost::Message;
use prost_types::FileDescriptorProto;

use super::compile_as;
use super::names::root_message;
use super::print::{Layout, print};
use crate::{Format, Import, Invalid, Source};

pub(super) fn to_pulsar(compiled: &Compiled, message: Option<&str>) -> Result<SchemaInfo, Invalid> {
    let root = root_message(&compiled.file).map(|root| root.full_name().to_owned());
    let message = message.or(root.as_deref()).ok_or_else(|| Invalid::new("the file declares no message"))?;
    let mut name = likely_file_name(short_name(message));
    while compiled.file.parent_pool().get_file_by_name(&name).is_some() {
        name.insert(0, '_');
    }

    let mut set = EncodedFiles::decode(&compiled.file_set()[..]).map_err(|error| Invalid::new(error.to_string()))?;
    if let Some(own) = set.files.last_mut() {
        // Of two values for one field, the last counts.
        own.extend(FileDescriptorProto { name: Some(name), ..Default::default() }.encode_to_vec());
    }
    let invalid = |error: SchemaError| Invalid::new(error.to_string());
    Ok(protobuf_native_info(&Descriptor::from_file_set(&set.encode_to_vec(), message).map_err(invalid)?))
}

/// The broker needs one. If it is the author's, then a Java client finds its own schema already there.
fn likely_file_name(message: &str) -> String {
    let mut name = String::new();
    for (before, letter) in ['_'].into_iter().chain(message.chars()).zip(message.chars()) {
        if letter.is_uppercase() && before.is_lowercase() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name + ".proto"
}

/// Files that do not compile stay in base64, so that parsing the source says what is wrong with them.
pub(crate) fn from_pulsar(data: &[u8]) -> Option<Source> {
    let native = PulsarNative::read(data).ok()?;
    let mut files = Vec::new();
    for file in EncodedFiles::decode(&native.file_set().ok()?[..]).ok()?.files {
        files.push(Import { name: FileDescriptorProto::decode(&file[..]).ok()?.name?, text: STANDARD.encode(file) });
    }
    let root = files.iter().position(|file| Some(&file.name) == native.root_file_descriptor_name.as_ref())?;
    let root = files.remove(root);

    let as_text = compile_as(&root.name, &root.text, &files).and_then(|compiled| {
        without_panic(&root.name, || {
            let imported = compiled.file.parent_pool().files();
            let imports = imported
                .filter(|file| *file != compiled.file && !is_built_in(file.name()))
                .map(|file| Import { name: file.name().to_owned(), text: print(&file, Layout::AsWritten) });
            (print(&compiled.file, Layout::AsWritten), imports.collect())
        })
    });
    let (text, imports) = as_text.unwrap_or((root.text, files));
    Some(Source { imports, ..Source::new(Format::Protobuf, text) })
}
