//! Which partition a key goes to.

/// The hash that places a key, which is that of Pulsar's Java client under the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum KeyHash {
    /// `JavaStringHash`, Java's default.
    #[default]
    JavaString,
    /// `Murmur3_32Hash`.
    Murmur3,
}

impl KeyHash {
    /// A key of bytes is hashed as the base64 that it travels as.
    pub(super) fn partition(self, key: &[u8], partitions: usize) -> usize {
        let step = |hash: u32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
        let hash = match self {
            Self::JavaString if key.is_ascii() => key.iter().map(|byte| u16::from(*byte)).fold(0, step),
            Self::JavaString => String::from_utf8_lossy(key).encode_utf16().fold(0, step),
            Self::Murmur3 => murmur3::murmur3_32(&mut { key }, 0).unwrap_or_default(),
        };
        (hash & i32::MAX as u32) as usize % partitions
    }
}
