//! What a message is decoded by: the job's types, and then the schema that the topic has for it.

use std::hash::{DefaultHasher, Hash, Hasher};

use frazil_codec::Format;
use frazil_columns::SchemaVersion;
use frazil_pulsar::SchemaType;
use frazil_pulsar::raw::StoredSchema;

use crate::job::PulsarOptions;
use crate::source::WriterSchema;

pub(super) fn writer_schema(
    options: &PulsarOptions,
    topic: &str,
    stored: Option<StoredSchema>,
) -> Result<WriterSchema, String> {
    let types = &options.types;
    let format = types.message_type(stored.as_ref().map(|stored| &stored.info)).and_then(Format::new);
    let format = format.map_err(|error| match &stored {
        Some(stored) => format!("schema version {} of {topic} cannot be used: {error}", stored.version),
        None => format!("the job's types cannot be used: {error}"),
    })?;
    let subject = format!("{}/{topic}", options.source_id);
    let (title, version) = match stored {
        Some(stored) if types.value.is_none() || stored.info.kind == SchemaType::KeyValue => {
            (format!("schema version {}", stored.version), SchemaVersion { subject, number: stored.version })
        }
        // It has no number, so each form that it is given counts as the newest when the table first meets it.
        _ => {
            let mut hasher = DefaultHasher::new();
            format!("{:?}", format.schema()).hash(&mut hasher);
            let title = if types.value.is_some() { "the value's type" } else { "a value without a schema" };
            (
                title.to_owned(),
                SchemaVersion { subject: format!("{subject}#{:08x}", hasher.finish() as u32), number: 0 },
            )
        }
    };
    Ok(WriterSchema { title, version, format })
}
