#![no_main]
frazil_fuzz::fuzz!(SCHEMAS);
