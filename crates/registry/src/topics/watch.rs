//! What the registry does about its broker when nobody asks.

use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use crate::time::now_millis;
use crate::{Error, Registry, Subject};

const DOUBT_INTERVAL: Duration = Duration::from_secs(2);
const SWEEP_INTERVAL: Duration = Duration::from_secs(300);
/// After this, a request that was sent to the broker is taken to be lost.
const UPLOAD_LIFE_MILLIS: i64 = 600_000;

impl Registry {
    /// Settles what a crash or an outage has left in doubt, and now and then looks at every topic.
    pub(crate) async fn follow_broker(&self) {
        let Some(broker) = &self.broker else { return };
        let settle_doubts = async {
            loop {
                for subject in self.store.read().topics_in_doubt().await.unwrap_or_default() {
                    // The next round tries again, and whoever reads the topic is told what is wrong.
                    let _ = self.settle_doubt(&subject).await;
                }
                sleep(DOUBT_INTERVAL).await;
            }
        };
        let sweep = async {
            loop {
                let started = Instant::now();
                match broker.topics().await {
                    Ok(topics) => {
                        stream::iter(topics).for_each(|topic| async move { drop(self.catch_up(&topic).await) }).await
                    }
                    Err(error) => tracing::warn!("cannot list the topics: {error}"),
                }
                sleep(SWEEP_INTERVAL.max(started.elapsed() * 10)).await;
            }
        };
        tokio::join!(settle_doubts, sweep);
    }

    async fn settle_doubt(&self, subject: &Subject) -> Result<(), Error> {
        let _held = self.store.hold([subject.to_string()]).await?;
        self.follow_topic(subject).await?;
        self.enforce_mode(subject).await?;
        let mut sql = self.store.write().await?;
        sql.forget_uploads_before(subject, now_millis() - UPLOAD_LIFE_MILLIS).await?;
        sql.commit().await
    }
}
