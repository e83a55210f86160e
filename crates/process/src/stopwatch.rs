//! Measuring only the time during which this process was awake.
//!
//! The monotonic clock stands still while the machine sleeps, but runs on while a process is suspended. So the owner
//! of a stopwatch looks at it at short intervals, and a long gap between two looks is taken for a suspension.

use std::time::{Duration, Instant};

/// The longest that the owner may wait between two looks.
pub(crate) const INTERVAL: Duration = Duration::from_millis(250);
/// The most that one gap counts for. It leaves room for a busy machine.
const LONGEST_GAP: Duration = Duration::from_millis(500);

pub(crate) struct Stopwatch {
    last_look: Instant,
    awake: Duration,
}

impl Stopwatch {
    pub fn start() -> Stopwatch {
        Stopwatch { last_look: Instant::now(), awake: Duration::ZERO }
    }

    pub fn elapsed(&mut self) -> Duration {
        self.look(Instant::now())
    }

    fn look(&mut self, now: Instant) -> Duration {
        self.awake += now.duration_since(self.last_look).min(LONGEST_GAP);
        self.last_look = now;
        self.awake
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suspension_counts_as_one_short_gap() {
        let mut stopwatch = Stopwatch::start();
        let start = stopwatch.last_look;
        assert_eq!(stopwatch.look(start + INTERVAL), INTERVAL);
        assert_eq!(stopwatch.look(start + Duration::from_secs(3600)), INTERVAL + LONGEST_GAP);
    }
}
