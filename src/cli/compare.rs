//! `psigw compare`.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use clap::Args;
use http::{Request, header};
use serde::Serialize;

use super::input::read_input;
use super::output::{CommandResult, count_of, write_json, write_line, write_out};
use super::peer::{Peer, PeerFlags, in_words};
use super::saved_request::{Saved, read_saved};
use crate::connector::{Connector, gateway_url};
use crate::harness::compare::{Difference, Observation, differences};
use crate::model::percent_decoded;
use crate::server::Gateway;
use crate::stub::CONNECTION_HEADERS;

/// Of one request, without --json.
const MAX_LISTED: usize = 20;

/// Send saved requests to a real gateway, where they run its handlers, and to a config, and compare
///
/// The requests are real: they run handlers and publish messages on that gateway, so use a test
/// system. The config's own handlers and targets are called too. It shows how the replies differ in
/// status, headers, error number and structure, and exits 1 if any do.
#[derive(Args)]
#[command(after_help = "Example:\n  \
    psigw compare --upstream https://psft-test.example.edu --config psigw.toml get-person.http")]
pub(super) struct Compare {
    /// Saved HTTP requests, or only their bodies, as `explain` reads them
    #[arg(required = true, value_name = "REQUEST")]
    requests: Vec<PathBuf>,
    /// The real gateway. A host in a saved request is never used
    #[arg(long, value_name = "URL", value_parser = gateway_url)]
    upstream: String,
    /// The config that should answer as it does
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Headers, elements and JSON fields to leave out
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    peer: PeerFlags,
}

/// What came of one request.
#[derive(Serialize)]
struct Compared {
    request: String,
    differences: Vec<Difference>,
}

impl Compare {
    pub async fn run(self) -> CommandResult {
        // Nothing is sent until every file is known to be good.
        let mut all = Vec::new();
        for path in &self.requests {
            let saved = read(path).and_then(|saved| request(&saved, &self.upstream).map(|_| saved));
            all.push(saved.map_err(|problem| format!("{}: {problem}", path.display()))?);
        }
        let psigw = self
            .peer
            .psigw(Gateway::builder().config_file(&self.config))
            .await?;
        let gateway = self.peer.real(&self.upstream).await?;

        let mut results = Vec::new();
        for (path, saved) in self.requests.iter().zip(&all) {
            let theirs = self.observe(&gateway, saved).await?;
            let ours = self.observe(&psigw, saved).await?;
            let compared = Compared {
                request: path.display().to_string(),
                differences: differences(&theirs, &ours),
            };
            if !self.json {
                write_out(compared.in_words(&theirs, &ours))?;
            }
            results.push(compared);
        }

        let differing = results
            .iter()
            .filter(|it| !it.differences.is_empty())
            .count();
        if self.json {
            write_json(&results)?;
        } else {
            let requests = count_of(results.len(), "request");
            write_line(format!("{differing} of {requests} got different replies."))?;
        }
        Ok(differing == 0)
    }

    async fn observe(&self, peer: &Peer, saved: &Saved) -> Result<Observation, String> {
        let reply = peer.send(request(saved, &peer.url)?).await;
        let reply = reply.map_err(|failure| format!("{} {failure}", peer.url))?;
        Ok(Observation::of(&reply).without(&self.ignore))
    }
}

impl Compared {
    fn in_words(&self, theirs: &Observation, ours: &Observation) -> String {
        let name = &self.request;
        if self.differences.is_empty() {
            // Two refusals for a stale password are alike, and prove little.
            return match &theirs.error {
                Some(error) => format!("{name}: alike, but both refused it: {error}\n"),
                None => format!("{name}: alike\n"),
            };
        }

        let mut text = format!(
            "{name}: {}\n",
            count_of(self.differences.len(), "difference")
        );
        text.extend(self.differences.iter().take(MAX_LISTED).map(in_words));
        if self.differences.len() > MAX_LISTED {
            text += "  --json lists the rest.\n";
        }
        for (who, side) in [("The gateway", theirs), ("psigw", ours)] {
            text.extend(
                side.error
                    .iter()
                    .map(|error| format!("  {who} said: {error}\n")),
            );
        }
        text
    }
}

fn read(path: &Path) -> Result<Saved, String> {
    let file = read_input(Some(path))?;
    if file.trim_ascii().is_empty() {
        return Err("the saved request is empty.".into());
    }
    read_saved(file)
}

/// The saved request, for the gateway at `base` whatever host it was saved from.
fn request(saved: &Saved, base: &str) -> Result<Request<Bytes>, String> {
    let path = saved.url.split('?').next().unwrap_or_default();
    let start = Connector::locate(path)
        .and_then(|_| path.find("/PSIGW/"))
        .ok_or_else(|| Connector::explain_unknown(path))?;
    if percent_decoded(&path[start..])
        .split('/')
        .any(|part| part == "..")
    {
        return Err("the path leads out of the connector. Remove the .. from it.".into());
    }

    let mut request = Request::new(saved.body.clone());
    *request.method_mut() = saved.method.clone();
    *request.uri_mut() = format!("{base}{}", &saved.url[start..])
        .parse()
        .map_err(|error| format!("the request's URL is not valid: {error}."))?;

    let headers = request.headers_mut();
    *headers = saved.headers.clone();
    for name in [
        header::HOST,
        header::EXPECT,
        header::ACCEPT_ENCODING,
        header::PROXY_AUTHORIZATION,
    ] {
        headers.remove(name);
    }
    for name in CONNECTION_HEADERS {
        headers.remove(name);
    }
    Ok(request)
}
