use frazil_pulsar::{Described, ErrorKind, GenericRecord, Schema, SchemaType, Value};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{admin, client, from_start, new_topic, values};

#[derive(Debug, PartialEq, Serialize, Deserialize, Described)]
#[serde(rename = "User")]
struct Old {
    name: String,
    #[serde(default)]
    age: i32,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, Described)]
#[serde(rename = "User")]
struct New {
    email: Option<String>,
    name: String,
    #[serde(default)]
    tags: Vec<String>,
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn old_and_new_consumers_read_each_others_messages() {
    let (client, namespace) = (client().await, new_topic().replace("default/", ""));
    admin("PUT", &format!("namespaces/{namespace}"), json!({"schema_compatibility_strategy": "FULL"})).await;
    let formats = [("avro", Schema::<Old>::avro(), Schema::<New>::avro()), ("json", Schema::json(), Schema::json())];
    for (name, old, new) in formats {
        let (topic, old, new) = (format!("{namespace}/{name}"), old.unwrap(), new.unwrap());
        let new_user = New { email: Some("b@example.com".into()), name: "b".into(), tags: vec!["t".into()] };
        client
            .producer(&topic, old.clone())
            .create()
            .await
            .unwrap()
            .send(Old { name: "a".into(), age: 1 })
            .await
            .unwrap();
        client.producer(&topic, new.clone()).create().await.unwrap().send(&new_user).await.unwrap();

        let as_old = [Old { name: "a".into(), age: 1 }, Old { name: "b".into(), age: 0 }];
        assert_eq!(values(&mut from_start(&client, &topic, old).await, 2).await, as_old);
        let as_new = [New { email: None, name: "a".into(), tags: vec![] }, new_user];
        assert_eq!(values(&mut from_start(&client, &topic, new).await, 2).await, as_new);
        let as_written = values(&mut from_start(&client, &topic, Schema::auto_consume()).await, 2).await;
        assert_eq!(as_written[0], GenericRecord::builder().set("name", "a").set("age", 1).build().into());
        assert_eq!(as_written[1].get("tags"), Some(&Value::List(vec!["t".into()])));

        let refused = client.producer(&topic, Schema::int32()).create().await.unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::IncompatibleSchema);
    }
}

#[tokio::test]
#[ignore = "needs a broker"]
async fn auto_produce_checks_bytes_and_native_avro_does_not() {
    let (client, topic) = (client().await, new_topic());
    let typed = Schema::<Old>::avro().unwrap();
    let native = Schema::native_avro(str::from_utf8(&typed.info().unwrap().schema).unwrap()).unwrap();
    client.producer(&topic, native).create().await.unwrap().send(vec![0xff]).await.unwrap();
    assert_eq!(client.schema(&topic, None).await.unwrap().unwrap().kind, SchemaType::Avro);
    let auto = client.producer(&topic, Schema::auto_produce()).create().await.unwrap();
    assert_eq!(
        auto.send(b"\x02a\x02\0".to_vec()).await.unwrap_err().to_string(),
        "1 bytes are left after the last field"
    );
    auto.send(b"\x02a\x02".to_vec()).await.unwrap();
    let messages = crate::take(&mut from_start(&client, &topic, typed).await, 2).await;
    assert_eq!((messages[0].bytes(), messages[0].value().unwrap_err().field()), (Some(&[0xff][..]), Some("name")));
    assert_eq!(
        (messages[1].value().unwrap(), messages[1].schema_version()),
        (Old { name: "a".into(), age: 1 }, Some(0))
    );

    let topic = new_topic();
    client.producer(&topic, Schema::<Old>::json().unwrap()).create().await.unwrap();
    let auto = client.producer(&topic, Schema::auto_produce()).create().await.unwrap();
    auto.send(br#"{"name":"a"}"#.to_vec()).await.unwrap();
    let refused = auto.send(br#"{"name":"a","age":"1"}"#.to_vec()).await.unwrap_err();
    assert_eq!(refused.to_string(), "age: expected an integer, found a string");
}
