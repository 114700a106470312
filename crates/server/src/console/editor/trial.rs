//! A topic's next schema, tried on its latest messages and on its tables.

use std::collections::HashSet;

use frazil_compat::{Definition, Format, Scrutiny, Source};
use frazil_engine::inspect::{Effect, Reader};
use frazil_pulsar::raw::TopicName;
use frazil_registry::{Upload, Version};
use frazil_schema::language::Declared;
use frazil_schema::pulsar::message_type;

use crate::console::decode::as_written;
use crate::console::frame::Visit;
use crate::console::head::Head;
use crate::console::links;
use crate::console::messages::{MessageRow, recent};

const FAILURES_SHOWN: usize = 5;
const TABLES_TRIED: usize = 5;

pub(super) struct Candidate {
    topic: TopicName,
    /// By all that its author wrote, as an application would.
    reader: Result<Reader, String>,
    /// By what the broker would be given, as a job would.
    declared: Result<Declared, String>,
}

pub(super) struct Trial {
    pub read: usize,
    pub failed: usize,
    pub with_unknown_fields: usize,
    pub left_out: usize,
    /// For the first few errors, the newest message that has each.
    pub failures: Vec<(MessageRow, String)>,
}

pub(super) struct Impact {
    /// Its name and URL. None if the tables cannot be listed.
    pub table: Option<(String, String)>,
    pub effect: Result<Effect, String>,
}

impl Candidate {
    /// None for a Confluent subject.
    pub async fn of(visit: &Visit, head: &Head, upload: Upload, active: Option<&Version>) -> Option<Self> {
        let (topic, format) = (head.subject.topic()?, upload.format?);
        let before = active.and_then(Version::root_message).filter(|_| format == Format::Protobuf);
        let prepare = move || {
            let source = Source { format, text: upload.text, imports: upload.imports };
            let info = Definition::parse(&source, Scrutiny::Stored).and_then(|definition| {
                definition.to_pulsar(upload.message.or(before).as_deref()).or_else(|_| definition.to_pulsar(None))
            });
            let declared = info.map_err(|invalid| invalid.to_string()).and_then(|info| {
                Ok(Declared { message: message_type(&info).map_err(|error| error.to_string())?, info: Some(info) })
            });
            let written =
                if format == Format::Json { as_written(&source) } else { declared.clone().map(|it| it.message) };
            Self { topic, reader: written.and_then(|it| Reader::new(it).map_err(|error| error.to_string())), declared }
        };
        visit.app.registry.think(prepare).await.ok()
    }

    pub async fn try_on_messages(&self, visit: &Visit) -> Result<Trial, String> {
        let (reader, recent) = (self.reader.clone()?, recent(visit, &self.topic).await?);
        let run = move || {
            let (trial, decoded) = (recent.try_with(&reader), recent.decoded());
            let mut said = HashSet::new();
            let shown = trial.failed.iter().filter(|(_, why)| said.insert(why)).take(FAILURES_SHOWN);
            Trial {
                failures: shown
                    .map(|(at, why)| (MessageRow::of(&recent.messages[*at], &decoded[*at]), why.clone()))
                    .collect(),
                read: trial.read,
                failed: trial.failed.len(),
                with_unknown_fields: trial.with_unknown_fields,
                left_out: trial.left_out,
            }
        };
        visit.app.registry.think(run).await.map_err(|error| error.to_string())
    }

    pub async fn impacts(&self, visit: &Visit) -> Vec<Impact> {
        let options = &visit.app.options;
        let Some((warehouse, broker)) = options.warehouse.as_ref().zip(options.broker.as_ref()) else {
            return Vec::new();
        };
        let tables = match warehouse.tables_of(&self.topic.to_string()).await {
            Ok(tables) => tables,
            Err(error) => return vec![Impact { table: None, effect: Err(error.to_string()) }],
        };
        let each = tables.iter().take(TABLES_TRIED).map(|table| async move {
            let effect = match &self.declared {
                Ok(draft) => {
                    warehouse.effect(table, broker, &self.topic, draft).await.map_err(|error| error.to_string())
                }
                Err(why) => Err(why.clone()),
            };
            Impact { table: Some((table.name().to_string(), links::table(table.name()))), effect }
        });
        futures::future::join_all(each.collect::<Vec<_>>()).await
    }
}
