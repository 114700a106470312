//! Subjects, versions, policy and audit, and their store.
//!
//! This crate is shared by Frazil's own crates and is not a public API.
#![doc(hidden)]

mod accounts;
mod audit;
mod browse;
mod candidate;
mod confluent;
mod content;
mod contract;
mod error;
mod find;
mod grid;
mod json;
mod judge;
mod metadata;
mod registry;
mod settings;
mod store;
mod subject;
mod time;
mod topics;
mod version;

pub use accounts::{Account, AccountKind, Actor, Role, check_password, check_token};
pub use audit::{Action, AuditEntry, AuditQuery, Verdict};
pub use browse::{Comparison, Detail, Listing, Overview, Page, Referrer, SubjectSummary};
pub use candidate::{MAX_IMPORTED_BYTES, MAX_IMPORTS};
pub use confluent::{Registration, Removal};
pub use content::{Content, Reference, Schema};
pub use contract::{Outcome, PolicyChange, Status, Upload};
pub use error::{Error, ErrorKind};
pub use find::Listed;
pub use grid::Reads;
pub use metadata::{Metadata, RuleSet};
pub use registry::Registry;
pub use settings::{Access, Config, MAX_SIZE_KIB, MAX_VERSIONS, Policy};
pub use store::Database;
pub use subject::{Scope, Subject};
pub use topics::Broker;
pub use version::{State, Version, VersionSummary, Which};
