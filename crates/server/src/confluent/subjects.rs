//! `/subjects` and `/compatibility`.

use std::collections::BTreeSet;

use frazil_registry::{Action, Error, ErrorKind, Listed, Removal, Role, State, Version, Which};
use serde_json::json;

use super::call::{Answer, Call};
use super::wire::{Record, SchemaRequest};
use crate::request::Body;

pub(super) async fn list(call: Call) -> Answer {
    // Without a prefix, the plain route spans all contexts.
    let prefix = call.values("subjectPrefix").next().or(call.context().is_none().then_some(":*:")).unwrap_or_default();
    let subjects = call.registry().subjects(&call.qualified(prefix), call.listed()).await?;
    call.reply(&call.page(subjects.iter().map(ToString::to_string)))
}

pub(super) async fn versions(call: Call) -> Answer {
    let subject = call.registry().locate(&call.subject()?).await?;
    let negates = call.flag("deletedAsNegative");
    let listed = if negates && call.listed() == Listed::Live { Listed::Both } else { call.listed() };
    let versions = call.registry().versions(&subject, listed).await?.into_iter();
    call.reply(
        &call.page(versions.map(|at| if negates && at.state == State::Deleted { -at.version } else { at.version })),
    )
}

async fn named_version(call: &Call, listed: Listed) -> Result<Version, Error> {
    let subject = call.subject()?;
    let which = call.which(&subject)?.unwrap_or(Which::Latest);
    call.registry().version(&call.registry().locate(&subject).await?, which, listed).await
}

pub(super) async fn version(call: Call) -> Answer {
    call.reply(&Record::of_version(&call, &named_version(&call, call.listed()).await?).await?)
}

pub(super) async fn text(call: Call) -> Answer {
    let version = named_version(&call, call.listed()).await?;
    call.reply_text(Record::of_schema(&call, &version.schema).await?.schema.into_owned())
}

pub(super) async fn referrers(call: Call) -> Answer {
    let referrers = call.registry().referrers(&named_version(&call, Listed::Both).await?, call.listed()).await?;
    call.reply(&call.page(referrers.iter().map(|(_, referrer)| referrer.id).collect::<BTreeSet<_>>()))
}

pub(super) async fn by_metadata(call: Call) -> Answer {
    let subject = call.registry().locate(&call.subject()?).await?;
    let wanted: Vec<_> = call.values("key").zip(call.values("value")).collect();
    call.reply(
        &Record::of_version(&call, &call.registry().version_with(&subject, &wanted, call.listed()).await?).await?,
    )
}

pub(super) async fn register(call: Call, Body(request): Body<SchemaRequest>) -> Answer {
    let (subject, registration) = (call.subject()?, request.into_registration(&call)?);
    call.allow(if registration.force { Role::Admin } else { Role::Write }, Action::Upload, &subject).await?;
    let version = call.registry().register(&subject, registration, &call.actor).await?;
    call.reply(&Record::of_version(&call, &version).await?.registered())
}

pub(super) async fn look_up(call: Call, Body(request): Body<SchemaRequest>) -> Answer {
    let subject = call.registry().locate(&call.subject()?).await?;
    let version = call.registry().look_up(&subject, &request.into_registration(&call)?, call.listed()).await?;
    call.reply(&Record::of_version(&call, &version).await?)
}

pub(super) async fn delete(call: Call) -> Answer {
    let subject = call.registry().unaliased(&call.subject()?).await?;
    let (removal, role, action) = match call.flag("permanent") {
        true => (Removal::Permanent, Role::Admin, Action::Purge),
        false => (Removal::Soft, Role::Write, Action::Delete),
    };
    let which = call.which(&subject)?;
    call.allow(role, action, &subject).await?;
    let numbers = call.registry().delete(&subject, which, removal, &call.actor).await?;
    if which.is_some() { call.reply(&numbers.first()) } else { call.reply(&numbers) }
}

pub(super) async fn test(call: Call, Body(request): Body<SchemaRequest>) -> Answer {
    let subject = call.registry().unaliased(&call.subject()?).await?;
    let (against, is_verbose) = (call.which(&subject)?, call.flag("verbose"));
    let outcome = async { call.registry().test(&subject, &request.into_registration(&call)?, against).await };
    let (is_compatible, messages) = match outcome.await {
        Ok(report) => (report.compatible, report.problems.iter().map(ToString::to_string).collect()),
        Err(error) if is_verbose && error.kind == ErrorKind::InvalidSchema => (false, vec![error.to_string()]),
        Err(error) => return Err(error.into()),
    };
    match is_verbose {
        true => call.reply(&json!({"is_compatible": is_compatible, "messages": messages})),
        false => call.reply(&json!({"is_compatible": is_compatible})),
    }
}
