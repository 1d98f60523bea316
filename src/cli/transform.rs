//! `psigw transform`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;

use super::input::read_input;
use super::output::{CommandResult, write_out};
use crate::body::{Segment, text};
use crate::broker::{Preview, PreviewedRequest, Sample};
use crate::catalog::{Catalog, today};
use crate::config::Config;
use crate::model::{ANY_NODE, Mode, Routing, RoutingType, did_you_mean, list, printable};

/// Show each request that a body would become on one routing, with no server
///
/// The bodies go to standard output. Each request's method, path and headers, and what was filtered
/// out, go to standard error. Exits 1 if a step fails
#[derive(Args)]
#[command(after_help = "Example:\n  \
        psigw transform --config psigw.toml --node BADGES --operation PERSON_SYNC.v1 --body p.xml")]
pub(super) struct Transform {
    /// The config
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// The node of the transaction
    #[arg(long, value_name = "NODE")]
    node: String,
    /// NAME or NAME.version
    #[arg(long, value_name = "NAME")]
    operation: String,
    /// The message [default: standard input, or if that has none, a generated one]
    #[arg(long, value_name = "FILE")]
    body: Option<PathBuf>,
    /// IA, IS, OA or OS, if the node has several [default: outbound and asynchronous first]
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<RoutingType>,
    /// The sender that templates see [default: the local node, or the node if it is inbound]
    #[arg(long, value_name = "NODE")]
    from: Option<String>,
    /// Take the body as a synchronous answer, and run response_transform
    #[arg(long)]
    response: bool,
}

impl Transform {
    pub async fn run(self) -> CommandResult {
        let config = Config::load_without_secrets(&self.config);
        let config = config.map_err(|problems| problems.to_string())?;
        let routing = self.routing(&config.catalog)?;
        let default_sender = if routing.kind.is_inbound() {
            &self.node
        } else {
            config.catalog.local_node()
        };
        let sample = Sample {
            routing,
            sender: self.from.as_deref().unwrap_or(default_sender),
            body: Segment::plain(self.body(&config.catalog, routing)?),
            is_response: self.response,
        };

        let preview = Preview::of_sample(&config, sample).await;
        let preview = preview.map_err(|refusal| refusal.full_explanation())?;
        let count = preview.requests.len();
        for (number, request) in (1..).zip(&preview.requests) {
            eprintln!("# {number} of {count}: {}", printable(&heading(request)));
            let text = request.body.text();
            let ending = if text.ends_with('\n') { "" } else { "\n" };
            write_out(text::declare_utf8(text.into()).into_owned() + ending)?;
        }

        if let Some(filtered) = &preview.filtered {
            eprintln!("# {filtered}");
        }
        match preview.error {
            Some(refusal) => Err(refusal.full_explanation().into()),
            None => Ok(true),
        }
    }

    fn body(&self, catalog: &Catalog, routing: &Routing) -> Result<Vec<u8>, String> {
        if self.body.is_some() {
            return read_input(self.body.as_deref());
        }

        let mut piped = Vec::new();
        if !std::io::stdin().is_terminal() {
            piped = read_input(None)?;
        }
        if piped.is_empty()
            && let Some(example) = catalog.example(&routing.versioned_name(), 1, 0)
        {
            return Ok(example.into());
        }
        Ok(piped)
    }

    /// The one that is in force today.
    fn routing<'c>(&self, catalog: &'c Catalog) -> Result<&'c Routing, String> {
        let all = || catalog.definitions().transactions.iter();
        let is_meant = |routing: &Routing| {
            [self.node.as_str(), ANY_NODE].contains(&routing.node.as_str())
                && routing.goes_by(&self.operation)
                && self.kind.is_none_or(|kind| kind == routing.kind)
                && routing.effective <= today()
        };
        let mut found: Vec<_> = all().filter(|routing| is_meant(routing)).collect();
        let is_sync = |routing: &Routing| routing.kind.mode() == Mode::Sync;
        found.sort_by_key(|it| {
            let place = (it.node == ANY_NODE, it.kind.is_inbound());
            let newest_first = std::cmp::Reverse(it.effective);
            (is_sync(it) != self.response, place, newest_first)
        });

        let Some(first) = found.first() else {
            let of_node = || all().filter(|routing| routing.node == self.node);
            let fix = match of_node().next() {
                Some(_) => Some(format!("It has {}.", list(of_node()))),
                None => did_you_mean(&self.node, all().map(|routing| routing.node.as_str())),
            };
            return Err(format!(
                "the node {} has no such transaction for {}. {}",
                self.node,
                self.operation,
                fix.unwrap_or_default()
            ));
        };
        if found.iter().any(|other| other.version != first.version) {
            let name = &self.operation;
            return Err(format!(
                "{name} could be {}. Name the version.",
                list(&found)
            ));
        }
        Ok(first)
    }
}

/// Such as `PUT people/7 | content-type: application/json`.
fn heading(request: &PreviewedRequest) -> String {
    let headers = request.headers().into_iter();
    let headers = headers.map(|(name, value)| format!("{name}: {value}"));
    let content_type = format!("content-type: {}", request.body.media_type());

    let parts = request.address().into_iter().chain([content_type]);
    parts.chain(headers).collect::<Vec<_>>().join(" | ")
}
