//! The routes that change a contract, or try a change out.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use frazil_registry::{Action, Actor, Outcome, Policy, PolicyChange, Role, Scope, Status, Subject, Upload, Which};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Answer;
use crate::app::{App, Shared};
use crate::failure::Failure;
use crate::request::{Body, InPath, InQuery};

type Judged = Result<(StatusCode, Json<Outcome>), Failure>;

/// A 409 is also the answer to a stale revision.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the answer")]
enum Conflict {
    Refused(Outcome),
    Outdated(Failure),
}

fn judged(outcome: Outcome) -> Judged {
    Ok((if outcome.status == Status::Refused { StatusCode::CONFLICT } else { StatusCode::OK }, Json(outcome)))
}

/// Make a schema the latest version
#[utoipa::path(
    post, path = "/subjects/{subject}/versions", params(("subject" = String, Path)), request_body = Upload,
    responses(
        (status = OK, description = "It is the latest version", body = Outcome),
        (status = CONFLICT, description = "It is incompatible, or the revision is stale", body = Conflict)
    )
)]
pub(super) async fn upload(
    State(app): State<Shared>,
    Extension(actor): Extension<Actor>,
    InPath(name): InPath<String>,
    Body(upload): Body<Upload>,
) -> Judged {
    let subject: Subject = name.parse()?;
    app.allow(&actor, Role::Write, Action::Upload, &subject).await?;
    judged(app.registry.upload(&subject, upload, &actor).await?)
}

/// What an upload would do, changing nothing
#[utoipa::path(
    post, path = "/subjects/{subject}/dry-run", params(("subject" = String, Path)), request_body = Upload,
    responses((status = OK, description = "The verdict, whichever it is", body = Outcome))
)]
pub(super) async fn dry_run(
    State(app): State<Shared>,
    InPath(name): InPath<String>,
    Body(candidate): Body<Upload>,
) -> Answer<Outcome> {
    Ok(Json(app.registry.dry_run(&name.parse()?, candidate).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Seen {
    /// Refuses the change if there has been another since this revision.
    revision: Option<i64>,
}

/// Restore a version as a new one
#[utoipa::path(
    post, path = "/subjects/{subject}/versions/{version}/restore",
    params(("subject" = String, Path), ("version" = i64, Path), Seen),
    responses(
        (status = OK, description = "It is the latest version", body = Outcome),
        (status = CONFLICT, description = "It is incompatible, or the revision is stale", body = Conflict)
    )
)]
pub(super) async fn restore(
    State(app): State<Shared>,
    Extension(actor): Extension<Actor>,
    InPath((name, which)): InPath<(String, String)>,
    InQuery(seen): InQuery<Seen>,
) -> Judged {
    let subject: Subject = name.parse()?;
    app.allow(&actor, Role::Write, Action::Restore, &subject).await?;
    judged(app.registry.restore(&subject, Which::parse(&which, &subject)?, seen.revision, &actor).await?)
}

/// Take back a version's soft delete
#[utoipa::path(
    post, path = "/subjects/{subject}/versions/{version}/recover", params(("subject" = String, Path), ("version" = i64, Path)),
    responses((status = NO_CONTENT, description = "It is no longer deleted"))
)]
pub(super) async fn recover(
    State(app): State<Shared>,
    Extension(actor): Extension<Actor>,
    InPath((name, number)): InPath<(String, i64)>,
) -> Result<StatusCode, Failure> {
    let subject: Subject = name.parse()?;
    app.allow(&actor, Role::Write, Action::Recover, &subject).await?;
    app.registry.recover(&subject, number, &actor).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, ToSchema)]
pub(super) struct PolicyInForce {
    #[serde(flatten)]
    policy: Policy,
    revision: i64,
}

fn in_force((policy, revision): (Policy, i64)) -> Answer<PolicyInForce> {
    Ok(Json(PolicyInForce { policy, revision }))
}

async fn change_policy(app: &App, scope: &Scope, change: &PolicyChange, actor: &Actor) -> Answer<PolicyInForce> {
    app.allow(actor, scope.role_to_change(), Action::Policy, scope).await?;
    in_force(app.registry.set_policy(scope, change, actor).await?)
}

/// A subject's policy, with what it inherits
#[utoipa::path(
    get, path = "/subjects/{subject}/policy", params(("subject" = String, Path)),
    responses((status = OK, description = "The policy", body = PolicyInForce))
)]
pub(super) async fn policy(State(app): State<Shared>, InPath(name): InPath<String>) -> Answer<PolicyInForce> {
    let subject = app.registry.unaliased(&name.parse()?).await?;
    if subject.is_topic() {
        app.registry.overview(&subject).await?;
    }
    in_force(app.registry.policy(&Scope::Subject(subject)).await?)
}

/// Change a subject's policy
#[utoipa::path(
    patch, path = "/subjects/{subject}/policy", params(("subject" = String, Path)), request_body = PolicyChange,
    responses((status = OK, description = "The policy now", body = PolicyInForce))
)]
pub(super) async fn set_policy(
    State(app): State<Shared>,
    Extension(actor): Extension<Actor>,
    InPath(name): InPath<String>,
    Body(change): Body<PolicyChange>,
) -> Answer<PolicyInForce> {
    change_policy(&app, &Scope::Subject(name.parse()?), &change, &actor).await
}

fn scope_of(kind: &str) -> Result<Scope, Failure> {
    match kind {
        "topics" => Ok(Scope::Topics),
        "subjects" => Ok(Scope::default_context()),
        _ => Err(Failure::new(StatusCode::NOT_FOUND, "There are defaults for topics and for subjects.")),
    }
}

/// The policy of those that have none of their own
#[utoipa::path(
    get, path = "/defaults/{kind}", params(("kind" = String, Path, description = "`topics` or `subjects`")),
    responses((status = OK, description = "The defaults", body = PolicyInForce))
)]
pub(super) async fn defaults(State(app): State<Shared>, InPath(kind): InPath<String>) -> Answer<PolicyInForce> {
    in_force(app.registry.policy(&scope_of(&kind)?).await?)
}

/// Change the defaults
#[utoipa::path(
    patch, path = "/defaults/{kind}", params(("kind" = String, Path, description = "`topics` or `subjects`")),
    request_body = PolicyChange, responses((status = OK, description = "The defaults now", body = PolicyInForce))
)]
pub(super) async fn set_defaults(
    State(app): State<Shared>,
    Extension(actor): Extension<Actor>,
    InPath(kind): InPath<String>,
    Body(change): Body<PolicyChange>,
) -> Answer<PolicyInForce> {
    change_policy(&app, &scope_of(&kind)?, &change, &actor).await
}
