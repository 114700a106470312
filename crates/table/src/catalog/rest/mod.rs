//! Iceberg's REST catalog.
//!
//! The library's client cannot send requirements of ours, renew a token or sign a request, so this is our own.

mod change;
mod client;
mod login;
mod session;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use http::{Method, StatusCode};
use iceberg::io::FileIO;
use iceberg::spec::{TableMetadata, TableMetadataBuildResult};
pub(super) use login::is_signed;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::change::{Change, Fate};
use self::client::{Client, Loaded, table_route};
use self::session::{Answer, Session};
use super::{Catalog, Service, Swap, TableName, Version};
use crate::Error;
use crate::remote::Stores;
use crate::remote::http::Unanswered;
use crate::remote::settings::Properties;

/// Stands for a location that the server is to choose.
const UNPLACED: &str = "rest://unplaced";

#[derive(Debug)]
pub(super) struct RestCatalog {
    client: Arc<Client>,
    stores: Stores,
    files: FileIO,
}

/// Of a list of namespaces, or of tables.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Page {
    namespaces: Option<Vec<Vec<String>>>,
    identifiers: Option<Vec<Identifier>>,
    next_page_token: Option<String>,
}

impl Page {
    /// None after the last page, and where the tokens go round in a circle.
    fn next_token(&self, followed: &mut BTreeSet<String>) -> Option<String> {
        self.next_page_token.clone().filter(|next| !next.is_empty() && followed.insert(next.clone()))
    }
}

#[derive(Deserialize)]
struct Identifier {
    name: String,
}

#[derive(Deserialize)]
struct Namespace {
    #[serde(default)]
    properties: Properties,
}

fn encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

impl RestCatalog {
    pub async fn open(service: &Service) -> Result<Self, Error> {
        let client = Arc::new(Client::open(service).await?);
        let stores = Stores::new(client.clone(), service.max_age);
        Ok(Self { client, files: stores.files(), stores })
    }

    async fn post(&self, route: impl Fn(&Session) -> String, body: &impl Serialize) -> Result<Answer, Unanswered> {
        let body =
            serde_json::to_vec(body).map_err(|error| Error::Failed(format!("cannot encode a request: {error}")))?;
        self.client.ask(Method::POST, route, Bytes::from(body)).await
    }

    async fn create(&self, name: &TableName, wanted: &TableMetadata) -> Result<Swap, Error> {
        let mut request = json!({
            "name": name.name,
            "schema": &**wanted.current_schema(),
            "partition-spec": &**wanted.default_partition_spec(),
            "properties": wanted.properties(),
            // The protocol leaves it optional, and Nessie does not.
            "stage-create": false,
        });
        request["properties"]["format-version"] = (wanted.format_version() as u8).to_string().into();
        if wanted.location() != UNPLACED {
            request["location"] = wanted.location().into();
        }
        let route = |session: &Session| format!("namespaces/{}/tables", session.namespace(&name.namespace));
        // In this order, so that the right to make namespaces is needed only where one is missing.
        let mut answer = self.post(route, &request).await;
        if answer.as_ref().is_ok_and(Answer::is_missing) {
            self.create_namespace(&name.namespace).await?;
            answer = self.post(route, &request).await;
        }
        let mut task = format!("make the table {name}");
        // Glue chooses no location, and refuses a table without one.
        let is_rejection = |answer: &Answer| answer.status == StatusCode::BAD_REQUEST && !answer.is_outage;
        if wanted.location() == UNPLACED && answer.as_ref().is_ok_and(is_rejection) {
            match self.namespace_location(&name.namespace).await? {
                Some(folder) => {
                    request["location"] = format!("{folder}/{}", name.name).into();
                    answer = self.post(route, &request).await;
                }
                None => task += ", whose namespace names no location",
            }
        }
        let made = match answer {
            Ok(answer) if answer.status == StatusCode::CONFLICT => return Ok(Swap::Refused),
            Ok(answer) => answer.parse(&task),
            Err(unanswered) => Err(unanswered.error),
        };
        match made {
            Ok(made) => self.restore_ids(name, self.client.remember(name, made), wanted).await,
            Err(error) => Ok(Swap::Unknown(error)),
        }
    }

    /// A server numbers a new table's fields itself, and our files and properties go by the numbers that we gave.
    async fn restore_ids(&self, name: &TableName, made: Version, wanted: &TableMetadata) -> Result<Swap, Error> {
        let schema = wanted.current_schema();
        if made.metadata.current_schema().field_id_to_name_map() == schema.field_id_to_name_map() {
            return Ok(Swap::Landed(made));
        }
        if !wanted.default_partition_spec().fields().is_empty() {
            return Ok(Swap::Unknown(Error::Stopped(format!(
                "the catalog has numbered the columns of the new table {name} in its own way; drop the table, and make it \
                 without partitions first"
            ))));
        }
        let builder = (*made.metadata).clone().into_builder(Some(made.location.clone()));
        self.update(name, &made, builder.add_current_schema((**schema).clone())?.build()?).await
    }

    async fn namespace_location(&self, namespace: &str) -> Result<Option<String>, Error> {
        let answer = self.client.get(|session| format!("namespaces/{}", session.namespace(namespace))).await?;
        match answer.parse::<Namespace>(&format!("describe the namespace {namespace}")) {
            Ok(found) => Ok(found.properties.get("location").map(|folder| folder.trim_end_matches('/').to_owned())),
            Err(error) if answer.is_outage => Err(error),
            Err(_) => Ok(None),
        }
    }

