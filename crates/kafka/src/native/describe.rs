//! Topics' ids and partitions.

use std::ffi::CString;
use std::ptr;

use rdkafka::bindings as c;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::{Owned, slice_at};
use crate::{Client, Error, TopicInfo};

const WAIT_MILLIS: i32 = 20;

/// In the order of `names`, with None for a topic that does not exist. `between_waits` may give the waiting up.
pub(crate) fn describe_topics(
    client: &Client,
    names: &[String],
    mut between_waits: impl FnMut() -> Result<(), Error>,
) -> Result<Vec<Option<TopicInfo>>, Error> {
    let failure = |code| Error::of_code(format_args!("cannot ask {} about its topics", client.servers()), code);
    let texts = names.iter().map(|name| CString::new(&**name)).collect::<Result<Vec<_>, _>>();
    let texts = texts.map_err(|_| failure(Code::InvalidTopic))?;
    let mut pointers: Vec<_> = texts.iter().map(|text| text.as_ptr()).collect();

    // SAFETY: both objects are new, and are dropped while the client is borrowed. The names are copied.
    let (queue, topics) = unsafe {
        let topics = c::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        (
            Owned::new(c::rd_kafka_queue_new(client.native()), c::rd_kafka_queue_destroy),
            Owned::new(topics, c::rd_kafka_TopicCollection_destroy),
        )
    };
    let (queue, topics) = queue.zip(topics).ok_or_else(|| failure(Code::Fail))?;
    // SAFETY: the request copies the topics and holds its own reference to the queue. Options may be null.
    unsafe { c::rd_kafka_DescribeTopics(client.native(), topics.get(), ptr::null(), queue.get()) };
    let answer = loop {
        // SAFETY: the queue is alive, and an event that it gives is ours to free.
        match unsafe { Owned::new(c::rd_kafka_queue_poll(queue.get(), WAIT_MILLIS), c::rd_kafka_event_destroy) } {
            Some(answer) => break answer,
            None => between_waits()?,
        }
    };
    // SAFETY: only this request answers on the queue. The descriptions belong to the answer, which outlives them here.
    let descriptions = unsafe {
        match Code::from(c::rd_kafka_event_error(answer.get())) {
            Code::NoError => {}
            code => return Err(failure(code)),
        }
        let (result, mut count) = (c::rd_kafka_event_DescribeTopics_result(answer.get()), 0);
        let first = c::rd_kafka_DescribeTopics_result_topics(result, &raw mut count);
        slice_at(first, count).filter(|all| all.len() == names.len()).ok_or_else(|| failure(Code::Partial))?
    };
    // SAFETY: as above.
    let read = |(name, description): (&String, &*const _)| match unsafe { info_of(*description) } {
        Ok(info) => Ok(Some(info)),
        Err(Code::UnknownTopicOrPartition) => Ok(None),
        Err(code) => Err(Error::of_code(format_args!("cannot look at the topic {name} on {}", client.servers()), code)),
    };
    names.iter().zip(descriptions).map(read).collect()
}

/// # Safety
/// The description is alive.
unsafe fn info_of(description: *const c::rd_kafka_TopicDescription_t) -> Result<TopicInfo, Code> {
    // SAFETY: the error and the id belong to the description, and only the error can be null.
    unsafe {
        let error = c::rd_kafka_TopicDescription_error(description);
        if !error.is_null() {
            return Err(c::rd_kafka_error_code(error).into());
        }
        let (id, mut partitions) = (c::rd_kafka_TopicDescription_topic_id(description), 0);
        c::rd_kafka_TopicDescription_partitions(description, &raw mut partitions);
        let (high, low) = (c::rd_kafka_Uuid_most_significant_bits(id), c::rd_kafka_Uuid_least_significant_bits(id));
        let id = u128::from(high as u64) << 64 | u128::from(low as u64);
        Ok(TopicInfo { id: Some(id).filter(|id| *id != 0), partitions: partitions as u32 })
    }
}
