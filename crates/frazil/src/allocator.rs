//! glibc's allocator gives a job's large buffers back to the system at once, and then faults them in again. jemalloc
//! keeps them for a moment, and its background thread still shrinks a job that has become idle.
#![allow(unsafe_code)]

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// Buffers pass from thread to thread, so in one arena they are reused best, whatever their size. A thread that
/// sleeps never empties its cache, so only small ones are cached. The variable `MALLOC_CONF` overrides this.
// SAFETY: jemalloc declares this name as a pointer to text that ends in a zero, and only reads it.
#[unsafe(export_name = "malloc_conf")]
static SETTINGS: &u8 = &b"narenas:1,oversize_threshold:0,dirty_decay_ms:3000,tcache_max:1024\0"[0];
