//! Has the linker pack the program's relocations. Unpacked they take megabytes, which the loader reads once and which
//! then stay in every job's memory.

use std::env;
use std::process::Command;

/// The first whose loader reads them.
const OLDEST_GLIBC: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET").unwrap_or_default();
    // Another linker may build for another glibc than this machine's.
    let is_native = env::var("HOST").is_ok_and(|host| host == target) && env::var_os("RUSTC_LINKER").is_none();
    if is_native && target.ends_with("-linux-gnu") && glibc_version().is_some_and(|found| found >= OLDEST_GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_version() -> Option<(u32, u32)> {
    let answer = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = answer.trim().strip_prefix("glibc ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
