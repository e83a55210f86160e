//! Claude Code, driven through `claude -p`.

mod events;
mod settings;

use crate::call::Attempt;
use crate::supervisor::Input;
use crate::{Kind, Outcome, placeholders, sandbox};

pub(crate) fn call(attempt: &Attempt) -> Outcome {
    let Attempt { call, place, .. } = attempt;
    let mut command = attempt.command();
    // Partial messages keep a long answer from looking like silence.
    command.args(["-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"]);
    command.args(["--permission-mode", "dontAsk", "--strict-mcp-config"]);
    // After a lasting `cd`, the sandbox would put placeholders in that folder too.
    command.env("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", "1");
    settings::apply(&mut command, call, place);
    sandbox::redirect_caches(&mut command, place);
    command.args(call.model.iter().map(|model| format!("--model={model}")));
    if let Some(session) = attempt.resume {
        command.args(["--resume", &session.id]);
    }
    if let Some(budget) = call.budget_usd {
        command.arg(format!("--max-budget-usd={budget}"));
    }

    let _ignore_file = placeholders::hide_from_git(&mut command, place);
    let _placeholders = (!call.read_only).then(|| placeholders::Sweep::new(&place.dir));
    let mut events = events::Events::default();
    let exit = attempt.run(command, Input::Prompt(&call.prompt), &mut |line, link| events.read(line, link, attempt));
    events.report.outcome(Kind::Claude, attempt, exit)
}
