//! What each fuzz target does with its input, and the inputs that it starts from. A panic is a finding.
#![doc(hidden)]

mod decoders;
mod job_files;
mod positions;
mod pulsar;
mod rows;
mod schemas;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

pub use decoders::{AVRO, JSON, PLAIN, PROTOBUF, XML};
pub use job_files::JOB_FILES;
pub use positions::POSITIONS;
pub use pulsar::{BATCHES, FRAMES};
pub use schemas::{REGISTRY_SCHEMAS, SCHEMAS, TYPES};

pub struct Target {
    /// Whether the input was taken as good.
    pub run: fn(&[u8]) -> bool,
    seeds: fn() -> Vec<Vec<u8>>,
    /// Source code whose short strings are the words of the language.
    sources: &'static [&'static str],
}

impl Target {
    /// Writes the seeds and the dictionary where `fuzz/run` tells libFuzzer to look.
    pub fn prepare(&self) {
        let Some(folder) = std::env::var_os("FRAZIL_FUZZ_FOLDER").map(PathBuf::from) else { return };
        for (index, seed) in (self.seeds)().iter().enumerate() {
            fs::write(folder.join(format!("corpus/seed-{index}")), seed).unwrap();
        }
        let words: String = self.words().iter().map(|word| format!("\"{word}\"\n")).collect();
        fs::write(folder.join("words"), words + "\"\\xff\\xff\\xff\\xff\\x0f\"\n").unwrap();
    }

    fn words(&self) -> BTreeSet<String> {
        let crates = PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/../crates"));
        let files = self.sources.iter().flat_map(|folder| fs::read_dir(crates.join(folder)).unwrap());
        let text: String = files.filter_map(|file| fs::read_to_string(file.unwrap().path()).ok()).collect();
        let is_word = |word: &&str| {
            (2..32).contains(&word.len()) && word.chars().all(|c| c.is_ascii_alphanumeric() || "$_-.:".contains(c))
        };
        text.split('"').filter(is_word).map(str::to_owned).collect()
    }
}

#[macro_export]
macro_rules! fuzz {
    ($target:ident) => {
        libfuzzer_sys::fuzz_target!(init: $crate::$target.prepare(), |input: &[u8]| {
            ($crate::$target.run)(input);
        });
    };
}
