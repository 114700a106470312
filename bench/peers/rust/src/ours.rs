//! Frazil's library.

use frazil_pulsar::{Client, Error, InitialPosition, Message, Schema};

use crate::order::Order;
use crate::{BATCH_BYTES, BATCH_DELAY, BATCH_MESSAGES, Load, MESSAGES_PER_ACK, Meter, Outcome};

pub async fn produce(load: &Load, meter: &mut Meter) -> Outcome<()> {
    match load.is_typed {
        true => send(load, meter, Schema::avro()?, &load.orders, |order| order.total_cents).await,
        false => send(load, meter, Schema::bytes(), &load.payloads, |payload| payload.len() as i64).await,
    }
}

async fn send<T: 'static>(
    load: &Load,
    meter: &mut Meter,
    schema: Schema<T>,
    values: &[T],
    amount: fn(&T) -> i64,
) -> Outcome<()> {
    let options = Client::connect(&load.url).await?.producer(&load.topic, schema);
    let producer =
        options.batch_messages(BATCH_MESSAGES).batch_bytes(BATCH_BYTES).batch_delay(BATCH_DELAY).create().await?;
    for (index, value) in values.iter().cycle().take(load.messages).enumerate() {
        meter.count(index, amount(value));
        producer.message(value).enqueue().await?;
    }
    Ok(producer.close().await?)
}

pub async fn consume(load: &Load, meter: &mut Meter) -> Outcome<()> {
    match load.is_typed {
        true => receive(load, meter, Schema::<Order>::avro()?, |message| Ok(message.value()?.total_cents)).await,
        false => receive(load, meter, Schema::bytes(), |message| Ok(message.value()?.len() as i64)).await,
    }
}

async fn receive<T: 'static>(
    load: &Load,
    meter: &mut Meter,
    schema: Schema<T>,
    amount: fn(&Message<T>) -> Result<i64, Error>,
) -> Outcome<()> {
    let options = Client::connect(&load.url).await?.consumer(&load.topic, "bench", schema);
    let mut consumer = options.initial_position(InitialPosition::Earliest).subscribe().await?;
    for index in 0..load.messages {
        let message = consumer.receive().await?;
        meter.count(index, amount(&message)?);
        if (index + 1).is_multiple_of(MESSAGES_PER_ACK) {
            message.ack_cumulative()?;
        }
    }
    Ok(consumer.close().await?)
}
