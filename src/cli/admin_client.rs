//! The admin API, as the commands reach it.

use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use clap::Args;
use http::{Method, Request, Response, StatusCode, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::input::read_if_given;
use super::output::{CommandResult, Failure, write_json, write_out};
use crate::admin::api;
use crate::connector::whole_url;
use crate::model::MemoryBudget;
use crate::net::Client;
use crate::net::tls::{Trust, client_config};

const JSON: &str = "application/json";
/// A verify may wait for ten minutes, and archiving a large store for longer.
const TIMEOUT: Duration = Duration::from_secs(6 * 3600);

/// A name with any of these still reaches the gateway, which says what is wrong with it.
const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'_')
    .remove(b'-')
    .remove(b'.')
    .remove(b':');

/// The flags that say which gateway a command talks to, and how it prints the answer.
#[derive(Args)]
pub(super) struct AdminClient {
    /// The gateway's admin address, as host:port or a URL
    #[arg(long, global = true, value_name = "ADDR", env = "PSIGW_ADMIN")]
    #[arg(value_parser = whole_url, default_value = "127.0.0.1:8001")]
    admin: String,
    /// The admin token, if the gateway has one
    #[arg(long, global = true, env = "PSIGW_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// A PEM file of the authorities to trust for an https:// address
    #[arg(long, global = true, value_name = "FILE")]
    pub ca: Option<PathBuf>,
    /// Print the API's JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl AdminClient {
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        parse(&self.get_bytes(path).await?)
    }

    pub async fn get_bytes(&self, path: &str) -> Result<Bytes, Failure> {
        self.call(Method::GET, path, JSON, Bytes::new()).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        request: &impl Serialize,
    ) -> Result<T, Failure> {
        let body = serde_json::to_vec(request).map_err(|error| error.to_string())?;
        parse(&self.call(Method::POST, path, JSON, body.into()).await?)
    }

    pub async fn put_csv(&self, path: &str, text: String) -> Result<Bytes, Failure> {
        self.call(Method::PUT, path, "text/csv", text.into()).await
    }

    /// Prints a reply in words, or with `--json` as it is.
    pub fn print<T: Serialize>(&self, reply: &T, in_words: impl Fn(&T) -> String) -> CommandResult {
        if self.json {
            write_json(reply)
        } else {
            write_out(in_words(reply))
        }
    }

    async fn call(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: Bytes,
    ) -> Result<Bytes, Failure> {
        let reply = self
            .send(self.request(method, path, media_type, body)?)
            .await?;
        if reply.status().is_success() {
            return Ok(reply.into_body());
        }

        let api::Error { error } = parse(reply.body())?;
        match reply.status() {
            // A command sends only the keys and routes of its own version.
            _ if error.starts_with("unknown key") || error.starts_with("there is no route") => {
                Err(Failure::Other(format!(
                    "the gateway seems older than this psigw. Upgrade it, or use the psigw that it \
                     runs. It said: {error}"
                )))
            }
            StatusCode::BAD_REQUEST => Err(Failure::Usage(error)),
            _ => Err(Failure::Other(error)),
        }
    }

    fn request(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: Bytes,
    ) -> Result<Request<Bytes>, String> {
        let url = format!("{}{path}", self.base_url());
        let mut request = Request::builder()
            .method(method)
            .uri(&url)
            .header(header::CONTENT_TYPE, media_type);
        if let Some(token) = &self.token
            && !token.is_empty()
        {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }

        request
            .body(body)
            .map_err(|error| format!("{url} cannot be asked for: {error}"))
    }

    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, String> {
        let base = self.base_url();
        let ca = read_if_given(self.ca.as_deref())?;
        let trust = Trust::usual(ca.as_deref(), base.starts_with("https"));
        let client = Client::new(client_config(trust, None)?, TIMEOUT);

        let mut memory = MemoryBudget::unlimited().reservation();
        let reply = client.send(request, usize::MAX, &mut memory).await;
        reply.map_err(|failure| {
            format!("the admin API at {base} {failure}. Is psigw running, and is --admin right?")
        })
    }

    fn base_url(&self) -> &str {
        self.admin.trim_end_matches('/')
    }
}

pub(super) fn in_space(space: Option<&str>, path: &str) -> String {
    match space {
        Some(name) => format!("/s/{}{path}", path_segment(name)),
        None => path.into(),
    }
}

pub(super) fn path_segment(name: &str) -> String {
    utf8_percent_encode(name, NOT_IN_A_PATH).to_string()
}

/// A path, with each field of `query` that is set. An older gateway may not know the others.
pub(super) fn with_query(path: &str, query: &impl Serialize) -> String {
    let Ok(Value::Object(fields)) = serde_json::to_value(query) else {
        unreachable!("a query is a struct of plain values");
    };

    let mut encoded = form_urlencoded::Serializer::new(String::new());
    for (name, value) in &fields {
        match value {
            Value::Null | Value::Bool(false) => continue,
            Value::String(text) => encoded.append_pair(name, text),
            other => encoded.append_pair(name, &other.to_string()),
        };
    }
    format!("{path}?{}", encoded.finish())
}

/// Who is at the keyboard, unless they say otherwise.
pub(super) fn actor(given: Option<String>) -> api::Actor {
    let variable = |name| std::env::var(name).ok();
    let login = variable("USER").or_else(|| variable("USERNAME"));
    api::Actor(given.or(login).unwrap_or_else(|| "cli".into()))
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|error| {
        if error.is_data() {
            format!("that is not the admin API of this version of psigw: {error}").into()
        } else {
            "that is not psigw's admin API. --admin takes the admin port, not the senders'.".into()
        }
    })
}
