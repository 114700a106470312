#![no_main]
frazil_fuzz::fuzz!(AVRO);
