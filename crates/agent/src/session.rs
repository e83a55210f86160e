//! The token by which a call is resumed.
//!
//! Agents report some figures for a whole session, so the token carries the totals that were already counted.

use std::ops::Sub;
use std::path::PathBuf;

use prd_process::Supervised;
use serde::{Deserialize, Serialize};

use crate::attempt::{Attempt, unexplained};
use crate::{Agent, Failure, Kind, Outcome, Place, Usage};

#[derive(Serialize, Deserialize)]
pub(crate) struct Session {
    kind: Kind,
    pub dir: PathBuf,
    pub id: String,
    /// Where a confined ACP agent keeps this session.
    pub home: Option<PathBuf>,
    pub totals: Usage,
}

impl Session {
    /// `None` for a token that is damaged, or belongs to another kind of agent.
    ///
    /// A session is full of paths into its worktree, which by now may be another card's. So it goes on in another only
    /// where the sandbox closes the first. An ACP agent finds its sessions by their folder, and cannot move at all.
    pub fn parse(agent: &Agent, place: &Place, token: &str) -> Option<Session> {
        let session: Session = serde_json::from_str(token).ok()?;
        let may_move = agent.kind != Kind::Acp && agent.confined(&place.sandbox);
        let fits = session.kind == agent.kind && (session.dir == place.dir || may_move);
        (fits && !session.id.starts_with('-')).then_some(session)
    }
}

/// What a driver has learnt from an agent's stream.
#[derive(Default)]
pub(crate) struct Digest {
    pub id: Option<String>,
    pub home: Option<PathBuf>,
    /// Of the whole session.
    pub totals: Usage,
    pub verdict: Option<Result<String, Failure>>,
}

impl Digest {
    pub fn outcome(self, attempt: &Attempt, supervised: Supervised) -> Outcome {
        let message = match (supervised.exit, self.verdict) {
            // An agent that lingers after its result has still given it.
            (Ok(_) | Err(Failure::Idle(_)), Some(verdict)) => verdict,
            (Ok(exit), None) => Err(unexplained(&exit)),
            (Err(failure), _) => Err(failure),
        };
        let now = self.totals;
        let before = attempt.resume.map(|session| session.totals).unwrap_or_default();
        let usage = Usage {
            input_tokens: added(now.input_tokens, before.input_tokens),
            output_tokens: added(now.output_tokens, before.output_tokens),
            cost_usd: added(now.cost_usd, before.cost_usd),
        };
        let totals = Usage {
            input_tokens: now.input_tokens.or(before.input_tokens),
            output_tokens: now.output_tokens.or(before.output_tokens),
            cost_usd: now.cost_usd.or(before.cost_usd),
        };
        let session = self.id.map(|id| Session {
            kind: attempt.agent.kind,
            dir: attempt.place.dir.clone(),
            id,
            home: self.home,
            totals,
        });
        let session = session.and_then(|session| serde_json::to_string(&session).ok());
        Outcome { message, usage, session, refused: supervised.refused, elapsed: supervised.elapsed }
    }
}

/// A total that went down was counted from zero again.
fn added<T: Copy + PartialOrd + Sub<Output = T>>(now: Option<T>, before: Option<T>) -> Option<T> {
    let now = now?;
    Some(before.filter(|before| *before <= now).map_or(now, |before| now - before))
}
