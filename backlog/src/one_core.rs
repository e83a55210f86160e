//! Keeps sled from spinning while it starts.
//!
//! sled starts seven threads, and each spins until the last has been started. With few cores they push aside the very
//! thread that starts them, which makes opening take 8 ms instead of 2. Kept to one core, and at the start of a time
//! slice, that thread is done before any of them runs.

#[cfg(target_os = "linux")]
pub(crate) fn on_one_core<T>(open: impl FnOnce() -> T) -> T {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

    let Some(all) = sched_getaffinity(None).ok().filter(|all| all.count() < 8) else { return open() };
    let mut own = CpuSet::new();
    own.set(sched_getcpu());
    _ = sched_setaffinity(None, &own);
    std::thread::sleep(std::time::Duration::from_micros(50));
    let opened = open();
    _ = sched_setaffinity(None, &all);
    opened
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn on_one_core<T>(open: impl FnOnce() -> T) -> T {
    open()
}
