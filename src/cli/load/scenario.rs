//! A whole load test in one TOML file.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use serde::Deserialize;

use super::pace::PaceFlags;
use crate::cli::request_flags::TlsFlags;
use crate::cli::serve::host_and_port;
use crate::config::{friendlier, read_text};
use crate::connector::{Connector, RequestSpec};
use crate::load::Thresholds;
use crate::model::{HumanDuration, Mode};

/// The file's keys, which are named after the flags.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Scenario {
    pub title: Option<String>,
    pub url: Option<String>,
    pub timeout: Option<HumanDuration>,
    pub receive: Option<String>,
    pub drain: Option<HumanDuration>,
    pub baseline: Option<PathBuf>,
    pub pace: PaceFlags,
    pub thresholds: Thresholds,
    pub tls: TlsFlags,
    /// What the operations have in common.
    pub request: CallTable,
    #[serde(rename = "operation")]
    pub operations: Vec<CallTable>,
}

/// An `[[operation]]`, or without its first three keys the `[request]`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CallTable {
    pub name: Option<String>,
    pub label: Option<String>,
    pub weight: Option<NonZeroU32>,

    connector: Option<Connector>,
    from: Option<String>,
    password: Option<String>,
    password_env: Option<String>,
    user: Option<String>,
    user_password: Option<String>,
    user_password_env: Option<String>,
    #[serde(rename = "type")]
    mode: Option<Mode>,
    version: Option<String>,
    to: Option<String>,
    method: Option<String>,
    path: Option<String>,
    headers: BTreeMap<String, String>,
    compress: Option<bool>,
    wrapper: Option<bool>,

    pub body: Option<PathBuf>,
    pub template: Option<PathBuf>,
    pub size: Option<ByteSize>,
    pub csv: Option<PathBuf>,
    /// Whether the hub delivers it to the receiver.
    pub delivered: Option<bool>,
}

impl Scenario {
    pub fn open(path: &Path) -> Result<Self, String> {
        let file = path.display();
        let text = read_text(path)?;

        // The parser's own display quotes the line, which may hold a password.
        let mut scenario: Self = toml::from_str(&text).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            let line = text.bytes().take(start).filter(|it| *it == b'\n').count() + 1;
            format!("{file}:{line}: {}", friendlier(error.message()))
        })?;
        scenario.check().map_err(|it| format!("{file}: {it}"))?;

        let folder = path.parent().unwrap_or(Path::new(""));
        for path in scenario.paths_mut().flatten() {
            *path = folder.join(&path);
        }
        Ok(scenario)
    }

    fn check(&self) -> Result<(), String> {
        if self.operations.is_empty() {
            return Err("it has no [[operation]]. Add one, with a name.".into());
        }
        for (operation, number) in self.operations.iter().zip(1..) {
            let Some(name) = &operation.name else {
                return Err(format!(
                    "[[operation]] number {number} has no name. Add it."
                ));
            };
            operation.check().map_err(|it| format!("in {name}, {it}"))?;
        }

        let shared = &self.request;
        if shared.name.is_some() || shared.label.is_some() || shared.weight.is_some() {
            return Err("name, label and weight belong in an [[operation]]".into());
        }
        shared.check().map_err(|it| format!("in [request], {it}"))?;
        self.pace.check().map_err(|it| format!("in [pace], {it}"))?;
        self.tls.check().map_err(|it| format!("in [tls], {it}"))?;

        let address = self.receive.as_deref().map(host_and_port).transpose();
        address.map(drop).map_err(|it| format!("for receive, {it}"))
    }

    fn paths_mut(&mut self) -> impl Iterator<Item = &mut Option<PathBuf>> {
        let calls = self.operations.iter_mut().chain([&mut self.request]);
        let of_calls = calls.flat_map(|call| [&mut call.body, &mut call.template, &mut call.csv]);
        of_calls
            .chain(self.tls.paths_mut())
            .chain([&mut self.baseline])
    }
}

