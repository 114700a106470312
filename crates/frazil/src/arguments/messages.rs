//! The flags of `produce` and `consume`, and those that give a topic's types.

use std::path::PathBuf;

use clap::Args;
use frazil_engine::Error;
use frazil_engine::job::{load_schema_file, parse_type};
use frazil_schema::ByteOrder;
use frazil_schema::pulsar::Overrides;

use super::values::mistake;
use super::{FramingFlags, SecurityFlags};
use crate::rows::Reading;

#[derive(Debug, Args)]
pub struct Types {
    /// The values' type, in place of the topic's schema: long, json, [string], avro:Order, ...
    #[arg(long = "type", value_name = "TYPE")]
    value_type: Option<String>,
    /// The keys' type. With it, a message is a key and a value
    #[arg(long, value_name = "TYPE")]
    key_type: Option<String>,
    /// The values' schema, in place of the topic's: an .avsc, .proto, .json, .csv or .xsd file
    #[arg(long, value_name = "FILE", conflicts_with = "value_type")]
    schema: Option<PathBuf>,
    /// Where avro:Name and its kin find their files
    #[arg(long, value_name = "DIR", default_value = ".")]
    schema_directory: PathBuf,
    /// INT16, INT32 and INT64 are little-endian, as Pulsar's Go client writes them
    #[arg(long)]
    little_endian: bool,
}

impl Types {
    pub fn load(&self) -> Result<Overrides, Error> {
        let declare = |flag, text: &Option<String>| {
            let declared = text.as_ref().map(|text| parse_type(text, &self.schema_directory));
            declared.transpose().map_err(|error| mistake(flag, error))
        };
        let from_file = self.schema.as_deref().map(load_schema_file).transpose();
        Ok(Overrides {
            key: declare("--key-type", &self.key_type)?,
            value: declare("--type", &self.value_type)?.or(from_file.map_err(|error| mistake("--schema", error))?),
            integers: if self.little_endian { ByteOrder::LittleEndian } else { ByteOrder::BigEndian },
        })
    }
}

#[derive(Debug, Args)]
pub struct Produce {
    /// pulsar://HOST:6650/TOPIC, pulsar://HOST:6650/TENANT/NAMESPACE/TOPIC or kafka://HOST:9092/TOPIC
    pub url: String,
    /// JSON Lines or CSV. Nothing is sent unless every row fits [default: standard input]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub types: Types,
    /// Use this field's value as each message's key
    #[arg(long, value_name = "FIELD", conflicts_with = "key_type")]
    pub key: Option<String>,
    /// On Kafka, put the schema's id in a header, and not before the data
    #[arg(long, requires = "schema_registry")]
    pub schema_id_in_header: bool,
    /// Send the rows that fit, and name the others
    #[arg(long)]
    pub skip_bad_rows: bool,
    #[command(flatten)]
    pub reading: Reading,
    /// End with one line of JSON that has the counts
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub security: SecurityFlags,
    #[command(flatten)]
    pub registry: FramingFlags,
}

#[derive(Debug, Args)]
pub struct Consume {
    /// pulsar://HOST:6650/TOPIC, pulsar://HOST:6650/TENANT/NAMESPACE/TOPIC or kafka://HOST:9092/TOPIC
    pub url: String,
    /// Keep printing new messages until interrupted
    #[arg(long)]
    pub follow: bool,
    /// Print each message's key beside its value
    #[arg(long)]
    pub keys: bool,
    /// Print its key, properties, times, position, producer and schema version
    #[arg(long)]
    pub metadata: bool,
    #[command(flatten)]
    pub types: Types,
    #[command(flatten)]
    pub security: SecurityFlags,
    #[command(flatten)]
    pub registry: FramingFlags,
}
