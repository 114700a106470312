//! Java and Python have written to topics that end in their names. What is written here, they read afterwards.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use frazil_pulsar::chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use frazil_pulsar::{Compression, Described, KeyHash, KeyValue, KeyValueEncoding, ProtobufDefinition, Schema};
use frazil_pulsar::{SchemaDefinition, SchemaType, Value};
use serde::{Deserialize, Serialize};

use crate::{admin, client, from_start, setting, take};

fn topic(case: &str, writer: &str) -> String {
    format!("{}-{case}-{writer}", setting("TOPIC_PREFIX"))
}

/// Reads the values that `writer` sent, typed and generically, and sends the same back.
async fn exchange<T: PartialEq + Debug + 'static>(writer: &str, case: &str, schema: Schema<T>, values: &[T]) {
    let (client, theirs) = (client().await, topic(case, writer));
    assert_eq!(
        crate::values(&mut from_start(&client, &theirs, schema.clone()).await, values.len()).await,
        values,
        "{case}"
    );
    let generic = crate::values(&mut from_start(&client, &theirs, Schema::auto_consume()).await, values.len()).await;
    assert!(!generic.iter().any(Value::is_null) || case.contains("separated"), "{case}");
    let producer = client.producer(&topic(case, "library"), schema).create().await.unwrap();
    for value in values {
        producer.message(value).enqueue().await.unwrap();
    }
    producer.close().await.unwrap();
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Described)]
#[pulsar(namespace = "Samples")]
struct Reading {
    name: String,
    level: Level,
    at: Option<DateTime<Utc>>,
    day: Option<NaiveDate>,
    counts: Vec<i32>,
    raw: Vec<u8>,
    ratio: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Described)]
