use frazil_pulsar::{Client, Consumer, ErrorKind, InitialPosition, Schema, SubscriptionType};
use serde_json::{Value, json};

use crate::{admin, client, new_topic, send_numbers, stays_quiet, take, values};

async fn join(client: &Client, topic: &str, kind: SubscriptionType) -> Consumer<i32> {
    let options = client.consumer(topic, "s", Schema::int32()).subscription_type(kind).buffer_bytes(2000);
    options.initial_position(InitialPosition::Earliest).subscribe().await.unwrap()
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn an_exclusive_subscription_keeps_its_place_also_inside_a_batch() {
    let (client, topic) = (client().await, new_topic());
    send_numbers(&client, &topic, 0..30).await;
    let mut consumer = join(&client, &topic, SubscriptionType::Exclusive).await;
    assert_eq!(client.consumer(&topic, "s", Schema::int32()).subscribe().await.unwrap_err().kind(), ErrorKind::Busy);
    let messages = take(&mut consumer, 30).await;
    messages[13].ack_cumulative().unwrap();
    messages[20..].iter().filter(|message| message.value().unwrap() != 25).for_each(|message| message.ack().unwrap());
    consumer.close().await.unwrap();
    assert_eq!(messages[25].ack().unwrap_err().kind(), ErrorKind::Closed);

    let mut consumer = join(&client, &topic, SubscriptionType::Exclusive).await;
    let messages = take(&mut consumer, 7).await;
    assert_eq!(Vec::from_iter(messages.iter().map(|message| message.value().unwrap())), [14, 15, 16, 17, 18, 19, 25]);
    assert!(stays_quiet(&mut consumer).await);
    messages.iter().for_each(|message| message.ack().unwrap());
    consumer.close().await.unwrap();
    let stats = admin("GET", &format!("persistent/{topic}/stats?getPreciseBacklog=true"), Value::Null).await;
    assert_eq!(stats["subscriptions"]["s"]["msgBacklog"], 0);

    join(&client, &topic, SubscriptionType::Exclusive).await.unsubscribe().await.unwrap();
    assert_eq!(admin("GET", &format!("persistent/{topic}/subscriptions"), Value::Null).await, json!([]));
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn after_a_negative_ack_an_exclusive_consumer_starts_over_in_order() {
    let (client, topic) = (client().await, new_topic());
    send_numbers(&client, &topic, 0..30).await;
    let mut consumer = join(&client, &topic, SubscriptionType::Exclusive).await;
    let messages = take(&mut consumer, 4).await;
    messages[2].ack_cumulative().unwrap();
    messages[3].negative_ack().unwrap();
    assert_eq!(values(&mut consumer, 27).await, Vec::from_iter(3..30));
    assert!(stays_quiet(&mut consumer).await);
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn retrying_one_message_of_a_batch_does_not_open_the_flow() {
    let (client, topic) = (client().await, new_topic());
    send_numbers(&client, &topic, 0..10).await;
    let mut consumer = join(&client, &topic, SubscriptionType::Shared).await;
    let mut messages = take(&mut consumer, 10).await;
    messages[..9].iter().for_each(|message| message.ack().unwrap());
    for _ in 0..30 {
        messages.last().unwrap().negative_ack().unwrap();
        messages = take(&mut consumer, 1).await;
    }
    let stats = admin("GET", &format!("persistent/{topic}/stats"), Value::Null).await;
    assert!(stats["subscriptions"]["s"]["consumers"][0]["availablePermits"].as_i64().unwrap() < 10, "{stats}");
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn a_failover_consumer_takes_over_where_the_other_stopped() {
    let (client, topic) = (client().await, new_topic());
    let mut pair = vec![join(&client, &topic, SubscriptionType::Failover).await];
    pair.push(join(&client, &topic, SubscriptionType::Failover).await);
    // The broker waits a second before it changes the active one.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    send_numbers(&client, &topic, 0..20).await;
    let (first, active, _) = futures::future::select_all(pair.iter_mut().map(|one| Box::pin(one.receive()))).await;
    assert_eq!(first.unwrap().value().unwrap(), 0);
    let mut active = pair.remove(active);
    take(&mut active, 9).await[8].ack_cumulative().unwrap();
    assert!(stays_quiet(&mut pair[0]).await);
    drop(active);
    assert_eq!(values(&mut pair[0], 10).await, Vec::from_iter(10..20));
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn shared_consumers_divide_the_messages_and_can_ask_for_one_again() {
    let (client, topic) = (client().await, new_topic());
    let mut one = join(&client, &topic, SubscriptionType::Shared).await;
    let mut other = join(&client, &topic, SubscriptionType::Shared).await;
    send_numbers(&client, &topic, 0..1000).await;
    let mut shares = [Vec::new(), Vec::new()];
    while shares.concat().len() < 1000 {
        let (share, message) = tokio::select! {
            message = one.receive() => (0, message.unwrap()),
            message = other.receive() => (1, message.unwrap()),
        };
        shares[share].push(message.value().unwrap());
        message.ack().unwrap();
    }
    assert!(shares.iter().all(|share| !share.is_empty()));
    assert_eq!(std::collections::BTreeSet::from_iter(shares.concat()), (0..1000).collect());
    other.close().await.unwrap();

    send_numbers(&client, &topic, 0..3).await;
    let messages = take(&mut one, 3).await;
    assert_eq!(messages[0].ack_cumulative().unwrap_err().kind(), ErrorKind::Invalid);
    [0, 2].iter().for_each(|index| messages[*index].ack().unwrap());
    messages[1].negative_ack().unwrap();
    assert_eq!(values(&mut one, 1).await, [1]);
    assert!(stays_quiet(&mut one).await);
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn a_bad_payload_is_an_error_for_its_message_alone() {
    let (client, topic) = (client().await, new_topic());
    let mut consumer = join(&client, &topic, SubscriptionType::Exclusive).await;
    let raw = client.producer(&topic, Schema::bytes()).create().await.unwrap();
    raw.send(vec![1, 2, 3]).await.unwrap();
    raw.null_message().send().await.unwrap();
    client.producer(&topic, Schema::float()).create().await.unwrap().send(1.5).await.unwrap();
    raw.send(vec![0, 0, 0, 7]).await.unwrap();
    let outcome =
        |message: &frazil_pulsar::Message<i32>| message.value().map_or_else(|why| why.to_string(), |n| n.to_string());
    let expected = [
        "expected 4 bytes for this type, found 3",
        "the message's value is null; ask is_null() first",
        "the message is FLOAT, and the consumer reads INT32",
        "7",
    ];
    assert_eq!(Vec::from_iter(take(&mut consumer, 4).await.iter().map(outcome)), expected);
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn a_producer_and_a_consumer_notice_a_new_partition() {
    let (client, topic) = (client().await, new_topic());
    admin("PUT", &format!("persistent/{topic}/partitions"), json!(1)).await;
    let mut consumer = client.consumer(&topic, "s", Schema::int32()).subscribe().await.unwrap();
    let producer = client.producer(&topic, Schema::int32()).create().await.unwrap();
    admin("POST", &format!("persistent/{topic}/partitions"), json!(2)).await;
    loop {
        // Java's hash of this key is odd.
        let sent = producer.message(7).key("a").send().await.unwrap();
        assert_eq!(take(&mut consumer, 1).await[0].id(), sent);
        if sent.partition() == Some(1) {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
}
