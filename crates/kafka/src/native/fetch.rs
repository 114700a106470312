//! Messages in batches, through librdkafka's consumer without a group.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ptr;
use std::time::Duration;

use rdkafka::bindings as c;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::{Owned, slice_at};
use crate::{Appetite, Client, Error, ErrorKind, Partition, Settings};

const BATCH: usize = 1024;
/// About what librdkafka allocates for a message, besides its bytes.
const MESSAGE_OVERHEAD: usize = 512;
/// A message past a job's limit has to arrive, to become a dead letter, and a batch has many messages. This bounds an
/// answer, and what a batch in zstd expands to. librdkafka takes three times the room with each try.
fn most_batch_bytes(max_message_bytes: usize) -> usize {
    (3 * max_message_bytes.max(128 << 20)).min(1920 << 20)
}

type Handle = *mut c::rd_kafka_topic_t;

/// Reads committed messages of some partitions, from given offsets. Its calls block.
pub struct Fetcher {
    /// By handle and partition, what the caller knows each by.
    started: BTreeMap<(Handle, i32), usize>,
    appetite: Appetite,
    most_batch_bytes: usize,
    topics: BTreeMap<String, Owned<c::rd_kafka_topic_t>>,
    queue: Owned<c::rd_kafka_queue_t>,
    /// Last, so that it is dropped after its objects.
    client: Client,
}

pub enum Event<'a> {
    Message(Fetched<'a>),
    /// There is nothing more before this offset, and for now nothing after it.
    End(i64),
    /// The partition is not read on.
    Failed(Error),
}

/// A message in librdkafka's own memory.
pub struct Fetched<'a>(&'a c::rd_kafka_message_t);

impl Fetcher {
    pub fn new(settings: &Settings, appetite: Appetite, max_message_bytes: usize) -> Result<Self, Error> {
        let most_batch_bytes = most_batch_bytes(max_message_bytes);
        let (fetch_bytes, queue_bytes) = (appetite.fetch_bytes(), appetite.queue_bytes());
        let sizes = [
            ("fetch.max.bytes", fetch_bytes),
            // This is for producers, but may not be larger than a fetch.
            ("message.max.bytes", fetch_bytes),
            ("queued.max.messages.kbytes", (queue_bytes / 1000).max(1)),
            ("queued.min.messages", (queue_bytes / MESSAGE_OVERHEAD).max(1)),
            ("receive.message.max.bytes", most_batch_bytes + fetch_bytes),
        ];
        let mut config = settings.client_config(&[
            ("isolation.level", "read_committed"),
            ("check.crcs", "true"),
            ("auto.offset.reset", "error"),
            ("enable.partition.eof", "true"),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            // It is only told that a log ends in a marker by a fetch that comes back empty.
            ("fetch.wait.max.ms", "200"),
            ("fetch.queue.backoff.ms", "5"),
        ])?;
        for (name, size) in sizes {
            config.set(name, size.to_string());
        }
        let client = Client::with_config(settings, &config)?;
        // SAFETY: the queue is new, and is dropped before the client.
        let queue = unsafe { Owned::new(c::rd_kafka_queue_new(client.native()), c::rd_kafka_queue_destroy) };
        let queue = queue.ok_or_else(|| ErrorKind::Failed.because("cannot make a queue for Kafka's messages"))?;
        Ok(Self { started: BTreeMap::new(), topics: BTreeMap::new(), queue, client, appetite, most_batch_bytes })
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    /// For a new fetcher to take this one's place, if its fetches have proved too small or too large.
    pub fn better_appetite(&self) -> Option<Appetite> {
        self.appetite.corrected()
    }

    /// Its events come with the `tag`. A partition is started only once.
    pub fn start(&mut self, (topic, partition): &Partition, offset: i64, tag: usize) -> Result<(), Error> {
        let failure =
            || ErrorKind::Failed.because(format_args!("cannot begin to read partition {partition} of {topic}"));
        if !self.topics.contains_key(topic) {
            let name = CString::new(&**topic).map_err(|_| failure())?;
            // SAFETY: the name is copied, null means the client's settings, and the handle is dropped before the client.
            let handle = unsafe {
                let handle = c::rd_kafka_topic_new(self.client.native(), name.as_ptr(), ptr::null_mut());
                Owned::new(handle, c::rd_kafka_topic_destroy)
            };
            self.topics.insert(topic.clone(), handle.ok_or_else(failure)?);
        }
        let handle = self.topics[topic].get();
        // SAFETY: the handle and the queue are alive, and the partition is stopped before they are dropped.
        if offset < 0 || unsafe { c::rd_kafka_consume_start_queue(handle, *partition, offset, self.queue.get()) } != 0 {
            return Err(failure());
        }
        self.started.insert((handle, *partition), tag);
        Ok(())
    }

    pub fn stop(&mut self, tag: usize) {
        self.stop_where(|own| own == tag);
    }

    fn stop_where(&mut self, is_chosen: impl Fn(usize) -> bool) {
        for ((handle, partition), _) in self.started.extract_if(.., |_, tag| is_chosen(*tag)) {
            // SAFETY: the handle is alive, and the partition was started.
            unsafe { c::rd_kafka_consume_stop(handle, partition) };
        }
    }

    /// Shows what has arrived, or waits for the first of it. Each partition's events come in order. False if none came.
    pub fn poll(&mut self, wait: Duration, mut visit: impl FnMut(usize, Event)) -> bool {
        let mut batch = [ptr::null_mut(); BATCH];
        let mut take = |millis: i32, most: usize| {
            // SAFETY: the queue is alive, and the batch has room for `most`.
            unsafe { c::rd_kafka_consume_batch_queue(self.queue.get(), millis, batch.as_mut_ptr(), most) }
        };
        // It would wait for the whole batch to fill.
        let count = match take(0, BATCH) {
            0 => take(wait.as_millis() as i32, 1),
            count => count,
        };
        let Some(count) = usize::try_from(count).ok().filter(|count| *count > 0) else { return false };
        // SAFETY: the queue is alive.
        let waiting = unsafe { c::rd_kafka_queue_length(self.queue.get()) };
        let (mut latest, mut bytes) = (None, 0);
        for &message in &batch[..count] {
            // SAFETY: each message of a batch is ours to free, and is borrowed only until then.
            let (_owner, message) = unsafe { (Owned::new(message, c::rd_kafka_message_destroy), &*message) };
            bytes += message.len + message.key_len + MESSAGE_OVERHEAD;
            let place = (message.rkt, message.partition);
            latest = latest.filter(|(known, _)| *known == place).or_else(|| Some((place, *self.started.get(&place)?)));
            if let Some(((_, tag), event)) = latest.zip(event_of(message, self.most_batch_bytes)) {
                visit(tag, event);
            }
        }
        self.appetite.note(bytes, bytes / count * waiting);
        true
    }
}

fn event_of(message: &c::rd_kafka_message_t, most_batch_bytes: usize) -> Option<Event<'_>> {
    Some(match message.err {
        c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR => Event::Message(Fetched(message)),
        c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR__PARTITION_EOF => Event::End(message.offset),
        // librdkafka's guess at why an answer had no message. Compaction leaves such batches, and it reads past them.
        c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE => return None,
        c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR__BAD_COMPRESSION => Event::Failed(ErrorKind::Failed.because(format_args!(
            "the batch at offset {} is damaged, or expands past the limit of {} MiB, which a higher max-message-size \
             raises",
            message.offset,
            most_batch_bytes >> 20
        ))),
        code => {
            // An error's payload is its text.
            let why = String::from_utf8_lossy(Fetched(message).value().unwrap_or_default()).into_owned();
            Event::Failed(ErrorKind::of(Code::from(code)).because(why))
        }
    })
}

