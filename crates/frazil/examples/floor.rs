//! For the benchmark: the work that no decoder or Parquet writer can avoid.
//!
//! `floor URL FOLDER` receives, checks and decompresses every message of a topic. It then compresses the pages of the
//! Parquet files in a folder again, at zstd's level 1. It prints the CPU seconds of each.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::{self, File};
use std::hint::black_box;
use std::iter::repeat;
use std::time::Duration;

use frazil_kafka::{Appetite, Event, Fetcher, Settings};
use frazil_pulsar::Security;
use frazil_pulsar::raw::{Client, EntryId, ReceiveBudget, Subscription, TopicName, Unpacker, unique_name};
use parquet::file::reader::{FileReader, SerializedFileReader};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// What a job on two cores lets be on its way.
const WINDOW_BYTES: usize = 16 << 20;

fn main() -> Outcome {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [url, folder] = &arguments[..] else { return Err("usage: floor URL FOLDER".into()) };
    if frazil_kafka::is_url(url) {
        receive_from_kafka(url)?;
    } else {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(receive_from_pulsar(url))?;
    }
    println!("{}", serde_json::json!({"receive_cpu_s": cpu_seconds()?, "compress_cpu_s": compress_pages(folder)?}));
    Ok(())
}

/// User and system time of all threads, which Linux counts in hundredths of a second.
fn cpu_seconds() -> Outcome<f64> {
    let status = fs::read_to_string("/proc/self/stat")?;
    let after_name = status.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(after_name.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}

async fn receive_from_pulsar(url: &str) -> Outcome {
    let (service, topic) = frazil_pulsar::raw::parse_topic_url(url)?;
    let client = Client::new(service, Security::default(), ReceiveBudget::new(usize::MAX));
    let partitions: Vec<_> = match client.partition_count(&topic).await? {
        0 => vec![topic],
        count => (0..count).map(|index| topic.with_partition(Some(index))).collect(),
    };
    let readers =
        partitions.iter().map(|partition| read_partition(&client, partition, WINDOW_BYTES / partitions.len()));
    futures::future::try_join_all(readers).await.map(drop)
}

async fn read_partition(client: &Client, partition: &TopicName, window: usize) -> Outcome {
    let name = unique_name();
    let mut reader =
        client.subscribe(partition, Subscription::Reader { name: &name, start: EntryId::EARLIEST }).await?;
    let Some(last) = reader.standing().await?.last else { return Ok(()) };
    reader.set_window(window);
    let mut unpacker = Unpacker::default();
    loop {
        let entry = reader.next().await?;
        if let Some(damage) = unpacker.unpack(&entry, usize::MAX).find_map(|message| black_box(message).damage) {
            return Err(damage.into());
        }
        if entry.id >= last {
            return Ok(());
        }
    }
}

fn receive_from_kafka(url: &str) -> Outcome {
    let (servers, topic) = frazil_kafka::parse_topic_url(url)?;
    let settings = Settings::new(servers);
    let mut fetcher = Fetcher::new(&settings, Appetite::new(WINDOW_BYTES), WINDOW_BYTES)?;
    let found = fetcher.client().topics(std::slice::from_ref(&topic))?.pop().flatten();
    // By partition, the next offset of those that have not ended.
    let mut open = BTreeMap::from_iter((0..found.ok_or("there is no such topic")?.partitions as usize).zip(repeat(0)));
    loop {
        open.iter().try_for_each(|(index, next)| fetcher.start(&(topic.clone(), *index as i32), *next, *index))?;
        let appetite = loop {
            let mut failure = None;
            fetcher.poll(Duration::from_millis(50), |index, event| match event {
                Event::Message(message) => drop(open.entry(index).and_modify(|next| *next = message.offset() + 1)),
                Event::End(_) => drop(open.remove(&index)),
                Event::Failed(error) => failure = Some(error),
            });
            match (failure, fetcher.better_appetite()) {
                (Some(error), _) => return Err(error.into()),
                _ if open.is_empty() => return Ok(()),
                (_, Some(appetite)) => break appetite,
                _ => {}
            }
        };
        fetcher = Fetcher::new(&settings, appetite, WINDOW_BYTES)?;
    }
}

fn compress_pages(folder: &str) -> Outcome<f64> {
    let (mut compressor, mut output, mut seconds) = (zstd::bulk::Compressor::new(1)?, Vec::new(), 0.0);
    for entry in fs::read_dir(folder)? {
        let file = SerializedFileReader::new(File::open(entry?.path())?)?;
        for index in 0..file.num_row_groups() {
            let (group, mut pages) = (file.get_row_group(index)?, Vec::new());
            for column in 0..group.num_columns() {
                pages.extend(group.get_column_page_reader(column)?.collect::<Result<Vec<_>, _>>()?);
            }
            let before = cpu_seconds()?;
            for page in &pages {
                output.clear();
                output.reserve(zstd::zstd_safe::compress_bound(page.buffer().len()));
                compressor.compress_to_buffer(page.buffer(), &mut output)?;
            }
            seconds += cpu_seconds()? - before;
        }
    }
    Ok(seconds)
}
