//! What the registry asks of a broker's admin API.

use std::collections::BTreeSet;

use frazil_compat::Mode;
use frazil_pulsar::raw::{self, Admin, Answer, Method, TopicName};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::BrokerSchema;
use crate::{Error, ErrorKind, Subject};

const SYSTEM_NAMESPACES: [&str; 2] = ["pulsar/system", "public/functions"];
pub(super) const CALLS_AT_ONCE: usize = 8;

#[derive(Debug, Clone)]
pub struct Broker {
    admin: Admin,
    /// Empty for all, which only a superuser may list.
    namespaces: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Numbered {
    pub version: i64,
    #[serde(flatten)]
    pub schema: BrokerSchema,
}

pub(super) enum Posted {
    /// A new number, or that of an earlier version which the broker holds to be the same.
    As(i64),
    Incompatible(String),
    Malformed(String),
}

impl From<raw::Error> for Error {
    fn from(error: raw::Error) -> Self {
        ErrorKind::Unavailable.because(format_args!("Pulsar: {error}"))
    }
}

impl Broker {
    pub fn new(admin: Admin, namespaces: Vec<String>) -> Self {
        Self { admin, namespaces }
    }

    pub fn admin(&self) -> &Admin {
        &self.admin
    }

    /// None if it answers 404, or 412 for a name that nothing can have.
    async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<Option<T>, Error> {
        match self.admin.call(Method::GET, route, None).await? {
            Answer { status: 404 | 412, .. } => Ok(None),
            Answer { status: 200..300, body } => serde_json::from_value(body).map(Some).map_err(|_| strange(route)),
            answer => Err(declined(route, &answer)),
        }
    }

    /// A 404 is believed only from what proves to be a broker, since a wrong URL gives one for everything.
    async fn find<T: DeserializeOwned>(&self, route: &str) -> Result<Option<T>, Error> {
        let found = self.get(route).await?;
        if found.is_none() && self.admin.call(Method::GET, "clusters", None).await?.status == 404 {
            return Err(strange("clusters"));
        }
        Ok(found)
    }

    async fn list(&self, route: String) -> Result<Vec<String>, Error> {
        self.find(&route).await.map(Option::unwrap_or_default)
    }

    /// A partitioned topic once, and none of the broker's own.
    pub(crate) async fn topics(&self) -> Result<BTreeSet<Subject>, Error> {
        let mut namespaces = self.namespaces.clone();
        if namespaces.is_empty() {
            let tenants = self.get::<Vec<String>>("tenants").await?.ok_or_else(|| strange("tenants"))?;
            let routes = tenants.iter().map(|tenant| format!("namespaces/{}", Admin::segment(tenant)));
            namespaces = self.list_all(routes.collect()).await?;
        }
        let paths = namespaces.iter().filter_map(|namespace| namespace.split_once('/'));
        let paths =
            paths.map(|(tenant, name)| format!("persistent/{}/{}", Admin::segment(tenant), Admin::segment(name)));
        let names = self.list_all(paths.flat_map(|path| [format!("{path}/partitioned"), path]).collect()).await?;
        let topics =
            names.iter().filter_map(|name| name.parse::<TopicName>().ok()).map(|name| name.with_partition(None));
        Ok(topics.filter(|topic| self.is_eligible(topic)).filter_map(|topic| topic.to_string().parse().ok()).collect())
    }

    async fn list_all(&self, routes: Vec<String>) -> Result<Vec<String>, Error> {
        stream::iter(routes).map(|route| self.list(route)).buffer_unordered(CALLS_AT_ONCE).try_concat().await
    }

    pub fn is_eligible(&self, topic: &TopicName) -> bool {
        let namespace = format!("{}/{}", topic.tenant(), topic.namespace());
        let is_system = ["__change_events", "__transaction_"].iter().any(|start| topic.short_name().starts_with(start))
            || topic.short_name().ends_with("__transaction_pending_ack")
            || SYSTEM_NAMESPACES.contains(&namespace.as_str());
        !is_system && (self.namespaces.is_empty() || self.namespaces.contains(&namespace))
    }

    /// A broker would take a schema for a topic that does not exist.
    pub(super) async fn has(&self, topic: &TopicName) -> Result<bool, Error> {
        Ok(self.is_eligible(topic)
            && self.find::<Value>(&format!("persistent/{}/partitions", topic.admin_path())).await?.is_some())
    }

    pub(super) async fn latest(&self, topic: &TopicName) -> Result<Option<Numbered>, Error> {
        self.get(&format!("schemas/{}/schema", topic.admin_path())).await
    }

    /// Oldest first.
    pub(super) async fn schemas(&self, topic: &TopicName) -> Result<Vec<Numbered>, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct All {
            get_schema_responses: Vec<Numbered>,
        }
        let all: Option<All> = self.find(&format!("schemas/{}/schemas", topic.admin_path())).await?;
        Ok(all.map(|all| all.get_schema_responses).unwrap_or_default())
    }

    /// After an error it may have been taken all the same.
    pub(super) async fn post(&self, topic: &TopicName, schema: &BrokerSchema) -> Result<Posted, Error> {
        let route = format!("schemas/{}/schema", topic.admin_path());
        let answer = self.admin.call(Method::POST, &route, Some(&schema.body())).await?;
        match answer.status {
            200..300 => answer.body["version"]["version"].as_i64().map(Posted::As).ok_or_else(|| strange(&route)),
            409 => Ok(Posted::Incompatible(reason(&answer))),
            400 | 413 | 422 => Ok(Posted::Malformed(reason(&answer))),
            _ => Err(declined(&route, &answer)),
        }
    }

    /// Only one that is set on the topic itself.
    pub(super) async fn strategy(&self, topic: &TopicName) -> Result<Option<Mode>, Error> {
        let found: Option<Value> = self.get(&strategy_route(topic)).await?;
        Ok(found.and_then(|found| found.as_str()?.parse().ok()))
    }

    pub(super) async fn set_strategy(&self, topic: &TopicName, mode: Mode) -> Result<(), Error> {
        let route = strategy_route(topic);
        match self.admin.call(Method::PUT, &route, Some(&mode.strategy().into())).await? {
            Answer { status: 200..300, .. } => Ok(()),
            answer => Err(declined(&route, &answer)),
        }
    }
}

fn strategy_route(topic: &TopicName) -> String {
    format!("persistent/{}/schemaCompatibilityStrategy", topic.admin_path())
}

/// A broker's reasons run on into whole schemas and stack traces.
fn reason(answer: &Answer) -> String {
    let text = ["reason", "message"].iter().find_map(|key| answer.body[key].as_str()).unwrap_or_default();
    let line = text.lines().map(str::trim).find(|line| line.contains(char::is_alphabetic) && !line.starts_with("---"));
    line.map_or_else(|| format!("status {}", answer.status), |line| line.chars().take(300).collect())
}

fn declined(route: &str, answer: &Answer) -> Error {
    ErrorKind::Unavailable.because(format_args!("Pulsar answered {} to {route}: {}", answer.status, reason(answer)))
}

fn strange(route: &str) -> Error {
    ErrorKind::Unavailable
        .because(format_args!("Pulsar's answer to {route} is not what its admin API gives: is the URL right?"))
}
