//! The tables of a catalog, which is only ever opened for reading.

use frazil_pulsar::raw::TopicName;
use frazil_schema::language::Declared;
use frazil_table::catalog::{Access, CatalogAddress};
use frazil_table::{Position, Range, Table, TableName, dead_letters};
use futures::{StreamExt, stream};

use super::{Broker, ColumnLine, column_lines, within_patience};
use crate::job::{self, Feed, Job, Sink, TableOptions};
use crate::{Error, ErrorKind, preview};

const TABLES_AT_ONCE: usize = 8;

#[derive(Debug)]
pub struct Warehouse(pub CatalogAddress);

/// What a topic's next schema version would do to a table, under a job with the default options.
#[derive(Debug)]
pub struct Effect {
    /// Only those that change.
    pub columns: Vec<ColumnLine>,
    /// Why its messages would be dead letters.
    pub refusal: Option<String>,
}

impl Warehouse {
    /// Those that Frazil has written, by name. One that cannot be loaded does not hide the others.
    pub async fn tables(&self) -> Result<Vec<(TableName, Result<Table, Error>)>, Error> {
        if !self.0.exists() {
            return Ok(Vec::new());
        }
        within_patience("the catalog", async {
            let catalog = &self.0.open(Access::Read).await?;
            let is_ours = |table: &Table| !table.coverage().is_empty() && !dead_letters::is_dead_letter_table(table);
            let each = stream::iter(catalog.tables().await?).map(|name| async move {
                let table = Table::load(catalog, &name).await.map(|table| table.filter(is_ours)).map_err(Error::from);
                table.transpose().map(|table| (name, table))
            });
            Ok(each.buffered(TABLES_AT_ONCE).collect::<Vec<_>>().await.into_iter().flatten().collect())
        })
        .await
    }

    /// Those whose stored positions are in the topic, whatever they are called.
    pub async fn tables_of(&self, topic: &str) -> Result<Vec<Table>, Error> {
        let tables = self.tables().await?.into_iter().filter_map(|(_, table)| table.ok());
        Ok(tables.filter(|table| source_of(table, topic).is_some()).collect())
    }

    pub async fn table(&self, name: &TableName) -> Result<Option<Table>, Error> {
        if !self.0.exists() {
            return Ok(None);
        }
        within_patience("the catalog", async { Ok(Table::load(&self.0.open(Access::Read).await?, name).await?) }).await
    }

    pub async fn effect(
        &self,
        table: &Table,
        broker: &Broker,
        topic: &TopicName,
        draft: &Declared,
    ) -> Result<Effect, Error> {
        within_patience("Pulsar or the catalog", async {
            let options = TableOptions { table: table.name().clone(), ..TableOptions::new(self.0.clone()) };
            let url = format!("{}/{topic}", broker.url_for(topic).await?);
            let mut feed = Feed::from_url(&url, Sink::Table(options.into()))?;
            feed.source.source_id = source_of(table, &topic.to_string()).unwrap_or(feed.source.source_id);
            if let job::Broker::Pulsar(pulsar) = &mut feed.source.broker {
                pulsar.security = broker.admin().security().clone();
            }
            let nothing = || ErrorKind::Failed.because(format_args!("the broker has no topic {topic}"));
            let preview = preview(&Job::new(vec![feed]), Some(draft)).await.pop().ok_or_else(nothing)??;
            let mut columns = column_lines(&preview.next, preview.current.as_deref());
            columns.retain(|column| column.change.is_some());
            Ok(Effect { columns, refusal: preview.refusal })
        })
        .await
    }
}

fn source_of(table: &Table, topic: &str) -> Option<String> {
    table.coverage().iter().find(|(key, _)| key.topic == topic).map(|(key, _)| key.source)
}

pub fn range_text(range: &Range) -> String {
    let from = if range.from == Position::BEGINNING { "the beginning".to_owned() } else { range.from.to_string() };
    match range.to.at {
        end if end == range.from => format!("nothing yet, from {from}"),
        end if end.index == 0 && end.offset > 0 => {
            format!("from {from} through {}", Position { offset: end.offset - 1, ..end })
        }
        end => format!("from {from} to before {end}"),
    }
}
