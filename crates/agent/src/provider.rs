//! Telling a provider's faults from an agent's, by the HTTP status where it is known and otherwise by the text.

use crate::Failure;

/// Phrases in lower case. Those of a refusal are tried first, since some of them also speak of a limit or a quota.
const REFUSED: &[&str] = &[
    "credit balance",
    "out of credits",
    "insufficient credit",
    "spend cap",
    "spend limit",
    "spending limit",
    "spending cap",
    "specified api usage limit",
    "specified workspace api usage limit",
    "quota exceeded. check your plan",
    "insufficient_quota",
    "upgrade to plus",
    "model_not_found",
    "model not found",
    "unknown model",
    "is not found for api version",
    "requested entity was not found",
    "invalid model",
    "model is not supported",
    "issue with the selected model",
    "does not exist or you do not have access",
];
const LIMITED: &[&str] = &["usage limit", "rate limit", "quota", "too many requests"];
const LOGIN: &[&str] = &["unauthorized", "api key", "api-key", "sign in again", "missing environment variable"];
const OVERLOADED: &[&str] = &[
    "overloaded",
    "at capacity",
    "high demand",
    "service unavailable",
    "internal server error",
    "bad gateway",
    "stream disconnected",
    "connection error",
    "unable to connect to api",
];

pub(crate) fn classify(status: Option<u64>, message: String) -> Failure {
    let lower = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    match status.or_else(|| status_in(&lower)) {
        Some(401) => Failure::Login(message),
        Some(402..=404) => Failure::Refused(message),
        _ if says(REFUSED) => Failure::Refused(message),
        // Only after the phrases, since Gemini CLI reports an unknown model as 500.
        Some(500..=599) => Failure::Overloaded(message),
        Some(429) => Failure::UsageLimit { message, resets_at: None },
        _ if says(LIMITED) => Failure::UsageLimit { message, resets_at: None },
        _ if says(LOGIN) => Failure::Login(message),
        _ if says(OVERLOADED) => Failure::Overloaded(message),
        _ => Failure::Failed(message),
    }
}

/// The number in "unexpected status 503", "last status: 429" or "API error: 529".
fn status_in(message: &str) -> Option<u64> {
    let after = ["status ", "status: ", "api error: "].iter().flat_map(|lead| message.split(lead).skip(1));
    let mut numbers = after.filter_map(|rest| rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok());
    numbers.find(|number| (400..600).contains(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_whose_fault_it_is() {
        let limit: fn(String) -> Failure = |message| Failure::UsageLimit { message, resets_at: None };
        for (status, message, expected) in [
            (Some(529), "Try later", Failure::Overloaded as fn(String) -> Failure),
            (None, "unexpected status 503 Oops", Failure::Overloaded),
            (None, "Selected model is at capacity.", Failure::Overloaded),
            (Some(404), "No such thing", Failure::Refused),
            (Some(403), "Your API key lacks the subscription", Failure::Refused),
            (Some(400), "Credit balance is too low", Failure::Refused),
            (Some(400), "You have reached your specified API usage limits.", Failure::Refused),
            (Some(429), "Your workspace is out of credits.", Failure::Refused),
            (None, "You hit your spend cap.", Failure::Refused),
            (None, "You've hit your usage limit. Purchase more credits", limit),
            (None, "exceeded retry limit, last status: 429", limit),
            (None, "401 Unauthorized", Failure::Login),
            (Some(400), "Prompt is too long: 500 tokens over", Failure::Failed),
        ] {
            assert_eq!(classify(status, message.into()), expected(message.into()));
        }
    }
}
