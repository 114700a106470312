//! A schema with options and properties: `cargo run -p frazil-pulsar --example schema_definition [URL]`.

use frazil_pulsar::{Client, Described, Error, Schema, SchemaDefinition};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize, Described)]
struct User {
    name: String,
    age: i32,
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let client = Client::connect(&std::env::args().nth(1).unwrap_or("pulsar://localhost:6650".into())).await?;
    let definition = SchemaDefinition::<User>::of_type().always_allow_null(true).property("owner", "accounts");
    let schema = Schema::avro_from(definition)?;
    let mut consumer = client.consumer("defined-users", "example", schema.clone()).subscribe().await?;

    let producer = client.producer("defined-users", schema).create().await?;
    producer.send(User { name: "pulsar-user".into(), age: 1 }).await?;

    println!("{:?}", consumer.receive().await?.value()?);
    consumer.unsubscribe().await
}
