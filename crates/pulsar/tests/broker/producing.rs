use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use frazil_pulsar::{ErrorKind, KeyValueEncoding, Schema};
use serde_json::{Value, json};

use crate::{admin, client, from_start, new_topic, stays_quiet, take, values};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a broker"]
async fn tasks_share_a_producer_and_receipts_name_their_messages() {
    let (client, topic) = (client().await, new_topic());
    admin("PUT", &format!("persistent/{topic}/partitions"), json!(3)).await;
    let options = client.producer(&topic, Schema::int32()).batch_messages(7).buffer_bytes(500);
    let producer = Arc::new(options.create().await.unwrap());
    let senders = (0..4).map(|task| {
        let producer = producer.clone();
        tokio::spawn(async move {
            let mut receipts = Vec::new();
            for number in task * 100..task * 100 + 100 {
                receipts.push((producer.message(number).enqueue().await.unwrap(), number));
            }
            receipts
        })
    });
    let mut sent = BTreeSet::new();
    for (receipt, number) in futures::future::try_join_all(senders).await.unwrap().into_iter().flatten() {
        sent.insert((receipt.await.unwrap(), number));
    }
    let received = take(&mut from_start(&client, &topic, Schema::int32()).await, 400).await;
    assert_eq!(received.iter().map(|message| (message.id(), message.value().unwrap())).collect::<BTreeSet<_>>(), sent);
    assert_eq!(sent.iter().map(|(id, _)| id.partition()).collect::<BTreeSet<_>>().len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a broker"]
async fn messages_are_resent_in_order_while_the_topic_moves_and_deduplicated() {
    let (client, namespace) = (client().await, new_topic().replace("default/", ""));
    admin("PUT", &format!("namespaces/{namespace}"), json!({"deduplicationEnabled": true})).await;
    let topic = format!("{namespace}/moving");
    let mut consumer = from_start(&client, &topic, Schema::int32()).await;
    let producer = client.producer(&topic, Schema::int32()).batch_messages(3).create().await.unwrap();
    let route = format!("persistent/{topic}/unload");
    let unloading = tokio::spawn(async move {
        for _ in 0..4 {
            tokio::time::sleep(Duration::from_millis(300)).await;
            admin("PUT", &route, Value::Null).await;
        }
    });
    let mut count = 0;
    while !unloading.is_finished() {
        producer.message(count).enqueue().await.unwrap();
        count += 1;
        if count % 10 == 0 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
    unloading.await.unwrap();
    producer.close().await.unwrap();

    let mut fresh = from_start(&client, &topic, Schema::int32()).await;
    assert_eq!(values(&mut fresh, count as usize).await, Vec::from_iter(0..count));
    assert!(stays_quiet(&mut fresh).await);
    // The consumer that lived through it is sent again what it had not acknowledged, and misses nothing.
    let mut seen = BTreeSet::new();
    while seen.len() < count as usize {
        seen.extend(values(&mut consumer, 1).await);
    }
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn what_cannot_be_sent_is_an_error_of_its_kind() {
    let (client, topic) = (client().await, new_topic());
    let named = || client.producer(&topic, Schema::string()).name("only");
    let producer = named().create().await.unwrap();
    assert_eq!(named().create().await.unwrap_err().kind(), ErrorKind::Busy);
    assert_eq!(producer.send("x".repeat(6 << 20)).await.unwrap_err().kind(), ErrorKind::Value);
    producer.send("x".repeat(client.max_message_bytes())).await.unwrap();

    let in_latin = client.producer(&topic, Schema::string_in("ISO-8859-1").unwrap()).create().await.unwrap_err();
    assert!(in_latin.to_string().ends_with("its schema says UTF-8, and the producer's ISO-8859-1"), "{in_latin}");
    let (pairs, pair) =
        (new_topic(), |encoding| Schema::key_value(Schema::string(), Schema::int32(), encoding).unwrap());
    client.producer(&pairs, pair(KeyValueEncoding::Inline)).create().await.unwrap();
    let separated = client.producer(&pairs, pair(KeyValueEncoding::Separated)).create().await;
    assert_eq!(separated.unwrap_err().kind(), ErrorKind::IncompatibleSchema);

    admin("POST", &format!("persistent/{topic}/terminate"), Value::Null).await;
    assert_eq!(producer.send("late".to_owned()).await.unwrap_err().kind(), ErrorKind::Denied);
    assert_eq!(producer.close().await.unwrap_err().kind(), ErrorKind::Denied);
    assert_eq!(client.producer("a/b", Schema::bytes()).create().await.unwrap_err().kind(), ErrorKind::Invalid);
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn a_message_that_is_not_confirmed_in_time_fails_and_later_ones_go_on() {
    let (client, topic) = (client().await, new_topic());
    let options = client.producer(&topic, Schema::int32()).send_timeout(Some(Duration::from_secs(2)));
    let producer = options.create().await.unwrap();
    let limit = |messages: i32| json!({"publishThrottlingRateInMsg": messages, "publishThrottlingRateInByte": -1});
    admin("POST", &format!("persistent/{topic}/publishRate"), limit(1)).await;
    let failure = loop {
        for number in 0..10 {
            producer.message(number).enqueue().await.unwrap();
        }
        if let Err(failure) = producer.flush().await {
            break failure;
        }
    };
    assert_eq!(failure.kind(), ErrorKind::Timeout);
    admin("DELETE", &format!("persistent/{topic}/publishRate"), Value::Null).await;
    while producer.send(10).await.is_err() {}
}
