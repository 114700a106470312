//! The flags for authentication and TLS.

use clap::Args;
use clap::builder::BoolishValueParser;
use frazil_engine::job::Broker;
use frazil_engine::{Error, ErrorKind};
use frazil_kafka::{Servers, Settings};
use frazil_pulsar::raw::ServiceUrl;
use frazil_pulsar::{Authentication, Security};

use super::KafkaFlags;
use super::values::{given, hide_secrets, mistake};

#[derive(Args)]
pub struct SecurityFlags {
    #[command(flatten)]
    pulsar: PulsarFlags,
    #[command(flatten)]
    kafka: KafkaFlags,
}

#[derive(Args)]
pub struct PulsarFlags {
    /// token, tls, basic or oauth2, or the Java plugin's class name
    #[arg(long, value_name = "PLUGIN", alias = "auth-plugin-class", env = "FRAZIL_AUTH_PLUGIN")]
    #[arg(hide_env_values = true, help_heading = HEADING)]
    auth_plugin: Option<String>,
    /// The plugin's parameters, as in Java. Write a secret as env:NAME or file:PATH, where ps does not show it
    // A token may begin with a hyphen, and would be printed as an unknown flag.
    #[arg(long, value_name = "PARAMS", allow_hyphen_values = true, env = "FRAZIL_AUTH_PARAMS")]
    #[arg(hide_env_values = true, help_heading = HEADING)]
    auth_params: Option<String>,
    /// Trust the authorities in this PEM file, in place of the system's
    #[arg(long, value_name = "FILE", env = "FRAZIL_TLS_CA_FILE", hide_env_values = true, help_heading = HEADING)]
    tls_ca_file: Option<String>,
    /// With false, the broker's certificate may be for any host [default: true]
    #[arg(long, value_name = "BOOL", value_parser = BoolishValueParser::new(), env = "FRAZIL_TLS_VERIFY_HOST_NAME")]
    #[arg(hide_env_values = true, hide_possible_values = true, help_heading = HEADING)]
    tls_verify_host_name: Option<bool>,
}

const HEADING: &str =
    "Pulsar's authentication and TLS (for TLS, begin the URL with pulsar+ssl://, or an admin URL with https://)";

impl SecurityFlags {
    pub fn apply(&self, broker: &mut Broker) -> Result<(), Error> {
        match broker {
            Broker::Pulsar(pulsar) => pulsar.security = self.load(&pulsar.service_url)?,
            Broker::Kafka(kafka) => kafka.settings = self.load_for_kafka(kafka.settings.servers().clone())?,
        }
        Ok(())
    }

    /// Pulsar's flags are refused, but not what the environment has for them.
    pub fn load_for_kafka(&self, servers: Servers) -> Result<Settings, Error> {
        for (flag, value, variable, setting) in [
            ("--auth-plugin", &self.pulsar.auth_plugin, "FRAZIL_AUTH_PLUGIN", "sasl.mechanism"),
            ("--auth-params", &self.pulsar.auth_params, "FRAZIL_AUTH_PARAMS", "sasl.password"),
            ("--tls-ca-file", &self.pulsar.tls_ca_file, "FRAZIL_TLS_CA_FILE", "ssl.ca.location"),
        ] {
            if given(value).is_some() && *value != std::env::var(variable).ok() {
                let why = format!("{flag} is for Pulsar; for Kafka, use --kafka-config with {setting}");
                return Err(ErrorKind::Usage.because(why));
            }
        }
        self.kafka.load(servers)
    }

    pub fn load(&self, url: &ServiceUrl) -> Result<Security, Error> {
        self.kafka.refuse()?;
        let security = self.pulsar.load()?;
        security.check_against(url)?;
        Ok(security)
    }
}

impl PulsarFlags {
    pub fn load(&self) -> Result<Security, Error> {
        let mut security = Security::default().verify_host_name(self.tls_verify_host_name.unwrap_or(true));
        if let Some(path) = given(&self.tls_ca_file) {
            security = security.ca_file(path).map_err(|error| mistake("--tls-ca-file", error))?;
        }
        match (given(&self.auth_plugin), given(&self.auth_params)) {
            (Some(plugin), Some(params)) => {
                let plugin = plugin.parse().map_err(|error| mistake("--auth-plugin", error))?;
                let authentication = Authentication::parse(plugin, params, "".as_ref());
                security = security.authentication(authentication.map_err(|error| mistake("--auth-params", error))?);
            }
            (Some(_), None) => return Err(ErrorKind::Usage.because("--auth-plugin needs --auth-params too")),
            (None, Some(_)) => return Err(ErrorKind::Usage.because("--auth-params needs --auth-plugin too")),
            (None, None) => {}
        }
        Ok(security)
    }
}

hide_secrets!(SecurityFlags);
