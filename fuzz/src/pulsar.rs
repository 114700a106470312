//! Pulsar's frames, and the entries in them: batches, compression, chunks and the ids of outside schemas.

use bytes::Bytes;
use frazil_confluent::{SchemaId, split_pulsar_id};
use frazil_pulsar::Compression;
use frazil_pulsar::raw::{ChunkJoiner, ChunkState, Compressor, Entry, EntryId, Unpacked, Unpacker, entries_of_frames};
use prost::encoding::{bytes as length_delimited, uint64};

use crate::Target;

const MAX_MESSAGE_BYTES: usize = 1 << 16;

pub const FRAMES: Target = Target {
    run: |input| unpack_all(entries_of_frames(input, MAX_MESSAGE_BYTES)),
    seeds: || {
        let delivery = fields(&[(1, 1)], &[(2, &fields(&[(1, 5), (2, 7)], &[]))]);
        let frame = |kind: u32, command: &[u8], entry: &[u8]| {
            sized(&[&sized(&fields(&[(1, kind.into())], &[(kind, command)])), entry].concat())
        };
        let broker_metadata = [&[0x0e, 0x02], &sized(&fields(&[(2, 9)], &[]))[..]].concat();
        let message = frame(9, &delivery, &[broker_metadata, entry(&[], b"value")].concat());
        (2..=37).filter(|kind| *kind != 9).map(|kind| [message.clone(), frame(kind, &[], &[])].concat()).collect()
    },
    sources: &[],
};

/// Entries, each behind its length in two bytes.
pub const BATCHES: Target = Target {
    run: |mut input| {
        let mut entries = Vec::new();
        while let Some((length, rest)) = input.split_first_chunk() {
            let (bytes, rest) = rest.split_at(rest.len().min(u16::from_be_bytes(*length).into()));
            entries
                .push(Entry::parse(EntryId { ledger: 1, entry: entries.len() as i64 }, Bytes::copy_from_slice(bytes)));
            input = rest;
        }
        unpack_all(entries)
    },
    seeds: || {
        let property = fields(&[], &[(1, b"name"), (2, b"value")]);
        let header = fields(&[(3, 20), (5, 1), (6, 1)], &[(1, &property), (2, b"a2V5")]);
        let batch = [sized(&header), vec![b'v'; 20]].concat().repeat(3);
        let mut logs = vec![vec![entry(&[(11, 3)], &batch)]];
        for compression in [Compression::Lz4, Compression::Zlib, Compression::Zstd, Compression::Snappy] {
            let (codec, packed) = Compressor::default().compress(compression, &batch).unwrap();
            logs.push(vec![entry(&[(8, codec as u64), (9, batch.len() as u64), (11, 3)], &packed)]);
        }
        logs.push([0, 0, 1, 2].map(|index| entry(&[(27, 3), (28, 6), (29, index)], b"ab")).into());
        let with_length = |entry: &Vec<u8>| [&(entry.len() as u16).to_be_bytes()[..], entry].concat();
        logs.iter().map(|log| log.iter().flat_map(with_length).collect()).collect()
    },
    sources: &[],
};

fn fields(numbers: &[(u32, u64)], parts: &[(u32, &[u8])]) -> Vec<u8> {
    let mut out = Vec::new();
    numbers.iter().for_each(|(tag, number)| uint64::encode(*tag, number, &mut out));
    parts.iter().for_each(|(tag, part)| length_delimited::encode(*tag, &part.to_vec(), &mut out));
    out
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// Without a checksum, which no mutation would get past.
fn entry(numbers: &[(u32, u64)], payload: &[u8]) -> Vec<u8> {
    let parts: [(u32, &[u8]); 3] = [(1, b"producer"), (26, b"uuid"), (32, &[0xff, 0, 0, 0, 0, 1])];
    [&sized(&fields(numbers, &parts)), payload].concat()
}

/// The engine's way through an entry and the library's give the same messages.
fn unpack_all(entries: Vec<Entry>) -> bool {
    let (mut joiner, mut whole) = (ChunkJoiner::resume(ChunkState::default(), MAX_MESSAGE_BYTES), Vec::new());
    entries.into_iter().for_each(|entry| joiner.push(entry, &mut whole));
    let (mut unpacker, mut is_sound) = (Unpacker::default(), !whole.is_empty());
    for entry in whole {
        for is_pair in [false, true] {
            let frames = split_pulsar_id(entry.schema_id().unwrap_or_default(), is_pair);
            frames.into_iter().flatten().for_each(|frame| _ = SchemaId::split(frame));
        }
        let seen = |message: frazil_pulsar::raw::Message| {
            let extras = (message.key(), message.properties(), message.event_time_millis());
            (message.damage, message.batch_index, message.value.map(<[u8]>::to_vec), extras)
        };
        let walked: Vec<_> = unpacker.unpack(&entry, MAX_MESSAGE_BYTES).map(seen).collect();
        let held = Unpacked::new(entry, &mut unpacker, MAX_MESSAGE_BYTES);
        assert_eq!((0..held.batch_indexes().len()).map(|index| seen(held.message(index))).collect::<Vec<_>>(), walked);
        is_sound &= walked.iter().all(|(damage, ..)| damage.is_none());
    }
    is_sound
}
