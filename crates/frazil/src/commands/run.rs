//! `frazil run` and `frazil sync`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use frazil_engine::job::{Job, Sink};
use frazil_engine::{Counts, Error, ErrorKind, Monitor};
use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::summary::{Summary, amounts};
use crate::metrics;
use crate::show::counted;
use crate::terminal::{LogFormat, Terminal, print, write_lines};

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
/// Without a terminal, a long job says this often how it is doing.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

pub async fn run(job: &Job, json: bool, terminal: &Terminal) -> Result<(), Error> {
    let (started, monitor, stop) = (Instant::now(), Arc::<Monitor>::default(), CancellationToken::new());
    let prints_rows = job.feeds.iter().any(|feed| matches!(feed.sink, Sink::Console(_)));
    if !prints_rows && terminal.format == LogFormat::Text {
        terminal.bar.set_draw_target(ProgressDrawTarget::stderr());
    }
    let work = async {
        if let Some(address) = &job.metrics_listen {
            metrics::serve(address, monitor.clone(), job.memory_limit).await?;
        }
        Ok(frazil_engine::run(job, &monitor, &stop, |lines| write_lines(lines)).await)
    };
    let outcome = tokio::select! {
        biased;
        error = watch_signals(&stop) => Err(error),
        outcome = work => outcome,
        never = show_progress(&terminal.bar, &monitor, job.is_bounded()) => match never {},
    };
    terminal.bar.finish_and_clear();

    let (reports, error) = match outcome {
        Ok(reports) => (Some(reports), None),
        Err(error) => (None, Some(error)),
    };
    let summary = Summary::new(job, &monitor, reports.unwrap_or_default(), error, started.elapsed());
    summary.warn_of_changes();
    if stop.is_cancelled() && job.is_bounded() && summary.error.is_none() && !prints_rows {
        tracing::warn!("interrupted, so the table may not have reached the topic's end; run again for the rest");
    }
    if json { print([summary.json().to_string()]) } else { summary.show() }?;
    summary.error.map_or(Ok(()), Err)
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
