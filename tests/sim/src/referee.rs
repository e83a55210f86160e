//! The invariants. The referee keeps its own record of what people asked for and what steps found, and takes nothing
//! of that from the engine's.

use std::collections::{BTreeMap, BTreeSet};

use prd_engine::{Action, Request, Response};
use prd_model::step::{Ask, Lay, Question};
use prd_model::{
    Answer, Card, CardId, CommitId, Config, Fault, Finished, Laid, Landing, Need, Outcome, Role, State, Status, Step,
    StepId, StepKind, TaskNumber, Tested, Unit,
};

use crate::desk::Store;
use crate::git::{Git, LineId, Tree};

/// A person's requests and a moving target are reasons to try the same footing again, but not this often.
const MOST_TRIES: usize = 10;

/// A card's body, and how many notes it has.
type Requirement = (String, usize);

/// What is known of one card.
#[derive(Default)]
struct Dossier {
    notes: Vec<String>,
    /// A person has stopped or dropped it, and not sent it on since.
    is_withdrawn: bool,
    /// A person has asked for it to be merged.
    is_cleared: bool,
    /// The lines that agents and people have handed in, apart from their flaws.
    handed_in: Tree,
    by_hand: Tree,
    reviewed: Tree,
    written: BTreeSet<Unit>,
    written_to: BTreeSet<Requirement>,
    judged_by: BTreeSet<Requirement>,
    /// The pieces whose latest review failed.
    rejected: BTreeSet<Unit>,
    /// How many of those a person has accepted all the same.
    rulings: usize,
    awaits_ruling: bool,
}

/// It counts only once the store has it, since a crash before that undoes it.
enum Fact {
    Request(Request),
    Answer(Box<Ask>, Answer, Tree),
}

#[derive(Default)]
pub struct Referee {
    pub landed: BTreeMap<CardId, CommitId>,
    config: Config,
    dossiers: BTreeMap<CardId, Dossier>,
    tested: BTreeSet<CommitId>,
    unstored: Vec<Fact>,
    run: RunRecord,
}

#[derive(Default)]
struct RunRecord {
    steps: BTreeMap<StepId, Step>,
    jobs: Option<usize>,
    spent: f64,
    is_paused: bool,
    /// By agent, on the wall clock.
    limited_until: BTreeMap<String, u64>,
    failed_lays: Vec<Lay>,
}

impl Referee {
    pub fn new(config: Config) -> Self {
        Referee { config, ..Referee::default() }
    }

    pub fn is_idle(&self) -> bool {
        self.run.steps.is_empty()
    }

    pub fn is_advancing(&self) -> bool {
        self.run.steps.values().any(|step| matches!(step.kind, StepKind::Advance { .. }))
    }

    pub fn run_ended(&mut self) {
        self.run = RunRecord::default();
        self.unstored.clear();
    }

    pub fn clock_jumped(&mut self) {
        self.run.limited_until.clear();
    }

    pub fn amended(&mut self, card: CardId, line: LineId) {
        let dossier = self.dossiers.entry(card).or_default();
        dossier.handed_in.insert(line);
        dossier.by_hand.insert(line);
    }

    pub fn target_reset(&mut self, git: &Git) {
        self.landed.retain(|_, commit| git.target.contains(commit));
    }

    pub fn accepted(&mut self, request: &Request) {
        match request {
            Request::Jobs(jobs) => self.run.jobs = Some(*jobs),
            Request::Pause(is_paused) => {
                self.run.is_paused = *is_paused;
                self.run.limited_until.clear();
            }
            _ => self.unstored.push(Fact::Request(request.clone())),
        }
    }

    fn asks(&self) -> impl Iterator<Item = &Ask> {
        self.run.steps.values().filter_map(|step| match &step.kind {
            StepKind::Ask(ask) => Some(&**ask),
            _ => None,
        })
    }

