//! A schema that a registry has, and the frames that name it. No I/O.

use frazil_schema::SchemaError;
use frazil_schema::external::{Definition, External, Frame, Language};
use frazil_schema::protobuf::ProtoFile;
use serde_json::Value;
use uuid::Uuid;

use crate::SchemaId;
use crate::frame::{split_indexes, write_indexes};

/// Where a writer puts a frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    Payload,
    /// One of Kafka's, which holds the GUID if the registry gives any.
    Header,
    /// In Pulsar's metadata.
    Beside,
}

#[derive(Debug)]
pub struct Registered {
    pub id: SchemaId,
    guid: Option<Uuid>,
    /// If it was asked for by its subject.
    pub version: Option<i64>,
    pub definition: Definition,
    /// As the registry answered.
    pub(crate) record: Value,
    proto_file: Option<Result<ProtoFile, SchemaError>>,
}

impl Registered {
    pub(crate) fn new(id: SchemaId, version: Option<i64>, definition: Definition, record: Value) -> Self {
        let proto_file = (definition.language == Language::Protobuf).then(|| definition.proto_file());
        let guid = record["guid"].as_str().and_then(|guid| guid.parse().ok());
        Self { id, guid, version, definition, record, proto_file }
    }

    /// For whoever has the schema at hand, and asks no registry.
    pub fn known(id: SchemaId, definition: Definition) -> Self {
        Self::new(id, None, definition, Value::Null)
    }

    fn proto_file(&self) -> Result<Option<&ProtoFile>, String> {
        let file = self.proto_file.as_ref().map(Result::as_ref).transpose();
        file.map_err(|error| format!("the schema with {} cannot be used: {error}", self.id))
    }

    /// For a payload, or else a header, that begins with this schema's id.
    pub fn named_by(&self, bytes: &[u8], is_in_payload: bool) -> Result<External, String> {
        let (mut rest, mut message) = (SchemaId::split(bytes).map_or(bytes, |(_, rest)| rest), None);
        if let Some(file) = self.proto_file()? {
            let indexes = if rest.is_empty() && !is_in_payload { Some((vec![0], rest)) } else { split_indexes(rest) };
            let malformed = || format!("the Protobuf message indexes behind the {} are malformed", self.id);
            let (path, after) = indexes.ok_or_else(malformed)?;
            let missing = || format!("the schema with {} has no message at the indexes {path:?}", self.id);
            (rest, message) = (after, Some(file.message_at(path.iter().copied()).ok_or_else(missing)?));
        }
        if !is_in_payload && !rest.is_empty() {
            return Err(format!("the {} has other bytes behind it, where it should stand alone", self.id));
        }
        let bytes = bytes[..bytes.len() - rest.len()].to_vec();
        Ok(External { definition: self.definition.clone(), message, frame: Frame { bytes, is_in_payload } })
    }

    pub fn has_several_messages(&self) -> bool {
        matches!(self.proto_file(), Ok(Some(file)) if file.top_level().len() > 1)
    }

    /// With the frame that a writer gives it. Of several Protobuf messages, one must be named.
    pub fn framed(&self, message: Option<&str>, placement: Placement) -> Result<External, String> {
        let mut bytes = self.guid.filter(|_| placement == Placement::Header).map_or(self.id, SchemaId::Guid).to_bytes();
        if let Some(file) = self.proto_file()? {
            let all = file.top_level();
            let message = message.or(all.first().filter(|_| all.len() == 1).map(String::as_str));
            let several = || format!("the schema with {} has several messages: {}", self.id, all.join(", "));
            let found = file.find(message.ok_or_else(several)?);
            write_indexes(&found.map_err(|error| format!("the schema with {}: {error}", self.id))?, &mut bytes);
        }
        self.named_by(&bytes, placement == Placement::Payload)
    }
}
