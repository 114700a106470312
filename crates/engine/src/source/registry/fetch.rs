//! Asking the registry for the schemas that messages name, and for their places in the topic's subjects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use frazil_confluent::{Registered, SchemaId};
use futures::future::try_join_all;

use super::RegistrySource;
use super::history::Rank;
use super::labels::Open;
use super::topic::Fetched;
use crate::Error;

const REQUESTS_AT_ONCE: usize = 8;

/// Ids that cannot be used, and why. They are asked for again with the next delivery, which is younger than the answer.
pub(super) struct Misses {
    reasons: BTreeMap<SchemaId, String>,
    /// After so many, nothing more is asked for.
    most: usize,
}

impl Misses {
    pub fn up_to(most: usize) -> Self {
        Self { reasons: BTreeMap::new(), most }
    }
}

impl RegistrySource {
    /// Asks once for each id that is new.
    pub(super) async fn fetch_all(&self, topic: &str, open: &[Open], misses: &mut Misses) -> Result<(), Error> {
        let (mut wanted, mut seen) = (Vec::new(), BTreeSet::new());
        self.with_topic(topic, |state| {
            for (index, mark) in open.iter().flat_map(|open| open.naming.halves.iter().enumerate()) {
                let is_new = |id: &SchemaId| !state.fetched[index].contains_key(id) && !misses.reasons.contains_key(id);
                wanted.extend(mark.id().filter(is_new).map(|id| (index, id)).filter(|pair| seen.insert(*pair)));
            }
        });
        for some in wanted.chunks(REQUESTS_AT_ONCE) {
            if misses.reasons.len() >= misses.most {
                break;
            }
            let requests: Vec<_> = some.iter().map(|(index, id)| self.fetch(topic, *index, *id)).collect();
            for ((_, id), outcome) in some.iter().zip(try_join_all(requests).await?) {
                misses.reasons.extend(outcome.err().map(|why| (*id, why)));
            }
        }
        Ok(())
    }

    /// What [`Self::fetch_all`] has found.
    pub(super) fn fetched(&self, topic: &str, index: usize, id: SchemaId, misses: &Misses) -> Result<Fetched, String> {
        let why = || misses.reasons.get(&id).cloned().unwrap_or_else(|| format!("the {id} was not asked for"));
        self.with_topic(topic, |state| state.fetched[index].get(&id).cloned()).ok_or_else(why)
    }

    async fn fetch(&self, topic: &str, index: usize, id: SchemaId) -> Result<Result<(), String>, Error> {
        let (client, subjects) = self.subjects(topic)?;
        let registered = match unless_unusable(client.schema_by_id(id, &subjects.0[index]).await)? {
            Ok(registered) => registered,
            Err(why) => return Ok(Err(why)),
        };
        let version = client.version_of(&registered, &subjects.0[index]).await?;
        let rank = self.rank(topic, index, &registered, version).await?;
        self.with_topic(topic, |state| state.fetched[index].insert(id, (Arc::new(registered), rank)));
        Ok(Ok(()))
    }

    /// `version` is the schema's in the topic's subject, as the registry has just said.
    pub(super) async fn rank(
        &self,
        topic: &str,
        index: usize,
        schema: &Registered,
        version: Option<i64>,
    ) -> Result<Option<Rank>, Error> {
        let Some(version) = version else { return Ok(None) };
        let (client, subjects) = self.subjects(topic)?;
        let subject = &subjects.0[index];
        let id = match schema.id {
            SchemaId::Number(number) => number.into(),
            SchemaId::Guid(_) => client.id_of_version(subject, version).await?.unwrap_or_default(),
        };
        let life = match self.with_topic(topic, |state| state.newest[index]) {
            None => 0,
            Some(newest) if (newest.version(), newest.id()) == (version, id) => newest.life(),
            // It has been made again if it has lost the newest version, and begins with a later schema.
            Some(newest) => {
                let is_remade = client.id_of_version(subject, newest.version()).await? != Some(newest.id())
                    && client.id_of_version(subject, 1).await? > Some(newest.id());
                newest.life() + i64::from(is_remade)
            }
        };
        let rank = Some(Rank::new(life, version, id));
        self.with_topic(topic, |state| state.newest[index] = state.newest[index].max(rank));
        Ok(rank)
    }
}

/// The inner error is about one schema. Any other is about the registry, and makes no dead letter.
pub(super) fn unless_unusable<T>(outcome: Result<T, frazil_confluent::Error>) -> Result<Result<T, String>, Error> {
    use frazil_confluent::ErrorKind::{NotFound, Schema};
    match outcome {
        Err(error) if matches!(error.kind(), NotFound | Schema) => Ok(Err(error.to_string())),
        outcome => Ok(Ok(outcome?)),
    }
}
