//! Schemas that are kept in a registry.

use frazil_pulsar::{Described, ErrorKind, KeyValue, KeyValueEncoding, ProtobufDefinition, SchemaRegistry, SchemaType};
use serde::{Deserialize, Serialize};

use super::*;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Described)]
#[serde(rename = "User")]
struct Before {
    name: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Described)]
struct User {
    name: String,
    age: Option<i32>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Visit {
    #[prost(message, optional, tag = "1")]
    page: Option<Page>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Page {
    #[prost(string, tag = "1")]
    path: String,
}

async fn with_registry() -> Client {
    client().await.with_schema_registry(SchemaRegistry::new(&setting("SCHEMA_REGISTRY_URL")).unwrap()).unwrap()
}

fn external<T: Described + Serialize + serde::de::DeserializeOwned + 'static>() -> Schema<T> {
    Schema::avro().unwrap().external().unwrap()
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn records_are_registered_and_resolved() {
    let (client, topic) = (with_registry().await, new_topic());
    let mut typed = from_start(&client, &topic, external::<User>()).await;
    let [ana, bo] = [("ana", None), ("bo", Some(3))].map(|(name, age)| User { name: name.into(), age });
    let producer = client.producer(&topic, external::<Before>()).create().await.unwrap();
    producer.send(Before { name: "ana".into() }).await.unwrap();
    client.producer(&topic, external::<User>()).create().await.unwrap().send(&bo).await.unwrap();
    assert_eq!(client.schema(&topic, None).await.unwrap().unwrap().kind, SchemaType::External);

    let generic = values(&mut from_start(&client, &topic, Schema::auto_consume()).await, 2).await;
    assert_eq!((generic[0].get("age"), generic[1].get("age").and_then(|age| age.as_i64())), (None, Some(3)));
    client.producer(&topic, Schema::auto_consume()).create().await.unwrap().send(&generic[1]).await.unwrap();
    assert_eq!(values(&mut typed, 3).await, [ana, bo.clone(), bo]);

    let without = super::client().await;
    assert_eq!(without.producer(&topic, external::<User>()).create().await.unwrap_err().kind(), ErrorKind::Invalid);
    let unread = take(&mut from_start(&without, &topic, Schema::auto_consume()).await, 1).await;
    assert!(unread[0].value().unwrap_err().to_string().contains("schema registry"));
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn the_registry_refuses_what_its_subject_cannot_take() {
    let (client, topic) = (with_registry().await, new_topic());
    client.producer(&topic, external::<User>()).create().await.unwrap();
    let other = Schema::native_avro(r#""long""#).unwrap().external().unwrap();
    assert_eq!(client.producer(&topic, other).create().await.unwrap_err().kind(), ErrorKind::IncompatibleSchema);
    assert_eq!(Schema::<User>::json().unwrap().external().unwrap_err().kind(), ErrorKind::Schema);
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn a_pair_with_protobuf_and_its_import() {
    let files = [
        ("visit.proto", r#"syntax = "proto3"; import "page.proto"; message Other {} message Visit { Page page = 1; }"#),
        ("page.proto", r#"syntax = "proto3"; message Page { string path = 1; }"#),
    ];
    let visits = Schema::<Visit>::protobuf_native(&ProtobufDefinition::from_files(&files, "Visit").unwrap());
    let schema = Schema::key_value(external::<Before>(), visits.external().unwrap(), KeyValueEncoding::Inline).unwrap();
    let (client, topic) = (with_registry().await, new_topic());
    let pair = KeyValue::new(Before { name: "ana".into() }, Visit { page: Some(Page { path: "/".into() }) });
    client.producer(&topic, schema.clone()).create().await.unwrap().send(&pair).await.unwrap();
    assert_eq!(values(&mut from_start(&client, &topic, schema).await, 1).await, [pair]);
    let generic = values(&mut from_start(&client, &topic, Schema::auto_consume()).await, 1).await;
    let path = ["value", "page", "path"].into_iter().try_fold(&generic[0], |value, name| value.get(name));
    assert_eq!(path.and_then(|path| path.as_str()), Some("/"));
}
