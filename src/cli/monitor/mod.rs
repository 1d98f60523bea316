//! `psigw monitor`: the calls that each verb makes.

mod list;
mod outcome;
mod show;
mod verbs;
mod way;

use clap::Args;
use serde::Serialize;
use verbs::{Items, Replay, Switch, Verb};

use super::admin_client::{AdminClient, actor, with_query};
use super::output::{CommandResult, Failure};
use crate::admin::api;
use crate::cli::input::read_input_text;
use crate::cli::output::warn;
use crate::model::{Action, TransactionId, printable};
use crate::store::Scope;

/// `show` prints this much of a body, and `body` all of it.
const MAX_SHOWN_BYTES: usize = 2000;

/// See and steer a running gateway's messages
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    psigw monitor health\n  \
    psigw monitor list --search KU0042\n  \
    psigw monitor resubmit --status Timeout --to BADGES")]
pub(super) struct Monitor {
    #[command(subcommand)]
    verb: Verb,
    /// The name under which an action is recorded, unless the token is a named operator's
    /// [default: your login name]
    #[arg(long, global = true, value_name = "NAME")]
    by: Option<String>,
    #[command(flatten)]
    admin: AdminClient,
}

/// One person's use of one gateway.
struct Session {
    admin: AdminClient,
    by: api::Actor,
}

/// What `show` prints.
#[derive(Serialize)]
struct MessageWithBody {
    #[serde(flatten)]
    message: api::Message,
    /// A read-only token gets none.
    body: Option<api::Body>,
}

/// What `why` prints.
#[derive(Serialize)]
struct Why {
    why: Vec<api::Finding>,
}

impl Monitor {
    pub async fn run(self) -> CommandResult {
        let session = Session {
            admin: self.admin,
            by: actor(self.by),
        };
        let admin = &session.admin;

        match self.verb {
            Verb::Health => session.health().await,
            Verb::List {
                filter,
                item_filter,
                search,
                contains,
                archived,
                listing,
            } => {
                let is_search = search.is_some() || contains.is_some();
                let selection = api::Selection {
                    with_messages: is_search && !admin.json && !listing.csv,
                    search,
                    contains,
                    archived,
                    ..item_filter.added_to(filter)
                };
                list::run::<api::Items>(admin, selection, listing).await
            }
            Verb::Calls { id: Some(id), .. } => session.call(id).await,
            Verb::Calls {
                filter, listing, ..
            } => list::run::<api::Calls>(admin, filter.into_selection(), listing).await,
            Verb::Show { id } => session.show(id).await,
            Verb::Why { id } => session.why(id).await,
            Verb::Body {
                id,
                segment,
                original,
            } => session.body(id, segment, original).await,
            Verb::Resubmit(items) => session.act(Action::Resubmit, items).await,
            Verb::Cancel(items) => session.act(Action::Cancel, items).await,
            Verb::Hold(items) => session.act(Action::Hold, items).await,
            Verb::Release(items) => session.act(Action::Release, items).await,
            Verb::Retry(items) => session.act(Action::Retry, items).await,
            Verb::Replay(replay) => session.replay(replay).await,
            Verb::Reindex { operation } => session.reindex(operation).await,
            Verb::Edit { id, body, segment } => {
                let text = read_input_text(Some(&body))?;
                session.edit(id, text, segment).await
            }
            Verb::Pause(what) => session.switch("pause", "was paused already", what).await,
            Verb::Resume(what) => session.switch("resume", "was not paused", what).await,
            Verb::Archive {
                after,
                purge_after,
                log_retention,
                dry_run,
            } => {
                let request = api::ArchiveRequest {
                    after: Some(after),
                    purge_after,
                    log_retention,
                    as_of: None,
                    dry_run,
                    by: session.by.clone(),
                };
                let done = admin.post("/api/archive", &request).await?;
                admin.print(&done, |done| outcome::archived(done, dry_run))
            }
            Verb::Actions(actions) => {
                let path = with_query("/api/actions", &actions.into_query());
                admin.print(&admin.get(&path).await?, show::actions)
            }
            Verb::Ping { node } => session.ping(node).await,
        }
    }
}

impl Session {
    async fn health(&self) -> CommandResult {
        let health: api::Health = self.admin.get("/api/health").await?;
        let Some(report) = &health.report else {
            return Err("this gateway needs its admin token. Set PSIGW_TOKEN.".into());
        };

        self.admin.print(&health, |_| show::health(report))?;
        Ok(report.ok)
    }

    async fn call(&self, id: TransactionId) -> CommandResult {
        let call = self.admin.get(&format!("/api/calls/{id}")).await?;
        self.admin.print(&call, show::call)
    }

    async fn show(&self, id: TransactionId) -> CommandResult {
        let query = api::BodyQuery {
            max_body: Some(MAX_SHOWN_BYTES),
            ..api::BodyQuery::default()
        };
        let shown = MessageWithBody {
            message: self.get_message(id).await?,
            body: self.get_body(id, &query).await.ok(),
        };

        self.admin.print(&shown, |shown| {
            show::message(&shown.message, shown.body.as_ref())
        })
    }

