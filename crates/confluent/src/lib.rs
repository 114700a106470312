//! A client for Confluent-compatible schema registries, and their framing.
