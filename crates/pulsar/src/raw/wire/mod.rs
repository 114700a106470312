//! The binary protocol: the commands that this client uses, and the frames around them.

pub(crate) mod commands;
pub(crate) mod metadata;
pub(crate) mod producing;

use std::io;

use bytes::{BufMut, Bytes};
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};

use self::commands::{Command, Envelope};

pub(crate) const CHECKSUM_MAGIC: &[u8] = &[0x0e, 0x01];

pub(crate) fn encode_frame(command: Command) -> Bytes {
    begin_frame(command, 0).into()
}

/// A command with an entry behind it.
pub(crate) fn encode_entry_frame(command: Command, metadata: &impl Message, payload: &[u8]) -> Bytes {
    let metadata_size = metadata.encoded_len();
    let mut frame = begin_frame(command, CHECKSUM_MAGIC.len() + 8 + metadata_size + payload.len());
    frame.put_slice(CHECKSUM_MAGIC);
    frame.put_u32(0);
    let checked_from = frame.len();
    frame.put_u32(metadata_size as u32);
    metadata.encode_raw(&mut frame);
    frame.put_slice(payload);
    let checksum = crc32c::crc32c(&frame[checked_from..]);
    frame[checked_from - 4..checked_from].copy_from_slice(&checksum.to_be_bytes());
    frame.into()
}

fn begin_frame(command: Command, more_bytes: usize) -> Vec<u8> {
    let envelope = Envelope { kind: command.kind(), command: Some(command) };
    let size = envelope.encoded_len() as u32;
    let mut frame = Vec::with_capacity(8 + size as usize + more_bytes);
    frame.put_u32(4 + size + more_bytes as u32);
    frame.put_u32(size);
    // Cannot fail: a vector grows.
    let _ = envelope.encode(&mut frame);
    frame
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

/// Takes a big-endian size and that many bytes off the front.
pub(crate) fn split_sized(bytes: &mut Bytes) -> Option<Bytes> {
    let size = u32::from_be_bytes(*bytes.first_chunk()?) as usize;
    (size <= bytes.len() - 4).then(|| bytes.split_to(4 + size).slice(4..))
}
