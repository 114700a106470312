//! The flags for a schema registry that a topic's messages refer to.

use std::path::Path;

use clap::Args;
use frazil_confluent::{Client, Settings};
use frazil_engine::job::RegistryOptions;
use frazil_engine::{Error, ErrorKind};

#[derive(Debug, Args)]
#[command(next_help_heading = "Schema registry")]
pub struct FramingFlags {
    /// A Confluent-compatible registry that has the topic's schemas, such as http://localhost:8081
    #[arg(long, value_name = "URL")]
    schema_registry: Option<String>,
    /// A setting of its client, such as basic.auth.user.info=env:LOGIN or ssl.ca.location=ca.pem
    #[arg(long, value_name = "NAME=VALUE", requires = "schema_registry")]
    schema_registry_config: Vec<String>,
    /// An HTTP header for it. The value may be env:NAME or file:PATH
    #[arg(long, value_name = "NAME=VALUE", requires = "schema_registry")]
    schema_registry_header: Vec<String>,
    /// Which message of a registered .proto file is meant
    #[arg(long, value_name = "NAME", requires = "schema_registry")]
    protobuf_message: Option<String>,
    /// Rows are values alone, although the keys have a schema too
    #[arg(long, requires = "schema_registry")]
    ignore_key_schema: bool,
}

impl FramingFlags {
    pub fn load(&self) -> Result<RegistryOptions, Error> {
        let client = self.schema_registry.as_deref().map(|urls| self.client(urls)).transpose()?;
        Ok(RegistryOptions { client, message: self.protobuf_message.clone(), ignores_keys: self.ignore_key_schema })
    }

    fn client(&self, urls: &str) -> Result<Client, Error> {
        type Set = fn(&mut Settings, &str, &str, &Path) -> Result<(), frazil_confluent::Error>;
        let mistake =
            |flag: &str, why: String| ErrorKind::Usage.because(format_args!("--schema-registry{flag}: {why}"));
        let mut settings = Settings::new(urls).map_err(|why| mistake("", why.to_string()))?;
        for (flag, pairs, set) in [
            ("-config", &self.schema_registry_config, Settings::set as Set),
            ("-header", &self.schema_registry_header, Settings::set_header),
        ] {
            for pair in pairs {
                let (name, value) = pair.split_once('=').ok_or_else(|| mistake(flag, "it takes NAME=VALUE".into()))?;
                set(&mut settings, name.trim(), value, Path::new("")).map_err(|why| mistake(flag, why.to_string()))?;
            }
        }
        Client::new(settings).map_err(|why| mistake("", why.to_string()))
    }
}
