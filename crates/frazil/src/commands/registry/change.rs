//! `push`, `restore`, `policy`, `delete` and `recover`.

use frazil_confluent::{Method, encode_segment};
use frazil_engine::{Error, ErrorKind};
use frazil_registry::{Outcome, Policy, PolicyChange, Status, Upload};
use serde_json::{Value, json};

use super::remote::{Remote, subject_route};
use crate::arguments::registry::{self, Named, Push};
use crate::commands::schema::files;
use crate::show::registry::{outcome_lines, policy_line};

pub(super) async fn push(push: &Push) -> Result<(), Error> {
    let (remote, source) = (Remote::new(&push.of.registry)?, files::load(&push.file, &push.include)?);
    let upload = Upload {
        file_name: push.file.file_name().map(|name| name.to_string_lossy().into_owned()),
        text: source.text,
        imports: source.imports,
        properties: (push.no_properties || !push.property.is_empty()).then(|| push.property.iter().cloned().collect()),
        message: push.message.clone(),
        ..Upload::default()
    };
    let route = subject_route(&push.of.subject, if push.dry_run { "/dry-run" } else { "/versions" });
    conclude(&remote, &remote.send(Method::POST, &route, Some(json!(upload))).await?)
}

pub(super) async fn restore(of: &Named, version: &str) -> Result<(), Error> {
    let (remote, route) = (Remote::new(&of.registry)?, format!("/versions/{}/restore", encode_segment(version)));
    conclude(&remote, &remote.send(Method::POST, &subject_route(&of.subject, &route), None).await?)
}

fn conclude(remote: &Remote, outcome: &Outcome) -> Result<(), Error> {
    remote.print(outcome, outcome_lines)?;
    outcome.notes.iter().for_each(|note| tracing::warn!("{note}"));
    if outcome.status == Status::Refused {
        return Err(
            ErrorKind::Failed.because(format_args!("the schema is incompatible, and {} is as it was", outcome.subject))
        );
    }
    Ok(())
}

pub(super) async fn policy(arguments: &registry::Policy) -> Result<(), Error> {
    let registry::Policy { ref subject, ref defaults, mode, max_versions, max_size_kib, strict, reset, ref registry } =
        *arguments;
    let (remote, change) =
        (Remote::new(registry)?, PolicyChange { mode, max_versions, max_size_kib, strict, reset, revision: None });
    let route = match subject {
        Some(subject) => subject_route(subject, "/policy"),
        None => format!("/api/v1/defaults/{}", defaults.as_deref().unwrap_or_default()),
    };
    let policy: Policy = match change == PolicyChange::default() {
        true => remote.get(&route).await?,
        false => remote.send(Method::PATCH, &route, Some(json!(change))).await?,
    };
    if let Some(subject) = subject.as_ref().filter(|subject| !subject.starts_with("persistent://")) {
        let versions = remote.get::<Value>(&format!("/subjects/{}/versions", encode_segment(subject))).await;
        if versions.is_err() {
            tracing::warn!("the subject {subject} has no version yet");
        }
    }
    remote.print(&policy, |policy| vec![policy_line(policy)])
}

pub(super) async fn delete(of: &Named, version: Option<&str>, permanent: bool) -> Result<(), Error> {
    let (remote, subject) = (Remote::new(&of.registry)?, &of.subject);
    let version = version.map(|version| format!("/versions/{}", encode_segment(version))).unwrap_or_default();
    let route = format!("/subjects/{}{version}?permanent={permanent}", encode_segment(subject));
    let numbers = match remote.send(Method::DELETE, &route, None).await? {
        Value::Array(numbers) => numbers,
        number => vec![number],
    };
    let done = if permanent { "erased" } else { "deleted" };
    let lines = numbers.iter().map(|number| format!("{done} version {number} of {subject}")).collect();
    remote.print(&json!({"subject": subject, done: numbers}), |_| lines)
}

pub(super) async fn recover(of: &Named, version: u32) -> Result<(), Error> {
    let (remote, subject) = (Remote::new(&of.registry)?, &of.subject);
    remote.send::<()>(Method::POST, &subject_route(subject, &format!("/versions/{version}/recover")), None).await?;
    remote.print(&json!({"subject": subject, "recovered": [version]}), |_| {
        vec![format!("recovered version {version} of {subject}")]
    })
}
