//! The binary protocol: the commands that this client uses, and the frames around them.

pub(crate) mod commands;
pub(crate) mod metadata;

use std::io;

use bytes::{BufMut, Bytes};
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};

use self::commands::{Command, Envelope};

pub(crate) fn encode_frame(command: Command) -> Vec<u8> {
    let envelope = Envelope { kind: command.kind(), command: Some(command) };
    let size = envelope.encoded_len() as u32;
    let mut frame = Vec::with_capacity(8 + size as usize);
    frame.put_u32(4 + size);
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
