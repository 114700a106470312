//! The binary protocol: the commands that this client uses, and the frames around them.

pub(crate) mod authenticating;
pub(crate) mod commands;
pub(crate) mod metadata;
pub(crate) mod producing;

use std::io;

use bytes::{BufMut, Bytes};
use futures::FutureExt;
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};

use self::commands::{Command, Envelope};
use super::Entry;

pub(crate) const CHECKSUM_MAGIC: &[u8] = &[0x0e, 0x01];

/// A frame in two parts, so that an entry can be sent again behind another command without being copied.
#[derive(Debug)]
pub(crate) struct OutgoingFrame {
    pub head: Vec<u8>,
    pub entry: Bytes,
}

impl OutgoingFrame {
    pub fn with_entry(command: Command, entry: Bytes) -> Self {
        let envelope = Envelope { kind: command.kind(), command: Some(command) };
        let size = envelope.encoded_len();
        let mut head = Vec::with_capacity(8 + size);
        head.put_u32((4 + size + entry.len()) as u32);
        head.put_u32(size as u32);
        envelope.encode_raw(&mut head);
        Self { head, entry }
    }
}

pub(crate) fn encode_frame(command: Command) -> OutgoingFrame {
    OutgoingFrame::with_entry(command, Bytes::new())
}

pub(crate) fn encode_entry(metadata: &impl Message, payload: &[u8]) -> Bytes {
    const CHECKED_FROM: usize = CHECKSUM_MAGIC.len() + 4;
    let metadata_size = metadata.encoded_len();
    let mut entry = Vec::with_capacity(CHECKED_FROM + 4 + metadata_size + payload.len());
    entry.put_slice(CHECKSUM_MAGIC);
    entry.put_u32(0);
    entry.put_u32(metadata_size as u32);
    metadata.encode_raw(&mut entry);
    entry.put_slice(payload);
    let checksum = crc32c::crc32c(&entry[CHECKED_FROM..]);
    entry[CHECKSUM_MAGIC.len()..CHECKED_FROM].copy_from_slice(&checksum.to_be_bytes());
    entry.into()
}

pub(crate) struct Frame {
    /// None for a command that this client does not know.
    pub command: Option<Command>,
    /// What follows the command: for a message, the entry.
    pub rest: Bytes,
}

pub(crate) async fn read_frame(input: &mut (impl AsyncRead + Unpin), max_size: usize) -> io::Result<Frame> {
    let not_pulsar = || io::Error::new(io::ErrorKind::InvalidData, "the answer is not in Pulsar's binary protocol");
    let size = input.read_u32().await? as usize;
    if size > max_size {
        return Err(not_pulsar());
    }
    // Each frame has an allocation of its own, so that holding an entry holds no more memory than it is charged for.
    let mut frame = Vec::with_capacity(size);
    while frame.len() < size {
        let wanted = size - frame.len();
        if input.read_buf(&mut (&mut frame).limit(wanted)).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut rest = Bytes::from(frame);
    let command = split_sized(&mut rest).ok_or_else(not_pulsar)?;
    Ok(Frame { command: Envelope::decode(command).map_err(|_| not_pulsar())?.command, rest })
}

/// For the fuzzer: the entries that a stream of frames delivers, up to the first frame that cannot be read.
pub fn entries_of_frames(mut stream: &[u8], max_size: usize) -> Vec<Entry> {
    let frames = std::iter::from_fn(|| read_frame(&mut stream, max_size).now_or_never()?.ok());
    let entries = frames.filter_map(|frame| match frame.command? {
        Command::Delivery(delivery) => Some(Entry::parse(delivery.id.into(), frame.rest)),
        _ => None,
    });
    entries.collect()
}

/// Takes a big-endian size and that many bytes off the front.
pub(crate) fn split_sized(bytes: &mut Bytes) -> Option<Bytes> {
    let size = u32::from_be_bytes(*bytes.first_chunk()?) as usize;
    (size <= bytes.len() - 4).then(|| bytes.split_to(4 + size).slice(4..))
}
