//! Subjects, versions, policy and audit, and their store.
