#![no_main]
frazil_fuzz::fuzz!(JOB_FILES);
