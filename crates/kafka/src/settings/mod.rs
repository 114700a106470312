//! A client's settings, from pairs that may have been written for librdkafka or for Java's client.

mod java;
mod properties;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use frazil_security::Secret;
pub use properties::parse_properties;
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use crate::{Error, ErrorKind, Servers};

/// Frazil decides these itself, or they mean nothing outside Java. One that ends in `*` stands for all that begin so.
#[rustfmt::skip]
const IGNORED: &[&str] = &[
    "bootstrap.servers", "metadata.broker.list", "key.deserializer", "value.deserializer", "key.serializer",
    "value.serializer", "specific.avro.reader", "max.poll.records", "max.poll.interval.ms", "auto.commit.interval.ms",
    "default.api.timeout.ms", "exclude.internal.topics", "partition.assignment.strategy", "group.protocol",
    "group.remote.assignor", "group.instance.id", "fetch.max.bytes", "max.partition.fetch.bytes",
    "fetch.message.max.bytes", "receive.message.max.bytes", "queued.*", "buffer.memory", "max.block.ms",
    "enable.partition.eof", "interceptor.classes", "metric.reporters", "metrics.*", "statistics.interval.ms", "debug",
    "log_level", "log.*", "socket.connection.setup.timeout.max.ms", "ssl.protocol", "ssl.enabled.protocols",
    "ssl.provider", "ssl.truststore.type", "ssl.truststore.password", "ssl.keystore.type",
    "ssl.keymanager.algorithm", "ssl.trustmanager.algorithm", "sasl.login.refresh.*",
];

/// A guarantee rests on each having this value.
const FIXED: [(&str, &str, &str); 6] = [
    ("isolation.level", "read_committed", "only committed transactions are read"),
    ("enable.auto.commit", "false", "a group's offsets follow the table's commits"),
    ("auto.commit.enable", "false", "a group's offsets follow the table's commits"),
    ("enable.auto.offset.store", "false", "a group's offsets follow the table's commits"),
    ("allow.auto.create.topics", "false", "reading must not make a topic"),
    ("check.crcs", "true", "a damaged message must not be stored"),
];

/// Values are hidden from `Debug`.
#[derive(Debug, Clone)]
pub struct Settings {
    servers: Servers,
    /// By librdkafka's names.
    values: BTreeMap<String, Secret>,
    ignored: BTreeSet<String>,
    resets_to_latest: bool,
}

impl Settings {
    pub fn new(servers: Servers) -> Self {
        // Left to librdkafka, OpenSSL would free its locks at exit, under any thread that is still making a client.
        openssl_sys::init();
        Self { servers, values: BTreeMap::new(), ignored: BTreeSet::new(), resets_to_latest: false }
    }

    pub fn servers(&self) -> &Servers {
        &self.servers
    }

    /// Whether `auto.offset.reset` puts a group that has no offset at the end.
    pub fn resets_to_latest(&self) -> bool {
        self.resets_to_latest
    }

    /// For asking about offsets, and never for reading.
    pub fn seeing_open_transactions(&self) -> Self {
        let mut settings = self.clone();
        settings.values.insert("isolation.level".to_owned(), Secret::fixed("the isolation level", "read_uncommitted"));
        settings
    }

    /// The value may be `env:NAME` or `file:PATH`. Relative paths begin at `folder`. An error does not repeat the name.
    pub fn set(&mut self, name: &str, value: &str, folder: &Path) -> Result<(), String> {
        // librdkafka takes `topic.` before a topic's setting, which must not get past the checks here.
        let unprefixed =
            name.strip_prefix("topic.").filter(|rest| !rest.starts_with("metadata.") && *rest != "blacklist");
        if let Some(name) = unprefixed {
            return self.set(name.trim_start_matches("topic."), value, folder);
        }
        let is_listed =
            |listed: &&str| listed.strip_suffix('*').map_or(*listed == name, |start| name.starts_with(start));
        if IGNORED.iter().any(is_listed) {
            self.ignored.insert(name.to_owned());
            return Ok(());
        }
        if let Some((_, fixed, why)) = FIXED.iter().find(|(fixed, ..)| *fixed == name) {
            let is_same = value.trim().eq_ignore_ascii_case(fixed);
            return if is_same { Ok(()) } else { Err(format!("it can only be {fixed}, since {why}")) };
        }
        if name == "auto.offset.reset" {
            self.resets_to_latest = match &*value.trim().to_ascii_lowercase() {
                "earliest" | "smallest" | "beginning" => false,
                "latest" | "largest" | "end" => true,
                _ => return Err("write earliest or latest; lost offsets are reported either way".to_owned()),
            };
            return Ok(());
        }
        for (name, value) in java::translate(name, value, folder)? {
            check(&name, &value.read()?)?;
            self.values.insert(name, value);
        }
        Ok(())
    }

    /// To be called once all are set. Gives a warning if any were ignored.
    pub fn check(&self) -> Result<Option<String>, String> {
        let value =
            |name: &str| self.values.get(name).and_then(|value| value.read().ok()).map(|text| text.to_uppercase());
        let protocol = value("security.protocol").unwrap_or_default();
        let first_of = |start: &str| self.values.keys().find(|name| name.starts_with(start));
        if let Some(name) = first_of("sasl.username").filter(|_| !protocol.starts_with("SASL")) {
            return Err(format!("{name} needs security.protocol = SASL_SSL or SASL_PLAINTEXT"));
        }
        let certificate = first_of("ssl.c").or(first_of("ssl.key"));
        if let Some(name) = certificate.filter(|_| !protocol.ends_with("SSL")) {
            return Err(format!("{name} needs security.protocol = SSL or SASL_SSL"));
        }
        if protocol.starts_with("SASL") {
            if !matches!(value("sasl.mechanism").as_deref(), Some("PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512")) {
                return Err(format!("{protocol} needs sasl.mechanism = PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512"));
            }
            if first_of("sasl.username").and(first_of("sasl.password")).is_none() {
                return Err(format!("{protocol} needs sasl.username and sasl.password, or sasl.jaas.config"));
            }
        }
        let ignored: Vec<_> = self.ignored.iter().map(String::as_str).collect();
        Ok((!ignored.is_empty()).then(|| {
            format!("ignoring Kafka settings that Frazil does not need or decides itself: {}", ignored.join(", "))
        }))
    }

    /// For a new client, so files with secrets are read again. The user's settings win over the `defaults`.
    pub fn client_config(&self, defaults: &[(&str, &str)]) -> Result<ClientConfig, Error> {
        let mut config = ClientConfig::new();
        config.set("client.id", "frazil").set("bootstrap.servers", self.servers.list());
        // A client that is not polled would pile its log up, and what matters also comes as an error.
        config.set_log_level(rdkafka::config::RDKafkaLogLevel::Emerg);
        // It must not be below the longest session that a user can ask for.
        config.set("max.poll.interval.ms", "3600000");
        for (name, value) in defaults {
            config.set(*name, *value);
        }
        for (name, value) in &self.values {
            config.set(name, value.read().map_err(|why| ErrorKind::Failed.because(format_args!("{name}: {why}")))?);
        }
        Ok(config)
    }
}

/// Asks librdkafka, whose own words would quote the value.
fn check(name: &str, value: &str) -> Result<(), String> {
    match ClientConfig::new().set(name, value).create_native_config() {
        Ok(_) => Ok(()),
        Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => {
            Err("there is no such setting; the names are librdkafka's".to_owned())
        }
        Err(_) if name == "security.protocol" => Err("write PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL".to_owned()),
        Err(_) => Err("librdkafka does not take this value".to_owned()),
    }
}