#[serde(rename_all = "UPPERCASE")]
#[pulsar(namespace = "Samples")]
enum Level {
    Low = 10,
    High = 20,
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn every_type_goes_both_ways_with_java() {
    let instant = |text: &str| text.parse::<DateTime<Utc>>().unwrap();
    let moments = [instant("2023-11-14T22:13:20.123Z"), instant("1969-12-31T23:59:59.500Z")];
    let (day, time) =
        (NaiveDate::from_ymd_opt(2024, 2, 29).unwrap(), "13:45:30.123456789".parse::<NaiveTime>().unwrap());
    exchange("java", "boolean", Schema::boolean(), &[true, false]).await;
    exchange("java", "int8", Schema::int8(), &[i8::MIN, 7]).await;
    exchange("java", "int16", Schema::int16(), &[i16::MIN, 7]).await;
    exchange("java", "int32", Schema::int32(), &[i32::MIN, 7]).await;
    exchange("java", "int64", Schema::int64(), &[i64::MIN, 7]).await;
    exchange("java", "float", Schema::float(), &[1.5, f32::NEG_INFINITY]).await;
    exchange("java", "double", Schema::double(), &[0.1, f64::INFINITY]).await;
    exchange("java", "bytes", Schema::bytes(), &[vec![0, 255], vec![]]).await;
    exchange("java", "string", Schema::string(), &["é🧊".to_owned(), String::new()]).await;
    exchange("java", "utf16", Schema::string_in("UTF-16").unwrap(), &["é🧊".to_owned(), String::new()]).await;
    exchange("java", "latin1", Schema::string_in("ISO-8859-1").unwrap(), &["é".to_owned()]).await;
    exchange("java", "date", Schema::date(), &moments).await;
    exchange("java", "time", Schema::time(), &moments).await;
    exchange("java", "timestamp", Schema::timestamp(), &moments).await;
    exchange("java", "instant", Schema::instant(), &[instant("2023-11-14T22:13:20.123456789Z"), moments[1]]).await;
    exchange("java", "local_date", Schema::local_date(), &[day]).await;
    exchange("java", "local_time", Schema::local_time(), &[time]).await;
    exchange("java", "local_date_time", Schema::local_date_time(), &[NaiveDateTime::new(day, time)]).await;

    let reading = Reading {
        name: "é".to_owned(),
        level: Level::High,
        at: Some(moments[1]),
        day: Some(day),
        counts: vec![1, 2],
        raw: vec![0, 255],
        ratio: 0.5,
    };
    let readings = [reading.clone(), Reading { at: None, day: None, ..reading.clone() }];
    let as_java = || SchemaDefinition::<Reading>::of_type().always_allow_null(true);
    exchange("java", "avro", Schema::avro_from(as_java()).unwrap(), &readings).await;
    exchange("java", "json", Schema::json_from(as_java()).unwrap(), &readings).await;

    let file = [("m.proto", r#"import "google/protobuf/type.proto";"#)];
    let definition = ProtobufDefinition::from_files(&file, "google.protobuf.Field").unwrap();
    let options = vec![prost_types::Option { name: "o".to_owned(), value: None }];
    let fields = [prost_types::Field { kind: 9, number: -1, name: "f".to_owned(), options, ..Default::default() }];
    exchange("java", "protobuf", Schema::protobuf(&definition).unwrap(), &fields).await;
    exchange("java", "protobuf_native", Schema::protobuf_native(&definition), &fields).await;

    let pair = |key: Option<i64>, value: Option<&Reading>| KeyValue { key, value: value.cloned() };
    let pairs = [pair(Some(1), Some(&reading)), pair(None, Some(&reading)), pair(Some(2), None), pair(None, None)];
    for (case, encoding) in [("inline", KeyValueEncoding::Inline), ("separated", KeyValueEncoding::Separated)] {
        let schema = Schema::key_value(Schema::int64(), Schema::avro_from(as_java()).unwrap(), encoding).unwrap();
        exchange("java", case, schema, &pairs).await;
    }
    let schema =
        Schema::key_value(Schema::json_from(as_java()).unwrap(), Schema::string(), KeyValueEncoding::Separated);
    exchange("java", "record_key", schema.unwrap(), &[KeyValue::new(reading, "é".to_owned())]).await;
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn pythons_types_go_both_ways() {
    #[derive(Debug, PartialEq, Serialize, Deserialize, Described)]
    struct Sample {
        name: Option<String>,
        level: Option<Level>,
        counts: Option<Vec<i64>>,
    }
    let samples = [Sample { name: Some("é".to_owned()), level: Some(Level::High), counts: Some(vec![1, 2]) }];
    exchange("python", "py_bytes", Schema::bytes(), &[vec![0, 255]]).await;
    exchange("python", "py_string", Schema::string(), &["é🧊".to_owned()]).await;
    exchange("python", "py_avro", Schema::avro().unwrap(), &samples).await;
    exchange("python", "py_json", Schema::json().unwrap(), &samples).await;
    let file = [("m.proto", r#"import "google/protobuf/duration.proto";"#)];
    let schema = Schema::protobuf_native(&ProtobufDefinition::from_files(&file, "Duration").unwrap());
    assert_eq!(schema.info().unwrap().kind, SchemaType::ProtobufNative);
    exchange("python", "py_protobuf", schema, &[prost_types::Duration { seconds: 5, nanos: 7 }]).await;
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn keys_go_to_the_partitions_that_java_sends_them_to() {
    let client = client().await;
    for (case, hash) in [("JavaStringHash", KeyHash::JavaString), ("Murmur3_32Hash", KeyHash::Murmur3)] {
        let ours = topic(case, "library");
        admin("PUT", &format!("persistent/{ours}/partitions"), 7.into()).await;
        let producer = client.producer(&ours, Schema::bytes()).key_hash(hash).create().await.unwrap();
        for theirs in take(&mut from_start(&client, &topic(case, "java"), Schema::bytes()).await, 200).await {
            let (text, bytes) = (theirs.key().unwrap(), theirs.key_bytes().unwrap());
            let message = producer.null_message();
            let message = if text.as_bytes() == bytes { message.key(&text) } else { message.key_bytes(bytes) };
            assert_eq!(message.send().await.unwrap().partition(), theirs.id().partition(), "{text}");
        }
    }
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn compressed_batches_and_lone_messages_carry_their_metadata() {
    use Compression::{Lz4, Snappy, Zlib, Zstd};
    let (client, topic) = (client().await, topic("metadata", "library"));
    let time = DateTime::from_timestamp_millis(1000).unwrap();
    for (compression, batching) in
        [Compression::None, Lz4, Zlib, Zstd, Snappy].into_iter().flat_map(|c| [(c, true), (c, false)])
    {
        let options = client.producer(&topic, Schema::string()).compression(compression).batching(batching);
        let producer = options.batch_delay(Duration::from_secs(60)).create().await.unwrap();
        producer
            .message("ice".repeat(1000))
            .key("k")
            .property("from", "rust")
            .event_time(time)
            .enqueue()
            .await
            .unwrap();
        producer.null_message().key_bytes([0, 255]).enqueue().await.unwrap();
        producer.close().await.unwrap();
    }
    let stats = admin("GET", &format!("persistent/{topic}/stats"), ().into()).await;
    assert!(stats["bytesInCounter"].as_u64().unwrap() < 3 * 3000 + 2000, "{stats}");
    for pair in take(&mut from_start(&client, &topic, Schema::string()).await, 20).await.chunks(2) {
        assert_eq!((pair[0].value().unwrap(), pair[0].key().unwrap()), ("ice".repeat(1000), "k".to_owned()));
        assert_eq!(
            (pair[0].properties(), pair[0].event_time()),
            (BTreeMap::from([("from".into(), "rust".into())]), Some(time))
        );
        assert_eq!((pair[1].is_null(), pair[1].key_bytes(), pair[1].event_time()), (true, Some(vec![0, 255]), None));
    }
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn a_cumulative_ack_stops_before_the_chunks_of_a_message_that_is_yet_to_come() {
    let (client, topic) = (client().await, topic("interleaved", "raw"));
    let options =
        || client.consumer(&topic, "s", Schema::bytes()).initial_position(frazil_pulsar::InitialPosition::Earliest);
    let mut consumer = options().subscribe().await.unwrap();
    take(&mut consumer, 1).await[0].ack_cumulative().unwrap();
    consumer.close().await.unwrap();
    assert_eq!(crate::values(&mut options().subscribe().await.unwrap(), 2).await, [&b"between"[..], b"chunked!"]);
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn javas_chunks_are_joined_and_all_acknowledged() {
    let (client, topic) = (client().await, topic("chunks", "java"));
    let options =
        client.consumer(&topic, "s", Schema::string()).initial_position(frazil_pulsar::InitialPosition::Earliest);
    let mut consumer = options.buffer_bytes(5000).subscribe().await.unwrap();
    // Each is larger than the buffer, so the flow stops until it is taken.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let stats = admin("GET", &format!("persistent/{topic}/stats"), ().into()).await;
    assert!(stats["subscriptions"]["s"]["bytesOutCounter"].as_u64().unwrap() < 50_000, "{stats}");
    take(&mut consumer, 19).await.iter().for_each(|message| message.ack().unwrap());
    let message = take(&mut consumer, 1).await.remove(0);
    assert_eq!(message.value().unwrap(), "0123456789".repeat(1000));
    message.ack().unwrap();
    consumer.close().await.unwrap();
    let stats = admin("GET", &format!("persistent/{topic}/stats?getPreciseBacklog=true"), ().into()).await;
    assert_eq!(stats["subscriptions"]["s"]["msgBacklog"], 0);
}
