//! One call of an agent: its worktree, its prompt, the guards around it, and what it leaves.

use std::sync::mpsc;

use prd_agent::{Call, redact};
use prd_git::{Merge, Owner, Shelf, Target, TreeId, Worktree};
use prd_model::step::{Ask, Question, Writing};
use prd_model::text::some;
use prd_model::{
    Answer, BranchName, Clash, CommitId, Fault, Finished, Outcome, Patch, Resolution, Session, Spec, Unit, Usage,
    Written,
};
use prd_sdd::reply::{self, Done, Unusable};
use prd_sdd::{Orders, prompt};

use crate::furnish::furnish;
use crate::halt::Result;
use crate::watch::Watch;
use crate::{Halt, Job, Sign, material, planned_footprint, resolution};

pub(crate) fn ask(job: Job, ask: &Ask, on_sign: &(dyn Fn(Sign) + Sync)) -> Outcome {
    let mut asking = Asking { job, ask, on_sign, outcome: Err(Fault::Interrupted).into() };
    let answer = match &ask.question {
        Question::Write { writing, draft } => asking.write(writing, draft.as_ref(), None),
        Question::Resolve { writing, clash, draft, lenient } => {
            asking.write(writing, draft.as_ref(), Some((clash, *lenient)))
        }
        Question::Plan { .. } | Question::Review(_) | Question::Reword { .. } => asking.read(),
    };
    Outcome { result: answer.map(Finished::Answered).map_err(|halt| halt.0), ..asking.outcome }
}

struct Asking<'a> {
    job: Job<'a>,
    ask: &'a Ask,
    on_sign: &'a (dyn Fn(Sign) + Sync),
    /// All but its result, which comes last.
    outcome: Outcome,
}

/// What an agent said in the end, and what its sandbox had refused it.
struct Said {
    message: Result<String>,
    refusals: String,
}

impl Said {
    /// The reply, or else the answer that stops the card.
    fn read<T>(self, read: fn(&str) -> std::result::Result<T, Unusable>) -> Result<std::result::Result<T, Answer>> {
        match read(&self.message?) {
            Ok(reply) => Ok(Ok(reply)),
            Err(Unusable::Question(question)) => Ok(Err(Answer::Question(redact(&question) + &self.refusals))),
            Err(Unusable::GaveUp(reason)) => Ok(Err(Answer::GaveUp(redact(&reason) + &self.refusals))),
            Err(Unusable::Malformed(fault)) => {
                Err(Halt(Fault::Failed(redact(&format!("gave no usable reply: {fault}")))))
            }
            Err(Unusable::Limited(resets_at)) => {
                Err(Halt(Fault::Limited { message: "the agent says so".into(), resets_at }))
            }
        }
    }
}

