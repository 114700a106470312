//! A schema from a struct: `cargo run -p frazil-pulsar --example static_schema [URL]`.

use frazil_pulsar::{Client, Described, Error, Schema};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize, Described)]
struct User {
    name: String,
    age: i32,
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let client = Client::connect(&std::env::args().nth(1).unwrap_or("pulsar://localhost:6650".into())).await?;
    let mut consumer = client.consumer("users", "example", Schema::<User>::avro()?).subscribe().await?;

    let producer = client.producer("users", Schema::<User>::avro()?).create().await?;
    producer.send(User { name: "pulsar-user".into(), age: 1 }).await?;

    println!("{:?}", consumer.receive().await?.value()?);
    consumer.unsubscribe().await
}
