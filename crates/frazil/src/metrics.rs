//! `/metrics` and `/health`.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use frazil_engine::{Counts, Error, Monitor, TableStatus};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use serde_json::json;

use crate::listen::listen;

#[derive(Debug, Clone)]
struct Watched {
    monitor: Arc<Monitor>,
    memory_limit: usize,
}

/// Serves until the process ends.
pub async fn serve(address: &str, monitor: Arc<Monitor>, memory_limit: usize) -> Result<(), Error> {
    let (address, listener) = listen(address, " for /metrics and /health").await?;
    tracing::info!("serving http://{address}/metrics and /health");
    let routes = Router::new().route("/metrics", get(metrics)).route("/health", get(health));
    tokio::spawn(frazil_server::serve_routes(listener, routes.with_state(Watched { monitor, memory_limit })));
    Ok(())
}

async fn health(State(watched): State<Watched>) -> impl IntoResponse {
    let tables = watched.monitor.tables();
    let word = |is_stuck| if is_stuck { "stuck" } else { "working" };
    let table = |table: &TableStatus| json!({"table": table.name, "status": word(table.problem.is_some()), "problem": table.problem});
    let is_stuck = tables.iter().any(|table| table.problem.is_some());
    let body = json!({"status": word(is_stuck), "tables": tables.iter().map(table).collect::<Vec<_>>()});
    let status = if is_stuck { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
    (status, [(header::CONTENT_TYPE, "application/json")], format!("{body}\n"))
}

async fn metrics(State(watched): State<Watched>) -> impl IntoResponse {
    let (mut registry, mut text) = (Registry::default(), String::new());
    registry.register_collector(Box::new(watched));
    let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}

type Labels = Vec<(&'static str, String)>;
type Count = fn(&Counts) -> u64;

const COUNTERS: [(&str, &str, Count); 7] = [
    ("messages_read", "Messages whose commit has landed", Counts::read),
    ("rows_written", "Rows that are committed", |counts| counts.written),
    ("messages_skipped", "Tombstones and other messages that made no row and no dead letter", Counts::skipped),
    ("commits", "Commits that have landed", |counts| counts.commits),
    ("unknown_fields", "Fields that their message's schema does not have", |counts| counts.unknown_fields),
    ("rest_values", "Values of inferred JSON that no column could hold", |counts| counts.rest_values),
    ("rounded_times", "Values cut from nanoseconds to microseconds", |counts| counts.rounded_times),
];

impl Collector for Watched {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        use MetricType::{Counter, Gauge};
        let mut family = |name: &str, help: &str, kind: MetricType, samples: Vec<(Labels, f64)>| {
            let name = format!("frazil_{name}");
            let mut family = encoder.encode_descriptor(&name, help, None, kind)?;
            samples.into_iter().try_for_each(|(labels, value)| {
                let labels: Labels = labels.into_iter().map(|(name, text)| (name, escaped(&text))).collect();
                let mut sample = family.encode_family(&labels)?;
                match kind {
                    Counter => sample.encode_counter::<Labels, _, f64>(&(value as u64), None),
                    _ => sample.encode_gauge(&value),
                }
            })
        };
        let tables = self.monitor.tables();
        let labels = |table: &TableStatus, more: Labels| [vec![("table", table.name.clone())], more].concat();
        let each = |value: &dyn Fn(&TableStatus) -> f64| {
            tables.iter().map(|table| (labels(table, Vec::new()), value(table))).collect()
        };
        let alone = |value: u64| vec![(Vec::new(), value as f64)];

        for (name, help, count) in COUNTERS {
            family(name, help, Counter, each(&|table| count(&table.counts) as f64))?;
        }
        let causes = tables.iter().flat_map(|table| {
            let causes = table.dead_letters_by_cause.iter();
            causes.map(move |(cause, count)| (labels(table, vec![("cause", cause.clone())]), *count as f64))
        });
        family("dead_letters", "Dead letters that are committed", Counter, causes.collect())?;
        let lags = tables.iter().flat_map(|table| {
            table.lags.iter().map(move |(key, lag)| {
                let place = vec![
                    ("source", key.source.clone()),
                    ("topic", key.topic.clone()),
                    ("partition", key.partition.to_string()),
                ];
                (labels(table, place), lag.as_secs_f64())
            })
        });
        family("partition_lag_seconds", "The age of the oldest message that is not committed", Gauge, lags.collect())?;
        let age = each(&|table| table.since_last_commit.as_secs_f64());
        family("last_commit_age_seconds", "The time since the last commit, or since the start", Gauge, age)?;
        family(
            "table_stuck",
            "1 if /health calls the table stuck",
            Gauge,
            each(&|table| f64::from(table.problem.is_some())),
        )?;
        family("messages_decoded", "Messages decoded, committed or not", Counter, alone(self.monitor.decoded()))?;
        family("received_bytes", "Bytes received from brokers", Counter, alone(self.monitor.received_bytes()))?;
        family("memory_limit_bytes", "The job's memory-limit", Gauge, alone(self.memory_limit as u64))?;
        family(
            "memory_resident_bytes",
            "The process's resident memory",
            Gauge,
            resident_bytes().map(alone).unwrap_or_default(),
        )
    }
}

/// The library writes a label's value as it is, and a topic's name can have any of these.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}

/// None where there is no `/proc`.
fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.trim().strip_suffix(" kB")?;
    kibibytes.parse::<u64>().ok().map(|count| count << 10)
}
