//! A cluster: which of a source's topics it has, and how their logs stand.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use frazil_kafka::{Client, Moment, Partition, TopicInfo};
use frazil_table::LogIds;
use tokio::time::sleep;

use super::continuity::{Log, Standing};
use crate::job::{KafkaOptions, Topic, Topics};
use crate::source::Listing;
use crate::{Error, ErrorKind};

/// A broker that has just started may not know all topics yet.
const SECOND_LOOK_AFTER: Duration = Duration::from_secs(2);

/// What all tables of one source share.
pub(crate) struct Cluster {
    pub(super) options: KafkaOptions,
    pub(super) client: Arc<frazil_kafka::Cluster>,
}

/// How some partitions stood at one time.
pub(super) struct Survey {
    /// None for one that does not exist.
    pub topics: BTreeMap<String, Option<TopicInfo>>,
    cluster_id: Option<String>,
    /// The first offset that is kept, and the end.
    offsets: BTreeMap<Partition, (i64, i64)>,
}

impl Cluster {
    pub fn new(options: &KafkaOptions) -> Self {
        Self { options: options.clone(), client: frazil_kafka::Cluster::new(options.settings.clone()) }
    }

    pub async fn list(&self, topics: &Topics) -> Result<Listing, Error> {
        let Topics::Named(named) = topics else {
            let all = self.client.ask(Client::all_topics).await?.into_iter().filter(|(_, count)| *count > 0);
            let all = all.map(|(name, count)| (Topic::Kafka(name, None), Some(count)));
            return Ok(all.filter(|(topic, _)| topics.include(topic)).collect());
        };
        let name_of = |topic: &Topic| topic.with_partition(None).to_string();
        let names = named.iter().map(name_of).collect();
        let found = self.client.ask(move |client| describe(client, &names)).await?;
        let count = |topic: &Topic| {
            let count = found.get(&name_of(topic)).copied()??.partitions;
            (topic.partition().unwrap_or(0) < count).then_some(count)
        };
        Ok(named.iter().map(|topic| (topic.clone(), count(topic))).collect())
    }

    pub(super) async fn survey(&self, partitions: &[Partition]) -> Result<Survey, Error> {
        let look = async || {
            let partitions = partitions.to_vec();
            self.client.ask(move |client| survey(client, &partitions)).await
        };
        let survey = look().await?;
        if survey.topics.values().all(Option::is_some) {
            return Ok(survey);
        }
        sleep(SECOND_LOOK_AFTER).await;
        Ok(look().await?)
    }

    /// For each of the `partitions` that exists, the first offset at this time or later, or else its end.
    pub(super) async fn offsets_at(
        &self,
        millis: u64,
        partitions: &[Partition],
        survey: &Survey,
    ) -> Result<BTreeMap<Partition, i64>, Error> {
        let (partitions, ends): (Vec<_>, Vec<_>) =
            partitions.iter().filter_map(|partition| Some((partition.clone(), survey.log(partition)?.end))).unzip();
        let asked = partitions.clone();
        let found = self.client.ask(move |client| client.offsets(&asked, Moment::Time(millis))).await?;
        let offsets = found.into_iter().zip(ends).map(|(found, end)| found.map_or(end, |found| found.min(end)));
        Ok(partitions.into_iter().zip(offsets).collect())
    }

    pub async fn risks(&self, topics: &BTreeSet<Topic>) -> Vec<String> {
        let topics: Vec<_> = topics.iter().map(Topic::to_string).collect();
        match frazil_kafka::topic_settings(&self.options.settings, &topics).await {
            Ok(all) => topics.iter().zip(&all).flat_map(|(topic, settings)| risks(topic, settings)).collect(),
            Err(error) => vec![format!("{error}, so retention is not checked")],
        }
    }

    /// For an error of a client that only fetches. Whether a refused login is final, the next question finds out.
    pub(super) fn second_chance(&self, error: frazil_kafka::Error) -> Error {
        if error.kind != frazil_kafka::ErrorKind::Login {
            return error.into();
        }
        self.client.reconnect();
        ErrorKind::Unavailable.because(error)
    }
}

impl Survey {
    pub fn standing(&self, partition: &Partition) -> Standing {
        let Some(Some(topic)) = self.topics.get(&partition.0) else { return Standing::Deleted };
        let ids = LogIds {
            cluster: self.cluster_id.as_ref().map(|id| crc32c::crc32c(id.as_bytes())),
            topic: topic.id.map(|id| crc32c::crc32c(&id.to_be_bytes())),
        };
        self.offsets
            .get(partition)
            .map_or(Standing::Absent(ids), |&(start, end)| Standing::Present(Log { ids, start, end }))
    }

    pub fn log(&self, partition: &Partition) -> Option<Log> {
        if let Standing::Present(log) = self.standing(partition) { Some(log) } else { None }
    }
}

fn describe(
    client: &Client,
    names: &BTreeSet<String>,
) -> Result<BTreeMap<String, Option<TopicInfo>>, frazil_kafka::Error> {
    let names = Vec::from_iter(names.iter().cloned());
    let found = client.topics(&names)?;
    Ok(names.into_iter().zip(found).collect())
}

fn survey(client: &Client, partitions: &[Partition]) -> Result<Survey, frazil_kafka::Error> {
    let topics = describe(client, &partitions.iter().map(|(topic, _)| topic.clone()).collect())?;
    let exists = |(topic, index): &&Partition| topics[topic].is_some_and(|topic| *index < topic.partitions as i32);
    let present: Vec<_> = partitions.iter().filter(exists).cloned().collect();
    let (starts, ends) = (client.offsets(&present, Moment::Start)?, client.offsets(&present, Moment::End)?);
    let pair = |(partition, (start, end)): (Partition, (Option<i64>, Option<i64>))| match start.zip(end) {
        // An open transaction can hold the end back behind what retention has taken.
        Some((start, end)) => Ok((partition, (start, end.max(start)))),
        None => Err(frazil_kafka::ErrorKind::Unavailable
            .because(format_args!("partition {} of {} has no offsets yet", partition.1, partition.0))),
    };
    let offsets = present.into_iter().zip(starts.into_iter().zip(ends)).map(pair).collect::<Result<_, _>>()?;
    Ok(Survey { topics, cluster_id: client.cluster_id(), offsets })
}

fn risks(topic: &str, settings: &BTreeMap<String, String>) -> Vec<String> {
    let number = |name: &str| settings.get(name).and_then(|text| text.parse::<u64>().ok());
    let has_policy = |word| settings.get("cleanup.policy").is_some_and(|policy| policy.contains(word));
    let age = number("retention.ms").map(|millis| match millis / 1000 {
        seconds @ ..7200 => format!("{seconds} s"),
        seconds => format!("{} h", seconds / 3600),
    });
    let limits: Vec<_> =
        age.into_iter().chain(number("retention.bytes").map(|bytes| format!("{bytes} bytes"))).collect();
    let deletes = (has_policy("delete") && !limits.is_empty()).then(|| {
        format!(
            "{topic} has a retention of {}: if the job falls that far behind, messages are deleted unread",
            limits.join(" or ")
        )
    });
    let compacts = has_policy("compact").then(|| {
        format!("{topic} is compacted: of a key's older messages, the table only gets those that are still there")
    });
    deletes.into_iter().chain(compacts).collect()
}
