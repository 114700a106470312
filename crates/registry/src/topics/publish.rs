//! Giving a broker a new version.

use std::collections::BTreeMap;

use frazil_compat::{Finding, Invalid};
use serde::{Deserialize, Serialize};

use super::BrokerSchema;
use super::broker::Posted;
use crate::audit::Attempt;
use crate::candidate::Candidate;
use crate::store::{Keys, NewVersion};
use crate::version::History;
use crate::{Content, Error, ErrorKind, Policy, Registry, State};

/// Stored before the broker is called, so that whoever next finds the version there knows whose it is. Its JSON is a
/// stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub content: Content,
    pub keys: Keys,
    pub written: String,
    pub restored_from: Option<i64>,
    pub attempt: Attempt,
    pub detail: String,
}

impl Registry {
    pub(crate) async fn form_for_broker(
        &self,
        candidate: &Candidate,
        latest: Option<&BrokerSchema>,
        message: Option<String>,
        properties: Option<BTreeMap<String, String>>,
    ) -> Result<BrokerSchema, Error> {
        let definition = candidate.definition.clone().ok_or_else(|| Invalid::new("it has no definition"))?;
        let before = latest.and_then(BrokerSchema::root_message);
        let convert = move || match (message, before) {
            (None, Some(before)) => definition.to_pulsar(Some(&before)).or_else(|_| definition.to_pulsar(None)),
            (message, _) => definition.to_pulsar(message.as_deref()),
        };
        let mut schema = BrokerSchema::new(self.think(convert).await??);
        schema.properties.extend(properties.or_else(|| latest.map(BrokerSchema::own_properties)).unwrap_or_default());
        Ok(schema)
    }

    /// Gives the broker's number and the id, or why the broker would not take it. The caller holds the topic.
    pub(crate) async fn publish(
        &self,
        new: NewVersion,
        history: &History,
        policy: Policy,
        attempt: &Attempt,
        detail: String,
    ) -> Result<Result<(i64, i64), Finding>, Error> {
        let NewVersion { subject, number: next, content, keys, written, restored_from, on_broker, .. } = new;
        let plain = on_broker.ok_or_else(|| Invalid::new("it has no form that Pulsar takes"))?;
        let pending = Pending { content, keys, written, restored_from, attempt: attempt.clone(), detail };
        let ((broker, topic), subject) = (self.broker_of(&subject)?, &subject);
        let strategy = self.impose_strategy(subject, policy).await?;

        // Unmarked where it can be, so that producers with the same definition stamp their messages with this version.
        for schema in [Some(plain.clone()), plain.marked(next)].into_iter().flatten() {
            let key = schema.upload_key();
            let mut sql = self.store.write().await?;
            sql.begin_upload(subject, &key, &pending).await?;
            sql.save_strategy(subject, &strategy).await?;
            sql.commit().await?;

            let posted = broker.post(&topic, &schema).await.map_err(in_doubt)?;
            let mut is_ours = false;
            if let Posted::As(number) = posted
                && history.find(number).is_none_or(|known| known.state == State::Deleted)
            {
                self.follow_topic(subject).await.map_err(in_doubt)?;
                // A client may have registered the same definition a moment ago.
                is_ours = self.store.read().upload(subject, &key).await?.is_none();
            }
            let mut sql = self.store.write().await?;
            sql.end_upload(subject, &key).await?;
            sql.commit().await?;
            match posted {
                Posted::As(number) if is_ours => {
                    // If this fails, it is still in doubt and is tried again.
                    let _ = self.impose_strategy(subject, policy).await;
                    let recorded = self.store.read().version(subject, number).await?;
                    return Ok(Ok((number, recorded.ok_or_else(|| Error::no_version(subject, number))?.summary.id)));
                }
                Posted::As(_) => {}
                Posted::Incompatible(why) => {
                    let reason = format!("Pulsar's own check under the mode {} refuses it: {why}", policy.mode);
                    let fix = "make the change in smaller steps, or upload once under the mode always-compatible";
                    return Ok(Err(Finding::new("broker-refused", "", reason).fixed_by(fix)));
                }
                Posted::Malformed(why) => return Err(Invalid::new(format!("Pulsar does not take it: {why}")).into()),
            }
        }
        Err(ErrorKind::NotPermitted.because(format_args!(
            "Pulsar has this {} schema already, and cannot be made to count it as a new version.",
            plain.kind
        )))
    }
}

fn in_doubt(error: Error) -> Error {
    error.kind.because(format_args!(
        "{error}. If the broker has taken the upload, the history will show it once the broker is back."
    ))
}
