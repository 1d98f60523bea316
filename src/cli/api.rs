//! The admin API, as the commands reach it.

use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use clap::Args;
use http::{Method, Request, StatusCode, header};
use serde_json::Value;

use super::output::{Failure, read_input};
use crate::connector::whole_url;
use crate::model::MemoryBudget;
use crate::net::Client;
use crate::net::tls::{Trust, client_config};

/// A verify may wait for ten minutes, and archiving a large store for longer.
const PATIENCE: Duration = Duration::from_secs(6 * 3600);

#[derive(Args)]
pub(super) struct Api {
    /// The gateway's admin address, as host:port or a URL
    #[arg(long, global = true, value_name = "ADDR", env = "PSIGW_ADMIN", value_parser = whole_url, default_value = "127.0.0.1:8001")]
    admin: String,
    /// The admin token, if the gateway has one
    #[arg(long, global = true, env = "PSIGW_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// A PEM file of the authorities to trust for an https:// address
    #[arg(long, global = true, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// Print the API's JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Api {
    pub async fn get(&self, path: &str) -> Result<Value, Failure> {
        parse(&self.call(Method::GET, path, Bytes::new()).await?)
    }

    /// Keys whose value is null are left out.
    pub async fn post(&self, path: &str, mut body: Value) -> Result<Value, Failure> {
        body.as_object_mut()
            .into_iter()
            .for_each(|object| object.retain(|_, value| !value.is_null()));
        parse(
            &self
                .call(Method::POST, path, body.to_string().into())
                .await?,
        )
    }

    pub async fn call(&self, method: Method, path: &str, body: Bytes) -> Result<Bytes, Failure> {
        let base = self.admin.trim_end_matches('/');
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{base}{path}"))
            .header(header::CONTENT_TYPE, "application/json");
        if let Some(token) = self.token.as_ref().filter(|token| !token.is_empty()) {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        let request = request
            .body(body)
            .map_err(|error| format!("{base}{path} cannot be asked for: {error}"))?;
        let ca = self
            .ca
            .as_deref()
            .map(|path| read_input(Some(path)))
            .transpose()?;
        let trust = Trust::usual(ca.as_deref(), base.starts_with("https"));
        let client = Client::new(client_config(trust, None)?, PATIENCE);
        let reply = client
            .send(
                request,
                usize::MAX,
                &mut MemoryBudget::unlimited().reservation(),
            )
            .await;
        let reply = reply.map_err(|failure| {
            format!("the admin API at {base} {failure}. Is psigw running, and is --admin right?")
        })?;
        if reply.status().is_success() {
            return Ok(reply.into_body());
        }
        let problem = parse(reply.body())?["error"].as_str().map_or_else(
            || format!("the admin API answered HTTP {}", reply.status()),
            Into::into,
        );
        Err(if reply.status() == StatusCode::BAD_REQUEST {
            Failure::Usage(problem)
        } else {
            problem.into()
        })
    }
}

fn parse(body: &[u8]) -> Result<Value, Failure> {
    serde_json::from_slice(body).map_err(|_| {
        "that is not psigw's admin API. --admin takes the admin port, not the senders'.".into()
    })
}

/// Who is at the keyboard, unless they say otherwise.
pub(super) fn whoever(given: Option<String>) -> String {
    given
        .or_else(|| {
            ["USER", "USERNAME"]
                .into_iter()
                .find_map(|name| std::env::var(name).ok())
        })
        .unwrap_or_else(|| "cli".into())
}
