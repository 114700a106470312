//! Topic names.

use std::fmt;
use std::str::FromStr;

use crate::raw::Error;

const PARTITION_SUFFIX: &str = "-partition-";

/// A persistent topic, or one partition of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TopicName {
    pub(crate) tenant: String,
    pub(crate) namespace: String,
    name: String,
    partition: Option<u32>,
}

impl TopicName {
    /// The last part of the name, without a partition.
    pub fn short_name(&self) -> &str {
        &self.name
    }

    pub fn tenant(&self) -> &str {
        &self.tenant
    }

    /// Without its tenant.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn partition(&self) -> Option<u32> {
        self.partition
    }

    pub fn with_partition(&self, partition: Option<u32>) -> Self {
        Self { partition, ..self.clone() }
    }

    pub(crate) fn local_name(&self) -> String {
        match self.partition {
            Some(partition) => format!("{}{PARTITION_SUFFIX}{partition}", self.name),
            None => self.name.clone(),
        }
    }
}

impl FromStr for TopicName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |why: &str| Error::Invalid(format!("{text:?} is not a topic that Frazil can use: {why}"));
        if text.starts_with("non-persistent://") {
            return Err(invalid("a non-persistent topic keeps no log"));
        }
        let parts: Vec<_> = text.strip_prefix("persistent://").unwrap_or(text).split('/').collect();
        let [tenant, namespace, local] = match parts[..] {
            [local] if local == text => ["public", "default", local],
            [tenant, namespace, local] => [tenant, namespace, local],
            _ => [""; 3],
        };
        if [tenant, namespace, local].contains(&"") || text.contains(char::is_control) {
            return Err(invalid("write orders, tenant/namespace/orders or persistent://tenant/namespace/orders"));
        }
        let split = local.rsplit_once(PARTITION_SUFFIX).and_then(|(name, index)| {
            index.parse::<u32>().ok().filter(|number| number.to_string() == index).map(|number| (name, Some(number)))
        });
        let (name, partition) = split.unwrap_or((local, None));
        Ok(Self { tenant: tenant.to_owned(), namespace: namespace.to_owned(), name: name.to_owned(), partition })
    }
}

impl fmt::Display for TopicName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "persistent://{}/{}/{}", self.tenant, self.namespace, self.local_name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_full_name() {
        for text in ["orders", "public/default/orders", "persistent://public/default/orders"] {
            assert_eq!(text.parse::<TopicName>().unwrap().to_string(), "persistent://public/default/orders");
        }
        for text in ["", "a/b", "persistent://orders", "a//b", "non-persistent://a/b/c"] {
            assert!(text.parse::<TopicName>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_partition_is_told_from_its_topic() {
        let name: TopicName = "orders-partition-12".parse().unwrap();
        assert_eq!((name.short_name(), name.partition()), ("orders", Some(12)));
        assert_eq!("a-partition-01".parse::<TopicName>().unwrap().partition(), None);
    }
}
