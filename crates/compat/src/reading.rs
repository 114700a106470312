//! What each format is asked about one reader and one writer, and what it answers.

use std::time::Instant;

use crate::{Direction, Finding};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Reading {
    /// Says which of the two is the new schema, and so what its author can do about a problem.
    pub direction: Direction,
    pub strict: bool,
    /// No example is looked for after this. A verdict never depends on the clock.
    pub examples_until: Instant,
}

#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub problems: Vec<Finding>,
    pub warnings: Vec<Finding>,
}
