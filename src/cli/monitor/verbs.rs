//! The verbs of `psigw monitor`, with their flags.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::admin::api;
use crate::model::{HumanDuration, Kind, TransactionId};
use crate::store::Scope;

/// A verb's help example. `ID` stands for an item's id.
macro_rules! example {
    ($words:literal) => {
        concat!("Example:\n  psigw monitor ", $words)
    };
    ($verb:literal ID $($rest:literal)?) => {
        concat!(example!($verb), " 019b5591-8a20-7c3e-9d41-5f0c2b7e6a10" $(, $rest)?)
    };
}

#[derive(Subcommand)]
pub(super) enum Verb {
    /// What needs a person, the oldest blocker first, and the backlog. Exits 1 if anything does
    #[command(after_help = example!("health --json"))]
    Health,
    /// List instances and contracts, newest first, or search for messages
    #[command(after_help = example!("list --status Error,Timeout --since 2h --csv\n  \
        psigw monitor list --search KU0042 --to BADGES"))]
    List {
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        item_filter: ItemFilter,
        /// An id, an ExternalMessageID, a subqueue or a search_by value. The archive is included
        #[arg(long, value_name = "TEXT")]
        search: Option<String>,
        /// Any text of a body, in any case. It reads the bodies, those of the archive too
        #[arg(long, value_name = "TEXT")]
        contains: Option<String>,
        /// Look only in the archive
        #[arg(long)]
        archived: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// One message: its contracts, errors, actions and the start of its body
    #[command(after_help = example!("show" ID))]
    Show { id: TransactionId },
    /// Why an item is where it is, and the command that frees it
    #[command(after_help = example!("why" ID))]
    Why { id: TransactionId },
    /// Print an item's whole body
    #[command(after_help = example!("body" ID " > fixed.xml"))]
    Body {
        id: TransactionId,
        /// Which segment
        #[arg(long, value_name = "N", default_value_t = 1)]
        segment: u32,
        /// As it came, before any edit
        #[arg(long)]
        original: bool,
    },
    /// Run again what is in Error, Timeout, Edited or Cancelled
    #[command(after_help = example!("resubmit --status Timeout --to BADGES"))]
    Resubmit(Items),
    /// Give up on what waits, so that its lane moves on
    #[command(after_help = example!("cancel" ID))]
    Cancel(Items),
    /// Keep what is New or in Retry from running
    #[command(after_help = example!("hold" ID))]
    Hold(Items),
    /// Let go of what is on Hold
    #[command(after_help = example!("release --queue PERSON"))]
    Release(Items),
    /// Try now what is in Retry, without waiting until it is due
    #[command(after_help = example!("retry" ID))]
    Retry(Items),
    /// Send one node again what is Done, by id or for a period, in order and under new ids
    #[command(after_help = example!("replay" ID "\n  \
        psigw monitor replay --node BADGES --since 24h --dry-run"))]
    Replay(Replay),
    /// Index the stored messages by the search_by fields that the config has now
    #[command(after_help = example!("reindex --operation PERSON_SYNC"))]
    Reindex {
        /// Only this operation, as NAME or NAME.version
        #[arg(long, value_name = "NAME")]
        operation: Option<String>,
    },
    /// Replace the body of what is in Error, Timeout or Edited. The original is kept
    #[command(after_help = example!("edit" ID " --body fixed.xml --by OPERATOR1"))]
    Edit {
        id: TransactionId,
        /// The new body's file, or - for standard input
        #[arg(long, value_name = "FILE")]
        body: PathBuf,
        /// Which segment
        #[arg(long, value_name = "N")]
        segment: Option<u32>,
    },
    /// Stop a queue, a node, a dispatcher or the domain. Messages are still accepted, and
    /// synchronous calls go on
    #[command(after_help = example!("pause queue PERSON"))]
    Pause(Switch),
    /// Undo a pause. What waited flows on
    #[command(after_help = example!("resume domain"))]
    Resume(Switch),
    /// Archive finished messages and purge old ones, now
    #[command(after_help = example!("archive --after 30d --purge-after 1y"))]
    Archive {
        /// Archive what is older than this. An archived message's ExternalMessageID is forgotten
        #[arg(long, value_name = "DURATION", default_value = "0s")]
        after: HumanDuration,
        /// Delete archived messages older than this [default: archive.purge_after]
        #[arg(long, value_name = "DURATION")]
        purge_after: Option<HumanDuration>,
        /// Delete logged synchronous calls older than this [default: archive.log_retention]
        #[arg(long, value_name = "DURATION")]
        log_retention: Option<HumanDuration>,
        /// Only count
        #[arg(long)]
        dry_run: bool,
    },
    /// List the logged synchronous calls, or show one
    #[command(after_help = example!("calls --status Error"))]
    Calls {
        id: Option<TransactionId>,
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        listing: Listing,
    },
    /// Who did what, newest first
    #[command(after_help = example!("actions --grouped --search OPERATOR1"))]
    Actions(Actions),
    /// See whether a node answers. Exits 1 if it does not, or answers with an error
    ///
    /// An external HTTP node gets an empty POST to its url, with its real credentials. A 4xx to that
    /// still shows that it can be reached. A peoplesoft node gets PeopleSoft's own ping
    #[command(after_help = example!("ping BADGES"))]
    Ping { node: String },
}

/// What chooses among messages, and among calls too.
#[derive(Args)]
pub(super) struct Filter {
    /// Such as Error. For messages, also several: Error,Timeout
    #[arg(long)]
    status: Option<String>,
    /// Only this operation, as NAME or NAME.version
    #[arg(long, value_name = "NAME")]
    operation: Option<String>,
    /// The sender or the target
    #[arg(long)]
    node: Option<String>,
    /// The sender
    #[arg(long, value_name = "NODE")]
    from: Option<String>,
    /// The target: a node or a handler
    #[arg(long, value_name = "NODE")]
    to: Option<String>,
    /// Created at or after this, in UTC: 2026-03-25, 2026-03-25T14:00Z, or 2h ago as 2h
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Created before this
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
}

/// What only messages have.
#[derive(Args)]
pub(super) struct ItemFilter {
    /// instance, publication or subscription
    #[arg(long)]
    kind: Option<Kind>,
    /// Only this queue
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
}

/// How much of a list is printed, and how.
#[derive(Args)]
pub(super) struct Listing {
    /// How many at most [default: 50, or all with --csv]
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    /// Oldest first
    #[arg(long)]
    pub oldest_first: bool,
    /// Go on after this id, where an earlier list stopped
    #[arg(long, value_name = "ID")]
    pub after: Option<TransactionId>,
    /// Print CSV, in which no cell can run as a formula
    #[arg(long)]
    pub csv: bool,
}

/// The items that an action is for.
#[derive(Args)]
pub(super) struct Items {
    /// IBTRANSACTIONIDs. Or leave them out, and choose by filter
    #[arg(value_name = "ID", conflicts_with_all = ["Filter", "ItemFilter", "all"])]
    #[arg(required_unless_present_any = ["Filter", "ItemFilter", "all"])]
    pub ids: Vec<TransactionId>,
    /// Every item that allows the action
    #[arg(long)]
    pub all: bool,
    /// Change nothing, and say what would be done
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub filter: Filter,
    #[command(flatten)]
    pub item_filter: ItemFilter,
}

/// What to send again.
#[derive(Args)]
pub(super) struct Replay {
    /// Contracts, or with --node their instances. Or leave them out, and give a period
    #[arg(value_name = "ID", conflicts_with_all = ["operation", "since", "until"])]
    pub ids: Vec<TransactionId>,
    /// The node that gets them again. No other does
    #[arg(long, visible_alias = "to", required_unless_present = "ids")]
    pub node: Option<String>,
    /// Only this operation, as NAME or NAME.version
    #[arg(long, value_name = "NAME")]
    pub operation: Option<String>,
    /// Delivered at or after this, in UTC: 2026-03-25, 2026-03-25T14:00Z, or 2h ago as 2h
    #[arg(long, value_name = "TIME", required_unless_present = "ids")]
    pub since: Option<String>,
    /// Delivered before this
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// Only count
    #[arg(long)]
    pub dry_run: bool,
}

/// Which part of the audit trail to list.
#[derive(Args)]
pub(super) struct Actions {
    /// One line for a bulk action, and not one for each of its items
    #[arg(long)]
    grouped: bool,
    /// Only this action, such as cancel or reload
    #[arg(long)]
    action: Option<String>,
    /// Part of the name, the subject or the detail, in any case
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// At or after this, in UTC: 2026-03-25, 2026-03-25T14:00Z, or 2h ago as 2h
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Before this
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// How many
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
}

/// What to pause or resume.
#[derive(Args)]
pub(super) struct Switch {
    /// queue, node, dispatcher or domain
    pub scope: Scope,
    /// Its name. The dispatchers are PSBRKDSP, PSPUBDSP and PSSUBDSP
    pub name: Option<String>,
}

impl Filter {
    pub fn into_selection(self) -> api::Selection {
        api::Selection {
            status: self.status,
            operation: self.operation,
            node: self.node,
            from: self.from,
            to: self.to,
            since: self.since,
            until: self.until,
            ..api::Selection::default()
        }
    }
}

impl ItemFilter {
    pub fn added_to(self, filter: Filter) -> api::Selection {
        api::Selection {
            kind: self.kind,
            queue: self.queue,
            ..filter.into_selection()
        }
    }
}

impl Actions {
    pub fn into_query(self) -> api::ActionsQuery {
        api::ActionsQuery {
            grouped: self.grouped,
            action: self.action,
            search: self.search,
            since: self.since,
            until: self.until,
            limit: Some(self.limit),
            ..api::ActionsQuery::default()
        }
    }
}
