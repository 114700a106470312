//! Schemas for prost's messages.

use std::collections::BTreeMap;
use std::sync::Arc;

use frazil_codec::Written;
use frazil_schema::external::External;
use frazil_schema::protobuf::Descriptor;
use frazil_schema::pulsar::{protobuf_info, protobuf_native_info};

use super::{Read, Schema, Write, check_kind, payload_of};
use crate::{Error, ErrorKind, SchemaInfo};

/// A Protobuf message's descriptor, which a broker needs and prost's generated types do not carry.
#[derive(Debug, Clone)]
pub struct ProtobufDefinition(Descriptor);

impl ProtobufDefinition {
    /// From a serialized `FileDescriptorSet`, as prost-build's `file_descriptor_set_path` writes it, and the name of a
    /// message in it.
    pub fn from_descriptor_set(bytes: &[u8], message: &str) -> Result<Self, Error> {
        Self::checked(Descriptor::from_file_set(bytes, message)?)
    }

    /// From `.proto` files as pairs of name and text. The first declares the message, and the others are what it
    /// imports. Google's well-known types need not be given.
    pub fn from_files(files: &[(&str, &str)], message: &str) -> Result<Self, Error> {
        let (first, _) = files.first().ok_or_else(|| ErrorKind::Invalid.because("no .proto file is given"))?;
        let files: BTreeMap<_, _> = files.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect();
        Self::checked(Descriptor::compile(Arc::new(files), first, Some(message))?)
    }

    fn checked(descriptor: Descriptor) -> Result<Self, Error> {
        descriptor.parse()?;
        Ok(Self(descriptor))
    }

    /// The `PROTOBUF_NATIVE` schema, for [`Schema::generic`].
    pub fn info(&self) -> SchemaInfo {
        protobuf_native_info(&self.0)
    }
}

impl<M: prost::Message + Default + 'static> Schema<M> {
    /// `PROTOBUF_NATIVE`, which carries the whole descriptor.
    pub fn protobuf_native(definition: &ProtobufDefinition) -> Self {
        Self::prost(definition.info())
    }

    /// `PROTOBUF`, the older type. It lacks nested field numbers, so only readers that have the `.proto` get all of a
    /// message.
    pub fn protobuf(definition: &ProtobufDefinition) -> Result<Self, Error> {
        Ok(Self::prost(protobuf_info(&definition.0)?))
    }

    fn prost(info: SchemaInfo) -> Self {
        let write: Write<M> = Arc::new(|message, out| {
            message.encode_raw(out);
            Ok(Written::default())
        });
        let kind = info.kind;
        let make_reader = move |written: Option<&SchemaInfo>| {
            check_kind(kind, written)?;
            // No message begins with the bytes of a frame, which some writers repeat in the payload.
            let frame = written.and_then(External::of).map(|external| external.frame.bytes).unwrap_or_default();
            let read = Read::new(move |parts| {
                let payload = payload_of(parts)?;
                let data = payload.strip_prefix(&frame[..]).unwrap_or(payload);
                M::decode(data).map_err(|why| ErrorKind::Value.because(why))
            });
            Ok(read.schemaless())
        };
        Self::new(Some(info), move |_| Ok(write.clone()), make_reader)
    }
}
