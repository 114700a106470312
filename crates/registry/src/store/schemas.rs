//! Schemas and their ids.

use serde::{Deserialize, Serialize};

use super::sql::{Row, Sql, cells};
use crate::json::json_of;
use crate::{Content, Error, ErrorKind, Schema, Subject};

/// Topics take ids from here up, so that they never hold one that an import from another registry needs.
const FIRST_TOPIC_ID: i64 = 1_000_000_001;
const TOPIC_COUNTER: &str = "topics";

/// What a schema is found by.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Keys {
    pub printed: String,
    pub normalized: String,
    pub inlined: String,
    pub fields: String,
}

pub(super) const SCHEMA: &str = "s.context, s.id, s.guid, s.content";

pub(super) fn read_schema(row: &mut Row) -> Result<Schema, Error> {
    Ok(Schema { context: row.text()?, id: row.int()?, guid: row.text()?, content: row.json()? })
}

impl Sql {
    pub async fn schema(&mut self, context: &str, id: i64) -> Result<Option<Schema>, Error> {
        let statement = format!("SELECT {SCHEMA} FROM schemas s WHERE context = $1 AND id = $2");
        self.first(&statement, cells![context, id], read_schema).await
    }

    pub async fn schemas_by_guid(&mut self, guid: &str) -> Result<Vec<Schema>, Error> {
        let statement = format!("SELECT {SCHEMA} FROM schemas s WHERE guid = $1 ORDER BY context, id");
        self.all(&statement, cells![guid], read_schema).await
    }

    pub async fn keys(&mut self, context: &str, id: i64) -> Result<Keys, Error> {
        let statement = "SELECT printed, normalized, inlined, fields FROM schemas WHERE context = $1 AND id = $2";
        let read = |row: &mut Row| {
            Ok(Keys { printed: row.text()?, normalized: row.text()?, inlined: row.text()?, fields: row.text()? })
        };
        self.first(statement, cells![context, id], read).await.map(Option::unwrap_or_default)
    }

    pub async fn highest_id(&mut self, context: &str) -> Result<i64, Error> {
        self.number("SELECT last_id FROM counters WHERE name = $1", cells![context]).await
    }

    pub async fn contexts(&mut self) -> Result<Vec<String>, Error> {
        self.all("SELECT DISTINCT context FROM subjects ORDER BY context", &[], Row::text).await
    }

    pub async fn removals(&mut self) -> Result<i64, Error> {
        self.number("SELECT removals FROM registry", &[]).await
    }

    /// The id that the content has in the subject's context; or the one asked for; or a new one.
    pub(super) async fn keep_schema(
        &mut self,
        subject: &Subject,
        (content, keys): (&Content, &Keys),
        imported: Option<&(i64, Option<String>)>,
    ) -> Result<i64, Error> {
        let context = subject.context();
        let counter = if subject.is_topic() { TOPIC_COUNTER } else { context };
        let mut last_id = self.highest_id(counter).await?.max(if subject.is_topic() { FIRST_TOPIC_ID - 1 } else { 0 });
        let id = if let Some((id, _)) = imported {
            match self.schema(context, *id).await? {
                Some(known) if known.content == *content => return Ok(*id),
                Some(_) => {
                    let why = format!("Overwriting the schema with id {id} is not permitted: it has other content.");
                    return Err(ErrorKind::NotPermitted.because(why));
                }
                None => *id,
            }
        } else {
            // The context is left to Rust, or SQLite would rather go through all of it in the order of its ids.
            let statement = format!("SELECT {SCHEMA} FROM schemas s WHERE printed = $1");
            let alike = self.all(&statement, cells![&keys.printed], read_schema).await?.into_iter();
            let same = alike.filter(|known| known.context == context && known.content == *content);
            if let Some(id) = same.map(|known| known.id).min() {
                return Ok(id);
            }
            while self.schema(context, last_id + 1).await?.is_some() {
                last_id += 1;
            }
            last_id + 1
        };
        if id > i32::MAX.into() {
            return Err(ErrorKind::NotPermitted.because(format_args!("The context {context} has no ids left.")));
        }
        let guid = imported.and_then(|(_, guid)| guid.clone()).unwrap_or_else(|| content.guid());
        let row =
            cells![context, id, guid, &keys.printed, &keys.normalized, &keys.inlined, &keys.fields, json_of(content)];
        self.run("INSERT INTO schemas VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", row).await?;
        let count = "INSERT INTO counters VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET last_id = $2";
        self.run(count, cells![counter, id.max(last_id)]).await?;
        for reference in &content.references {
            let row = cells![&subject.beside(&reference.subject)?, reference.version, context, id];
            self.run("INSERT INTO schema_references VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING", row).await?;
        }
        Ok(id)
    }

    pub(super) async fn drop_schema_if_unused(&mut self, context: &str, id: i64) -> Result<(), Error> {
        let key = cells![context, id];
        if self.number("SELECT COUNT(*) FROM versions WHERE context = $1 AND id = $2", key).await? == 0 {
            self.run("DELETE FROM schemas WHERE context = $1 AND id = $2", key).await?;
            self.run("DELETE FROM schema_references WHERE context = $1 AND id = $2", key).await?;
        }
        self.run("UPDATE registry SET removals = removals + 1", &[]).await
    }
}
