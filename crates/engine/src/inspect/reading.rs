//! Messages as JSON text, and a schema that is tried on them. No I/O.

use std::collections::BTreeMap;

use frazil_codec::{Fault, Format, Parts, Resolver, Scratch};
use frazil_schema::{MessageType, SchemaError, Value, Wire};

use super::{Recent, RecentMessage};

#[derive(Debug, Clone)]
pub struct Reader {
    format: Format,
    /// Only Avro is read by its writer's schema first, and then made to fit the reader's.
    is_avro: bool,
}

impl Reader {
    pub fn new(message: MessageType) -> Result<Self, SchemaError> {
        Ok(Self { is_avro: matches!(message.wire, Wire::Avro), format: Format::new(message)? })
    }

    pub fn json(&self, parts: Parts) -> Result<String, Fault> {
        let mut json = Vec::new();
        self.format.write_json(&self.read(parts)?, &mut json)?;
        Ok(String::from_utf8_lossy(&json).into_owned())
    }

    fn read(&self, parts: Parts) -> Result<Value, Fault> {
        self.format.read(parts, &mut Scratch::default())
    }
}

/// How a consumer with a new schema would fare. Messages are given by their places in [`Recent::messages`].
#[derive(Debug, Default)]
pub struct Trial {
    pub read: usize,
    /// Of those that are read, how many have fields that the schema passes over. Not counted for Avro.
    pub with_unknown_fields: usize,
    /// With the reader's error.
    pub failed: Vec<(usize, String)>,
    /// Tombstones, and messages that their own schema does not read either.
    pub left_out: usize,
}

type Readers = BTreeMap<Option<i64>, Result<Option<Reader>, String>>;

impl Recent {
    fn readers(&self) -> Readers {
        let reader = |version: Option<i64>, info| match (version, info) {
            (_, Some(info)) => (frazil_schema::pulsar::message_type(info).and_then(Reader::new).map(Some))
                .map_err(|error| format!("its schema cannot be used: {error}")),
            (Some(version), None) => Err(format!("the broker no longer has schema version {version}")),
            (None, None) => Ok(None),
        };
        self.schemas.iter().map(|(version, info)| (*version, reader(*version, info.as_ref()))).collect()
    }

    /// For each message: its JSON, or None if it has no schema, or else why it cannot be read.
    pub fn decoded(&self) -> Vec<Result<Option<String>, String>> {
        let readers = self.readers();
        let decode = |message: &RecentMessage| {
            let json = writer_of(&readers, message)?.map(|reader| reader.json(message.parts()));
            json.transpose().map_err(|fault| fault.to_string())
        };
        self.messages.iter().map(decode).collect()
    }

    pub fn try_with(&self, candidate: &Reader) -> Trial {
        let (readers, mut resolvers, mut trial) = (self.readers(), BTreeMap::new(), Trial::default());
        for (index, message) in self.messages.iter().enumerate() {
            let written = writer_of(&readers, message).ok().filter(|_| message.value.is_some()).and_then(|writer| {
                writer.map(|writer| writer.read(message.parts()).map(|value| (writer, value))).transpose().ok()
            });
            let mut scratch = Scratch::default();
            let outcome = match written {
                None => {
                    trial.left_out += 1;
                    continue;
                }
                Some(Some((writer, value))) if writer.is_avro && candidate.is_avro => {
                    let resolver = || Resolver::new(writer.format.clone(), candidate.format.clone());
                    resolvers.entry(message.schema_version).or_insert_with(resolver).resolve(value)
                }
                Some(_) => candidate.format.read(message.parts(), &mut scratch),
            };
            match outcome {
                Ok(_) => {
                    trial.read += 1;
                    trial.with_unknown_fields += usize::from(scratch.unknown_fields() > 0);
                }
                Err(fault) => trial.failed.push((index, fault.to_string())),
            }
        }
        trial
    }
}

fn writer_of<'a>(readers: &'a Readers, message: &RecentMessage) -> Result<Option<&'a Reader>, String> {
    match (&message.damage, readers.get(&message.schema_version)) {
        (Some(why), _) | (None, Some(Err(why))) => Err(why.clone()),
        (None, Some(Ok(reader))) => Ok(reader.as_ref()),
        (None, None) => Ok(None),
    }
}