impl CallTable {
    pub fn named(name: &str, weight: NonZeroU32) -> Self {
        Self {
            name: Some(name.into()),
            weight: Some(weight),
            ..Self::default()
        }
    }

    /// Its own keys come first, then the `flags`, and then the `shared` table.
    pub fn request_spec(&self, flags: RequestSpec, shared: &Self) -> Result<RequestSpec, String> {
        let pick = |own: &Option<String>, flag: Option<String>, shared: &Option<String>| {
            own.clone().or(flag).or(shared.clone())
        };
        let path = pick(&self.path, flags.path, &shared.path);
        let has_path = self.path.is_some() || shared.path.is_some();
        let connector = (self.connector)
            .or(self.path.as_ref().map(|_| Connector::Rest))
            .or(flags.connector)
            .or(shared.connector)
            .or(has_path.then_some(Connector::Rest));

        let password = first_secret(
            (&self.password, &self.password_env),
            flags.password,
            (&shared.password, &shared.password_env),
        )?;
        let user_password = first_secret(
            (&self.user_password, &self.user_password_env),
            flags.user_password,
            (&shared.user_password, &shared.user_password_env),
        )?;

        let headers = [shared.header_lines(), flags.headers, self.header_lines()];
        Ok(RequestSpec {
            operation: self.name.clone(),
            connector,
            from: pick(&self.from, flags.from, &shared.from),
            password,
            user: pick(&self.user, flags.user, &shared.user),
            user_password,
            mode: self.mode.or(flags.mode).or(shared.mode),
            version: pick(&self.version, flags.version, &shared.version),
            to: pick(&self.to, flags.to, &shared.to),
            method: pick(&self.method, flags.method, &shared.method),
            path,
            headers: headers.into_iter().fold(Vec::new(), replace_headers),
            compress: self.compress.or(flags.compress).or(shared.compress),
            wrapper: (self.wrapper).unwrap_or(flags.wrapper || shared.wrapper == Some(true)),
            ..flags
        })
    }

    fn check(&self) -> Result<(), &'static str> {
        let bodies = [
            self.body.is_some(),
            self.template.is_some(),
            self.size.is_some(),
        ];
        if bodies.iter().filter(|is_given| **is_given).count() > 1 {
            return Err("give only one of body, template and size");
        }

        let has_two_passwords = (self.password.is_some() && self.password_env.is_some())
            || (self.user_password.is_some() && self.user_password_env.is_some());
        if has_two_passwords {
            return Err("give a password or its _env key, and not both");
        }
        Ok(())
    }

    fn header_lines(&self) -> Vec<String> {
        let headers = self.headers.iter();
        headers
            .map(|(name, value)| format!("{name}: {value}"))
            .collect()
    }
}

/// A password as it is written, and the name of an environment variable that holds it.
type SecretKeys<'a> = (&'a Option<String>, &'a Option<String>);

/// Only the variable that is used must be set.
fn first_secret(
    own: SecretKeys,
    flag: Option<String>,
    shared: SecretKeys,
) -> Result<Option<String>, String> {
    let read = |keys: SecretKeys| match keys {
        (_, Some(variable)) => std::env::var(variable)
            .map(Some)
            .map_err(|_| format!("the environment variable {variable} is not set")),
        (written, None) => Ok(written.clone()),
    };
    match read(own)?.or(flag) {
        Some(secret) => Ok(Some(secret)),
        None => read(shared),
    }
}

/// Adds `later` to `earlier`, in place of any of the same name.
fn replace_headers(mut earlier: Vec<String>, later: Vec<String>) -> Vec<String> {
    let name = |line: &str| line.split(':').next().map(|it| it.trim().to_lowercase());
    earlier.retain(|line| later.iter().all(|other| name(other) != name(line)));
    earlier.extend(later);
    earlier
}
