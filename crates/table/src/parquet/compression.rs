//! The codecs that pages can be compressed with.

use std::io::{self, Write};

use parquet::basic::{Compression, GzipLevel, ZstdLevel};
use zstd::zstd_safe::{CParameter, ParamSwitch};

use crate::Error;

/// With the level, for those that have one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Codec {
    Uncompressed,
    Snappy,
    Gzip(u32),
    Zstd(i32),
}

/// All efforts are tried again after so many pages.
const PAGES_PER_TRIAL: u32 = 32;
/// A smaller page says too little about the next.
const LEAST_TRIAL_BYTES: usize = 2048;

/// How much of zstd's work is done. The search for repeats takes most of the time, and in ids, measurements and packed
/// indexes it finds little that coding the bytes by their frequency does not. In wide indexes that gains little too.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
enum Effort {
    Least,
    Frequencies,
    #[default]
    Search,
}

/// The effort that pays on a run of similar pages.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Habit {
    effort: Effort,
    pages_until_trial: u32,
}

pub(super) enum Compressor {
    Uncompressed,
    Snappy(Box<snap::raw::Encoder>),
    Gzip(flate2::Compression),
    Zstd(zstd::bulk::Compressor<'static>, i32),
}

impl Compressor {
    pub fn new(codec: Codec) -> Result<Self, Error> {
        Ok(match codec {
            Codec::Uncompressed => Self::Uncompressed,
            Codec::Snappy => Self::Snappy(Box::new(snap::raw::Encoder::new())),
            Codec::Gzip(level) => Self::Gzip(flate2::Compression::new(level)),
            Codec::Zstd(level) => Self::Zstd(zstd::bulk::Compressor::new(level).map_err(cannot_compress)?, level),
        })
    }

    pub fn compress(&mut self, page: &[u8]) -> Result<Vec<u8>, Error> {
        let compressed = match self {
            Self::Uncompressed => Ok(page.to_vec()),
            Self::Snappy(encoder) => encoder.compress_vec(page).map_err(io::Error::from),
            Self::Gzip(level) => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), *level);
                encoder.write_all(page).and_then(|()| encoder.finish())
            }
            Self::Zstd(compressor, 1) => return Effort::Search.compress(compressor, page),
            Self::Zstd(compressor, _) => compressor.compress(page),
        };
        compressed.map_err(cannot_compress)
    }

    /// Only the default level saves effort. Whoever sets another has chosen size or speed already.
    pub fn compress_one_of_many(&mut self, page: &[u8], habit: &mut Habit) -> Result<Vec<u8>, Error> {
        let Self::Zstd(zstd, 1) = self else { return self.compress(page) };
        if habit.pages_until_trial > 0 {
            habit.pages_until_trial -= 1;
            return habit.effort.compress(zstd, page);
        }
        let full = Effort::Search.compress(zstd, page)?;
        if page.len() < LEAST_TRIAL_BYTES {
            return Ok(full);
        }
        let quick = Effort::Frequencies.compress(zstd, page)?;
        let effort = match full.len() {
            best if page.len() <= best + best / 12 => Effort::Least,
            best if quick.len() <= best + best / 8 => Effort::Frequencies,
            _ => Effort::Search,
        };
        *habit = Habit { effort, pages_until_trial: PAGES_PER_TRIAL };
        Ok(if quick.len() < full.len() { quick } else { full })
    }

    /// The footer does not record a level.
    pub fn for_footer(&self) -> Compression {
        match self {
            Self::Uncompressed => Compression::UNCOMPRESSED,
            Self::Snappy(_) => Compression::SNAPPY,
            Self::Gzip(_) => Compression::GZIP(GzipLevel::default()),
            Self::Zstd(..) => Compression::ZSTD(ZstdLevel::default()),
        }
    }
}

impl Effort {
    fn compress(self, zstd: &mut zstd::bulk::Compressor, page: &[u8]) -> Result<Vec<u8>, Error> {
        // How far zstd steps between the places where it looks for a repeat, and whether it codes the rest.
        let (step, coding) = match self {
            Self::Least => (1024, ParamSwitch::Disable),
            Self::Frequencies => (256, ParamSwitch::Enable),
            Self::Search => (0, ParamSwitch::Enable),
        };
        let mut compress = || {
            zstd.set_parameter(CParameter::LiteralCompressionMode(coding))?;
            zstd.set_parameter(CParameter::TargetLength(step))?;
            zstd.compress(page)
        };
        compress().map_err(cannot_compress)
    }
}

fn cannot_compress(error: io::Error) -> Error {
    Error::Failed(format!("cannot compress a page: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn effort_is_saved_only_while_it_gains_nothing() {
        let mut random = fastrand::Rng::with_seed(1);
        let noise: Vec<_> = (0..20_000).map(|_| random.u8(..)).collect();
        let digits: Vec<_> = (0..20_000).map(|_| random.digit(16) as u8).collect();
        let repeats: Vec<_> = (0..1000).flat_map(|_| digits[20 * random.usize(..30)..][..20].to_vec()).collect();
        let (mut compressor, mut habit) = (Compressor::new(Codec::Zstd(1)).unwrap(), Habit::default());
        let mut size = |page: &[u8]| {
            let compressed = compressor.compress_one_of_many(page, &mut habit).unwrap();
            assert_eq!(zstd::bulk::decompress(&compressed, page.len()).unwrap(), page);
            (compressed.len(), habit.effort)
        };
        let plain = zstd::bulk::compress(&repeats, 1).unwrap().len();
        assert!(matches!(size(&noise), (..20_020, Effort::Least)));
        assert!((0..PAGES_PER_TRIAL).all(|_| size(&digits).1 == Effort::Least));
        assert!(matches!(size(&digits), (..10_200, Effort::Frequencies)));
        assert!((0..PAGES_PER_TRIAL).all(|_| size(&repeats).1 == Effort::Frequencies));
        assert_eq!([size(&repeats), size(&repeats)], [(plain, Effort::Search); 2]);
    }
}