    async fn why(&self, id: TransactionId) -> CommandResult {
        let why = self.get_message(id).await?.why;
        self.admin
            .print(&Why { why }, |Why { why }| show::findings(why))
    }

    async fn body(&self, id: TransactionId, segment: u32, original: bool) -> CommandResult {
        let query = api::BodyQuery {
            segment: Some(segment),
            original,
            max_body: None,
        };
        let body = self.get_body(id, &query).await?;
        self.admin.print(&body, |body| body.text.clone())
    }

    async fn act(&self, action: Action, items: Items) -> CommandResult {
        let mut request = api::ActionRequest {
            action,
            ids: None,
            filter: None,
            all: items.all,
            dry_run: items.dry_run,
            plan: None,
            by: self.by.clone(),
        };
        if items.ids.is_empty() {
            request.filter = Some(items.item_filter.added_to(items.filter));
        } else {
            request.ids = Some(items.ids);
        }

        let acted: api::Acted = self.admin.post("/api/actions", &request).await?;
        // `--all` asks only for what allows the action. A filter meant the items that it matched.
        let missed_all = !items.all && acted.count == 0 && !acted.skipped.is_empty();
        Ok(self.print_acted(&acted, action)? && !missed_all)
    }

    async fn edit(&self, id: TransactionId, body: String, segment: Option<u32>) -> CommandResult {
        let request = api::EditRequest {
            body,
            by: self.by.clone(),
            segment,
            edits: None,
            dry_run: false,
        };
        let path = format!("/api/messages/{id}/edit");
        self.print_acted(&self.admin.post(&path, &request).await?, Action::Edit)
    }

    /// `verb` is pause or resume, and `unchanged` says that there was nothing to do.
    async fn switch(&self, verb: &str, unchanged: &str, what: Switch) -> CommandResult {
        let Switch { scope, name } = what;
        if name.is_none() && scope != Scope::Domain {
            return Err(Failure::usage(format!(
                "name the {scope}: psigw monitor {verb} {scope} NAME"
            )));
        }
        let request = api::PauseRequest {
            scope,
            name: name.unwrap_or_default(),
            by: self.by.clone(),
        };

        let switched: api::Switched = self.admin.post(&format!("/api/{verb}"), &request).await?;
        self.admin.print(&switched, |switched| {
            if switched.changed {
                format!("{verb}d {}\n", switched.pause)
            } else {
                format!("{} {unchanged}\n", switched.pause)
            }
        })
    }

    async fn replay(&self, replay: Replay) -> CommandResult {
        let request = api::ReplayRequest {
            ids: Some(replay.ids).filter(|ids| !ids.is_empty()),
            node: replay.node,
            operation: replay.operation,
            since: replay.since,
            until: replay.until,
            dry_run: replay.dry_run,
            plan: None,
            by: self.by.clone(),
        };

        let replayed: api::Replayed = self.admin.post("/api/replay", &request).await?;
        warn(&replayed.warnings);
        self.admin.print(&replayed, outcome::replayed)
    }

    async fn reindex(&self, operation: Option<String>) -> CommandResult {
        let mut request = api::ReindexRequest {
            operation,
            after: None,
            by: self.by.clone(),
        };

        let mut all = api::Reindexed::default();
        loop {
            let run: api::Reindexed = self.admin.post("/api/reindex", &request).await?;
            all.messages += run.messages;
            all.values += run.values;
            request.after = run.next;
            if run.next.is_none() {
                break;
            }
            eprintln!("{} messages so far", all.messages);
        }

        self.admin.print(&all, |all| {
            format!(
                "messages indexed: {}\nsearch_by values in them: {}\n",
                all.messages, all.values
            )
        })
    }

    async fn ping(&self, node: String) -> CommandResult {
        let request = api::PingRequest { node };
        let pinged: api::Pinged = self.admin.post("/api/ping", &request).await?;

        self.admin.print(&pinged, |pinged| {
            format!("{}\n", printable(&pinged.explanation))
        })?;
        Ok(pinged.ok)
    }

    async fn get_message(&self, id: TransactionId) -> Result<api::Message, Failure> {
        self.admin.get(&format!("/api/messages/{id}")).await
    }

    async fn get_body(
        &self,
        id: TransactionId,
        query: &api::BodyQuery,
    ) -> Result<api::Body, Failure> {
        let path = with_query(&format!("/api/messages/{id}/body"), query);
        self.admin.get(&path).await
    }

    /// Fails if any item was refused.
    fn print_acted(&self, acted: &api::Acted, action: Action) -> CommandResult {
        for refused in &acted.refused {
            eprintln!("error: {}", printable(&refused.explanation));
        }
        warn(&acted.warnings);
        self.admin
            .print(acted, |acted| outcome::acted(acted, action))?;
        Ok(acted.refused.is_empty())
    }
}
