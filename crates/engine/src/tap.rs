//! A topic's messages for a program, each with the format that a job would read it by.

use std::collections::HashMap;
use std::sync::Arc;

use frazil_codec::Format;
use frazil_table::PartitionKey;
use frazil_table::dead_letters::Envelope;

use crate::source::{Content, Messages, SchemaKey};
use crate::{Error, ErrorKind};

/// It takes the place of a job's console. The job ends when it is closed.
pub type Tap = tokio::sync::mpsc::Sender<Tapped>;

/// A stretch of one partition.
pub struct Tapped {
    pub(crate) partition: Arc<PartitionKey>,
    pub(crate) messages: Box<dyn Messages>,
    pub(crate) formats: HashMap<SchemaKey, Result<Option<Format>, String>>,
}

pub struct Received<'a> {
    pub partition: &'a PartitionKey,
    pub position: String,
    pub envelope: Envelope,
    /// None is a tombstone.
    pub value: Option<&'a [u8]>,
    pub schema_version: Option<i64>,
    /// None for a message without a schema. Or else why it cannot be decoded.
    pub format: Result<Option<&'a Format>, &'a str>,
}

impl Tapped {
    pub fn for_each(
        &self,
        mut visit: impl FnMut(Received) -> std::io::Result<()>,
    ) -> std::io::Result<Result<(), Error>> {
        let mut printed = Ok(());
        let read = self.messages.for_each(&mut |message| {
            let (content, known) = (message.content(), self.formats.get(&message.schema()));
            let format = known.map_or(Ok(None), |known| known.as_ref().map(Option::as_ref).map_err(String::as_str));
            let (value, format) = match &content {
                Content::Value(value) => (Some(*value), format),
                Content::Tombstone => (None, format),
                Content::Damaged(value, cause) => (Some(*value), Err(cause.message.as_str())),
                Content::Refused(value, cause) => (*value, Err(cause.message.as_str())),
            };
            let (position, envelope, schema_version) =
                (message.position(), message.envelope(), message.schema_version());
            printed = visit(Received { partition: &self.partition, position, envelope, value, schema_version, format });
            printed.as_ref().copied().map_err(|error| ErrorKind::Failed.because(error))
        });
        printed.map(|()| read)
    }
}
