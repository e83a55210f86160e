//! The command line. The doc comments here are the help, the man page and the command reference.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};
use prd_model::{CardId, Size, Spot, Status};

/// Grouped by hand, since clap's own list would not fit one screen. A test keeps it complete.
const OVERVIEW: &str = "\
{about}

{usage-heading} {usage}

  Capture   add, edit, refine, split, plan, import, export
  Decide    approve, start, drop, comment, answer, retry, stop, merge, revert, open
  Build     run, board
  Read      status, summary, list, show, log, diff, graph, conflicts, stats
  Set up    demo, init, doctor, clean, mcp, worker, completions, manual

{options}

Examples:
  prd add \"Rate-limit logins\" --ready   Capture a card and approve it
  prd run --jobs 4                      Build and land the approved cards
  prd help add                          All about one command";

/// A scheduler for coding agents: cards in, parallel reviewed runs, tested merges out
#[derive(Parser)]
#[command(name = "prd", version, help_template = OVERVIEW, max_term_width = 100)]
pub struct Args {
    /// Print JSON on stdout, and nothing else
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Capture an idea
    #[command(
        after_help = "Examples:\n  prd add \"Rate-limit logins\" --file src/auth.rs --tag auth --ready\n  prd add --plan docs/plans/search.md --after 3"
    )]
    Add(Add),
    /// Change a card by flags, or with none in $EDITOR
    #[command(
        after_help = "Examples:\n  prd edit 4 --priority 0 --after 2\n  prd edit 4 --remove-file src/old.rs --hold=false"
    )]
    Edit(Edit),
    /// Talk an idea through with your agent, which saves the result on the card
    Refine { id: CardId },
    /// Have an agent break a requirements document into ideas
    Split { file: PathBuf },
    /// Print a card's plan, having an agent write it first if there is none
    Plan {
        id: CardId,
        /// Open the plan in $EDITOR
        #[arg(long)]
        edit: bool,
    },
    /// Read specs, plans, another tool's backlog, or the lines of prd export
    #[command(
        after_help = "Examples:\n  prd import openspec --ready\n  prd import docs/superpowers/plans\n  prd import .beads/issues.jsonl --dry-run"
    )]
    Import(Import),
    /// Print the whole backlog as JSON Lines
    Export,
    /// Approve ideas or a held plan, or accept work that only its reviewer still rejects
    Approve {
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        ids: Vec<CardId>,
        /// Approve every idea, except those that agents proposed
        #[arg(long)]
        all: bool,
    },
    /// Approve cards, and start them as soon as a job is free, whatever files and tags they share
    Start(Ids),
    /// Give cards up; their work is kept
    Drop(Ids),
    /// Steer any open card: it lands only once your words have been built and reviewed
    #[command(
        after_help = "Examples:\n  prd comment 4 \"Keep the old flag too\"\n  prd comment 4 \"Off by one\" --at src/auth.rs:12-14 --draft"
    )]
    Comment {
        id: CardId,
        /// The text, or - for stdin. Leave it out to send only the drafts
        #[arg(allow_hyphen_values = true, required_if_eq("draft", "true"))]
        text: Option<String>,
        /// The lines that it is about, in the file as the card has it
        #[arg(long, value_name = "PATH:LINE[-LINE]", requires = "text")]
        at: Option<Spot>,
        /// Keep it until the next comment that is no draft, to send them as one review
        #[arg(long)]
        draft: bool,
    },
    /// Answer a card's question, or send a card in review or a held plan back with a comment
    #[command(after_help = "Example:\n  prd answer 4 \"Use the existing Redis client\"")]
    Answer {
        id: CardId,
        /// The text, or - for stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Send cards that are blocked, in review or dropped on again, with new rounds and a new budget
    Retry {
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        ids: Vec<CardId>,
        /// Retry every blocked card, but for those with a question or a plan to approve
        #[arg(long)]
        all: bool,
        /// What to do differently
        #[arg(long, allow_hyphen_values = true)]
        comment: Option<String>,
    },
    /// End cards' agents, and block the cards until they are retried
    Stop(Ids),
    /// Print the conflict reports of cards in review, then test and land them, in an order that works
    Merge {
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        ids: Vec<CardId>,
        /// Merge every card that is in review or could not land
        #[arg(long)]
        all: bool,
    },
    /// Undo a landed card, through the same tests
    Revert { id: CardId },
    /// Open a shell in a card's worktree, to take over
    Open {
        id: CardId,
        /// Print the worktree's path instead
        #[arg(long)]
        path: bool,
    },
    /// Schedule, build and land the approved cards
    #[command(
        after_help = "On a terminal it shows the board and stays up. Otherwise it prints a line for each event, and ends when nothing more can move."
    )]
    Run {
        /// At most this many agents at work [default: jobs in prd.toml, or those of its workers, or 4]
        #[arg(long, short)]
        jobs: Option<NonZeroUsize>,
        /// Stay up for new cards, also without a terminal
        #[arg(long)]
        watch: bool,
        /// Do not ask before the first run
        #[arg(long, short)]
        yes: bool,
    },
    /// Show the live board, with or without a run
    Board,
    /// What runs, what can run in parallel, what waits, and what conflicts and why
    Status,
    /// What needs you and in which order, what has landed, what agents propose, and the minor findings
    Summary,
    /// List all cards
    List {
        /// Only cards with this status
        #[arg(long)]
        status: Vec<Status>,
        /// Only cards with this label
        #[arg(long)]
        label: Vec<String>,
    },
    /// All about one card: its tasks, gates, conflict report and events
    Show { id: CardId },
    /// Print what a card's agents have said, and how its tests ended
    Log {
        id: CardId,
        /// Go on printing until the card stops moving
        #[arg(long, short)]
        follow: bool,
        /// Print all the output of its tests and set-up instead
        #[arg(long)]
        tests: bool,
    },
    /// Print a card's changes, uncommitted ones included
    Diff {
        id: CardId,
        /// Only count the changed lines of each file
        #[arg(long)]
        stat: bool,
        /// Only what has changed since your last comments
        #[arg(long)]
        since_review: bool,
    },
    /// Print the DAG of the open cards
    #[command(after_help = "Example:\n  prd graph --format dot | dot -Tsvg > backlog.svg")]
    Graph {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Report the conflicts of unlanded work, between cards and with the target
    Conflicts {
        /// Only the conflicts of this card
        id: Option<CardId>,
        /// Only git's own verdicts, without the warnings about symbols
        #[arg(long, conflicts_with = "test")]
        text: bool,
        /// Also run the tests on the merged cards, and name the pairs that break them
        #[arg(long)]
        test: bool,
    },
    /// Where time and money went
    Stats,
    /// Watch a scripted agent build eight cards in a temporary repository
    Demo {
        /// Keep the repository, to look around in
        #[arg(long)]
        keep: bool,
    },
    /// Write a prd.toml from what can be detected
    Init,
    /// Check git, the backlog, the agent, its sandbox, the workers and the test command
    Doctor {
        /// Restore a damaged backlog from its automatic export
        #[arg(long)]
        restore: bool,
    },
    /// Remove prd's idle worktrees and landed branches
    Clean {
        /// Remove them without asking
        #[arg(long, short)]
        yes: bool,
    },
    /// Serve the backlog to a chat, over MCP on stdio
    Mcp,
    /// Call agents and run tests for a run on another machine, over stdin and stdout
    #[command(after_help = "prd run starts it, behind the launcher of each [[worker]] in prd.toml.")]
    Worker(Worker),
    /// Print completions for a shell
    #[command(after_help = "Example:\n  prd completions bash > ~/.local/share/bash-completion/completions/prd")]
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    #[command(after_help = "Example:\n  prd manual > ~/.local/share/man/man1/prd.1")]
    Manual,
    /// The plugin's SessionStart hook
    #[command(hide = true)]
    Hook,
}

