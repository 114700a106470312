//! The routes that only read.

use axum::Json;
use axum::extract::State;
use frazil_registry::{AuditEntry, AuditQuery, Comparison, Detail, Listing, Overview, Page, Subject, Which};
use serde::Deserialize;
use utoipa::IntoParams;

use super::Answer;
use crate::app::Shared;
use crate::request::{InPath, InQuery};

/// The broker's eligible topics
#[utoipa::path(get, path = "/topics", params(Page), responses((status = OK, description = "A page of them", body = Listing)))]
pub(super) async fn topics(State(app): State<Shared>, InQuery(page): InQuery<Page>) -> Answer<Listing> {
    Ok(Json(app.registry.list_topics(&page).await?))
}

/// The Confluent subjects
#[utoipa::path(get, path = "/subjects", params(Page), responses((status = OK, description = "A page of them", body = Listing)))]
pub(super) async fn subjects(State(app): State<Shared>, InQuery(page): InQuery<Page>) -> Answer<Listing> {
    Ok(Json(app.registry.list_subjects(&page).await?))
}

/// Topics and subjects by name, id, GUID or field name
#[utoipa::path(get, path = "/search", params(Page), responses((status = OK, description = "A page of them", body = Listing)))]
pub(super) async fn search(State(app): State<Shared>, InQuery(page): InQuery<Page>) -> Answer<Listing> {
    Ok(Json(app.registry.search(&page).await?))
}

/// A subject's policy and history
#[utoipa::path(
    get, path = "/subjects/{subject}", params(("subject" = String, Path)),
    responses((status = OK, description = "The subject", body = Overview))
)]
pub(super) async fn subject(State(app): State<Shared>, InPath(name): InPath<String>) -> Answer<Overview> {
    Ok(Json(app.registry.overview(&name.parse()?).await?))
}

/// One version as its author wrote it
#[utoipa::path(
    get, path = "/subjects/{subject}/versions/{version}",
    params(("subject" = String, Path), ("version" = String, Path, description = "A number, or `latest`")),
    responses((status = OK, description = "The version", body = Detail))
)]
pub(super) async fn version(
    State(app): State<Shared>,
    InPath((name, which)): InPath<(String, String)>,
) -> Answer<Detail> {
    let name: Subject = name.parse()?;
    Ok(Json(app.registry.detail(&name, Which::parse(&which, &name)?).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Between {
    /// Default: the version before the other.
    from: Option<String>,
    /// Default: the latest.
    to: Option<String>,
}

/// Two versions, field by field
#[utoipa::path(
    get, path = "/subjects/{subject}/diff", params(("subject" = String, Path), Between),
    responses((status = OK, description = "What changed", body = Comparison))
)]
pub(super) async fn diff(
    State(app): State<Shared>,
    InPath(name): InPath<String>,
    InQuery(between): InQuery<Between>,
) -> Answer<Comparison> {
    let name: Subject = name.parse()?;
    let [from, to] = [between.from, between.to].map(|text| text.map(|text| Which::parse(&text, &name)).transpose());
    Ok(Json(app.registry.compare(&name, from?, to?.unwrap_or(Which::Latest)).await?))
}

/// The audit log, newest first
#[utoipa::path(get, path = "/audit", params(AuditQuery), responses((status = OK, description = "Its entries", body = Vec<AuditEntry>)))]
pub(super) async fn audit(State(app): State<Shared>, InQuery(query): InQuery<AuditQuery>) -> Answer<Vec<AuditEntry>> {
    Ok(Json(app.registry.audit(&query).await?))
}
