//! The token by which a call is resumed.
//!
//! Agents report some figures for a whole session, so the token carries the totals that were already counted.

use std::ops::Sub;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::supervisor::Exit;
use crate::{Failure, Kind, Outcome, Usage};

#[derive(Serialize, Deserialize)]
pub(crate) struct Session {
    kind: Kind,
    pub id: String,
    pub totals: Usage,
}

impl Session {
    /// `None` for a token that is damaged or belongs to another kind of agent.
    pub fn parse(kind: Kind, token: &str) -> Option<Session> {
        serde_json::from_str(token)
            .ok()
            .filter(|session: &Session| session.kind == kind && !session.id.starts_with('-'))
    }
}

/// What a driver has learnt from an agent's stream.
#[derive(Default)]
pub(crate) struct Report {
    pub id: Option<String>,
    /// Of the whole session.
    pub totals: Usage,
    pub verdict: Option<Result<String, Failure>>,
}

impl Report {
    pub fn outcome(self, kind: Kind, resumed: Option<&Session>, exit: Result<Exit, Failure>) -> Outcome {
        let message = exit.and_then(|exit| self.verdict.unwrap_or_else(|| Err(exit.unexplained())));
        let (now, before) = (self.totals, resumed.map(|session| session.totals).unwrap_or_default());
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
        Outcome { message, usage, session: self.id.map(|id| json!(Session { kind, id, totals }).to_string()) }
    }
}

/// A total that went down was counted from zero again.
fn added<T: Copy + PartialOrd + Sub<Output = T>>(now: Option<T>, before: Option<T>) -> Option<T> {
    let now = now?;
    Some(before.filter(|before| *before <= now).map_or(now, |before| now - before))
}
