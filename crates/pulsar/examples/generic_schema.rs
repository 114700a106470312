//! A schema and a record without a struct: `cargo run -p frazil-pulsar --example generic_schema [URL]`.

use frazil_pulsar::{Client, Error, GenericRecord, Schema, SchemaBuilder, SchemaType};

#[tokio::main]
async fn main() -> Result<(), Error> {
    let client = Client::connect(&std::env::args().nth(1).unwrap_or("pulsar://localhost:6650".into())).await?;
    let info = SchemaBuilder::record("schemaName").field("intField", SchemaType::Int32).build(SchemaType::Avro)?;
    let mut consumer = client.consumer("records", "example", Schema::generic(info.clone())?).subscribe().await?;

    let producer = client.producer("records", Schema::generic(info)?).create().await?;
    producer.send(GenericRecord::builder().set("intField", 32).build()).await?;

    println!("{:?}", consumer.receive().await?.value()?.get("intField"));
    consumer.unsubscribe().await
}