    pub fn started(&mut self, store: &Store, step: &Step, now: u64) {
        assert!(self.run.steps.insert(step.id, step.clone()).is_none(), "a step's id was used twice");
        let jobs = self.run.jobs.unwrap_or(self.config.jobs());
        if step.kind.runs_tests() {
            let tests = self.run.steps.values().filter(|step| step.kind.runs_tests()).count();
            assert!(tests <= self.config.test_jobs(jobs), "too many tests run at once");
        }
        let StepKind::Ask(ask) = &step.kind else { return };
        let id = ask.brief.card;
        assert!(self.asks().count() <= jobs, "too many agents run at once");
        assert!(!self.run.is_paused, "an agent was started in a paused run");
        let reset = self.run.limited_until.get(&ask.agent).unwrap_or(&0);
        assert!(now >= *reset, "an agent was started before the usage limit was reset");
        let own_jobs = self.config.agent(&ask.agent).jobs.map_or(jobs, usize::from);
        assert!(
            self.asks().filter(|other| other.agent == ask.agent).count() <= own_jobs,
            "an agent has too many calls"
        );
        let reserved: f64 = self.asks().filter_map(|ask| ask.limits.dollars).sum();
        assert!(self.run.spent + reserved <= self.config.limits.run_usd + 1e-6, "the run may overspend");
        let same = self.asks().filter(|other| other.brief.card == id && other.question.unit() == ask.question.unit());
        assert!(same.count() == 1, "two agents work on the same piece of card {id}");
        let is_withdrawn = self.dossiers.get(&id).is_some_and(|dossier| dossier.is_withdrawn);
        assert!(!is_withdrawn, "an agent was started for card {id}, which a person has withdrawn");
        let is_approved = !matches!(store.cards[&id].state, State::Idea | State::Planning { approved: false });
        assert!(is_approved || ask.role == Role::Plan, "an agent was started for card {id}, which is not approved");
    }

    /// Only the first result of a step of this run counts.
    pub fn finished(&mut self, git: &Git, step: StepId, outcome: &Outcome) {
        let Some(step) = self.run.steps.remove(&step) else { return };
        self.run.spent += outcome.usage.and_then(|usage| usage.cost).unwrap_or(0.0);
        match (step.kind, &outcome.result) {
            (StepKind::Test { commit, .. }, Ok(Finished::Tested(Tested::Passed | Tested::Flaked(_)))) => {
                self.tested.insert(commit);
            }
            (StepKind::Lay(lay), Ok(Finished::Laid(Laid::LayerConflicts(_) | Laid::CardConflicts { .. }))) => {
                let tries = self.run.failed_lays.iter().filter(|earlier| **earlier == lay).count();
                assert!(tries < MOST_TRIES, "a footing that conflicts is laid again and again");
                self.run.failed_lays.push(lay);
            }
            (StepKind::Ask(ask), Err(Fault::Limited { resets_at: Some(at), .. })) => {
                self.run.limited_until.insert(ask.agent, at * 1000);
            }
            // Whoever puts the account right may have lifted its limit too.
            (StepKind::Ask(ask), Err(Fault::Refused(_))) => _ = self.run.limited_until.remove(&ask.agent),
            (StepKind::Ask(ask), Ok(Finished::Answered(answer))) => {
                let mut lines = Tree::new();
                if let Question::Review(reviewing) = &ask.question {
                    reviewing.patches.iter().for_each(|patch| lines.extend(git.changed(&patch.from, &patch.to)));
                } else if let Answer::Written(written) = answer {
                    lines = git.tree(&written.patch.to) - git.tree(&written.patch.from);
                    lines.retain(|line| !git.lines[*line].is_flaw());
                }
                self.unstored.push(Fact::Answer(ask, answer.clone(), lines));
            }
            _ => {}
        }
    }

    pub fn stored(&mut self, store: &Store) {
        for fact in std::mem::take(&mut self.unstored) {
            match fact {
                Fact::Request(Request::Act { ids, action }) => self.dossiers.entry(ids[0]).or_default().acted(action),
                Fact::Request(_) => {}
                Fact::Answer(ask, answer, lines) => {
                    self.dossiers.entry(ask.brief.card).or_default().answered(&ask, &answer, lines)
                }
            }
        }
        for (id, card) in &store.cards {
            let dossier = self.dossiers.entry(*id).or_default();
            dossier.awaits_ruling = matches!(card.state, State::Blocked { need: Need::Ruling, .. });
            let is_kept = |text: &String| card.notes.iter().any(|note| note.contains(text));
            assert!(dossier.notes.iter().all(is_kept), "card {id} has lost a note");
            let is_halted = matches!(card.state, State::Blocked { .. } | State::Dropped | State::Idea);
            assert!(is_halted || !dossier.is_withdrawn, "card {id} goes on, although a person has withdrawn it");
            let landed = self.landed.get(id);
            match &card.state {
                State::Done { commit } => {
                    assert!(commit.as_ref() == landed, "card {id} is done, but not on the target")
                }
                State::Landing(Landing::Committing { .. }) => {}
                state => assert!(landed.is_none(), "card {id} is on the target, but is {state:?}"),
            }
        }
    }