    async fn create_namespace(&self, namespace: &str) -> Result<(), Error> {
        let levels: Vec<_> = namespace.split('.').collect();
        for depth in 1..=levels.len() {
            let request = json!({"namespace": &levels[..depth], "properties": {}});
            let answer =
                self.post(|_| "namespaces".to_owned(), &request).await.map_err(|unanswered| unanswered.error)?;
            // A parent may well exist, and not be ours to make.
            if depth == levels.len() && !answer.status.is_success() && answer.status != StatusCode::CONFLICT {
                return Err(answer.error(&format!("make the namespace {namespace}")));
            }
        }
        Ok(())
    }

    async fn update(&self, name: &TableName, base: &Version, next: TableMetadataBuildResult) -> Result<Swap, Error> {
        let (change, task) = (Change::new(&base.metadata, &next)?, format!("commit to the table {name}"));
        // No requirement can say that there is no new tag on a snapshot, so the last moment to look is now.
        if change.removes_snapshots() && self.client.load(name).await?.is_none_or(|now| now.location != base.location) {
            return Ok(Swap::Refused);
        }
        let answer = match self.post(|session| table_route(session, name), &change).await {
            Ok(answer) => answer,
            Err(Unanswered { error, was_sent: true }) => return Ok(Swap::Unknown(error)),
            Err(Unanswered { error, was_sent: false }) => return Err(error),
        };
        let error = match answer.parse::<Loaded>(&task) {
            Ok(landed) => return Ok(Swap::Landed(landed.into_version())),
            Err(error) if answer.is_outage => return Ok(Swap::Unknown(error)),
            Err(error) if answer.status == StatusCode::CONFLICT => Error::Unavailable(error.to_string()),
            Err(error) => error,
        };
        Ok(match self.client.load(name).await {
            Ok(Some(now)) => match change.fate(&now.metadata) {
                Fate::Landed => Swap::Landed(now),
                Fate::Refused => Swap::Refused,
                Fate::Open => Swap::Unknown(error),
            },
            // It may have landed before the table was renamed.
            Ok(None) => Swap::Unknown(Error::Unavailable(error.to_string())),
            Err(error) => Swap::Unknown(error),
        })
    }

    /// `route` ends in `?` or `&`. What is gone by now, or is not ours to see, has no pages.
    async fn pages(&self, route: impl Fn(&Session) -> String, is_needed: bool) -> Result<Vec<Page>, Error> {
        let (mut pages, mut token, mut followed) = (Vec::new(), None::<String>, BTreeSet::new());
        loop {
            let paged = |session: &Session| match &token {
                Some(token) => format!("{}pageToken={}", route(session), encoded(token)),
                None => route(session).trim_end_matches(['?', '&']).to_owned(),
            };
            let answer = self.client.get(paged).await?;
            if !is_needed && answer.status.is_client_error() && !answer.is_outage {
                return Ok(pages);
            }
            let page: Page = answer.parse("list its tables")?;
            token = page.next_token(&mut followed);
            pages.push(page);
            if token.is_none() {
                return Ok(pages);
            }
        }
    }
}

#[async_trait]
impl Catalog for RestCatalog {
    fn files(&self) -> &FileIO {
        &self.files
    }

    /// Dead letters go beside their table, and anything else where the server says.
    fn location(&self, name: &TableName) -> String {
        let beside = || {
            let main = crate::dead_letters::main_name(name).filter(|main| self.can_write_beside(main))?;
            Some(format!("{}{}", self.client.place(&main)?.location.strip_suffix(&main.name)?, name.name))
        };
        self.client.place(name).map(|place| place.location).or_else(beside).unwrap_or_else(|| UNPLACED.to_owned())
    }

    fn can_write_beside(&self, name: &TableName) -> bool {
        let ending = format!("/{}", name.name);
        self.client.place(name).is_some_and(|place| place.location.ends_with(&ending) && !place.has_own_credentials())
    }

    async fn list(&self, prefix: &str) -> Result<Vec<(String, SystemTime)>, Error> {
        self.stores.list(prefix).await
    }

    async fn tables(&self) -> Result<Vec<TableName>, Error> {
        let namespaces = |pages: Vec<Page>| pages.into_iter().flat_map(|page| page.namespaces).flatten();
        let top = self.pages(|_| "namespaces?".to_owned(), true).await?;
        let (mut waiting, mut tables): (Vec<_>, _) = (namespaces(top).collect(), BTreeSet::new());
        while let Some(levels) = waiting.pop() {
            let namespace = levels.join(".");
            let below = self.pages(|session| format!("namespaces?parent={}&", session.namespace(&namespace)), false);
            // A server with one level may ignore the parent.
            waiting.extend(namespaces(below.await?).filter(|child| child.len() > levels.len()));
            let own = self.pages(|session| format!("namespaces/{}/tables?", session.namespace(&namespace)), false);
            let own = own.await?.into_iter().flat_map(|page| page.identifiers).flatten();
            tables.extend(own.map(|table| TableName { namespace: namespace.clone(), name: table.name }));
        }
        Ok(tables.into_iter().collect())
    }

    async fn load(&self, name: &TableName) -> Result<Option<Version>, Error> {
        self.client.load(name).await
    }

    async fn swap(
        &self,
        name: &TableName,
        base: Option<&Version>,
        next: TableMetadataBuildResult,
    ) -> Result<Swap, Error> {
        match base {
            Some(base) => self.update(name, base, next).await,
            None => self.create(name, &next.metadata).await,
        }
    }
}