impl Drop for Fetcher {
    fn drop(&mut self) {
        self.stop_where(|_| true);
    }
}

impl<'a> Fetched<'a> {
    pub fn offset(&self) -> i64 {
        self.0.offset
    }

    pub fn key(&self) -> Option<&'a [u8]> {
        // SAFETY: the message owns these bytes.
        unsafe { slice_at(self.0.key.cast(), self.0.key_len) }
    }

    pub fn value(&self) -> Option<&'a [u8]> {
        // SAFETY: the message owns these bytes.
        unsafe { slice_at(self.0.payload.cast(), self.0.len) }
    }

    pub fn timestamp_millis(&self) -> Option<i64> {
        // SAFETY: the message is alive, and the kind of its timestamp may go unasked.
        Some(unsafe { c::rd_kafka_message_timestamp(self.0, ptr::null_mut()) }).filter(|millis| *millis >= 0)
    }

    pub(crate) fn for_each_header(&self, mut visit: impl FnMut(&[u8], Option<&[u8]>)) {
        const FOUND: c::rd_kafka_resp_err_t = c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR;
        let (mut headers, mut name, mut value, mut length) = (ptr::null_mut(), ptr::null(), ptr::null(), 0);
        // SAFETY: the message owns its headers, each of whose names ends in a zero. They are read only if found.
        unsafe {
            if c::rd_kafka_message_headers(self.0, &raw mut headers) != FOUND {
                return;
            }
            for index in 0.. {
                if c::rd_kafka_header_get_all(headers, index, &raw mut name, &raw mut value, &raw mut length) != FOUND {
                    return;
                }
                visit(CStr::from_ptr(name).to_bytes(), slice_at(value.cast(), length));
            }
        }
    }
}