/// The processes that stand beside a worker are this same command.
#[derive(clap::Args)]
pub struct Worker {
    /// As a pod's first process: live for as long as the worker in the pod
    #[arg(long, hide = true)]
    pub keep_pod: bool,
    /// As that worker
    #[arg(long, hide = true)]
    pub in_pod: bool,
    /// When stdin closes, end the processes with this marker
    #[arg(long, hide = true)]
    pub guard: Option<String>,
}

#[derive(clap::Args)]
pub struct Ids {
    #[arg(required = true)]
    pub ids: Vec<CardId>,
}

/// What `add` and `edit` both set.
#[derive(clap::Args)]
pub struct Fields {
    /// The requirement in full, or - for stdin
    #[arg(long, allow_hyphen_values = true, value_name = "TEXT")]
    pub body: Option<String>,
    /// A path, folder or glob that the card will write
    #[arg(long = "file", value_name = "PATH")]
    pub files: Vec<String>,
    /// An area that it changes (auth), creates (provides:api) or relies on (needs:api)
    #[arg(long = "tag", value_name = "TAG")]
    pub tags: Vec<String>,
    /// A label, which only filters
    #[arg(long = "label", value_name = "TEXT")]
    pub labels: Vec<String>,
    /// A card that must land first
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub after: Vec<CardId>,
    /// 0 goes first and 4 last; a new card has 2
    #[arg(long, value_name = "0-4", value_parser = priority)]
    pub priority: Option<u8>,
    /// How much work it is; a new card has m
    #[arg(long, value_name = "s|m|l", value_parser = size)]
    pub size: Option<Size>,
    /// A plan in the Markdown format of Superpowers, in place of the planner
    #[arg(long, value_name = "FILE")]
    pub plan: Option<PathBuf>,
    /// One task, with no planner and one review
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    pub lite: Option<bool>,
    /// Wait for approval of the plan
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    pub hold_plan: Option<bool>,
    /// Wait for prd merge before landing
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    pub hold: Option<bool>,
    /// Start although the target's tests fail, since this card mends them
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    pub fixes_tests: Option<bool>,
    /// The agent of prd.toml that writes it, whatever the roles say
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
}

