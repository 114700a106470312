//! The flags that say how a file is to be read.

use chrono::FixedOffset;
use clap::Args;

use super::dates::{DateOrder, parse_zone};
use super::input::{FileFormat, parse_encoding};
use super::numbers::DecimalMark;

#[derive(Debug, Args)]
pub struct Reading {
    /// Leave out columns and keys that the schema does not have
    #[arg(long)]
    pub skip_unknown_fields: bool,
    /// What kind of file it is [default: by the file's extension, or else its content]
    #[arg(long, ignore_case = true)]
    pub format: Option<FileFormat>,
    /// The file's character set, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    pub encoding: Option<&'static encoding_rs::Encoding>,
    /// How to read a date such as 03/04/2025, if no other date in the file settles it
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    pub date_order: Option<DateOrder>,
    /// How to read a number such as 1,234, if no other number in the file settles it
    #[arg(long, value_name = "MARK", ignore_case = true)]
    pub decimal_mark: Option<DecimalMark>,
    /// The zone of timestamps that have none: UTC, or an offset such as +02:00
    #[arg(long, value_name = "ZONE", value_parser = parse_zone, allow_hyphen_values = true)]
    pub time_zone: Option<FixedOffset>,
}
