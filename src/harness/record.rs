//! `--record`: exchanges with a real gateway become a config whose stubs replay them.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use http::Response;
use indexmap::IndexMap;
use parking_lot::Mutex;
use regex::bytes::Regex;

use super::Learner;
use crate::body::{self, DecodeLimits, Expect, redact};
use crate::broker::Decoded;
use crate::connector::{Connector, Request, read_reply};
use crate::model::{Field, MemoryBudget, Mode, Reason, RequestContext, Routing, RoutingType};
use crate::stub::{Step, StubSpec, When};

/// All recorded bodies together.
const MOST_BYTES: usize = 64 << 20;

/// An operation, what was asked of it, and each reply in turn.
type Exchange = (String, When, Vec<Step>);

pub struct Recorder {
    /// The real gateway's address, up to `/PSIGW`.
    pub upstream: String,
    file: PathBuf,
    learner: Learner,
    /// By what was asked. The same question asked again makes a sequence.
    replies: Mutex<IndexMap<String, Exchange>>,
    /// Whether each operation was first seen to be asynchronous. It cannot be replayed as both.
    kinds: Mutex<IndexMap<String, bool>>,
    size: Mutex<crate::model::MemoryReservation>,
    is_unsaved: AtomicBool,
}

impl Recorder {
    pub fn new(upstream: &str, file: &Path) -> Result<Self, String> {
        let upstream = upstream
            .split("/PSIGW")
            .next()
            .unwrap_or_default()
            .trim_end_matches('/');
        if !upstream.parse::<http::Uri>().is_ok_and(|url| {
            matches!(url.scheme_str(), Some("http" | "https")) && url.query().is_none()
        }) {
            return Err(
                "the upstream is a gateway's address, such as https://psft.example.edu".into(),
            );
        }
        if file.exists() {
            return Err(format!(
                "{} exists, and a recording would replace it. Name a new file.",
                file.display()
            ));
        }
        let (learner, replies, size) = (
            Learner::default(),
            Mutex::default(),
            MemoryBudget::new(MOST_BYTES).reservation().into(),
        );
        let recorder = Self {
            upstream: upstream.into(),
            file: file.into(),
            learner,
            replies,
            kinds: Mutex::default(),
            size,
            is_unsaved: true.into(),
        };
        recorder.save().map(|()| recorder)
    }

    pub fn note(
        &self,
        request: &Request,
        decoded: &Decoded,
        context: &RequestContext,
        local_node: &str,
        reply: &Response<Bytes>,
        limits: DecodeLimits,
    ) {
        let secrets =
            [Field::Password, Field::UserPassword].map(|field| request.ib_info.get(field));
        let clean = |text: &str| {
            secrets
                .iter()
                .flatten()
                .fold(without_tokens(&redact(text)), |text, secret| {
                    text.replace(secret, "***")
                })
        };
        let text_of = |segment| {
            body::decode(
                &segment,
                Expect::AnyText,
                limits,
                &mut MemoryBudget::unlimited().reservation(),
                |_| Ok(()),
            )
            .map(|body| body.in_utf8())
        };
        let (admitted, stated) = (&decoded.admitted, request.ib_info.mode());
        let is_rest = request.connector == Connector::Rest;
        let step = match read_reply(reply, limits).map(text_of) {
            Ok(Ok(body))
                if stated != Some(Mode::Sync)
                    && is_acknowledgement(&body.text(), request)
                    && !is_rest
                    && reply.status().is_success() =>
            {
                None
            }
            Ok(Ok(body)) if reply.status().is_success() || is_rest => Some(Step {
                body: Some(clean(&body.text())),
                status: Some(reply.status().as_u16()).filter(|status| is_rest && *status != 200),
                content_type: body.content_type().filter(|_| is_rest).map(Into::into),
                ..Step::default()
            }),
            Ok(_) => {
                return tracing::warn!(
                    "not recorded: the upstream answered HTTP {}, which is not a gateway's reply",
                    reply.status()
                );
            }
            Err(rejection) => {
                let by_number = Reason::ALL
                    .iter()
                    .rev()
                    .find(|reason| Some(reason.entry().number) == rejection.number);
                let text = if rejection.number.is_some() {
                    rejection.text_before_number()
                } else {
                    &rejection.text
                };
                let named = rejection
                    .reason
                    .as_deref()
                    .and_then(|reason| reason.parse().ok());
                Some(Step {
                    error: named.or(by_number.copied()).or(Some(Reason::HandlerError)),
                    body: Some(clean(text)),
                    ..Step::default()
                })
            }
        };
        // A refusal does not show the type. As a synchronous stub it replays the same either way.
        let is_async = step.is_none();
        if stated == Some(Mode::Async) && !is_async {
            return tracing::warn!(
                "not recorded: the upstream refused {}",
                admitted.transaction
            );
        }
        let mut kinds = self.kinds.lock();
        let is_async = *kinds
            .entry(admitted.transaction.versioned_name())
            .or_insert(is_async);
        if is_async != step.is_none() {
            return tracing::warn!(
                "not recorded: the upstream both acknowledged and answered or refused {}",
                admitted.transaction
            );
        }
        let row = Routing {
            kind: if is_async {
                RoutingType::InboundAsync
            } else {
                RoutingType::InboundSync
            },
            ..(*admitted.transaction).clone()
        };
        self.learner.add(request, admitted, local_node, &row);
        self.is_unsaved.store(true, Relaxed);
        let Some(step) = step else { return };
        let asked = decoded.segments[0].text();
        let when = When {
            version: Some(row.version.clone()),
            // A body with a password in it is not kept, so its stub answers any body.
            body: Some(clean(&asked)).filter(|cleaned| *cleaned == asked && !asked.is_empty()),
            path: context.variables.iter().cloned().collect(),
            query: context
                .query
                .iter()
                .filter(|(_, value)| clean(value) == *value && value != "***")
                .cloned()
                .collect(),
            ..When::default()
        };
        if self
            .size
            .lock()
            .grow(2 * asked.len() + step.body.as_ref().map_or(0, String::len) + 1024)
            .is_err()
        {
            return tracing::warn!(
                "not recorded: a recording holds up to {} MiB",
                MOST_BYTES >> 20
            );
        }
        self.replies
            .lock()
            .entry(format!("{}|{when:?}", row.operation))
            .or_insert((row.operation, when, Vec::new()))
            .2
            .push(step);
        self.is_unsaved.store(true, Relaxed);
    }

