//! A first look at some partitions' messages.

use std::time::{Duration, Instant};

use frazil_kafka::{Appetite, Error, ErrorKind, Event, Fetcher, Partition, Records, Settings};

use crate::source::SAMPLE_MESSAGES;

const SAMPLE_BYTES: usize = 16 << 20;
const POLL_WAIT: Duration = Duration::from_millis(50);
/// After this long without a message, the cluster is asked whether it is still there.
const QUIET_SPELL: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(30);

/// Each partition gives an equal share, from an offset on and without tombstones. This blocks.
pub(super) fn sample(
    settings: &Settings,
    starts: &[(Partition, i64)],
    max_message_bytes: usize,
) -> Result<Vec<Records>, Error> {
    if starts.is_empty() {
        return Ok(Vec::new());
    }
    let mut fetcher = Fetcher::new(settings, Appetite::new(SAMPLE_BYTES / 4), max_message_bytes)?;
    starts.iter().enumerate().try_for_each(|(tag, (partition, offset))| fetcher.start(partition, *offset, tag))?;
    let (most_values, most_bytes) = (SAMPLE_MESSAGES / starts.len(), SAMPLE_BYTES / starts.len());
    let mut shares: Vec<_> = starts.iter().map(|_| (Records::default(), 0)).collect();
    let mut is_done = vec![false; starts.len()];
    let (mut failure, mut latest) = (None, Instant::now());
    while is_done.contains(&false) {
        let has_come = fetcher.poll(POLL_WAIT, |tag, event| match (event, &mut shares[tag]) {
            _ if is_done[tag] => {}
            (Event::Message(message), _) if message.value().is_none() => {}
            (Event::Message(message), (records, count)) => {
                records.push(&message);
                *count += 1;
                is_done[tag] = *count >= most_values || records.size() >= most_bytes;
            }
            (Event::End(_), _) => is_done[tag] = true,
            (Event::Failed(error), _) => failure = Some(error),
        });
        failure.take().map_or(Ok(()), Err)?;
        (0..starts.len()).filter(|tag| is_done[*tag]).for_each(|tag| fetcher.stop(tag));
        match latest.elapsed() {
            _ if has_come => latest = Instant::now(),
            quiet if quiet > TIMEOUT => {
                return Err(ErrorKind::Unavailable.because(format_args!("{} sends no messages", settings.servers())));
            }
            quiet if quiet > QUIET_SPELL => fetcher.client().connect()?,
            _ => {}
        }
    }
    Ok(shares.into_iter().map(|(records, _)| records).collect())
}