    /// The commits of the target from `first` on are new, and `prd` has put them there.
    pub fn target_moved(&mut self, git: &Git, store: &Store, first: usize) {
        assert!(self.tested.contains(git.tip()), "the target moved to a commit that has not passed its tests");
        for pair in git.target[first - 1..].windows(2) {
            let claim = State::Landing(Landing::Committing { commit: pair[1].clone() });
            let card = store.cards.values().find(|card| card.state == claim);
            let card = card.expect("a commit landed that no card in the store has claimed");
            let id = card.id;
            let changed = git.changed(&pair[0], &pair[1]);
            let stranger = changed.iter().map(|line| &git.lines[*line]).find(|line| line.card != Some(id));
            assert!(stranger.is_none(), "card {id} landed with a change to another's work: {stranger:?}");
            let is_in_order = card.spec.after.iter().all(|other| self.landed.contains_key(other));
            assert!(is_in_order, "card {id} landed before a prerequisite");
            assert!(self.landed.insert(id, pair[1].clone()).is_none(), "card {id} landed twice");
            let dossier = self.dossiers.entry(id).or_default();
            let is_held = card.spec.hold || self.config.holds_every_card().is_some();
            assert!(dossier.is_cleared || !is_held, "card {id} landed without a person's yes");
            dossier.check_landing(card, &changed);
        }
    }

    /// Every open card is moving, or gives a true reason.
    pub fn shown(&self, status: &Response) {
        for card in &status.cards {
            let id = card.id;
            let is_explained = match card.status {
                Status::Waiting | Status::Conflict => !card.blockers.is_empty(),
                Status::Blocked | Status::Review => !card.reason.is_empty(),
                Status::Running => !card.steps.is_empty() || !card.reason.is_empty(),
                _ => true,
            };
            assert!(is_explained, "card {id} is {}, and gives no reason", card.status);
            let is_open = |other: CardId| status.cards.iter().any(|card| card.id == other);
            let stale =
                card.blockers.iter().find(|blocker| self.landed.contains_key(&blocker.id) && !is_open(blocker.id));
            assert!(stale.is_none(), "card {id} claims to wait for a card that is done: {stale:?}");
            let is_asking = card.need == Some(Need::Answer);
            assert!(!is_asking || card.reason.contains('?'), "card {id} wants an answer, and shows no question");
        }
    }
}

impl Dossier {
    fn acted(&mut self, action: Action) {
        match action {
            Action::Stop | Action::Drop => self.is_withdrawn = true,
            Action::Approve if self.awaits_ruling => self.rulings += 1,
            Action::Merge => {
                self.is_cleared = true;
                // A person vouches for their own commits.
                self.reviewed.extend(&self.by_hand);
            }
            Action::Answer(text) | Action::Retry(Some(text)) => {
                self.is_withdrawn = false;
                self.notes.push(text);
            }
            Action::Comment(comment) => self.notes.push(comment.text),
            _ => self.is_withdrawn = false,
        }
    }

    fn answered(&mut self, ask: &Ask, answer: &Answer, lines: Tree) {
        let requirement = (ask.brief.body.clone(), ask.brief.notes.len());
        match (&ask.question, answer) {
            (Question::Write { writing, .. }, Answer::Written(_)) => {
                self.handed_in.extend(lines);
                self.written.insert(writing.unit);
                self.written_to.extend((!writing.unit.is_fitting()).then_some(requirement));
            }
            (Question::Review(reviewing), Answer::Reviewed(review)) => {
                self.reviewed.extend(lines);
                self.judged_by.extend(reviewing.whole.then_some(requirement));
                // The one piece that fits a card to its footing goes by two names.
                let unit = if reviewing.unit.is_fitting() { Unit::Fix } else { reviewing.unit };
                if review.passed {
                    self.rejected.remove(&unit);
                } else {
                    self.rejected.insert(unit);
                }
            }
            _ => {}
        }
    }

    fn check_landing(&self, card: &Card, changed: &Tree) {
        let id = card.id;
        let requirement = (card.spec.body.clone(), card.notes.len());
        let has_every_task =
            TaskNumber::up_to(card.footprint.tasks.len()).all(|task| self.written.contains(&Unit::Task(task)));
        assert!(has_every_task || self.written.contains(&Unit::Final), "card {id} landed without one of its tasks");
        assert!(self.handed_in.is_subset(changed), "card {id} landed without work that was handed in");
        assert!(changed.is_subset(&self.reviewed), "card {id} landed with work that no reviewer has seen");
        assert!(
            self.rejected.len() <= self.rulings,
            "card {id} landed although its reviewer rejects {:?}",
            self.rejected
        );
        assert!(self.written_to.contains(&requirement), "card {id} was not built to its latest requirement");
        assert!(self.judged_by.contains(&requirement), "card {id} was not reviewed by its latest requirement");
    }
}
