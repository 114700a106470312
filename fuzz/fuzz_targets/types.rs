#![no_main]
frazil_fuzz::fuzz!(TYPES);
