//! What `run` and `sync` say at their end.

use std::time::Duration;

use frazil_columns::REST;
use frazil_engine::job::Job;
use frazil_engine::{Counts, Error, ErrorKind, Monitor, Report};
use frazil_table::Table;
use serde_json::{Value, json};

use crate::show::{catalog_words, counted, duckdb_query, local_path};
use crate::terminal::print;

pub struct Summary {
    /// One for each table.
    tables: Vec<(Counts, Report)>,
    total: Counts,
    /// The job's one table, if it has just one.
    only_table: Option<String>,
    seconds: f64,
    is_replay: bool,
    pub error: Option<Error>,
}

impl Summary {
    /// `error` is one that has ended the whole job.
    pub fn new(job: &Job, monitor: &Monitor, mut reports: Vec<Report>, error: Option<Error>, took: Duration) -> Self {
        // Of several sources that feed one table, one that failed speaks for it, or else the last to commit.
        let updated = |report: &Report| table_of(report).map(|table| table.totals().updated_millis);
        reports.sort_by_key(|report| (report.name.clone(), report.outcome.is_ok(), std::cmp::Reverse(updated(report))));
        reports.dedup_by(|later, first| later.name == first.name);
        let statuses = monitor.tables();
        let counts =
            |report: &Report| statuses.iter().find(|status| status.name == report.name).map(|status| status.counts);
        let mut known = job.feeds.iter().flat_map(|feed| feed.known_tables());
        let only_table = match &reports[..] {
            [only] => only.catalog.as_ref().map(|_| only.name.clone()),
            [] => known.next().filter(|_| known.next().is_none()).map(|name| name.to_string()),
            _ => None,
        };
        Self {
            error: error.or_else(|| worst_of(&reports)),
            tables: reports.into_iter().map(|report| (counts(&report).unwrap_or_default(), report)).collect(),
            total: monitor.committed(),
            only_table,
            is_replay: job.is_replay,
            seconds: (took.as_secs_f64() * 1000.0).round() / 1000.0,
        }
    }

    pub fn warn_of_changes(&self) {
        if self.total.rounded_times > 0 {
            tracing::warn!("cut {} from nanoseconds to microseconds", counted(self.total.rounded_times, "time value"));
        }
        if self.total.rest_values > 0 {
            tracing::warn!(
                "kept {} in {REST}, for want of a column that fits",
                counted(self.total.rest_values, "value")
            );
        }
        warn_of_unknown_fields(self.total.unknown_fields);
    }

    pub fn show(&self) -> Result<(), Error> {
        for (counts, report) in &self.tables {
            match (&report.outcome, &report.catalog) {
                (Ok(Some(table)), Some(catalog)) => print(self.lines(table, &catalog_words(catalog), *counts))?,
                (Ok(_), None) => tracing::info!("{} in {:.1} s", amounts(*counts), self.seconds),
                (Err(_), _) if counts.commits > 0 => {
                    tracing::info!("committed to {} before the error: {}", report.name, amounts(*counts));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn lines(&self, table: &Table, warehouse: &str, counts: Counts) -> Vec<String> {
        let (name, seconds) = (table.name(), self.seconds);
        let size = table.totals().rows.map_or(String::new(), |rows| format!("has {} and ", counted(rows, "row")));
        let mut lines = vec![format!(
            "{} in {seconds:.1} s. The table {name} {size}is in {}",
            amounts(counts),
            local_path(table.location())
        )];
        if table.shape().columns.is_empty() {
            lines.push(
                "  There is no schema and no message yet, so the first messages will decide its columns.".to_owned(),
            );
        } else if self.tables.len() == 1 {
            lines.push(format!("  Look at it:    frazil table head {warehouse} {name}"));
            lines.push(format!("  In DuckDB:     {}", duckdb_query(table.metadata_location())));
        }
        if self.is_replay {
            lines.push("  Letters that still do not fit, or that were kept without their payload, stay.".to_owned());
        }
        lines.extend(
            (counts.dead_lettered > 0 || self.is_replay)
                .then(|| format!("  Dead letters:  frazil dlt list {warehouse} {name}")),
        );
        lines
    }

    pub fn json(&self) -> Value {
        let location = |report: &Report| table_of(report).map(|table| table.metadata_location().to_owned());
        let each = |(counts, report): &(Counts, Report)| {
            let mut json = counts_json(*counts);
            (json["table"], json["metadata_location"]) = (report.name.clone().into(), location(report).into());
            json["error"] = report.outcome.as_ref().err().map(Error::to_string).into();
            json
        };
        let mut json = counts_json(self.total);
        (json["seconds"], json["table"]) = (self.seconds.into(), self.only_table.clone().into());
        json["metadata_location"] = self.only_table.as_ref().and_then(|_| location(&self.tables.first()?.1)).into();
        json["error"] = self.error.as_ref().map(Error::to_string).into();
        json["tables"] = self.tables.iter().map(each).collect();
        json
    }
}

fn table_of(report: &Report) -> Option<&Table> {
    report.outcome.as_ref().ok()?.as_ref()
}

/// A restart may cure one table, so the job is past curing only if all that failed are.
fn worst_of(reports: &[Report]) -> Option<Error> {
    let failed: Vec<_> =
        reports.iter().filter_map(|report| Some((&report.name, report.outcome.as_ref().err()?))).collect();
    let (name, first) = *failed.first()?;
    if reports.len() == 1 {
        return Some(first.clone());
    }
    let kind = if failed.iter().all(|(_, error)| error.kind == first.kind) { first.kind } else { ErrorKind::Failed };
    Some(kind.because(format_args!("{} of {} tables stopped; {name} because {first}", failed.len(), reports.len())))
}

fn counts_json(counts: Counts) -> Value {
    json!({
        "read": counts.read(),
        "written": counts.written,
        "dead_lettered": counts.dead_lettered,
        "skipped": counts.skipped(),
        "tombstones": counts.tombstones,
        "rounded_times": counts.rounded_times,
        "unknown_fields": counts.unknown_fields,
        "rest_values": counts.rest_values,
        "commits": counts.commits,
    })
}

pub fn warn_of_unknown_fields(count: u64) {
    if count > 0 {
        tracing::warn!("left out {} that the message's own schema does not have", counted(count, "field"));
    }
}

pub fn amounts(counts: Counts) -> String {
    let others = [
        (counts.dead_lettered, "dead letter"),
        (counts.skipped_failures, "skipped bad message"),
        (counts.tombstones, "skipped tombstone"),
        (counts.without_rows, "skipped rowless event"),
    ];
    let others = others.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun));
    [counted(counts.written, "new row")].into_iter().chain(others).collect::<Vec<_>>().join(", ")
}
