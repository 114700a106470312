//! The library against a real broker. `interop/tests/test_library.py` starts that, and the other clients.
#![cfg(test)]

mod consuming;
mod evolution;
mod external;
mod other_clients;
mod producing;

use std::time::Duration;

use frazil_pulsar::{Client, Consumer, InitialPosition, Message, Schema};
use tokio::time::timeout;

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run these tests through ./test"))
}

async fn client() -> Client {
    Client::connect(&setting("PULSAR_URL")).await.unwrap()
}

fn new_topic() -> String {
    format!("public/default/t{}", frazil_pulsar::uuid::Uuid::new_v4().simple())
}

/// `route` follows `/admin/v2/`.
async fn admin(method: &str, route: &str, body: serde_json::Value) -> serde_json::Value {
    let url = format!("{}/admin/v2/{route}", setting("PULSAR_ADMIN_URL"));
    let request = reqwest::Client::builder().no_proxy().build().unwrap().request(method.parse().unwrap(), url);
    let answer = if body.is_null() { request } else { request.json(&body) }.send().await.unwrap();
    serde_json::from_slice(&answer.error_for_status().unwrap().bytes().await.unwrap()).unwrap_or_default()
}

async fn from_start<T: 'static>(client: &Client, topic: &str, schema: Schema<T>) -> Consumer<T> {
    let subscription = frazil_pulsar::uuid::Uuid::new_v4().to_string();
    client.consumer(topic, &subscription, schema).initial_position(InitialPosition::Earliest).subscribe().await.unwrap()
}

async fn take<T>(consumer: &mut Consumer<T>, count: usize) -> Vec<Message<T>> {
    let mut messages = Vec::new();
    while messages.len() < count {
        let arrival = timeout(Duration::from_secs(60), consumer.receive()).await;
        messages.push(arrival.unwrap_or_else(|_| panic!("only {} of {count} came", messages.len())).unwrap());
    }
    messages
}

async fn values<T>(consumer: &mut Consumer<T>, count: usize) -> Vec<T> {
    take(consumer, count).await.iter().map(|message| message.value().unwrap()).collect()
}

async fn stays_quiet<T>(consumer: &mut Consumer<T>) -> bool {
    timeout(Duration::from_millis(500), consumer.receive()).await.is_err()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a broker"]
async fn every_call_can_be_made_in_a_spawned_task() {
    let task = tokio::spawn(async {
        let (client, topic) = (client().await, new_topic());
        send_numbers(&client, &topic, 0..1).await;
        let mut consumer = from_start(&client, &topic, Schema::int32()).await;
        let numbers = values(&mut consumer, 1).await;
        consumer.close().await.map(|()| numbers)
    });
    assert_eq!(task.await.unwrap().unwrap(), [0]);
}

/// In batches of ten.
async fn send_numbers(client: &Client, topic: &str, numbers: std::ops::Range<i32>) {
    let options = client.producer(topic, Schema::int32()).batch_messages(10).batch_delay(Duration::from_secs(60));
    let producer = options.create().await.unwrap();
    for number in numbers {
        producer.message(number).enqueue().await.unwrap();
    }
    producer.close().await.unwrap();
}
