#![no_main]
frazil_fuzz::fuzz!(REGISTRY_SCHEMAS);
