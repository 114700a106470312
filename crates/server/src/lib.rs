//! The registry over HTTP: Confluent's API, Frazil's own, and the console.
