//! The pulsar crate. It leaves encoding to its user, so it gets serde_avro_fast, the quickest Avro library for serde.

use std::collections::VecDeque;

use futures::TryStreamExt;
use pulsar::consumer::{ConsumerOptions, InitialPosition};
use pulsar::proto::schema::Type;
use pulsar::{Consumer, ProducerOptions, Pulsar, SubType, TokioExecutor};
use serde_avro_fast::ser::SerializerConfig;

use crate::order::Order;
use crate::{BATCH_BYTES, BATCH_DELAY, BATCH_MESSAGES, Load, MESSAGES_PER_ACK, Meter, Outcome};

/// It has no flush, so receipts are awaited; this many messages late, when that costs no waiting.
const UNCONFIRMED: usize = 20_000;
const RECEIVE_QUEUE: u32 = 10_000;

fn schema(load: &Load) -> Option<pulsar::proto::Schema> {
    let schema_data = load.avro_schema.clone().into();
    load.is_typed.then(|| pulsar::proto::Schema { r#type: Type::Avro as i32, schema_data, ..Default::default() })
}

pub async fn produce(load: &Load, meter: &mut Meter) -> Outcome<()> {
    let options = ProducerOptions {
        schema: schema(load),
        batch_size: Some(BATCH_MESSAGES),
        batch_byte_size: Some(BATCH_BYTES),
        batch_timeout: Some(BATCH_DELAY),
        block_queue_if_full: true,
        ..Default::default()
    };
    let client = Pulsar::builder(&load.url, TokioExecutor).build().await?;
    let mut producer = client.producer().with_topic(&load.topic).with_options(options).build().await?;
    let avro: serde_avro_fast::Schema = load.avro_schema.parse()?;
    let (mut encoder, mut receipts) = (SerializerConfig::new(&avro), VecDeque::new());
    for (index, (order, payload)) in load.orders.iter().zip(&load.payloads).cycle().take(load.messages).enumerate() {
        meter.count(index, if load.is_typed { order.total_cents } else { payload.len() as i64 });
        let payload = match load.is_typed {
            true => serde_avro_fast::to_datum(order, Vec::with_capacity(512), &mut encoder)?,
            false => payload.clone(),
        };
        receipts.push_back(producer.send_non_blocking(payload).await?);
        if receipts.len() > UNCONFIRMED
            && let Some(receipt) = receipts.pop_front()
        {
            receipt.await?;
        }
    }
    producer.send_batch().await?;
    for receipt in receipts {
        receipt.await?;
    }
    Ok(producer.close().await?)
}

pub async fn consume(load: &Load, meter: &mut Meter) -> Outcome<()> {
    let options =
        ConsumerOptions { schema: schema(load), initial_position: InitialPosition::Earliest, ..Default::default() };
    let client = Pulsar::builder(&load.url, TokioExecutor).build().await?;
    let builder = client.consumer().with_topic(&load.topic).with_subscription("bench").with_batch_size(RECEIVE_QUEUE);
    let mut consumer: Consumer<Vec<u8>, _> =
        builder.with_subscription_type(SubType::Exclusive).with_options(options).build().await?;
    let avro: serde_avro_fast::Schema = load.avro_schema.parse()?;
    for index in 0..load.messages {
        let message = consumer.try_next().await?.ok_or("the stream has ended")?;
        let amount = match load.is_typed {
            true => serde_avro_fast::from_datum_slice::<Order>(&message.payload.data, &avro)?.total_cents,
            false => message.payload.data.len() as i64,
        };
        meter.count(index, amount);
        if (index + 1).is_multiple_of(MESSAGES_PER_ACK) {
            consumer.cumulative_ack(&message).await?;
        }
    }
    Ok(consumer.close().await?)
}
