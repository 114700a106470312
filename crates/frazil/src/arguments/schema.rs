//! `frazil schema`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use frazil_compat::Mode;
use frazil_engine::Error;
use frazil_engine::job::{ConsoleOptions, Feed, Job, PayloadFormat, Sink};

use super::{FramingFlags, RegistryCommand, SecurityFlags};

#[derive(Debug, Subcommand)]
pub enum SchemaCommand {
    /// Check a schema file against earlier ones, and show the records that would break
    Check(CheckSchema),
    #[command(flatten)]
    Registry(Box<RegistryCommand>),
    /// Print a job's schema block for a topic of JSON, from its first messages
    Infer(Box<Infer>),
}

#[derive(Debug, Args)]
#[command(override_usage = "frazil schema check [OPTIONS] [OLD]... <NEW>")]
pub struct CheckSchema {
    /// .avsc, .proto or .json files, oldest first. The last is the new one; alone, it is only validated
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    /// backward, forward or full, each also with -transitive; always-compatible; always-incompatible
    #[arg(long, default_value = "full")]
    pub mode: Mode,
    /// Refuse an added or removed optional property (JSON Schema) or message (Protobuf), as Confluent does
    #[arg(long)]
    pub strict: bool,
    /// Another folder to look for imports in, after the file's own
    #[arg(short = 'I', long, value_name = "DIR")]
    pub include: Vec<PathBuf>,
    /// Print one line of JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct Infer {
    /// pulsar://HOST:6650/TOPIC, pulsar://HOST:6650/TENANT/NAMESPACE/TOPIC or kafka://HOST:9092/TOPIC
    url: String,
    /// Print a JSON Schema instead
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    registry: FramingFlags,
    #[command(flatten)]
    security: SecurityFlags,
}

impl Infer {
    pub fn job(&self) -> Result<Job, Error> {
        let mut feed = Feed::from_url(&self.url, Sink::Console(ConsoleOptions::default()))?;
        self.security.apply(&mut feed.source.broker)?;
        feed.decoding.registry = self.registry.load()?;
        feed.decoding.format = Some(PayloadFormat::Json);
        Ok(Job::new(vec![feed]))
    }
}
