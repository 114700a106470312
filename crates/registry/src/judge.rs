//! A candidate against a subject's earlier versions.

use std::sync::Arc;

use frazil_compat::{Definition, Earlier, Finding, Format, Invalid, Mode, Report, Rules, Scrutiny, Source, check};
use serde_json::{Value, json};

use crate::candidate::Candidate;
use crate::settings::Settings;
use crate::topics::BrokerSchema;
use crate::version::History;
use crate::{Content, Error, Registry, Subject, Version, VersionSummary};

/// Earlier versions are loaded and parsed this much at a time.
const BATCH_BYTES: usize = 1 << 20;
const MAX_WARNINGS: usize = 20;

/// One side of a comparison.
#[derive(Clone)]
pub(crate) struct Offered {
    pub definition: Option<Arc<Definition>>,
    pub on_broker: Option<BrokerSchema>,
}

struct Stored {
    label: String,
    source: Option<Source>,
    on_broker: Option<BrokerSchema>,
}

impl Registry {
    /// As the subject's settings ask.
    pub(crate) async fn judge(
        &self,
        subject: &Subject,
        (settings, history): (&Settings, &History),
        candidate: &Candidate,
        on_broker: Option<&BrokerSchema>,
    ) -> Result<Report, Error> {
        let rules = settings.policy(&subject.into()).rules();
        let group = |content: &Content| {
            content.metadata.as_ref()?.properties.get(settings.config.compatibility_group.as_ref()?).cloned()
        };
        let own_group = group(&candidate.content).filter(|_| rules.mode != Mode::AlwaysIncompatible);
        let offered = Offered { definition: candidate.definition.clone(), on_broker: on_broker.cloned() };
        // A client's description in Avro must not stand in for the JSON Schema that an author wrote before it.
        let is_description = |version: &VersionSummary| {
            (candidate.content.format, version.format, version.pulsar_type.as_deref())
                == (Some(Format::Json), Some(Format::Avro), Some("JSON"))
        };
        let (mut report, mut batch, mut bytes) = (Report::passed(rules.mode), Vec::new(), 0);
        for summary in history.live().rev().filter(|_| rules.mode != Mode::AlwaysCompatible) {
            if is_description(summary) && !rules.mode.is_transitive() && Some(summary) != history.latest() {
                continue;
            }
            let version = self.store.read().version(subject, summary.version).await?;
            let is_peer = |version: &Version| own_group.is_none() || group(&version.schema.content) == own_group;
            let Some(version) = version.filter(is_peer) else { continue };
            bytes += version.schema.content.weight();
            batch.push(version);
            if bytes > BATCH_BYTES {
                merge(&mut report, self.judge_against(&std::mem::take(&mut batch), &offered, rules).await?);
                bytes = 0;
            }
            if !(rules.mode.is_transitive() || is_description(summary)) || !report.compatible {
                break;
            }
        }
        merge(&mut report, self.judge_against(&batch, &offered, rules).await?);
        Ok(report)
    }

    /// `versions` is newest first.
    pub(crate) async fn judge_against(
        &self,
        versions: &[Version],
        offered: &Offered,
        rules: Rules,
    ) -> Result<Report, Error> {
        let mut earlier = Vec::new();
        for version in versions.iter().rev() {
            let (label, on_broker) = (format!("version {}", version.summary.version), version.on_broker.clone());
            earlier.push(Stored { label, source: self.source_of(&version.schema).await?, on_broker });
        }
        let offered = offered.clone();
        self.think(move || compare(&earlier, &offered, rules)).await
    }
}

