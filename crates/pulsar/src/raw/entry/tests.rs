use std::io::Write;

use bytes::BufMut;

use super::chunks::PATIENCE_ENTRIES;
use super::*;
use crate::raw::wire::metadata::BatchedSize;

const LIMIT: usize = 1 << 20;

fn frame(metadata: &EntryMetadata, payload: &[u8]) -> Vec<u8> {
    let mut checked = (metadata.encoded_len() as u32).to_be_bytes().to_vec();
    metadata.encode(&mut checked).unwrap();
    checked.extend_from_slice(payload);
    [CHECKSUM_MAGIC, &crc32c::crc32c(&checked).to_be_bytes(), &checked].concat()
}

fn entry(number: i64, metadata: EntryMetadata, payload: &[u8]) -> Entry {
    Entry::parse(EntryId { ledger: 7, entry: number }, frame(&metadata, payload).into())
}

fn describe(message: Message) -> String {
    match (message.damage, message.value) {
        (Some(damage), _) => damage.to_string(),
        (None, Some(value)) => String::from_utf8_lossy(value).into_owned(),
        (None, None) => "null".to_owned(),
    }
}

fn unpacked(entry: &Entry) -> Vec<String> {
    Unpacker::default().unpack(entry, LIMIT).map(describe).collect()
}

