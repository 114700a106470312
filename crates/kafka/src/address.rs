//! Brokers' addresses, topic names, and the URLs that have both.

use std::fmt;
use std::str::FromStr;

use crate::{Error, ErrorKind};

const SCHEME: &str = "kafka://";
const DEFAULT_PORT: u16 = 9092;
const LONGEST_NAME: usize = 249;

/// The brokers that a client asks first, each as `host:port`. Never empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Servers(Vec<String>);

impl Servers {
    pub(crate) fn list(&self) -> String {
        self.0.join(",")
    }
}

impl FromStr for Servers {
    type Err = Error;

    /// As `bootstrap.servers` has them. Java's client ignores a listener's name in front, and so does this.
    fn from_str(text: &str) -> Result<Self, Error> {
        if text.contains('@') {
            return Err(ErrorKind::Invalid
                .because("a broker's address takes no user or password; set sasl.username and sasl.password"));
        }
        let parse = |address: &str| {
            let bare = address.split_once("://").map_or(address, |(_, rest)| rest).trim_end_matches('/');
            let (host, port) = match bare.rsplit_once(':').filter(|_| !bare.ends_with(']')) {
                Some((host, port)) => (host, port.parse().ok().filter(|port| *port > 0)),
                None => (bare, Some(DEFAULT_PORT)),
            };
            let (name, marks) = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                Some(inner) => (inner, ":.%"),
                None => (host, ".-_"),
            };
            let is_host = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
            port.filter(|_| is_host).map(|port| format!("{host}:{port}")).ok_or_else(|| {
                ErrorKind::Invalid.because(format_args!("{address:?} is not an address such as localhost:9092"))
            })
        };
        let addresses = text.split(',').map(str::trim).filter(|address| !address.is_empty());
        match addresses.map(parse).collect::<Result<Vec<_>, _>>()? {
            none if none.is_empty() => Err(ErrorKind::Invalid.because("it names no broker, such as localhost:9092")),
            addresses => Ok(Self(addresses)),
        }
    }
}

impl fmt::Display for Servers {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{SCHEME}{}", self.list())
    }
}

/// Whether it is meant for Kafka, even if it is malformed.
pub fn is_url(text: &str) -> bool {
    text.trim().split_once("://").is_some_and(|(scheme, _)| scheme.to_ascii_lowercase().starts_with("kafka"))
}

/// `kafka://host:9092[,host...]/topic`.
pub fn parse_topic_url(url: &str) -> Result<(Servers, String), Error> {
    let url = url.trim();
    let Some((_, rest)) = url.split_at_checked(SCHEME.len()).filter(|(start, _)| start.eq_ignore_ascii_case(SCHEME))
    else {
        return Err(ErrorKind::Invalid
            .because("write kafka://HOST:9092/TOPIC; for TLS, add --kafka-config security.protocol=SSL"));
    };
    // A password may have a slash in it.
    let (servers, topic) = rest.split_once('/').filter(|_| !rest.contains('@')).unwrap_or((rest, ""));
    let servers: Servers = servers.parse()?;
    match topic.trim_matches('/') {
        "" => Err(ErrorKind::Invalid.because(format_args!("the URL names no topic; write {servers}/orders"))),
        topic if topic.contains('?') => {
            Err(ErrorKind::Invalid.because("the URL takes no settings; give each as --kafka-config KEY=VALUE"))
        }
        topic => Ok((servers, parse_topic_name(topic)?)),
    }
}

pub fn parse_topic_name(text: &str) -> Result<String, Error> {
    let name = text.trim();
    let is_legal = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    if matches!(name, "" | "." | "..") || name.len() > LONGEST_NAME || !name.chars().all(is_legal) {
        return Err(ErrorKind::Invalid.because(format_args!(
            "{name:?} cannot name a Kafka topic, which has up to {LONGEST_NAME} letters, digits, ., _ and -"
        )));
    }
    Ok(name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_brokers_and_a_topic() {
        let (servers, topic) = parse_topic_url("KAFKA://a, b:1,[::1],[::1]:2/shop.orders/").unwrap();
        assert_eq!((&*servers.to_string(), &*topic), ("kafka://a:9092,b:1,[::1]:9092,[::1]:2", "shop.orders"));
        assert_eq!("SASL_SSL://a:1,".parse::<Servers>().unwrap().list(), "a:1");
    }

    #[test]
    fn a_wrong_url_is_refused_without_its_secrets() {
        let wrong = ["kafka://a", "kafka:///t", "kafka://a:x/t", "kafka://a/b/c", "kafka+ssl://a/t", "kafka://a b/t"];
        for url in wrong.into_iter().chain(["kafka://u:hunter2@a/t", "kafka://u:hunter2/@a/t", "kafka://a/t?p=hunter2"])
        {
            assert!(is_url(url) && !parse_topic_url(url).unwrap_err().to_string().contains("hunter2"), "{url}");
        }
    }
}