impl Asking<'_> {
    fn worktree(&self, branch: Option<&BranchName>, is_base: bool) -> Result<Worktree> {
        let Ask { commit, session, brief, .. } = self.ask;
        let mut worktree = self.job.site.take(Owner::Nobody, session.as_ref().map(|session| session.worktree))?;
        let furnished = furnish(self.job, &mut worktree, branch, commit)?;
        // Where set-up fails on the card's own work, mending that is the agent's job.
        if let Some(output) = furnished.failure.filter(|_| is_base && !brief.mends_target) {
            release(self.job, &mut worktree, branch, commit)?;
            return Err(Halt(Fault::BaseFails { commit: commit.clone(), output }));
        }
        Ok(worktree)
    }

    /// A planner or reviewer may change nothing. What it did change is saved, and goes no further.
    fn read(&mut self) -> Result<Answer> {
        let Ask { role, commit, brief, question, .. } = self.ask;
        let repo = &self.job.site.repo;
        let is_plan = matches!(question, Question::Plan { .. });
        let worktree = self.worktree(None, is_plan)?;
        material::lay_out(&worktree, brief.card, brief.plan.as_deref().filter(|_| !is_plan), &brief.ledger)?;
        let said = self.call(&worktree, None)?;
        if worktree.head()? != *commit || worktree.edits().any()? {
            let saved = repo.refs().keep(Shelf::Saved, brief.card, &worktree.edits().snapshot()?)?;
            self.outcome
                .remarks
                .push(format!("the {role} call changed the worktree; that was undone, and is kept as {saved}"));
        }
        let local = format!("{}/", worktree.path().display());
        let tidy = |message: String| redact(&message.replace(&local, ""));
        Ok(match question {
            Question::Plan { .. } => match said.read(reply::plan)? {
                Ok(plan) => {
                    let plan = plan.replace(&local, "");
                    Answer::Planned {
                        footprint: planned_footprint(
                            repo,
                            &plan,
                            &repo.objects().paths(commit)?,
                            &self.job.site.config.append_only,
                        )?,
                        plan,
                    }
                }
                Err(answer) => answer,
            },
            Question::Reword { .. } => said
                .read(reply::commit_message)?
                .map_or_else(|answer| answer, |message| Answer::Reworded(message.map(tidy))),
            _ => said.read(reply::review)?.map_or_else(
                |answer| answer,
                |review| Answer::Reviewed(prd_model::Review { message: review.message.map(tidy), ..review }),
            ),
        })
    }

    fn write(&mut self, writing: &Writing, draft: Option<&CommitId>, clash: Option<(&Clash, bool)>) -> Result<Answer> {
        let Ask { commit, brief, .. } = self.ask;
        let site = self.job.site;
        let repo = &site.repo;
        // Several pieces of a card are written at once, and git lets only one worktree have a branch.
        let branch = BranchName::new(format!("{}.{}", writing.branch, writing.unit.to_string().replace(' ', "-")));
        let mut worktree = self.worktree(Some(&branch), *commit == writing.footing && draft.is_none())?;
        let merge = clash.map(|(clash, _)| self.start_merge(&worktree, clash)).transpose()?;
        draft.map(|draft| worktree.restore(draft)).transpose()?;
        material::lay_out(&worktree, brief.card, brief.plan.as_deref(), &brief.ledger)?;
        worktree.give_to(Owner::Writer { card: brief.card, unit: writing.unit, from: commit.clone() })?;
        let said = self.call(&worktree, Some(&writing.footing).filter(|_| clash.is_none()));
        self.outcome.ledger = material::read_ledger(&worktree, brief.card);
        worktree.clear_leftovers();
        let was_abandoned = merge.is_some() && !worktree.is_merging() && worktree.head()? == *commit;
        let has_left = worktree.branch()?.as_ref() != Some(&branch);
        let staged = worktree.edits().stage(commit)?;
        let mut parents = vec![commit];
        parents.extend(clash.map(|(clash, _)| &clash.theirs));
        let is_unchanged = clash.is_none() && staged.tree == repo.objects().tree_of(commit)?;
        let written = if is_unchanged {
            commit.clone()
        } else {
            repo.commits().plain(staged.tree, &parents, &writing.subject)?
        };
        let done = match said {
            Err(halt) => Err(halt),
            Ok(_) if has_left => Err(Halt(Fault::Blocked("the agent left the card's branch".into()))),
            Ok(_) if !staged.nested.is_empty() => Err(Halt(Fault::Blocked(format!(
                "there is work inside the submodule or repository {}, which cannot land; it stays in {}",
                some(&staged.nested, 5),
                worktree.path().display()
            )))),
            Ok(said) => said.read(reply::done),
        };
        let answer = done.and_then(|done| match (done, clash.zip(merge)) {
            (Err(answer), _) => Ok(answer),
            (Ok(done), None) => self.written(done, commit, &written, &writing.footing).map(Answer::Written),
            (Ok(done), Some(((clash, lenient), merge))) => {
                self.resolved(writing, done, clash, &merge, (staged.tree, &written), (was_abandoned, lenient))
            }
        });
        match &answer {
            _ if is_unchanged => {}
            Ok(Answer::Written(_) | Answer::Resolved { resolution: Resolution::Accepted { .. }, .. }) => {
                repo.refs().keep_pending(brief.card, writing.unit, &written)?
            }
            unfinished => {
                let saved = repo.refs().keep(Shelf::Saved, brief.card, &written)?;
                self.outcome.remarks.push(format!("its edits so far are kept as {saved}"));
                // On another branch, the files are not this card's with some edits.
                self.outcome.draft =
                    Some(written.clone()).filter(|_| !has_left && !matches!(unfinished, Ok(Answer::Resolved { .. })));
            }
        }
        release(self.job, &mut worktree, Some(&branch), &written)?;
        if !staged.nested.is_empty() {
            worktree.give_to(Owner::Card(brief.card))?;
        }
        answer
    }

    fn start_merge(&self, worktree: &Worktree, clash: &Clash) -> Result<Merge> {
        let merger = self.job.site.merger();
        let ours = Patch { from: clash.base.clone(), to: clash.ours.clone() };
        let merge = merger.merge(&ours, &clash.theirs)?;
        worktree.start_merge(&merger.side(&ours, &clash.theirs)?, &merge)?;
        Ok(merge)
    }

    fn written(&self, done: Done, from: &CommitId, to: &CommitId, footing: &CommitId) -> Result<Written> {
        let site = self.job.site;
        let hide = |idea: Spec| Spec { title: redact(&idea.title), body: redact(&idea.body), ..idea };
        Ok(Written {
            patch: Patch { from: from.clone(), to: to.clone() },
            files: site.repo.objects().changed_paths(from, to)?,
            observed: site.observe(footing, to)?,
            summary: redact(&done.summary),
            concerns: done.concerns.as_deref().map(redact),
            ideas: done.ideas.into_iter().map(hide).collect(),
        })
    }

    fn resolved(
        &self,
        writing: &Writing,
        done: Done,
        clash: &Clash,
        merge: &Merge,
        (tree, commit): (TreeId, &CommitId),
        (was_abandoned, lenient): (bool, bool),
    ) -> Result<Answer> {
        let site = self.job.site;
        let resolution = resolution::judge(site, clash, merge, tree, was_abandoned, lenient)?;
        let conflicted = site.repo.commits().scratch(merge.tree, &[&clash.ours], "The conflicts")?;
        let footing = clash.footing.as_ref().map_or(&writing.footing, |footing| &footing.commit);
        Ok(Answer::Resolved { written: self.written(done, &conflicted, commit, footing)?, resolution })
    }

    /// With `watched`, what the agent changes against that commit is reported as it works.
    fn call(&mut self, worktree: &Worktree, watched: Option<&CommitId>) -> Result<Said> {
        let Asking { job: Job { site, cancel, .. }, ask, on_sign, .. } = *self;
        let agent = site.agent.as_ref().map_err(|error| Halt(Fault::Fatal(error.in_full())))?;
        let card = ask.brief.card;
        let superpowers = Orders::is_superpowers(ask, site.config.builder);
        let call = Call {
            prompt: prompt::compose(ask, &site.config, &material::gather(site, ask, worktree)?),
            read_only: !matches!(ask.question, Question::Write { .. } | Question::Resolve { .. }),
            model: ask.model.clone(),
            resume: ask.session.as_ref().map(|session| session.token.clone()),
            budget_usd: ask.limits.dollars,
            idle: site.config.limits.idle_minutes.0,
            total: ask.limits.time,
            superpowers,
        };
        let action = format!("agent of card {card}.");
        let mut place = site.place(worktree, Some(card));
        place.env.extend([("PRD_ROLE".into(), ask.role.to_string()), ("GIT_REFLOG_ACTION".into(), action.clone())]);
        place
            .env
            .extend(ask.question.unit().and_then(Unit::task).map(|number| ("PRD_TASK".into(), number.to_string())));
        let tip = site.repo.refs().find(&ask.target)?;
        site.log(Some(card), &ask.question.unit().map_or(ask.role.to_string(), |unit| format!("{unit}: {}", ask.role)));
        let (acted, actions) = mpsc::sync_channel(1);
        let outcome = std::thread::scope(|scope| {
            if let Some(footing) = watched {
                scope.spawn(move || {
                    Watch { site, ask, worktree, footing, follows_ledger: superpowers }.run(actions, on_sign)
                });
            }
            let on_action = move |action: &str| {
                _ = acted.try_send(());
                on_sign(Sign::Action(action.to_owned()));
            };
            agent.call(&call, &place, cancel, &on_action)
        });
        let used = outcome.usage;
        self.outcome.usage = Some(Usage {
            millis: outcome.elapsed.as_millis() as u64,
            input_tokens: used.input_tokens,
            output_tokens: used.output_tokens,
            cost: used.cost_usd,
        });
        self.outcome.session =
            outcome.session.filter(|_| !call.read_only).map(|token| Session { token, worktree: worktree.number() });
        tip.map(|tip| self.check_target(worktree, &tip, &action)).transpose()?;
        let refusals = outcome.refused.iter().map(|refusal| format!("\n{refusal}")).collect();
        Ok(Said { message: outcome.message.map_err(Halt::from), refusals })
    }

    /// The user and the landing queue move the target too, so the reflog must say that it was the agent.
    fn check_target(&self, worktree: &Worktree, before: &CommitId, action: &str) -> Result<()> {
        let repo = &self.job.site.repo;
        let Ask { target, brief, .. } = self.ask;
        // A target that is gone has been renamed or deleted, which people do, and has no reflog to say otherwise.
        let Some(now) = repo.refs().find(target)?.filter(|now| now != before) else { return Ok(()) };
        let commits = repo.commits();
        let is_blamed = match (Target { repo, branch: target }).moved_by(before, action)? {
            Some(is_blamed) => is_blamed,
            None => {
                let head = worktree.head()?;
                (head != self.ask.commit && commits.contains(&now, &head)?) || !commits.contains(&now, before)?
            }
        };
        if !is_blamed {
            return Ok(());
        }
        let saved = repo.refs().keep(Shelf::Saved, brief.card, before)?;
        Err(Halt(Fault::MovedTarget(format!(
            "the agent of card {} moved {target} from {} to {}; the old tip is kept as {saved}",
            brief.card,
            before.short(),
            now.short()
        ))))
    }
}

/// Gives a worktree back. Its work must be under a ref, and its branch is deleted.
pub(crate) fn release(
    job: Job,
    worktree: &mut Worktree,
    branch: Option<&BranchName>,
    at: &CommitId,
) -> prd_git::Result<()> {
    worktree.detach_at(at)?;
    branch.map(|branch| job.site.repo.refs().delete(&branch.full_name())).transpose()?;
    worktree.give_to(Owner::Nobody)
}