    /// Replaces the file in one step, if there is anything new.
    pub fn save(&self) -> Result<(), String> {
        if !self.is_unsaved.swap(false, Relaxed) {
            return Ok(());
        }
        let mut draft = self.learner.draft();
        let mut replies: Vec<_> = self.replies.lock().values().cloned().collect();
        // The last stub that matches wins, so those that ask the least go first.
        replies.sort_by_key(|(_, when, _)| (when.body.is_some(), when.query.len()));
        for (operation, when, mut steps) in replies {
            let is_repeat = |steps: &[Step]| matches!(steps, [.., earlier, last] if (&earlier.body, earlier.error, earlier.status) == (&last.body, last.error, last.status));
            while is_repeat(&steps) {
                steps.pop();
            }
            let stub = StubSpec {
                operation,
                when,
                ..StubSpec::default()
            };
            draft.add_stub(match <[Step; 1]>::try_from(steps) {
                Ok(
                    [
                        Step {
                            body,
                            error,
                            status,
                            content_type,
                            ..
                        },
                    ],
                ) => StubSpec {
                    body,
                    error,
                    status,
                    content_type,
                    ..stub
                },
                Err(sequence) => StubSpec { sequence, ..stub },
            });
        }
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(
                std::path::absolute(&self.file)?
                    .parent()
                    .unwrap_or(Path::new(".")),
            )?;
            file.write_all(draft.to_toml().as_bytes())?;
            file.persist(&self.file)
                .map(drop)
                .map_err(|error| error.error)
        };
        write().map_err(|error: std::io::Error| {
            format!(
                "cannot write the recording {}: {error}",
                self.file.display()
            )
        })
    }
}

fn is_acknowledgement(text: &str, request: &Request) -> bool {
    let root = if request.connector == Connector::Ps81 {
        "reply"
    } else {
        "IBResponse"
    };
    text.trim().is_empty() || body::xml::root_name(text).as_deref() == Some(root)
}

/// A recording gets committed and shared, so it loses JSON's usual secrets too.
fn without_tokens(text: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i-u)("[\w-]*(?:token|secret|api[_-]?key)"\s*:\s*")(?:[^"\\]|\\.)+"#)
            .expect("the pattern is valid")
    });
    String::from_utf8_lossy(&TOKEN.replace_all(text.as_bytes(), b"${1}***")).into()
}
