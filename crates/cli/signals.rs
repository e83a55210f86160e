//! What Ctrl-C, TERM and a closed terminal mean. The first stops cleanly, and the second at once.

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use prd_agent::Cancel;
use prd_runner::{Handle, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// While `away` is set another program has the terminal, and Ctrl-C is for that.
pub fn interrupt(run: Handle, away: Arc<AtomicBool>) -> Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    std::thread::spawn(move || {
        signals
            .forever()
            .filter(|signal| *signal != SIGINT || !away.load(Relaxed))
            .take(2)
            .for_each(|_| run.interrupt());
        // The agents are killed by now. Whatever else holds the run up, such as a hook, the next run settles.
        std::thread::sleep(Duration::from_secs(3));
        _ = std::io::stdout().is_terminal().then(ratatui::try_restore);
        std::process::exit(1)
    });
    Ok(())
}

pub fn cancel() -> Result<Cancel> {
    let (mut signals, cancel) = (Signals::new([SIGINT, SIGTERM, SIGHUP])?, Cancel::default());
    let own = cancel.clone();
    std::thread::spawn(move || {
        signals.forever().for_each(|_| if own.is_cancelled() { own.kill() } else { own.cancel() })
    });
    Ok(cancel)
}

/// Leaves Ctrl-C to a program that has the terminal.
pub fn ignore_ctrl_c() -> Result<()> {
    Ok(signal_hook::flag::register(SIGINT, Arc::<AtomicBool>::default()).map(drop)?)
}

/// A flag that TERM sets.
pub fn terminated() -> Result<Arc<AtomicBool>> {
    let flag = Arc::default();
    Ok(signal_hook::flag::register(SIGTERM, Arc::clone(&flag)).map(|_| flag)?)
}
