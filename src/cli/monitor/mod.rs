//! `psigw monitor`: the calls that each verb makes.

mod show;
mod verbs;

use clap::Args;
use http::Method;
use serde_json::{Map, Value, json};
use verbs::{Items, Listing, Switch, Verb};

use super::api::{Api, whoever};
use super::output::{
    CommandResult, Failure, plain, read_input_text, write_json, write_line, write_out,
};
use crate::model::Action;
use crate::store::Scope;

const PAGE: usize = 5000;
/// `show` prints this much of a body, and `body` all of it.
const BODY_START: usize = 2000;

/// See and steer a running gateway's messages
#[derive(Args)]
#[command(
    after_help = "Examples:\n  psigw monitor health\n  psigw monitor list --status Error\n  psigw monitor resubmit --status Timeout --node BADGES"
)]
pub(super) struct Monitor {
    #[command(subcommand)]
    verb: Verb,
    /// The name under which an action is recorded [default: your login name]
    #[arg(long, global = true, value_name = "NAME")]
    by: Option<String>,
    #[command(flatten)]
    api: Api,
}

/// The keys of these objects that have a value.
fn given<const N: usize>(objects: [Value; N]) -> Map<String, Value> {
    let keys = objects.iter().filter_map(Value::as_object).flatten();
    keys.filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

impl Monitor {
    pub async fn run(self) -> CommandResult {
        let (api, by) = (&self.api, whoever(self.by));
        let print = |value: &Value, in_words: fn(&Value) -> String| {
            if api.json {
                write_json(value)
            } else {
                write_out(in_words(value))
            }
        };
        let acted = |value: Value| {
            value["refused"]
                .as_array()
                .into_iter()
                .flatten()
                .for_each(|refused| eprintln!("error: {}", plain(&refused["explanation"])));
            print(&value, show::acted).map(|_| value["refused"] == json!([]))
        };
        let act = async |action: Action, items: Items| {
            let (ids, filter) = if items.ids.is_empty() {
                (None, Some(given([json!(items.filter), json!(items.place)])))
            } else {
                (Some(items.ids), None)
            };
            acted(
                api.post(
                    "/api/actions",
                    json!({ "action": action, "ids": ids, "filter": filter, "all": items.all, "by": by }),
                )
                .await?,
            )
        };
        let switch = async |verb: &str, Switch { scope, name }: Switch| {
            if name.is_none() && scope != Scope::Domain {
                return Err(Failure::Usage(format!(
                    "name the {scope}: psigw monitor {verb} {scope} NAME"
                )));
            }
            let pause = api
                .post(
                    &format!("/api/{verb}"),
                    json!({ "scope": scope, "name": name, "by": by }),
                )
                .await?;
            if api.json {
                write_json(&pause)
            } else {
                let subject = format!("{scope} {}", plain(&pause["name"]));
                let state = if verb == "pause" {
                    "was paused already"
                } else {
                    "was not paused"
                };
                write_line(if pause["changed"] == true {
                    format!("{verb}d {}", subject.trim_end())
                } else {
                    format!("{} {state}", subject.trim_end())
                })
            }
        };
        match self.verb {
            Verb::Health => {
                let health = api.get("/api/health").await?;
                health.get("ok").ok_or("this gateway needs its admin token. Set PSIGW_TOKEN.")?;
                print(&health, show::health).map(|_| health["ok"] == true)
            }
            Verb::List { filter, place, archived, listing } => {
                list(
                    api,
                    "/api/messages",
                    "items",
                    given([json!(filter), json!(place), json!({ "archived": archived })]),
                    listing,
                    show::items,
                )
                .await
            }
            Verb::Calls { id: None, filter, listing } => {
                list(api, "/api/calls", "calls", given([json!(filter)]), listing, show::calls).await
            }
            Verb::Calls { id: Some(id), .. } => print(&api.get(&format!("/api/calls/{id}")).await?, show::call),
            Verb::Show { id } => {
                let mut message = api.get(&format!("/api/messages/{id}")).await?;
                // A read-only token gets none.
                message["body"] =
                    api.get(&format!("/api/messages/{id}/body?max_body={BODY_START}")).await.unwrap_or_default();
                print(&message, show::message)
            }
            Verb::Why { id } => {
                print(&json!({ "why": api.get(&format!("/api/messages/{id}")).await?["why"] }), show::why)
            }
            Verb::Body { id, segment, original } => {
                let body = api.get(&format!("/api/messages/{id}/body?segment={segment}&original={original}")).await?;
                print(&body, |body| body["text"].as_str().unwrap_or_default().into())
            }
            Verb::Resubmit(items) => act(Action::Resubmit, items).await,
            Verb::Cancel(items) => act(Action::Cancel, items).await,
            Verb::Hold(items) => act(Action::Hold, items).await,
            Verb::Release(items) => act(Action::Release, items).await,
            Verb::Edit { id, body, segment } => acted(
                api.post(
                    &format!("/api/messages/{id}/edit"),
                    json!({ "body": read_input_text(Some(&body))?, "segment": segment, "by": by }),
                )
                .await?,
            ),
            Verb::Pause(what) => switch("pause", what).await,
            Verb::Resume(what) => switch("resume", what).await,
            Verb::Archive { after, purge_after, log_retention } => print(
                &api.post(
                    "/api/archive",
                    json!({ "after": after, "purge_after": purge_after, "log_retention": log_retention, "by": by }),
                )
                .await?,
                show::archived,
            ),
            Verb::Actions { limit } => print(&api.get(&format!("/api/actions?limit={limit}")).await?, show::actions),
            Verb::Ping { node } => {
                let result = api.post("/api/ping", json!({ "node": node })).await?;
                print(&result, |result| plain(&result["explanation"]) + "\n").map(|_| result["ok"] == true)
            }
        }
    }
}

/// Reads page after page. CSV is printed as it comes, so an export of any size takes little memory.
async fn list(
    api: &Api,
    path: &str,
    key: &str,
    filter: Map<String, Value>,
    listing: Listing,
    in_words: fn(&[Value]) -> String,
) -> CommandResult {
    if listing.csv && api.json {
        return Err(Failure::Usage("give --csv or --json, but not both".into()));
    }
    let mut left = listing
        .limit
        .unwrap_or(if listing.csv { usize::MAX } else { 50 });
    let (mut rows, mut next) = (Vec::new(), Value::Null);
    loop {
        let size = left.min(PAGE);
        let parts = given([
            json!(filter),
            json!({ "limit": size, "oldest_first": listing.oldest_first, "after": next }),
        ]);
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(parts.iter().map(|(key, value)| (key, plain(value))))
            .finish();
        if listing.csv {
            // No cell holds a line break, and the first is the id.
            let page = api
                .call(
                    Method::GET,
                    &format!("{path}?{query}&format=csv"),
                    Default::default(),
                )
                .await?;
            let page = String::from_utf8_lossy(&page);
            let lines: Vec<_> = page.split_inclusive('\n').collect();
            write_out(lines[usize::from(!next.is_null())..].concat())?;
            next = json!(
                lines
                    .last()
                    .filter(|_| lines.len() > size)
                    .and_then(|last| last.split('"').nth(1))
            );
        } else {
            let mut page = api.get(&format!("{path}?{query}")).await?;
            rows.append(page[key].as_array_mut().unwrap_or(&mut Vec::new()));
            next = page["next"].take();
        }
        left -= size;
        if left == 0 || next.is_null() {
            break;
        }
    }
    match () {
        () if listing.csv => Ok(true),
        () if api.json => write_json(&json!({ key: rows, "next": next })),
        () => write_out(
            in_words(&rows)
                + if next.is_null() {
                    ""
                } else {
                    "There may be more: raise --limit.\n"
                },
        ),
    }
}
