//! `prd add` and `prd edit`.

use std::path::Path;

use prd_backlog::read_text;
use prd_model::text::{headline, some};
use prd_model::{Spec, Status, limits};
use prd_runner::{CardView, Client, Edit, Intake, Lists, Request, Response, Result};
use prd_tui::page::Page;

use super::{editor, form};
use crate::args::{self, Fields};
use crate::output::{self, Output};

pub fn text_or_stdin(text: String) -> Result<String> {
    Ok(if text == "-" { read_text(text.as_ref(), limits::BODY)? } else { text })
}

/// "card 4: Title (waiting: comes after 2)".
pub fn standing(card: &CardView) -> String {
    let reason = if card.reason.is_empty() { String::new() } else { format!(": {}", headline(&card.reason, 300)) };
    let guesses = if card.status == Status::Idea && !card.guesses.is_empty() {
        format!("; guessed files: {}", some(&card.guesses, 3))
    } else {
        String::new()
    };
    format!("card {}: {} ({}{reason}{guesses})", card.id, card.title, card.status)
}

fn to_edit(intake: &Intake, here: &Path, title: Option<String>, fields: Fields) -> Result<Edit> {
    let Fields { body, files, tags, labels, after, priority, size, plan, lite, hold_plan, hold, fixes_tests, agent } =
        fields;
    let files = files.iter().map(|file| intake.path(here, file)).collect();
    let plan =
        plan.map(|file| read_text(&file, limits::PLAN)).transpose()?.map(|text| intake.plan(text)).transpose()?;
    let add = Lists { files, tags, labels, after };
    let body = body.map(text_or_stdin).transpose()?;
    Ok(Edit {
        title,
        body,
        priority,
        size,
        lite,
        hold,
        hold_plan,
        fixes_tests,
        agent,
        add,
        remove: Lists::default(),
        plan,
    })
}

fn report(done: &str, response: &Response, out: Output) -> Result<u8> {
    out.result(&response.cards[0], |card| Page::of(&format!("{done} {}", standing(card))))?;
    response.notes.iter().for_each(|note| output::note(note));
    Ok(0)
}

pub fn add(client: &Client, here: &Path, args: args::Add, out: Output) -> Result<u8> {
    let intake = Intake::new(&client.repo);
    let stem = args.fields.plan.as_ref().and_then(|file| Some(file.file_stem()?.to_str()?.to_owned()));
    let mut edit = to_edit(&intake, here, args.title, args.fields)?;
    let plan = edit.plan.take();
    let has_plan = plan.is_some();
    let named = || prd_sdd::plan::parse(&plan.as_ref()?.text, &[], here).title;
    edit.title = edit.title.or_else(named).or(stem);
    let response = intake.add(client, edit.applied_to(&Spec::default())?, plan, args.ready)?;
    if args.quiet && !out.json {
        response.notes.iter().filter(|_| has_plan).for_each(|note| output::note(note));
        out.result(&response.cards[0].id, |id| Page::of(&id.to_string()))
    } else {
        report("Added", &response, out)
    }
}

pub fn edit(client: &Client, here: &Path, args: args::Edit, out: Output) -> Result<u8> {
    let id = args.id;
    let intake = Intake::new(&client.repo);
    let files = args.remove_file.iter().map(|file| intake.path(here, file)).collect();
    let remove = Lists { files, tags: args.remove_tag, labels: args.remove_label, after: args.remove_after };
    let edit = Edit { remove, ..to_edit(&intake, here, args.title, args.fields)? };
    if edit != Edit::default() {
        return report("Edited", &client.request(Request::Edit { id, edit: Box::new(edit) })?, out);
    }
    let old = client.show(id)?.1.card.spec;
    let response = editor::edit(&form::to_text(&old)?, |text| {
        let edit = Box::new(Edit::between(&old, &form::from_text(text)?));
        client.request(Request::Edit { id, edit })
    })?;
    response.map_or(Ok(0), |response| report("Edited", &response, out))
}
