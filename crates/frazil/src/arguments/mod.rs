//! The commands and their flags. These are a public interface: add to them, but change nothing.

mod catalog;
mod framing;
mod kafka;
mod maintain;
mod messages;
pub mod registry;
mod schema;
mod security;
mod serve;
mod sync;
mod values;

use std::path::{Path, PathBuf};

use clap::{Args, Parser, Subcommand};
use clap_complete::Shell;
use frazil_engine::Error;
use frazil_engine::job::{self, GapName, Job};
use frazil_table::catalog::Service;
pub use maintain::Maintain;
pub use messages::{Consume, Produce, Types};
pub use schema::{CheckSchema, SchemaCommand};
pub use serve::Serve;
pub use sync::DISCOVERY_INTERVAL;

use self::catalog::CatalogFlags;
use self::framing::FramingFlags;
use self::kafka::KafkaFlags;
use self::registry::{AccountCommand, RegistryCommand};
use self::security::SecurityFlags;
use self::sync::Sync;
use crate::show::{catalog_words, shell_word};
use crate::terminal::LogFormat;

/// Turns a Pulsar or Kafka topic into an Apache Iceberg table, exactly once.
#[derive(Debug, Parser)]
#[command(name = "frazil", version, after_help = "Start with: frazil sync pulsar://localhost:6650/orders --to lake")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// How log lines are written
    #[arg(
        long,
        global = true,
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true,
        env = "FRAZIL_LOG_FORMAT"
    )]
    pub log_format: LogFormat,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Copy a topic into a table; run it again to add what is new
    Sync(Box<Sync>),
    /// Run a job file
    Run {
        #[command(flatten)]
        job: JobFile,
        #[command(flatten)]
        gaps: Gaps,
        /// End with one line of JSON that has the counts
        #[arg(long)]
        json: bool,
    },
    /// Validate a job file and show the table that it would make or change, touching nothing
    Check {
        #[command(flatten)]
        job: JobFile,
        /// Show what this schema would do to the table, if it were the topic's next version
        #[arg(long, value_name = "FILE")]
        schema: Option<PathBuf>,
    },
    /// Send JSON Lines or CSV to a topic, encoded by its schema
    Produce(Produce),
    /// Print a topic's messages as JSON Lines, leaving no subscription behind
    Consume(Consume),
    /// Run the schema registry
    Serve(Box<Serve>),
    /// Manage the registry's users and tokens
    #[command(subcommand)]
    Account(AccountCommand),
    /// Check schema files, and work with the registry
    #[command(subcommand)]
    Schema(SchemaCommand),
    /// Look at a table, or tidy it
    #[command(subcommand)]
    Table(TableCommand),
    /// Look at a table's dead letters
    #[command(subcommand)]
    Dlt(DltCommand),
    /// Print the script that makes a shell complete these commands and flags
    Completions {
        /// The shell that is to load it
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// Print the manual page, in the format that man reads
    Manual {
        /// Write it into this folder, with a page for each command
        #[arg(long, value_name = "DIR")]
        to: Option<PathBuf>,
    },
}

#[derive(Debug, Args)]
pub struct Gaps {
    /// Go on past this one gap, by the name that the error gave it
    #[arg(long, value_name = "GAP", value_delimiter = ',')]
    pub accept_gap: Vec<GapName>,
}

#[derive(Debug, Subcommand)]
pub enum TableCommand {
    /// Show a table's columns, positions and size
    Show {
        #[command(flatten)]
        place: Place,
        /// Print one line of JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a table's first rows
    Head {
        #[command(flatten)]
        place: Place,
        /// How many rows
        #[arg(short = 'n', long, default_value_t = 10)]
        rows: usize,
        /// Print JSON Lines, with every column in full
        #[arg(long)]
        json: bool,
    },
    /// Compact a table and its dead letters, expire their snapshots, and delete the files that nothing needs
    Maintain(Maintain),
}

#[derive(Debug, Subcommand)]
pub enum DltCommand {
    /// List dead letters by cause, with an example of each
    List {
        #[command(flatten)]
        place: Place,
        /// Print JSON Lines, one for each cause
        #[arg(long)]
        json: bool,
    },
    /// Feed dead letters through a job again; those that still fail stay
    Replay {
        #[command(flatten)]
        job: JobFile,
        /// End with one line of JSON that has the counts
        #[arg(long)]
        json: bool,
    },
}

#[derive(Debug, Args)]
pub struct JobFile {
    /// A job file, in HOCON or JSON
    #[arg(value_name = "JOB")]
    path: PathBuf,
    #[command(flatten)]
    variables: Variables,
}

impl JobFile {
    pub fn load(&self) -> Result<Job, Error> {
        self.variables.load_job(&self.path)
    }
}

#[derive(Debug, Args)]
pub struct Variables {
    /// A value for ${KEY} in the job file
    #[arg(short = 'i', long = "variable", value_name = "KEY=VALUE")]
    pairs: Vec<String>,
}

impl Variables {
    pub fn load_job(&self, path: &Path) -> Result<Job, Error> {
        let loaded = job::load(path, &self.pairs)?;
        loaded.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(loaded.job)
    }
}

#[derive(Debug, Args)]
pub struct Place {
    /// The folder that holds the tables, a catalog's URL, or a job file
    #[arg(value_name = "DIR|URL|JOB")]
    pub path: PathBuf,
    /// Such as orders or shop.orders. Needed only if the folder has several tables
    pub table: Option<String>,
    #[command(flatten)]
    pub variables: Variables,
    #[command(flatten)]
    pub catalog: CatalogFlags,
}

impl Place {
    /// For a command that the user may paste, so without a URL's password.
    pub fn words(&self) -> String {
        let url = self.path.to_str().filter(|text| Service::is_url(text));
        url.and_then(|url| self.catalog.address(url).ok())
            .map_or_else(|| shell_word(&self.path), |address| catalog_words(&address))
    }
}
