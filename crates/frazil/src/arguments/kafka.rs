//! The flags for a Kafka client's settings.

use std::path::Path;

use clap::Args;
use frazil_engine::job::read_text;
use frazil_engine::{Error, ErrorKind};
use frazil_kafka::{Servers, Settings, parse_properties};

use super::values::hide_secrets;

const HEADING: &str = "Kafka";
/// Lines as in a properties file.
const VARIABLE: &str = "FRAZIL_KAFKA_CONFIG";

#[derive(Args)]
pub struct KafkaFlags {
    /// A client setting, such as security.protocol=SASL_SSL. Write a secret as env:NAME or file:PATH, where ps does not
    /// show it [env: FRAZIL_KAFKA_CONFIG, one a line]
    #[arg(long, value_name = "KEY=VALUE", help_heading = HEADING)]
    kafka_config: Vec<String>,
    /// A properties file with client settings, for librdkafka or for Java
    #[arg(long, value_name = "FILE", env = "FRAZIL_KAFKA_CONFIG_FILE", hide_env_values = true, help_heading = HEADING)]
    kafka_config_file: Option<String>,
}

impl KafkaFlags {
    /// The flags win over the environment, and that over the file.
    pub fn load(&self, servers: Servers) -> Result<Settings, Error> {
        let mut settings = Settings::new(servers);
        self.fill(&mut settings).map_err(|why| ErrorKind::Usage.because(why))?;
        Ok(settings)
    }

    fn fill(&self, settings: &mut Settings) -> Result<(), String> {
        let here = Path::new("");
        if let Some(path) = self.kafka_config_file.as_deref().filter(|path| !path.is_empty()).map(Path::new) {
            let text = read_text(path).map_err(|why| format!("cannot read {}: {why}", path.display()))?;
            set_all(settings, &text, path.parent().unwrap_or(here))
                .map_err(|why| format!("{}, {why}", path.display()))?;
        }
        let text = std::env::var_os(VARIABLE).unwrap_or_default();
        set_all(settings, &text.to_string_lossy(), here).map_err(|why| format!("{VARIABLE}, {why}"))?;
        for pair in &self.kafka_config {
            let (name, value) = pair.split_once('=').ok_or("--kafka-config takes KEY=VALUE")?;
            settings.set(name.trim(), value, here).map_err(|why| format!("--kafka-config {}: {why}", shown(name)))?;
        }
        let warning = settings.check().map_err(|why| format!("--kafka-config: {why}"))?;
        warning.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(())
    }

    /// For a Pulsar URL. What the environment has may be meant for other commands.
    pub fn refuse(&self) -> Result<(), Error> {
        match self.kafka_config.is_empty() {
            true => Ok(()),
            false => Err(ErrorKind::Usage.because("--kafka-config needs a URL that begins with kafka://")),
        }
    }
}

fn set_all(settings: &mut Settings, properties: &str, folder: &Path) -> Result<(), String> {
    parse_properties(properties)?.into_iter().try_for_each(|(line, name, value)| {
        settings.set(&name, &value, folder).map_err(|why| format!("line {line}: {}: {why}", shown(&name)))
    })
}

/// After a mistyped separator, the rest of a name is its value.
fn shown(name: &str) -> &str {
    name.trim()
        .split(|letter: char| !letter.is_ascii_alphanumeric() && !"._-".contains(letter))
        .next()
        .unwrap_or_default()
}

hide_secrets!(KafkaFlags);