#[derive(clap::Args)]
pub struct Import {
    /// A file or a folder, or - for stdin
    pub path: PathBuf,
    /// Approve the open items, except those with an open question or a missing prerequisite
    #[arg(long)]
    pub ready: bool,
    /// Keep these items apart from those of another project that uses the same ids
    #[arg(long, value_name = "NAME")]
    pub project: Option<String>,
    /// Update the cards with these ids, although their items have been rewritten
    #[arg(long)]
    pub same_project: bool,
    /// Show what would be imported
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(clap::Args)]
pub struct Add {
    /// One line; with --plan, the plan's own title will do
    #[arg(required_unless_present = "plan")]
    pub title: Option<String>,
    #[command(flatten)]
    pub fields: Fields,
    /// Approve it at once
    #[arg(long)]
    pub ready: bool,
    /// Print only the id
    #[arg(long, short)]
    pub quiet: bool,
}

#[derive(clap::Args)]
pub struct Edit {
    pub id: CardId,
    /// A new title
    #[arg(long, allow_hyphen_values = true, value_name = "TEXT")]
    pub title: Option<String>,
    #[command(flatten)]
    pub fields: Fields,
    /// Take a file off the card; --file adds one
    #[arg(long, value_name = "PATH")]
    pub remove_file: Vec<String>,
    /// Take a tag off the card
    #[arg(long, value_name = "TAG")]
    pub remove_tag: Vec<String>,
    /// Take a label off the card
    #[arg(long, value_name = "TEXT")]
    pub remove_label: Vec<String>,
    /// No longer wait for this card
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub remove_after: Vec<CardId>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Dot,
    Mermaid,
}

pub fn size(text: &str) -> Result<Size, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "the size is s, m or l")
}

fn priority(text: &str) -> Result<u8, &'static str> {
    text.parse().ok().filter(|priority| *priority <= 4).ok_or("the priority is a number from 0 (first) to 4 (last)")
}
