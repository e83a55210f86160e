//! The way into a run from another thread.

use std::sync::mpsc::{self, Sender};

use super::Run;
use crate::Result;

pub(super) type Message = Box<dyn FnOnce(&mut Run) -> Result<()> + Send>;

#[derive(Clone)]
pub struct Handle(pub(super) Sender<Message>);

impl Handle {
    pub(crate) fn tell(&self, act: impl FnOnce(&mut Run) -> Result<()> + Send + 'static) {
        _ = self.0.send(Box::new(act));
    }

    /// Waits for the result. There is none if the run has ended or failed.
    pub(crate) fn ask<T: Send + 'static>(&self, act: impl FnOnce(&mut Run) -> Result<T> + Send + 'static) -> Option<T> {
        let (reply, result) = mpsc::channel();
        self.tell(move |run| act(run).map(|value| _ = reply.send(value)));
        result.recv().ok()
    }

    /// Stops cleanly, so that every card resumes. If the run is stopping already and `insist` is set, agents get no grace.
    pub fn interrupt(&self, insist: bool) {
        self.tell(move |run| {
            let again = std::mem::replace(&mut run.interrupted, true) && insist;
            run.say(if again { "stopping at once" } else { "stopping; the next run resumes each card" });
            run.cancels().for_each(|cancel| if again { cancel.kill() } else { cancel.cancel() });
            Ok(())
        });
    }
}
