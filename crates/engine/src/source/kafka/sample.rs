//! A first look at some partitions' values.

use std::time::{Duration, Instant};

use frazil_kafka::{Error, ErrorKind, Event, Fetcher, Partition, Settings};

use crate::source::SAMPLE_MESSAGES;

const SAMPLE_BYTES: usize = 16 << 20;
const POLL_WAIT: Duration = Duration::from_millis(50);
/// After this long without a message, the cluster is asked whether it is still there.
const QUIET_SPELL: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(30);

/// Each partition gives an equal share, from an offset on. This blocks.
pub(super) fn sample(
    settings: &Settings,
    starts: &[(Partition, i64)],
    max_message_bytes: usize,
) -> Result<Vec<Vec<u8>>, Error> {
    if starts.is_empty() {
        return Ok(Vec::new());
    }
    let mut fetcher = Fetcher::new(settings, SAMPLE_BYTES / 4, max_message_bytes)?;
    starts.iter().enumerate().try_for_each(|(tag, (partition, offset))| fetcher.start(partition, *offset, tag))?;
    let (most_values, most_bytes) = (SAMPLE_MESSAGES / starts.len(), SAMPLE_BYTES / starts.len());
    let (mut shares, mut is_done) = (vec![(Vec::new(), 0); starts.len()], vec![false; starts.len()]);
    let (mut failure, mut latest) = (None, Instant::now());
    while is_done.contains(&false) {
        let has_come = fetcher.poll(POLL_WAIT, |tag, event| match (event, &mut shares[tag]) {
            _ if is_done[tag] => {}
            (Event::Message(message), (values, bytes)) => {
                let value = message.value().filter(|value| value.len() <= max_message_bytes);
                values.extend(value.map(<[u8]>::to_vec));
                *bytes += value.map_or(0, <[u8]>::len);
                is_done[tag] = values.len() >= most_values || *bytes >= most_bytes;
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
    Ok(shares.into_iter().flat_map(|(values, _)| values).collect())
}
