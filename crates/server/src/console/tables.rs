//! The warehouse's tables. No page changes one.

use std::collections::BTreeSet;
use std::time::Duration;

use askama::Template;
use axum::http::StatusCode;
use frazil_engine::inspect::{
    ColumnLine, Lag, LetterGroup, LetterGroups, column_lines, count_dead_letters, find_dead_letter, range_text,
};
use frazil_registry::Subject;
use frazil_table::dead_letters::DeadLetter;
use frazil_table::{Table, TableName, Totals};
use indicatif::{HumanBytes, HumanDuration};
use serde::Deserialize;
use tokio::time::timeout;

use super::frame::{Frame, Section, Visit, attachment, go_to, show};
use super::head::{Head, Named, View};
use super::payload::Payload;
use super::plot::Plot;
use super::{Answer, links, words};
use crate::failure::Failure;
use crate::request::{InPath, InQuery};

const PARTITIONS_SHOWN: usize = 64;
const CAUSES_SHOWN: usize = 30;
const LETTER_PATIENCE: Duration = Duration::from_secs(3);

struct Summary {
    /// Each with the URL of its page, if it has one.
    topics: Vec<(String, Option<String>)>,
    totals: Totals,
}

impl Summary {
    fn of(table: &Table) -> Self {
        let topics: BTreeSet<_> = table.coverage().iter().map(|(key, _)| key.topic).collect();
        let linked = |topic: String| {
            let url = topic.parse().ok().filter(Subject::is_topic).as_ref().map(links::subject);
            (topic, url)
        };
        Self { topics: topics.into_iter().map(linked).collect(), totals: table.totals() }
    }

    fn figure(&self, count: Option<u64>) -> String {
        count.map_or("unknown".to_owned(), |count| words::figure(&count).to_string())
    }

    fn size(&self) -> String {
        self.totals.bytes.map_or("unknown".to_owned(), |bytes| HumanBytes(bytes).to_string())
    }
}

type Listed = Result<Vec<(TableName, Result<Summary, String>)>, String>;

#[derive(Template)]
#[template(path = "tables.html")]
struct TablesPage {
    frame: Frame,
    /// None without a warehouse.
    tables: Option<Listed>,
}

#[derive(Template)]
#[template(path = "subject_tables.html")]
struct SubjectTablesPage {
    frame: Frame,
    head: Head,
    tables: Option<Listed>,
}

pub(super) async fn list(visit: Visit) -> Answer {
    let mut tables = None;
    if let Some(warehouse) = &visit.app.options.warehouse {
        let summed = |(name, table): (_, Result<Table, frazil_engine::Error>)| {
            (name, table.as_ref().map(Summary::of).map_err(ToString::to_string))
        };
        let found = warehouse.tables().await.map_err(|error| error.to_string());
        tables = Some(found.map(|found| found.into_iter().map(summed).collect()));
    }
    show(&TablesPage { frame: visit.frame(Section::Tables, "Tables"), tables })
}

/// A Confluent subject is taken to be for the Kafka topic that it is named after.
pub(super) async fn of_subject(visit: Visit, Named { subject, .. }: Named) -> Answer {
    let (head, mut tables) = (Head::load(&visit, &subject, View::Tables).await?, None);
    if let Some(warehouse) = &visit.app.options.warehouse {
        let kafka_topic = ["-value", "-key"].iter().find_map(|end| subject.name().strip_suffix(end));
        let found = warehouse.tables_of(kafka_topic.filter(|_| !subject.is_topic()).unwrap_or(subject.name())).await;
        if let Ok([only]) = found.as_deref() {
            return go_to(&links::table(only.name()));
        }
        let summed = |table: &Table| (table.name().clone(), Ok(Summary::of(table)));
        tables = Some(found.map(|found| found.iter().map(summed).collect()).map_err(|error| error.to_string()));
    }
    show(&SubjectTablesPage { frame: head.frame(&visit, "Table"), head, tables })
}

struct PositionRow {
    partition: String,
    ranges: String,
    lag: Option<Lag>,
}

struct Cause {
    group: LetterGroup,
    /// The example's bytes, and the URL that has them whole.
    original: Option<(Payload, String)>,
}

#[derive(Template)]
#[template(path = "table.html")]
struct TablePage<'a> {
    frame: Frame,
    table: &'a Table,
    summary: Summary,
    columns: Vec<ColumnLine>,
    plot: Option<Plot>,
    positions: Vec<PositionRow>,
    partitions: usize,
    lag_problem: Option<String>,
    dead_letters: Option<u64>,
    causes: Vec<Cause>,
    /// What the list of causes lacks.
    letters_note: Option<String>,
    shows_messages: bool,
}

impl TablePage<'_> {
    /// The age of the oldest message that the table lacks.
    fn lag(&self) -> String {
        let age = |lag| if let Lag::Behind { age, .. } = lag { Some(age) } else { None };
        match self.positions.iter().filter_map(|row| row.lag).map(age).max() {
            Some(Some(age)) => HumanDuration(age).to_string(),
            Some(None) => "none".to_owned(),
            None => "unknown".to_owned(),
        }
    }
}

