//! Loads in the background, so that drawing only ever reads memory.

use std::io::{Read, Seek, SeekFrom};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use prd_model::{CardId, Patch};
use prd_runner::{Client, Report, Request, Result, Select, Since};

use crate::diff::{Diff, paint};
use crate::page::{self, Page};
use crate::terminal::Wake;
use crate::{Loaded, Sheet, Tab, Want};

/// How often the backlog's revision file is looked at.
const LOOK: Duration = Duration::from_millis(25);
/// How much of the end of a log is shown.
const LOG: u64 = 64 << 10;

type Load = dyn FnMut(&Client, Want) -> Result<Option<Loaded>> + Send;

/// Starts two loaders, so that a slow diff or report never keeps the cards from being fresh. Each ends with the
/// sender that is returned for it.
pub fn start(client: &Client, loaded: &Sender<Wake>) -> [Sender<Want>; 2] {
    let spawn = |load: Box<Load>| {
        let client = client.clone();
        let loaded = loaded.clone();
        let (sender, wants) = mpsc::channel();
        std::thread::spawn(move || keep_fresh(&client, &wants, &loaded, load));
        sender
    };
    let cards = |client: &Client, _| Ok(Some(Loaded::Cards(Box::new(client.request(Request::read(Select::All))?))));
    let mut diffs = Diffs { latest: None, board: loaded.clone() };
    [spawn(Box::new(cards)), spawn(Box::new(move |client, want| wanted(client, want, &mut diffs)))]
}

fn keep_fresh(client: &Client, wants: &Receiver<Want>, loaded: &Sender<Wake>, mut load: Box<Load>) {
    let mut want = Want::Nothing;
    loop {
        let seen = stamp(client, want);
        let started = Instant::now();
        let result = std::panic::catch_unwind(AssertUnwindSafe(|| load(client, want)));
        let Ok(result) = result else { return drop(loaded.send(Wake::Broken)) };
        let failed = result.is_err();
        let cost = started.elapsed();
        result
            .unwrap_or_else(|error| Some(Loaded::Said(Err(error.in_full()))))
            .into_iter()
            .for_each(|new| _ = loaded.send(Wake::Loaded(new)));
        // Worktrees change, and runs are killed, without a sign in the store.
        let in_git = matches!(want, Want::Report | Want::Detail(_, Tab::Diff));
        let unsigned = failed || in_git || client.may_have_run();
        let rest = if in_git { cost * 10 } else { (cost * 500).min(Duration::from_secs(30)) };
        let expiry = Instant::now() + rest.max(Duration::from_secs(1));
        // A rest as long as the load took keeps a busy run from being asked without pause.
        let mut pause = LOOK.max(if in_git { rest } else { cost });
        loop {
            match wants.recv_timeout(std::mem::replace(&mut pause, LOOK)) {
                Ok(next) => want = wants.try_iter().last().unwrap_or(next),
                Err(RecvTimeoutError::Disconnected) => return,
                Err(_) if stamp(client, want) == seen && !(unsigned && expiry < Instant::now()) => continue,
                Err(_) => {}
            }
            break;
        }
    }
}

fn stamp(client: &Client, want: Want) -> (Option<std::time::SystemTime>, Option<u64>) {
    let log = match want {
        Want::Detail(id, Tab::Log) => prd_runner::log_file(&client.repo, Some(id)).metadata().ok(),
        _ => None,
    };
    (client.last_change(), log.map(|file| file.len()))
}

/// Keeps the diff under review, so that it is read and coloured only once.
struct Diffs {
    latest: Option<(Option<Patch>, Arc<Diff>)>,
    board: Sender<Wake>,
}

impl Diffs {
    fn sheet(&mut self, client: &Client, card: CardId, since: Since) -> Result<Sheet> {
        let (view, record) = client.show(card)?;
        let diff = self.of(client, client.change(&record, since)?)?;
        let brief = page::brief(&view, &record, !diff.files.is_empty());
        Ok(Sheet {
            card,
            since,
            brief,
            diff,
            was_reviewed: record.work.commented_on.is_some(),
            drafts: record.work.drafts,
        })
    }

    fn of(&mut self, client: &Client, change: Option<Patch>) -> Result<Arc<Diff>> {
        if let Some((_, diff)) = self.latest.as_ref().filter(|(known, _)| *known == change) {
            return Ok(Arc::clone(diff));
        }
        let files =
            change.as_ref().map(|patch| prd_git::patched_files(&client.repo, &patch.from, &patch.to)).transpose()?;
        let diff = Arc::new(Diff::new(files.unwrap_or_default()));
        let unpainted = Arc::downgrade(&diff);
        let board = self.board.clone();
        std::thread::spawn(move || paint(&unpainted, || _ = board.send(Wake::Loaded(Loaded::Painted))));
        self.latest = Some((change, Arc::clone(&diff)));
        Ok(diff)
    }
}

fn wanted(client: &Client, want: Want, diffs: &mut Diffs) -> Result<Option<Loaded>> {
    Ok(Some(match want {
        Want::Nothing => return Ok(None),
        Want::Digest => Loaded::Digest(client.digest(None)?),
        Want::Review(card, since) => Loaded::Review(diffs.sheet(client, card, since)?),
        Want::Report => Loaded::Report(Report::new(client, None, true)?),
        Want::Timeline => Loaded::Timeline(client.request(Request::Timeline)?.timeline),
        Want::Graph => Loaded::Page(want, page::graph(&client.graph()?)),
        Want::Detail(id, tab) => {
            let page = detail(client, id, tab)?;
            Loaded::Page(want, if page.0.is_empty() { Page::of("Nothing yet.") } else { page })
        }
    }))
}

fn detail(client: &Client, id: CardId, tab: Tab) -> Result<Page> {
    Ok(match tab {
        Tab::Card => client.show(id).map(|(view, record)| page::requirement(&view, &record, &client.repo))?,
        Tab::Plan => Page::of(&client.show(id)?.1.work.plan.unwrap_or_default()),
        Tab::Gates => page::findings(&client.show(id)?.1),
        Tab::Diff => page::diff(&String::from_utf8_lossy(&client.diff(&client.show(id)?.1, Since::Start, &[])?)),
        Tab::Log => {
            let mut bytes = Vec::new();
            if let Ok(mut file) = std::fs::File::open(prd_runner::log_file(&client.repo, Some(id))) {
                file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG)))?;
                file.take(LOG).read_to_end(&mut bytes)?;
            }
            page::log(&String::from_utf8_lossy(&bytes))
        }
    })
}
