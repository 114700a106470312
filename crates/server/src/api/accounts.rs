//! The routes for admins: accounts, and the backup that has their hashes in it.

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use frazil_registry::{Account, Action, Actor, Role};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Answer;
use crate::app::Shared;
use crate::failure::Failure;
use crate::request::{Body, InPath};

/// Who the caller is taken to be
#[utoipa::path(get, path = "/me", responses((status = OK, description = "The caller", body = Actor)))]
pub(super) async fn me(Extension(actor): Extension<Actor>) -> Json<Actor> {
    Json(actor)
}

/// Users and tokens
#[utoipa::path(get, path = "/accounts", responses((status = OK, description = "All of them", body = Vec<Account>)))]
pub(super) async fn list(State(app): State<Shared>, Extension(actor): Extension<Actor>) -> Answer<Vec<Account>> {
    app.allow(&actor, Role::Admin, Action::Account, "").await?;
    Ok(Json(app.registry.accounts().await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewAccount {
    role: Role,
    /// Without one, the account is a new token.
    password: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Issued {
    name: String,
    role: Role,
    /// It cannot be seen again.
    token: Option<String>,
}

/// Add or replace a user or a token
#[utoipa::path(
    put, path = "/accounts/{name}", params(("name" = String, Path)), request_body = NewAccount,
    responses((status = OK, description = "The account", body = Issued))
)]
pub(super) async fn set(
    State(app): State<Shared>,
    Extension(actor): Extension<Actor>,
    InPath(name): InPath<String>,
    Body(NewAccount { role, password }): Body<NewAccount>,
) -> Answer<Issued> {
    app.allow(&actor, Role::Admin, Action::Account, "").await?;
    let token = match password {
        Some(password) => app.registry.set_user(&name, &password, role, &actor).await.map(|()| None)?,
        None => Some(app.registry.set_token(&name, None, role, &actor).await?),
    };
    Ok(Json(Issued { name, role, token }))
}

/// Remove a user or a token
#[utoipa::path(delete, path = "/accounts/{name}", params(("name" = String, Path)), responses((status = NO_CONTENT, description = "It is gone")))]
pub(super) async fn remove(
    State(app): State<Shared>,
    Extension(actor): Extension<Actor>,
    InPath(name): InPath<String>,
) -> Result<StatusCode, Failure> {
    app.allow(&actor, Role::Admin, Action::Account, "").await?;
    app.registry.remove_account(&name, &actor).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// All that is stored, as of one moment
#[utoipa::path(
    get, path = "/export",
    responses((status = OK, description = "What `frazil serve --restore` reads", body = String, content_type = "application/jsonl"))
)]
pub(super) async fn export(
    State(app): State<Shared>,
    Extension(actor): Extension<Actor>,
) -> Result<impl IntoResponse, Failure> {
    app.allow(&actor, Role::Admin, Action::Export, "").await?;
    let mut pages = app.registry.clone().export(&actor).await;
    let pages = futures::stream::poll_fn(move |context| pages.poll_recv(context));
    Ok(([(header::CONTENT_TYPE, "application/jsonl")], axum::body::Body::from_stream(pages)))
}
