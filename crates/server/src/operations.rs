//! Health probes and metrics. They need no login, and name no subject.

use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use serde_json::json;

use crate::app::Shared;

const PROBE_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Area {
    Confluent,
    Api,
    Console,
    Operations,
}

impl Area {
    pub fn of(path: &str) -> Self {
        match path.split('/').nth(1).unwrap_or_default() {
            "api" => Self::Api,
            "ui" => Self::Console,
            "health" | "metrics" => Self::Operations,
            _ => Self::Confluent,
        }
    }

    fn label(self) -> (&'static str, &'static str) {
        let name = match self {
            Self::Confluent => "confluent",
            Self::Api => "api",
            Self::Console => "console",
            Self::Operations => "operations",
        };
        ("area", name)
    }
}

type Label<T> = [(&'static str, T); 1];

pub(crate) struct Metrics {
    requests: Family<(Label<&'static str>, Label<u16>), Counter>,
    seconds: Family<Label<&'static str>, Histogram, fn() -> Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        let histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 8));
        Self { requests: Family::default(), seconds: Family::new_with_constructor(histogram) }
    }
}

impl Metrics {
    pub fn count(&self, area: Area, status: StatusCode, took: Duration) {
        self.requests.get_or_create(&([area.label()], [("status", status.as_u16())])).inc();
        self.seconds.get_or_create(&[area.label()]).observe(took.as_secs_f64());
    }
}

pub(crate) fn routes() -> Router<Shared> {
    let alive = async || Json(json!({"status": "alive"}));
    Router::new()
        .route("/health", get(ready))
        .route("/health/ready", get(ready))
        .route("/health/live", get(alive))
        .route("/metrics", get(metrics))
}

/// A broker that is down is no reason to take a replica away: the rest keeps working.
async fn ready(State(app): State<Shared>) -> impl IntoResponse {
    match tokio::time::timeout(PROBE_PATIENCE, app.registry.refresh()).await {
        Ok(Ok(())) => (StatusCode::OK, Json(json!({"status": "ready"}))),
        _ => (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": "the database does not answer"}))),
    }
}

async fn metrics(State(app): State<Shared>) -> impl IntoResponse {
    let mut all = Registry::with_prefix("frazil_registry");
    all.register("requests", "Requests that were answered", app.metrics.requests.clone());
    all.register("request_seconds", "How long an answer took", app.metrics.seconds.clone());
    let counts = tokio::time::timeout(PROBE_PATIENCE, app.registry.counts()).await.ok().and_then(Result::ok);
    let mut gauge = |name, help, value| {
        let gauge: Gauge = Gauge::default();
        gauge.set(value);
        all.register(name, help, gauge);
    };
    gauge("database_up", "1 if the database answers", i64::from(counts.is_some()));
    if let Some((topics, subjects)) = counts {
        gauge("topics", "Pulsar topics with a live version", topics);
        gauge("subjects", "Confluent subjects with a live version", subjects);
    }
    let mut text = String::new();
    let _ = prometheus_client::encoding::text::encode(&mut text, &all);
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}
