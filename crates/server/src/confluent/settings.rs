//! `/config`, `/mode` and `/contexts`.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use frazil_compat::Mode;
use frazil_registry::{Access, Action, Config, Error, ErrorKind, Role, Scope};
use serde_json::{Map, Value, json};

use super::call::{Answer, Call};
use crate::request::Body;

fn level_of(mode: Mode) -> String {
    match mode {
        Mode::AlwaysCompatible => "NONE".to_owned(),
        // It has no name there, and a new one would fail clients that parse the level. This is the nearest.
        Mode::AlwaysIncompatible => Mode::FullTransitive.strategy(),
        mode => mode.strategy(),
    }
}

/// A request calls the level `compatibility`, and an answer to GET or DELETE calls it `compatibilityLevel`.
fn config_json(config: &Config, level_key: &str) -> Map<String, Value> {
    let level = (level_key.to_owned(), json!(config.mode.map(level_of)));
    let Value::Object(rest) = json!(Config { mode: None, ..config.clone() }) else { return Map::new() };
    [level].into_iter().chain(rest).filter(|(_, value)| !value.is_null()).collect()
}

fn parse_config(mut body: Map<String, Value>) -> Result<Config, Error> {
    let invalid = |why: String| ErrorKind::InvalidLevel.because(why);
    let level = ["compatibility", "compatibilityLevel"].map(|key| body.remove(key).filter(|level| !level.is_null()));
    body.remove("mode");
    let config: Config = serde_json::from_value(body.into()).map_err(|error| ErrorKind::InvalidValue.because(error))?;
    let is_named =
        |mode: &Mode, level: &Value| level.as_str().is_some_and(|level| level.eq_ignore_ascii_case(&level_of(*mode)));
    let mode = level.into_iter().flatten().next().map(|level| {
        Mode::ALL.into_iter().find(|mode| is_named(mode, &level)).ok_or_else(|| {
            let levels: Vec<_> = Mode::ALL[..7].iter().map(|mode| level_of(*mode)).collect();
            invalid(format!("Invalid compatibility level {level}. The levels are {}.", levels.join(", ")))
        })
    });
    let policy = config.compatibility_policy.as_deref().map(str::to_uppercase);
    if policy.as_deref().is_some_and(|policy| !["STRICT", "LENIENT", "LOGICAL"].contains(&policy)) {
        return Err(invalid("Invalid compatibility policy. The policies are STRICT, LENIENT and LOGICAL.".to_owned()));
    }
    Ok(Config { mode: mode.transpose()?, compatibility_policy: policy, ..config })
}

pub(super) async fn config(call: Call) -> Answer {
    let config = call.registry().config(&call.scope()?, call.flag("defaultToGlobal")).await?;
    call.reply(&config_json(&config, "compatibilityLevel"))
}

async fn scope_to_configure(call: &Call) -> Result<Scope, super::call::Refusal> {
    let scope = call.scope()?;
    call.allow(scope.role_to_change(), Action::Policy, &scope).await.map(|()| scope)
}

pub(super) async fn update_config(call: Call, Body(body): Body<Map<String, Value>>) -> Answer {
    let (scope, change) = (scope_to_configure(&call).await?, parse_config(body)?);
    call.registry().update_config(&scope, change.clone(), &call.actor).await?;
    call.reply(&config_json(&change, "compatibility"))
}

pub(super) async fn delete_config(call: Call) -> Answer {
    let before = call.registry().delete_config(&scope_to_configure(&call).await?, &call.actor).await?;
    call.reply(&config_json(&before, "compatibilityLevel"))
}

pub(super) async fn mode(call: Call) -> Answer {
    call.reply(&json!({"mode": call.registry().access(&call.scope()?, call.flag("defaultToGlobal")).await?}))
}

pub(super) async fn set_mode(call: Call, Body(body): Body<Map<String, Value>>) -> Answer {
    let (scope, name) = (call.scope()?, body.get("mode").and_then(Value::as_str).unwrap_or_default());
    call.allow(Role::Admin, Action::Mode, &scope).await?;
    let access: Access = serde_json::from_value(name.to_uppercase().into()).map_err(|_| {
        ErrorKind::InvalidMode
            .because(format_args!("Invalid mode {name:?}. The modes are READWRITE, READONLY and IMPORT."))
    })?;
    call.registry().set_access(&scope, access, call.flag("force"), &call.actor).await?;
    call.reply(&json!({"mode": access}))
}

pub(super) async fn delete_mode(call: Call) -> Answer {
    let scope = call.scope()?;
    call.allow(Role::Admin, Action::Mode, &scope).await?;
    call.reply(&json!({"mode": call.registry().delete_access(&scope, call.flag("recursive"), &call.actor).await?}))
}

pub(super) async fn contexts(call: Call) -> Answer {
    let contexts = call.registry().contexts().await?.into_iter();
    call.reply(&call.page(contexts.filter(|context| context.starts_with(call.value("contextPrefix")))))
}

pub(super) async fn delete_context(call: Call) -> Answer {
    call.allow(Role::Admin, Action::Purge, call.scope()?).await?;
    call.registry().delete_context(&call.context().unwrap_or_default(), &call.actor).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
