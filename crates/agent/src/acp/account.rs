//! An ACP agent's login. The protocol does not say who pays, so that is read from where known agents keep their logins.

use std::time::Duration;

use super::home;
use crate::account::{Account, exported};
use crate::{Agent, Call, Cancel, Failure, Place, Sandbox};

const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn account(agent: &Agent, place: &Place) -> Result<Account, String> {
    let known = home::recognise(&agent.command);
    let keys = exported(known.overriding_keys, place);
    let account = match keys.first() {
        Some(key) if agent.prefers_key || !known.has_login(place) => Account::paid_by(format!("the API key in {key}")),
        _ if !known.overriding_keys.is_empty() && known.has_login(place) => {
            Account::subscription("the login that the agent has stored", known.overriding_keys, place)
        }
        _ => Account::paid_by("the login that is chosen in the agent's own settings"),
    };
    // A session with no prompt runs none of a model's commands, so it needs no sandbox.
    let empty = tempfile::tempdir().map_err(|error| format!("no temporary folder can be made: {error}"))?;
    let sandbox = Sandbox { enabled: false, ..Sandbox::default() };
    let place = Place { dir: empty.path().to_owned(), sandbox, ..place.clone() };
    let call = Call { idle: PATIENCE, total: PATIENCE, ..Call::default() };
    match (Agent { account: account.clone(), ..agent.clone() }).call(&call, &place, &Cancel::default(), &|_| {}).message
    {
        Err(Failure::Login(cause)) => Err(format!("{} is not logged in: {cause}", agent.command[0])),
        _ => Ok(account),
    }
}
