//! `frazil run` and `frazil sync`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use frazil_engine::job::Job;
use frazil_engine::{Counts, Error, ErrorKind, Monitor};
use frazil_table::Table;
use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::show::{counted, duckdb_query, local_path, shell_word};
use crate::terminal::{Terminal, print};

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
/// Without a terminal, a long job says this often how it is doing.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

pub async fn run(job: &Job, json: bool, terminal: &Terminal) -> Result<(), Error> {
    let (started, monitor, stop) = (Instant::now(), Arc::<Monitor>::default(), CancellationToken::new());
    let outcome = tokio::select! {
        biased;
        error = watch_signals(&stop) => Err(error),
        outcome = frazil_engine::run(job, monitor.clone(), stop.clone()) => outcome,
        never = show_progress(&terminal.bar, &monitor, job.source.is_bounded) => match never {},
    };
    terminal.bar.finish_and_clear();

    let (counts, seconds) = (monitor.committed(), started.elapsed().as_secs_f64());
    warn_of_changes(counts);
    if stop.is_cancelled() && job.source.is_bounded && outcome.is_ok() {
        tracing::warn!("interrupted, so the table may not have reached the topic's end; run again for the rest");
    }
    match &outcome {
        _ if json => print([summary_json(job, counts, seconds, &outcome)])?,
        Ok(Some(table)) => print(summary(job, counts, seconds, table))?,
        Err(_) if counts.commits > 0 => tracing::info!("committed before the error: {}", amounts(counts)),
        _ => {}
    }
    outcome.map(drop)
}

/// The first signal asks the job to commit and end. Returns at the second.
async fn watch_signals(stop: &CancellationToken) -> Error {
    // A file that passes `ulimit -f` is then a failed write like any other, and not a kill.
    const FILE_TOO_LARGE: SignalKind = SignalKind::from_raw(25);
    let [Ok(mut interrupt), Ok(mut terminate), Ok(_)] =
        [SignalKind::interrupt(), SignalKind::terminate(), FILE_TOO_LARGE].map(signal)
    else {
        return ErrorKind::Failed.because("cannot listen for signals");
    };
    loop {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        if stop.is_cancelled() {
            return ErrorKind::Failed.because("interrupted again; what is not committed will be read next time");
        }
        tracing::info!("committing what has been read; interrupt again to quit at once");
        stop.cancel();
    }
}

async fn show_progress(bar: &ProgressBar, monitor: &Monitor, is_bounded: bool) -> std::convert::Infallible {
    let template = if is_bounded { "{wide_bar} {percent:>3}%  {msg}, {eta} left" } else { "{spinner} {msg}" };
    bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.set_draw_target(ProgressDrawTarget::stderr());
    // Its estimate of the rate is recent and smoothed, and the visible bar's is in entries.
    let messages = ProgressBar::hidden();
    let mut logged = Counts::default();
    loop {
        tokio::time::sleep(if bar.is_hidden() { LOG_INTERVAL } else { REDRAW_INTERVAL }).await;
        let committed = monitor.committed();
        if bar.is_hidden() {
            if std::mem::replace(&mut logged, committed) != committed {
                tracing::info!("committed so far: {}", amounts(committed));
            }
            continue;
        }
        let (received, total) = monitor.completion();
        messages.set_position(monitor.decoded());
        let rate = format!("{}, {}/s", counted(monitor.decoded(), "message"), HumanCount(messages.per_sec() as u64));
        bar.set_message(if is_bounded { rate } else { format!("{rate}, {} committed", HumanCount(committed.read())) });
        bar.set_length(total.max(1));
        bar.set_position(received);
    }
}

fn warn_of_changes(counts: Counts) {
    if counts.rounded_times > 0 {
        tracing::warn!("cut {} from nanoseconds to microseconds", counted(counts.rounded_times, "time value"));
    }
    warn_of_unknown_fields(counts.unknown_fields);
}

pub(super) fn warn_of_unknown_fields(count: u64) {
    if count > 0 {
        tracing::warn!("left out {} that the message's own schema does not have", counted(count, "field"));
    }
}

fn amounts(counts: Counts) -> String {
    let others = [
        (counts.dead_lettered, "dead letter"),
        (counts.skipped_failures, "skipped bad message"),
        (counts.tombstones, "skipped tombstone"),
    ];
    let others = others.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun));
    [counted(counts.written, "new row")].into_iter().chain(others).collect::<Vec<_>>().join(", ")
}

fn summary(job: &Job, counts: Counts, seconds: f64, table: &Table) -> Vec<String> {
    let place = format!("{} {}", shell_word(&job.sink.warehouse), table.name());
    let size = table.totals().rows.map_or(String::new(), |rows| format!("has {} and ", counted(rows, "row")));
    let mut lines = vec![
        format!(
            "{} in {seconds:.1} s. The table {} {size}is in {}",
            amounts(counts),
            table.name(),
            local_path(table.location())
        ),
        format!("  Look at it:    frazil table head {place}"),
        format!("  In DuckDB:     {}", duckdb_query(table.metadata_location())),
    ];
    lines.extend((counts.dead_lettered > 0).then(|| format!("  Dead letters:  frazil dlt list {place}")));
    lines
}

fn summary_json(job: &Job, counts: Counts, seconds: f64, outcome: &Result<Option<Table>, Error>) -> String {
    let table = outcome.as_ref().ok().and_then(Option::as_ref);
    let summary = json!({
        "read": counts.read(),
        "written": counts.written,
        "dead_lettered": counts.dead_lettered,
        "skipped": counts.skipped(),
        "tombstones": counts.tombstones,
        "rounded_times": counts.rounded_times,
        "unknown_fields": counts.unknown_fields,
        "commits": counts.commits,
        "seconds": (seconds * 1000.0).round() / 1000.0,
        "table": job.sink.table.to_string(),
        "metadata_location": table.map(Table::metadata_location),
        "error": outcome.as_ref().err().map(Error::to_string),
    });
    summary.to_string()
}
