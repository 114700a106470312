//! clients frazil|pulsar produce|consume bytes|avro URL TOPIC MESSAGES ORDERS: prints the CPU nanoseconds for each
//! message, and a checksum. `Clients.java` does the same with Java's client.

mod order;
mod ours;
mod theirs;

use crate::order::Order;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const BATCH_MESSAGES: u32 = 1000;
const BATCH_BYTES: usize = 128 << 10;
const BATCH_DELAY: std::time::Duration = std::time::Duration::from_millis(10);
const MESSAGES_PER_ACK: usize = 1000;

struct Load {
    url: String,
    topic: String,
    messages: usize,
    is_typed: bool,
    /// These are sent over and over.
    orders: Vec<Order>,
    /// The same in Avro.
    payloads: Vec<Vec<u8>>,
    avro_schema: String,
}

/// Counts CPU time from the middle of the run, by which a JVM has warmed up.
struct Meter {
    middle: usize,
    ticks_then: u64,
    checksum: i64,
}

impl Meter {
    fn count(&mut self, index: usize, amount: i64) {
        if index == self.middle {
            self.ticks_then = cpu_ticks();
        }
        self.checksum += amount;
    }
}

/// User and system time of all threads, in hundredths of a second.
fn cpu_ticks() -> u64 {
    let status = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
    status.split(' ').skip(13).take(2).filter_map(|ticks| ticks.parse::<u64>().ok()).sum()
}

// One thread, which is the cheaper in CPU for both libraries.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome<()> {
    let arguments: [String; 7] = Vec::from_iter(std::env::args().skip(1)).try_into().map_err(|_| "wrong arguments")?;
    let [client, role, format, url, topic, messages, orders] = arguments;
    let orders: Vec<Order> = serde_json::from_slice(&std::fs::read(orders)?)?;
    let schema = frazil_pulsar::Schema::<Order>::avro()?;
    let payloads = orders.iter().map(|order| schema.encode(order)).collect::<Result<_, _>>()?;
    let avro_schema = String::from_utf8(schema.info().ok_or("no schema")?.schema.clone())?;
    let load =
        Load { url, topic, messages: messages.parse()?, is_typed: format == "avro", orders, payloads, avro_schema };

    let mut meter = Meter { middle: load.messages / 2, ticks_then: 0, checksum: 0 };
    match (client.as_str(), role.as_str()) {
        ("frazil", "produce") => ours::produce(&load, &mut meter).await?,
        ("frazil", "consume") => ours::consume(&load, &mut meter).await?,
        ("pulsar", "produce") => theirs::produce(&load, &mut meter).await?,
        ("pulsar", "consume") => theirs::consume(&load, &mut meter).await?,
        _ => return Err("wrong arguments".into()),
    }
    let nanos = (cpu_ticks() - meter.ticks_then) * 10_000_000 / (load.messages - meter.middle) as u64;
    println!("{nanos} {}", meter.checksum);
    Ok(())
}
