//! Waiting for open transactions. To a reader the log ends at the oldest of them, so a time or an offset that a job
//! names would otherwise be taken for that end.

use std::collections::BTreeMap;
use std::time::Duration;

use frazil_kafka::{Moment, Partition};
use tokio::time::sleep;

use super::Cluster;
use crate::Error;

const LOOK_INTERVAL: Duration = Duration::from_millis(500);

impl Cluster {
    /// Returns once each partition can be read up to these times and offsets, as far as it has messages now.
    pub(super) async fn await_transactions(
        &self,
        partitions: &[Partition],
        times: &[u64],
        offsets: Vec<(Partition, i64)>,
    ) -> Result<(), Error> {
        if partitions.is_empty() || (times.is_empty() && offsets.is_empty()) {
            return Ok(());
        }
        let survey = self.survey(partitions).await?;
        let present: Vec<_> = partitions.iter().filter(|partition| survey.log(partition).is_some()).cloned().collect();
        let (asked, times) = (present.clone(), times.to_vec());
        let find_wanted = move |client: &frazil_kafka::Client| {
            client.connect()?;
            let ends: Vec<_> =
                client.offsets(&asked, Moment::End)?.into_iter().map(Option::unwrap_or_default).collect();
            let mut wanted = BTreeMap::from_iter(asked.iter().cloned().zip(ends.iter().map(|end| (0, *end))));
            let mut bounds = offsets.clone();
            for millis in &times {
                let found = client.offsets(&asked, Moment::Time(*millis))?.into_iter();
                bounds.extend(asked.iter().cloned().zip(found.map(|offset| offset.unwrap_or(i64::MAX))));
            }
            for (partition, offset) in bounds {
                wanted.entry(partition).and_modify(|(furthest, end)| *furthest = offset.min(*end).max(*furthest));
            }
            Ok(wanted)
        };
        let wanted =
            frazil_kafka::Cluster::new(self.options.settings.seeing_open_transactions()).ask(find_wanted).await?;
        for look in 0_u64.. {
            let survey = self.survey(&present).await?;
            let is_behind =
                |partition: &&Partition| survey.log(partition).is_some_and(|log| log.end < wanted[*partition].0);
            let Some((topic, index)) = present.iter().find(is_behind) else { break };
            if look == 1 {
                tracing::info!("waiting for an open transaction in partition {index} of {topic}");
            }
            sleep(LOOK_INTERVAL).await;
        }
        Ok(())
    }
}
