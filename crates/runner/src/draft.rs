//! An agent's help with writing cards: the prompt for talking one through, and splitting a document into ideas.

use prd_agent::{Call, Cancel};
use prd_model::Pattern;
use prd_model::text::{head, headline, some};
use prd_model::{CardId, Line, Role, Spec};
use prd_sdd::reply::Reply;
use prd_worker::{Halt, Site};

use crate::{CardView, Client, Error, Request, Result, Select};

/// At most this many other cards are given as context.
const CONTEXT: usize = 40;

fn brief(card: &CardView) -> String {
    let CardView { id, status, title, files, tags, .. } = card;
    format!("- {id} ({status}) {}; files: {}; tags: {}\n", headline(title, 120), some(files, 6), some(tags, 6))
}

pub fn refine_prompt(client: &Client, id: CardId) -> Result<String> {
    let (card, _) = client.show(id)?;
    let open = client.request(Request::read(Select::Open))?.cards;
    let claims = |card: &CardView| -> Vec<Pattern> {
        let areas = card.tags.iter().map(|tag| format!("tag {}", tag.rsplit(':').next().unwrap_or(tag)));
        card.files
            .iter()
            .chain(&card.guesses)
            .cloned()
            .chain(areas)
            .filter_map(|text| Pattern::parse(&text).ok())
            .collect()
    };
    let own = claims(&card);
    let related = |other: &&CardView| {
        card.after.contains(&other.id)
            || other.after.contains(&id)
            || claims(other).iter().any(|theirs| own.iter().any(|mine| mine.overlaps(theirs)))
    };
    let (related, others): (Vec<&CardView>, Vec<_>) = open.iter().filter(|other| other.id != id).partition(related);
    let [related, others] =
        [related, others].map(|cards| cards.into_iter().take(CONTEXT).map(brief).collect::<String>());
    // The prompt is one argument of a command, whose length the system limits.
    let body = head(&card.body, 30_000);
    Ok(format!(
        include_str!("prompts/refine.md"),
        id = id,
        card = brief(&card),
        body = body,
        related = related,
        others = others
    ))
}

/// The ideas that an agent makes of a document. They still have to pass the checks of [`Request::Add`].
pub fn split(client: &Client, document: &str, cancel: &Cancel, on_action: &(dyn Fn(&str) + Sync)) -> Result<Vec<Line>> {
    let repo = &client.repo;
    let config = client.config()?;
    let site = Site::new(repo.clone(), config.clone(), "split")?;
    let name = config.agents_for(Role::Plan)[0];
    let agent = site.agent(name)?;
    let tip = repo.refs().tip(&repo.target(config.target.as_deref())?)?;
    let open: String = client.request(Request::read(Select::Open))?.cards.iter().take(CONTEXT).map(brief).collect();
    let call = Call {
        prompt: format!(include_str!("prompts/split.md"), document = document, open = open),
        read_only: true,
        model: config.agent(name).model(Role::Plan, false),
        budget_usd: Some(config.limits.card_usd),
        idle: config.limits.idle_minutes.0,
        total: config.limits.call_minutes.0,
        command_limit: config.limits.test_minutes.0,
        ..Call::default()
    };

    let worktree = prd_worker::fresh_worktree(&site, &tip)?;
    let mut place = site.place(&worktree, None);
    place.env.push(("PRD_ROLE".into(), Role::Plan.to_string()));
    let message = agent.call(&call, &place, cancel, on_action).message.map_err(Halt::from)?;

    let unusable = |cause: &str| Error::new(format!("the agent gave no usable cards, so nothing was added: {cause}"));
    let reply = Reply::find(&message).map_err(|_| unusable("its reply has no JSON object that can be read"))?.fields;
    let cards = reply["cards"]
        .as_array()
        .filter(|cards| !cards.is_empty())
        .ok_or_else(|| unusable(&headline(&reply.to_string(), 500)))?;
    let lines = prd_backlog::read_lines("the agent's reply", &serde_json::to_string(cards)?)?;
    let ids: Vec<CardId> = lines.iter().filter_map(|line| line.id).collect();
    if let Some(unknown) = lines.iter().flat_map(|line| &line.spec.after).find(|id| !ids.contains(id)) {
        return Err(unusable(&format!("one comes after {unknown}, which is none of them")));
    }
    // Whatever else the agent says of a card, such as its status, is not its to say.
    Ok(lines
        .into_iter()
        .map(|Line { place, id, spec, .. }| Line {
            place,
            id,
            spec: Spec { fixes_tests: false, agent: None, ..spec },
            ..Line::default()
        })
        .collect())
}