fn batch(messages: &[(&str, BatchedSize)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (value, header) in messages {
        let header = BatchedSize { payload_size: value.len() as i32, ..*header }.encode_to_vec();
        bytes.put_u32(header.len() as u32);
        bytes.extend([&header[..], value.as_bytes()].concat());
    }
    bytes
}

#[test]
fn a_batch_tells_null_from_empty_and_loses_no_bytes_when_its_count_lies() {
    let plain = BatchedSize::default;
    let null = BatchedSize { null_value: true, ..plain() };
    let bytes =
        batch(&[("a", plain()), ("", null), ("", BatchedSize { compacted_out: true, ..plain() }), ("", plain())]);
    let with_count =
        |count| unpacked(&entry(0, EntryMetadata { batch_size: Some(count), ..Default::default() }, &bytes));
    assert_eq!(with_count(4), ["a", "null", ""]);
    assert_eq!(with_count(i32::MAX)[3..], ["the batch's 2147483647 messages are cut short at message 4"]);
    assert_eq!(with_count(1), ["a", "the batch's 1 messages are followed by more bytes at message 1"]);
}

#[test]
fn entries_that_are_opened_together_give_the_messages_that_each_gives_alone() {
    let (mut random, mut unpacker) = (fastrand::Rng::with_seed(1), Unpacker::default());
    let entries = (0..200).map(|number| {
        let text = format!("{number} ").repeat(if random.u8(..30) == 0 { 30_000 } else { random.usize(..900) });
        let bytes = batch(&[(&text, BatchedSize::default()), ("last", BatchedSize::default())]);
        let (compression, lie) = (random.i32(0..2), u32::from(random.u8(..10) == 0));
        let uncompressed_size = bytes.len() as u32 + lie;
        let metadata = EntryMetadata { batch_size: Some(2), compression, uncompressed_size, ..Default::default() };
        entry(number, metadata, &if compression == 1 { lz4_flex::block::compress(&bytes) } else { bytes })
    });
    let entries: Vec<_> = entries.collect();
    let (mut left, mut together, mut turns) = (&entries[..], Vec::new(), 0);
    while !left.is_empty() {
        together.extend(unpacker.unpack_some(&mut left, LIMIT).map(describe));
        turns += 1;
    }
    assert!(together == entries.iter().flat_map(unpacked).collect::<Vec<_>>());
    assert!((5..40).contains(&turns), "{turns}");
}

#[test]
fn a_marker_that_cannot_be_decompressed_is_nothing_to_an_application_either() {
    let metadata = EntryMetadata { marker: Some(21), compression: 1, uncompressed_size: 9, ..Default::default() };
    let marker = entry(0, metadata, b"x");
    assert!(unpacked(&marker).is_empty());
    assert_eq!(Unpacked::new(marker, &mut Unpacker::default(), LIMIT).batch_indexes().len(), 0);
}

#[test]
fn a_flipped_bit_is_damage_and_a_marker_is_nothing() {
    let mut bytes = frame(&EntryMetadata::default(), b"abc");
    *bytes.last_mut().unwrap() ^= 1;
    assert!(Entry::parse(EntryId::EARLIEST, bytes.into()).has_bad_checksum());
    assert!(unpacked(&entry(0, EntryMetadata { marker: Some(21), ..Default::default() }, b"x")).is_empty());
}

#[test]
fn every_codec_holds_the_payload_to_its_declared_size() {
    let text = "frazil ".repeat(100);
    let mut unfinished_zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    unfinished_zlib.write_all(text.as_bytes()).and_then(|()| unfinished_zlib.flush()).unwrap();
    let payloads = [
        lz4_flex::block::compress(text.as_bytes()),
        unfinished_zlib.get_ref().clone(),
        zstd::bulk::compress(text.as_bytes(), 1).unwrap(),
        snap::raw::Encoder::new().compress_vec(text.as_bytes()).unwrap(),
    ];
    for (compression, payload) in (1..).zip(payloads) {
        let declaring = |uncompressed_size| {
            unpacked(&entry(0, EntryMetadata { compression, uncompressed_size, ..Default::default() }, &payload))
                .remove(0)
        };
        assert_eq!(declaring(700), text);
        assert!(declaring(699).contains("cannot be decompressed"), "codec {compression}");
        assert!(declaring(701).contains("not the 701"), "codec {compression}");
        assert!(declaring(u32::MAX).contains("more than the limit of 1048576"));
    }
}

#[test]
fn no_bytes_make_an_entry_panic() {
    let mut random = fastrand::Rng::with_seed(3);
    let payload = batch(&[("abc", BatchedSize::default()), ("de", BatchedSize::default())]);
    for _ in 0..20_000 {
        let metadata = EntryMetadata {
            batch_size: Some(2),
            compression: random.i32(0..5),
            uncompressed_size: 17,
            ..Default::default()
        };
        let mut bytes = frame(&metadata, &payload).split_off(6);
        let place = random.usize(..bytes.len());
        bytes[place] = random.u8(..);
        bytes.truncate(random.usize(place..=bytes.len()));
        assert!(unpacked(&Entry::parse(EntryId::EARLIEST, bytes.into())).len() <= 4);
    }
}

/// `a1` is chunk 1 of the three-chunk message from producer `a`. `-` is a plain message.
fn log(script: &str) -> Vec<Entry> {
    let entry_for = |(number, word): (i64, &str)| {
        let Ok(chunk_index) = word[1..].parse() else { return entry(number, EntryMetadata::default(), b"-") };
        let name = Bytes::copy_from_slice(&word.as_bytes()[..1]);
        let metadata = EntryMetadata { chunk_count: 3, chunked_size: 6, chunk_index, ..Default::default() };
        entry(number, EntryMetadata { producer_name: name.clone(), chunk_uuid: name, ..metadata }, word.as_bytes())
    };
    (0..).zip(script.split_whitespace()).map(entry_for).collect()
}

/// Reads the log, stopping after `stop` entries and going on from the state alone.
fn joined(script: &str, stop: usize) -> Vec<String> {
    let mut done = Vec::new();
    let mut joiner = ChunkJoiner::resume(ChunkState::default(), LIMIT);
    log(script).into_iter().take(stop).for_each(|entry| joiner.push(entry, &mut done));
    let state = joiner.state();
    let resume = state.unfinished.first().map_or(stop, |id| id.entry as usize);
    let mut joiner = ChunkJoiner::resume(state, LIMIT);
    for (number, entry) in log(script).into_iter().enumerate().skip(resume) {
        if number < stop { joiner.replay(&entry) } else { joiner.push(entry, &mut done) }
    }
    done.iter().flat_map(|entry| unpacked(entry).into_iter().map(|text| format!("{}={text}", entry.id.entry))).collect()
}

#[test]
fn chunks_join_the_same_wherever_a_reader_restarts() {
    let unfinished = "only 2 of the message's 3 chunks are in the log";
    let cases = [
        ("a0 b0 - a1 b1 b2 a2", vec!["2=-".to_owned(), "5=b0b1b2".to_owned(), "6=a0a1a2".to_owned()]),
        ("a0 a1 a0 a1 a1 a2 a2", vec!["5=a0a1a2".to_owned()]),
        ("a1 b0 a2 b2 b2", vec![format!("2={unfinished}"), format!("3={unfinished}")]),
    ];
    for (script, expected) in cases {
        for stop in 0..=script.split(' ').count() {
            assert_eq!(joined(script, stop), expected, "{script}, restarted after {stop}");
        }
    }
}

#[test]
fn a_message_that_never_finishes_is_one_dead_letter_even_if_its_chunks_come_later() {
    let script = format!("a0 {} a1 a2", "- ".repeat(PATIENCE_ENTRIES as usize));
    for stop in [50, PATIENCE_ENTRIES as usize + 1] {
        let damaged: Vec<_> = joined(&script, stop).into_iter().filter(|text| !text.ends_with('-')).collect();
        assert_eq!(damaged, ["0=only 1 of the message's 3 chunks are in the log"]);
    }
}
