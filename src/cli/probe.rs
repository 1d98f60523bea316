//! `psigw probe`.

use std::io::Write;

use bytes::Bytes;
use clap::Args;
use http::{Response, Uri};
use indexmap::IndexMap;

use super::output::{CommandResult, Failure, count_of, write_out};
use super::peer::{Peer, PeerFlags, in_words};
use crate::connector::gateway_url;
use crate::harness::compare::Difference;
use crate::harness::probe::{self, Caller, OPENING, Trial};
use crate::model::{ANONYMOUS, Profile, is_valid_name, list};
use crate::net;
use crate::server::Gateway;

/// Ask a real gateway harmless questions, and print the profile that makes psigw answer alike
///
/// It sends about fifty requests, one at a time. They are pings, or name operations and users that
/// are invented, so no handler runs and no account is locked. Each refusal adds to the gateway's
/// error log. What a profile cannot close is listed on standard error.
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    psigw probe https://psft.example.edu --dry-run\n  \
    psigw probe https://psft.example.edu --from PAYROLL > site.toml")]
pub(super) struct Probe {
    /// The gateway's address
    #[arg(value_parser = gateway_url)]
    url: String,
    /// A node that the gateway knows
    #[arg(long, value_name = "NODE", default_value = ANONYMOUS)]
    from: String,
    /// The node's password. With it, pings with a wrong one are sent too
    #[arg(long, env = "PSIGW_PASSWORD", hide_env_values = true)]
    password: Option<String>,
    /// Print the requests, and send nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    peer: PeerFlags,
}

impl Probe {
    pub async fn run(self) -> CommandResult {
        if !is_valid_name(&self.from) {
            return Err(Failure::usage("--from is not a node's name"));
        }
        let caller = Caller {
            node: self.from.clone(),
            password: self.password.clone().filter(|it| !it.is_empty()),
        };
        if self.dry_run {
            return self.print_requests(caller);
        }

        let probes = probe::probes(&caller);
        let secrets = self.secrets();
        let trials = self.ask_both(&caller, &probes, &secrets).await?;
        let profile = probe::profile(&trials);

        let psigw = self.psigw(&caller, &profile).await?;
        let mut remaining: IndexMap<Difference, Vec<&str>> = IndexMap::new();
        for trial in &trials {
            for difference in trial.differences(&ask_psigw(&psigw, trial.probe).await?) {
                remaining
                    .entry(difference)
                    .or_default()
                    .push(&trial.probe.name);
            }
        }

        eprint!("{}", report(&trials, &profile, &remaining));
        let version = env!("CARGO_PKG_VERSION");
        write_out(format!(
            "# Written by psigw probe {version}. Name this file as profile under [gateway].\n\n{}",
            to_toml(&profile)?
        ))
    }

