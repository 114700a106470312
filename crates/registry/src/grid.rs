//! Which version reads which.

use std::sync::Arc;
use std::time::{Duration, Instant};

use frazil_compat::{Definition, Earlier, Mode, Report, Rules, check};

use crate::judge::Offered;
use crate::{Error, Listed, Registry, Subject, Which};

/// Very large schemas leave some pairs unchecked, in place of holding up the page.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reads {
    Yes,
    /// Some record is read with another meaning.
    WithWarnings,
    No,
    Unchecked,
}

impl From<Report> for Reads {
    fn from(report: Report) -> Self {
        match (report.compatible, report.warnings.is_empty()) {
            (false, _) => Self::No,
            (true, true) => Self::Yes,
            (true, false) => Self::WithWarnings,
        }
    }
}

impl Registry {
    /// A row for each reader and a column for each writer, in the order of `numbers`, which is oldest first.
    pub async fn grid(&self, subject: &Subject, numbers: &[i64]) -> Result<Vec<Vec<Reads>>, Error> {
        let (strict, until) = (self.policy(&subject.into()).await?.0.strict, Instant::now() + PATIENCE);
        let (mut versions, mut definitions) = (Vec::new(), Vec::new());
        for number in numbers {
            let version = self.version(subject, Which::Number(*number), Listed::Both).await?;
            definitions.push(self.definition_of(&version).await?);
            versions.push(version);
        }
        let (rules, parsed) = (move |mode| Rules { mode, strict, examples: false }, definitions.clone());
        let mut grid = self.think(move || of_one_format(&parsed, rules, until)).await?;
        // What is left needs the broker's forms of the two.
        for (reader, writer) in pairs(numbers.len()) {
            if grid[reader][writer] == Reads::Unchecked && Instant::now() < until {
                let (old, new, mode) = in_order(reader, writer);
                let offered =
                    Offered { definition: definitions[new].clone(), on_broker: versions[new].on_broker.clone() };
                let report = self.judge_against(&versions[old..=old], &offered, rules(mode)).await?;
                let is_opaque = definitions[old].is_none() || definitions[new].is_none();
                grid[reader][writer] = if is_opaque && report.compatible { Reads::Unchecked } else { report.into() };
            }
        }
        Ok(grid)
    }
}

fn of_one_format(
    definitions: &[Option<Arc<Definition>>],
    rules: impl Fn(Mode) -> Rules,
    until: Instant,
) -> Vec<Vec<Reads>> {
    let mut grid = vec![vec![Reads::Unchecked; definitions.len()]; definitions.len()];
    for (reader, writer) in pairs(definitions.len()) {
        let (old, new, mode) = in_order(reader, writer);
        grid[reader][writer] = match (&definitions[old], &definitions[new]) {
            _ if reader == writer => Reads::Yes,
            (Some(old), Some(new)) if old.format() == new.format() && Instant::now() < until => {
                check(&[Earlier { label: "", definition: old }], new, rules(mode)).into()
            }
            _ => Reads::Unchecked,
        };
    }
    grid
}

/// The newest first.
fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).rev().flat_map(move |reader| (0..count).rev().map(move |writer| (reader, writer)))
}

/// The older, the newer, and the mode that asks whether the reader reads the writer.
fn in_order(reader: usize, writer: usize) -> (usize, usize, Mode) {
    if writer < reader { (writer, reader, Mode::Backward) } else { (reader, writer, Mode::Forward) }
}