fn compare(earlier: &[Stored], offered: &Offered, rules: Rules) -> Report {
    let (mut report, mut alike) = (Report::passed(rules.mode), Vec::new());
    for stored in earlier.iter().filter(|_| rules.mode != Mode::AlwaysCompatible) {
        let against = |finding| Finding { against: stored.label.clone(), ..finding };
        let unreadable = |invalid: Invalid| {
            let finding = Finding::new("unreadable", "", format!("that version cannot be parsed: {invalid}"));
            against(finding.fixed_by("upload once under the mode always-compatible"))
        };
        let brokers = stored.on_broker.as_ref().zip(offered.on_broker.as_ref());
        report.problems.extend(brokers.and_then(|(old, new)| broker_objection(old, new)).map(against));
        match (&stored.source, &offered.definition, brokers) {
            (_, _, Some((old, new))) if old.kind != new.kind => {}
            // A client's JSON schema is only the description in Avro, so that is all there is to compare.
            (Some(source), Some(definition), Some((old, new))) if source.format != definition.format() => {
                match descriptions(old, new) {
                    Ok([old, new]) => {
                        merge(&mut report, check(&[Earlier { label: &stored.label, definition: &old }], &new, rules));
                    }
                    Err(invalid) => report.problems.push(unreadable(invalid)),
                }
            }
            (Some(source), Some(_), _) => match Definition::parse(source, Scrutiny::Stored) {
                Ok(definition) => alike.push((&stored.label, definition)),
                Err(invalid) => report.problems.push(unreadable(invalid)),
            },
            // The broker has the last word on these.
            (None, ..) | (_, None, _) => {}
        }
    }
    if let Some(new) = &offered.definition {
        let alike: Vec<_> = alike.iter().map(|(label, definition)| Earlier { label, definition }).collect();
        merge(&mut report, check(&alike, new, rules));
    }
    report.compatible = report.problems.is_empty();
    report
}

/// What a broker refuses under every mode but one, without saying why.
fn broker_objection(old: &BrokerSchema, new: &BrokerSchema) -> Option<Finding> {
    if old.kind != new.kind {
        let reason = format!("the topic's schema type changes from {} to {}", old.kind, new.kind);
        return Some(
            Finding::new("format-changed", "", reason).fixed_by(format!("keep to {}, or use a new topic", old.kind)),
        );
    }
    let (old, new) = old.root_message().zip(new.root_message()).filter(|(old, new)| old != new)?;
    let reason = format!("the topic's message changes from {old} to {new}");
    Some(Finding::new("root-changed", "", reason).fixed_by(format!("keep the message {old}")))
}

/// Each gets the other's name as an alias, since JSON does not carry it.
fn descriptions(old: &BrokerSchema, new: &BrokerSchema) -> Result<[Definition; 2], Invalid> {
    let read = |stored: &BrokerSchema| {
        frazil_schema::read_deep_json::<Value>(stored.data.as_bytes()).map_err(|error| Invalid::new(error.to_string()))
    };
    let aliased = |own: &Value, other: &Value| {
        let mut own = own.clone();
        if let (Some(members), Some(name)) = (own.as_object_mut(), other["name"].as_str()) {
            let full = other["namespace"].as_str().filter(|_| !name.contains('.')).unwrap_or_default();
            members.insert("aliases".to_owned(), json!([name, format!("{full}.{name}")]));
        }
        Definition::parse(&Source::new(Format::Avro, own.to_string()), Scrutiny::Stored)
    };
    let (old, new) = (read(old)?, read(new)?);
    Ok([aliased(&old, &new)?, aliased(&new, &old)?])
}

fn merge(report: &mut Report, more: Report) {
    report.problems.extend(more.problems);
    for warning in more.warnings {
        let is_new =
            report.warnings.iter().all(|known| (&known.field, &known.reason) != (&warning.field, &warning.reason));
        if is_new && report.warnings.len() < MAX_WARNINGS {
            report.warnings.push(warning);
        }
    }
    report.compatible = report.problems.is_empty();
}

/// On one line, for the audit log and for clients that show only a message.
pub(crate) fn refusal_text(report: &Report) -> String {
    report.problems.iter().map(Finding::to_string).collect::<Vec<_>>().join(" ")
}
