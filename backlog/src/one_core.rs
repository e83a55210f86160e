//! Keeps sled from spinning while it starts.
//!
//! sled starts seven threads, and each spins until the last has been started. With few cores they push aside the very
//! thread that starts them, which makes opening take 8 ms instead of 2. Kept to one core, and at the start of a time
//! slice, that thread is done before any of them runs. New threads inherit the limit, so it is then lifted from all.

#[cfg(target_os = "linux")]
pub(crate) fn on_one_core<T>(open: impl FnOnce() -> T) -> T {
    use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_getcpu, sched_setaffinity};

    let Some(all) = sched_getaffinity(None).ok().filter(|all| all.count() < 8) else { return open() };
    let mut own = CpuSet::new();
    own.set(sched_getcpu());
    _ = sched_setaffinity(None, &own);
    std::thread::sleep(std::time::Duration::from_micros(50));
    let opened = open();
    let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    for thread in threads.filter_map(|thread| Pid::from_raw(thread.file_name().to_str()?.parse().ok()?)) {
        _ = sched_setaffinity(Some(thread), &all);
    }
    _ = sched_setaffinity(None, &all);
    opened
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn on_one_core<T>(open: impl FnOnce() -> T) -> T {
    open()
}
