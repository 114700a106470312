//! Pulsar's four codecs. None may decompress to more than the size that the entry declares.

use std::io::Write;

use flate2::{Decompress, FlushDecompress};

use crate::Compression;

#[derive(Default)]
pub struct Compressor {
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl Compressor {
    /// The codec's number and its output. None where that would save nothing.
    pub fn compress(&mut self, compression: Compression, input: &[u8]) -> Option<(i32, Vec<u8>)> {
        let (codec, output) = match compression {
            Compression::None => return None,
            Compression::Lz4 => (1, lz4_flex::block::compress(input)),
            Compression::Zlib => {
                let mut stream = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
                (2, stream.write_all(input).and_then(|()| stream.finish()).ok()?)
            }
            Compression::Zstd => (3, self.zstd.get_or_insert_default().compress(input).ok()?),
            Compression::Snappy => (4, snap::raw::Encoder::new().compress_vec(input).ok()?),
        };
        (output.len() < input.len()).then_some((codec, output))
    }
}

#[derive(Default)]
pub(super) struct Decompressor {
    zstd: Option<zstd::bulk::Decompressor<'static>>,
}

impl Decompressor {
    pub fn fill(&mut self, codec: i32, input: &[u8], output: &mut [u8]) -> Result<(), String> {
        let (name, written) = match codec {
            1 => ("LZ4", lz4_flex::block::decompress_into(input, output).map_err(|error| error.to_string())),
            2 => ("ZLIB", inflate(input, output)),
            3 => (
                "ZSTD",
                self.zstd
                    .get_or_insert_default()
                    .decompress_to_buffer(input, output)
                    .map_err(|error| error.to_string()),
            ),
            4 => ("Snappy", snap::raw::Decoder::new().decompress(input, output).map_err(|error| error.to_string())),
            _ => return Err(format!("the compression type {codec} is unknown")),
        };
        match written {
            Ok(written) if written == output.len() => Ok(()),
            Ok(written) => {
                Err(format!("the {name} payload has {written} bytes, not the {} that it declares", output.len()))
            }
            Err(cause) => Err(format!("the {name} payload cannot be decompressed: {cause}")),
        }
    }
}

/// Java writes no final block, so the stream cannot be asked whether it has ended, only whether it has more.
fn inflate(input: &[u8], output: &mut [u8]) -> Result<usize, String> {
    let mut stream = Decompress::new(true);
    stream.decompress(input, output, FlushDecompress::Sync).map_err(|error| error.to_string())?;
    let rest = input.get(stream.total_in() as usize..).unwrap_or_default();
    stream.decompress(rest, &mut [0], FlushDecompress::Sync).map_err(|error| error.to_string())?;
    match stream.total_out() as usize {
        written if written > output.len() => Err("it is longer than it declares".to_owned()),
        written => Ok(written),
    }
}