    fn print_requests(&self, caller: Caller) -> CommandResult {
        let caller = Caller {
            password: caller.password.map(|_| "***".into()),
            ..caller
        };

        let mut text = String::new();
        for probe in probe::probes(&caller) {
            let request = probe.request(&self.url)?;
            text += &format!(
                "### {}\n{} {}\n",
                probe.name,
                request.method(),
                request.uri()
            );
            for (name, value) in request.headers() {
                text += &format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes()));
            }
            let body = match request
                .headers()
                .contains_key(http::header::CONTENT_ENCODING)
            {
                true => {
                    "(the same credentials and operation, in gzip with a wrong checksum)".into()
                }
                false => String::from_utf8_lossy(request.body()),
            };
            text += &format!("\n{body}\n\n");
        }
        write_out(text)
    }

    fn secrets(&self) -> Vec<String> {
        let url: Uri = self.url.parse().unwrap_or_default();
        let host = url.host().unwrap_or_default();
        let machine = host
            .split('.')
            .next()
            .filter(|it| it.contains(char::is_alphabetic));

        let all = [host, &self.from]
            .into_iter()
            .chain(machine)
            .chain(self.password.as_deref());
        all.filter(|it| !it.is_empty()).map(Into::into).collect()
    }

    async fn ask_both<'a>(
        &self,
        caller: &Caller,
        probes: &'a [probe::Probe],
        secrets: &'a [String],
    ) -> Result<Vec<Trial<'a>>, String> {
        let gateway = self.peer.real(&self.url).await?;
        let psigw = self.psigw(caller, &Profile::default()).await?;

        let mut trials = Vec::new();
        let mut statuses = Vec::new();
        for probe in probes {
            let reply = match gateway.send(probe.request(&gateway.url)?).await {
                Ok(reply) => Some(reply),
                // A firewall may cut off a request that it dislikes.
                Err(net::Failure::Dropped(_)) => None,
                Err(failure) => return Err(format!("{} {failure}", self.url)),
            };
            statuses.push(
                reply
                    .as_ref()
                    .map_or("no reply".into(), |it| it.status().to_string()),
            );
            let own = ask_psigw(&psigw, probe).await?;
            trials.push(Trial::new(probe, reply.as_ref(), &own, secrets));

            if trials.len() == OPENING && !trials.iter().any(Trial::is_recognised) {
                statuses.dedup();
                return Err(format!(
                    "{} is not a PeopleSoft gateway: none of its four connectors under /PSIGW \
                     answered as one. They gave {}. Check the host, the port and any proxy's prefix.",
                    self.url,
                    list(statuses)
                ));
            }
            // A password that may be wrong is not sent again and again.
            if caller.password.is_some()
                && let Some(error) = refused_ping(&trials)
            {
                return Err(format!(
                    "the gateway refused a ping from {}: {error}\nCorrect --from or the password, \
                     or probe with neither.",
                    self.from
                ));
            }
        }
        Ok(trials)
    }

    /// A psigw that knows only the caller.
    async fn psigw(&self, caller: &Caller, profile: &Profile) -> Result<Peer, String> {
        let no_room = |error| format!("cannot write a temporary file: {error}");
        let mut file = tempfile::NamedTempFile::new().map_err(no_room)?;
        file.write_all(to_toml(profile)?.as_bytes())
            .map_err(no_room)?;

        // A config that is given as text is read once, so the file need not outlast the start.
        let config = probe::reference_config(caller, &file.path().to_string_lossy());
        self.peer.psigw(Gateway::builder().config(&config)).await
    }
}

async fn ask_psigw(psigw: &Peer, probe: &probe::Probe) -> Result<Response<Bytes>, String> {
    let reply = psigw.send(probe.request(&psigw.url)?).await;
    reply.map_err(|failure| format!("psigw's own gateway {failure}"))
}

/// What the gateway said to the first ping, if it refused that.
fn refused_ping(trials: &[Trial]) -> Option<String> {
    trials.get(OPENING)?.refused_ping()
}

fn to_toml(profile: &Profile) -> Result<String, String> {
    toml::to_string(profile).map_err(|error| error.to_string())
}

fn report(
    trials: &[Trial],
    profile: &Profile,
    remaining: &IndexMap<Difference, Vec<&str>>,
) -> String {
    let mut text = format!(
        "Sent {}. The profile changes {}.\n",
        count_of(trials.len(), "request"),
        count_of(profile.refusal.len(), "refusal")
    );
    if let Some(error) = refused_ping(trials) {
        text += &format!(
            "The gateway refused the node's ping: {error}\n\
             To learn more, give --from a node that it knows, and --password if that has one.\n"
        );
    }
    let unreached = probe::unreached(trials);
    if !unreached.is_empty() {
        text += &format!(
            "Not learned, because the gateway answered something else first: {}.\n",
            list(unreached)
        );
    }

    if remaining.is_empty() {
        return text + "With the profile, psigw answers every request as this gateway does.\n";
    }
    text += "With the profile, these still differ:\n";
    let mut by_requests: IndexMap<_, String> = IndexMap::new();
    for (difference, names) in remaining {
        *by_requests.entry(names).or_default() += &in_words(difference);
    }
    for (names, differences) in by_requests {
        text += &format!("\n{}\n{differences}", list(names));
    }
    text
}
