//! Settings and connections for Apache Kafka.
