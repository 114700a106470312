#![no_main]
frazil_fuzz::fuzz!(BATCHES);
