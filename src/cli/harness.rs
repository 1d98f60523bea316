//! The harness from a shell script.

use clap::{ArgGroup, Args};

use super::admin_client::{AdminClient, in_space};
use super::output::{CommandResult, plain_lines, warn};
use crate::admin::api;
use crate::model::{HumanDuration, MessageNumber, Reason, Status};
use crate::stub::{ConnectionFault, Delay};

/// Check what a running gateway received. Exits 1 if it does not hold
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    psigw verify --operation PERSON_SYNC --xpath \"//EMPLID = 'KU0007'\" --count 1 --within 5s\n  \
    psigw verify --order CREATE_ORDER,SHIP_ORDER --no-refusals")]
pub(super) struct Verify {
    /// Count the accepted requests of this operation, as NAME or NAME.version
    #[arg(long, value_name = "NAME", required_unless_present_any = ["order", "no_refusals"])]
    operation: Option<String>,
    /// Only those from this node
    #[arg(long)]
    node: Option<String>,
    /// Only those of this version
    #[arg(long)]
    version: Option<String>,
    /// Only those whose body makes this XPath true
    #[arg(long)]
    xpath: Option<String>,
    /// Exactly this many [default: at least one]
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// Exactly this many different messages; a repeat under one ExternalMessageID is the same one
    #[arg(long, value_name = "N")]
    messages: Option<usize>,
    /// Each has reached this status, such as Done
    #[arg(long)]
    status: Option<Status>,
    /// These operations came in this order
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',')]
    order: Vec<String>,
    /// Nothing was refused
    #[arg(long)]
    no_refusals: bool,
    /// Wait up to this long
    #[arg(long, value_name = "DURATION")]
    within: Option<HumanDuration>,
    /// The space to look in
    #[arg(long, value_name = "NAME")]
    space: Option<String>,
    #[command(flatten)]
    admin: AdminClient,
}

impl Verify {
    pub async fn run(self) -> CommandResult {
        let order = self.order.into_iter().map(|operation| api::Expectation {
            operation: Some(operation),
            ..api::Expectation::default()
        });
        let expected = api::Expectation {
            operation: self.operation,
            node: self.node,
            version: self.version,
            xpath: self.xpath,
            count: self.count,
            messages: self.messages,
            status: self.status,
            order: order.collect(),
            no_refusals: self.no_refusals,
            within: self.within,
            ..api::Expectation::default()
        };

        let path = in_space(self.space.as_deref(), "/api/verify");
        let verdict: api::Verdict = self.admin.post(&path, &expected).await?;
        warn(&verdict.warning);
        self.admin
            .print(&verdict, |verdict| match &verdict.explanation {
                Some(explanation) => plain_lines(explanation) + "\n",
                None => format!("ok: {} matched\n", verdict.count),
            })?;
        Ok(verdict.ok)
    }
}

/// Make a running gateway misbehave on purpose
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    psigw fault --break lose-ack --times 1\n  \
    psigw fault --operation PERSON_SYNC --error busy --share 0.1 --seed 7")]
#[command(group = ArgGroup::new("effect").required(true).multiple(true))]
pub(super) struct Fault {
    /// Refuse with this reason's PeopleSoft error, such as no-transaction
    #[arg(long, value_name = "REASON", group = "effect")]
    error: Option<Reason>,
    /// The error's message set and number, such as 158,55, in place of its own
    #[arg(long, value_name = "SET,NUMBER", requires = "error")]
    number: Option<MessageNumber>,
    /// reset, cut-off, garble or lose-ack
    #[arg(long = "break", value_name = "HOW", group = "effect")]
    connection_fault: Option<ConnectionFault>,
    /// Hold the reply back: 200ms, or a random 100ms..2s
    #[arg(long, group = "effect", value_parser = parse_delay)]
    delay: Option<Delay>,
    /// Only for this operation, as NAME or NAME.version
    #[arg(long, value_name = "NAME")]
    operation: Option<String>,
    /// Only for this requesting node
    #[arg(long)]
    node: Option<String>,
    /// Strike this many times [default: until `psigw reset`]
    #[arg(long, value_name = "N")]
    times: Option<u64>,
    /// Strike this share of the calls, from 0 to 1
    #[arg(long)]
    share: Option<f64>,
    /// The same seed strikes the same calls
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The space to strike in
    #[arg(long, value_name = "NAME")]
    space: Option<String>,
    #[command(flatten)]
    admin: AdminClient,
}

impl Fault {
    pub async fn run(self) -> CommandResult {
        let fault = api::FaultSpec {
            operation: self.operation,
            node: self.node,
            error: self.error,
            number: self.number,
            breakage: self.connection_fault,
            delay: self.delay,
            times: self.times,
            share: self.share,
            seed: self.seed.unwrap_or_default(),
        };

        let path = in_space(self.space.as_deref(), "/api/faults");
        let added: api::Added = self.admin.post(&path, &fault).await?;
        warn(&added.warning);
        self.admin
            .print(&added, |added| format!("added the fault {}\n", added.id))
    }
}

/// Make a running gateway forget its journal, its changed rows, and the stubs and faults that were added
#[derive(Args)]
#[command(after_help = "Example:\n  psigw reset --space checkout")]
pub(super) struct Reset {
    /// The space to reset. Only a named one also forgets its ExternalMessageIDs
    #[arg(long, value_name = "NAME")]
    space: Option<String>,
    #[command(flatten)]
    admin: AdminClient,
}

impl Reset {
    pub async fn run(self) -> CommandResult {
        let path = in_space(self.space.as_deref(), "/api/reset");
        let done: api::Empty = self.admin.post(&path, &api::Empty {}).await?;
        self.admin.print(&done, |_| "reset\n".into())
    }
}

fn parse_delay(text: &str) -> Result<Delay, String> {
    Delay::try_from(text.to_owned())
}