fn unavailable(error: frazil_engine::Error) -> Failure {
    Failure::new(StatusCode::SERVICE_UNAVAILABLE, words::sentence(error.to_string()))
}

async fn load(visit: &Visit, (namespace, name): (String, String)) -> Result<Table, Failure> {
    let name = TableName { namespace, name };
    let missing =
        || Failure::new(StatusCode::NOT_FOUND, format!("Frazil has written no table {name} in this warehouse."));
    let table = visit.app.options.warehouse.as_ref().ok_or_else(missing)?.table(&name).await.map_err(unavailable)?;
    table.filter(|table| !table.coverage().is_empty()).ok_or_else(missing)
}

pub(super) async fn page(visit: Visit, InPath(name): InPath<(String, String)>) -> Answer {
    let (table, shows_messages) = (&load(&visit, name).await?, visit.allow_messages().is_ok());
    let ((positions, lag_problem), (dead_letters, causes, letters_note)) =
        tokio::join!(positions(&visit, table), letters(table, shows_messages));
    show(&TablePage {
        frame: visit.frame(Section::Tables, table.name().to_string()),
        summary: Summary::of(table),
        columns: column_lines(table.shape(), None),
        plot: Plot::of(table.growth()),
        partitions: table.coverage().iter().count(),
        table,
        positions,
        lag_problem,
        dead_letters,
        causes,
        letters_note,
        shows_messages,
    })
}

async fn positions(visit: &Visit, table: &Table) -> (Vec<PositionRow>, Option<String>) {
    let covered = table.coverage().iter().filter_map(|(key, ranges)| Some((key, ranges.last()?.to.at, ranges)));
    let covered: Vec<_> = covered.take(PARTITIONS_SHOWN).collect();
    // With several clusters in one table, nothing says which of them the registry's broker is.
    let is_of_one = covered.windows(2).all(|pair| pair[0].0.source == pair[1].0.source);
    let ends = covered.iter().map(|(key, end, _)| (key.clone(), *end)).collect();
    let lags = match visit.app.options.broker.as_ref().filter(|_| is_of_one) {
        Some(broker) => broker.lags(ends).await,
        None => Ok(Vec::new()),
    };
    let rows = covered.iter().enumerate().map(|(index, (key, _, ranges))| PositionRow {
        partition: if is_of_one { key.to_string() } else { format!("{key} in {}", key.source) },
        ranges: ranges.iter().map(range_text).collect::<Vec<_>>().join("; "),
        lag: lags.as_ref().ok().and_then(|lags| *lags.get(index)?),
    });
    (rows.collect(), lags.as_ref().err().map(ToString::to_string))
}

async fn letters(table: &Table, shows_messages: bool) -> (Option<u64>, Vec<Cause>, Option<String>) {
    let (mut groups, mut total) = (LetterGroups::default(), None);
    let count = async {
        total = count_dead_letters(table).await?;
        groups.add_all_of(table).await
    };
    let (outcome, groups) = (timeout(LETTER_PATIENCE, count).await, groups.largest_first());
    let listed: u64 = groups.iter().take(CAUSES_SHOWN).map(|group| group.count).sum();
    let note = match outcome {
        Ok(Err(error)) => Some(words::sentence(error.to_string())),
        Ok(Ok(())) if total.is_none_or(|total| total <= listed) => None,
        _ => Some(format!(
            "These causes are those of {}. For all, run frazil dlt list.",
            words::counted(listed, "dead letter")
        )),
    };
    let cause = |group: LetterGroup| {
        let DeadLetter { partition, position, value, .. } = &group.example;
        let index = partition.partition.to_string();
        let place = [
            ("source", &*partition.source),
            ("topic", &partition.topic),
            ("partition", &index),
            ("position", position),
        ];
        let url = links::with_query(&format!("{}/dead-letter", links::table(table.name())), &place);
        Cause { original: value.as_deref().filter(|_| shows_messages).map(|value| (Payload::bytes(value), url)), group }
    };
    (total, groups.into_iter().take(CAUSES_SHOWN).map(cause).collect(), note)
}

#[derive(Deserialize)]
pub(super) struct Place {
    source: String,
    topic: String,
    partition: i32,
    position: String,
}

pub(super) async fn download(
    visit: Visit,
    InPath(name): InPath<(String, String)>,
    InQuery(Place { source, topic, partition, position }): InQuery<Place>,
) -> Answer {
    visit.allow_messages()?;
    let (table, key) = (load(&visit, name).await?, frazil_table::PartitionKey { source, topic, partition });
    let letter = find_dead_letter(&table, |letter| letter.partition == key && letter.position == position).await;
    let gone = || Failure::new(StatusCode::NOT_FOUND, "There is no such dead letter. It may have been replayed.");
    let value = letter.map_err(unavailable)?.and_then(|letter| letter.value).ok_or_else(gone)?;
    Ok(attachment(&format!("{}-{position}.bin", table.name().name), "application/octet-stream", value))
}
