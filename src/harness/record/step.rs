//! A real gateway's reply as a stub's step, with no secret in it.

use std::sync::LazyLock;

use bytes::Bytes;
use http::Response;
use regex::bytes::Regex;

use crate::body::{self, DecodeLimits, Expect, redact, xml};
use crate::connector::{Connector, ErrorReply, Request, read_reply};
use crate::model::{Field, IbInfo, MemoryBudget, Mode, Reason};
use crate::stub::Step;

/// Takes secrets out of text. A recording gets committed and shared, so it loses the request's own
/// passwords wherever they stand, and JSON's usual tokens too.
pub(super) struct Cleaner<'a> {
    passwords: [Option<&'a str>; 2],
}

/// `None` for an acknowledgement, which needs no stub. The error says why it cannot be replayed.
pub(super) fn step_of(
    request: &Request,
    reply: &Response<Bytes>,
    limits: DecodeLimits,
) -> Result<Option<Step>, String> {
    let cleaner = Cleaner::new(&request.ib_info);
    let segment = match read_reply(reply, limits) {
        Ok(segment) => segment,
        Err(error) => return Ok(Some(error_step(&error, &cleaner))),
    };

    let status = reply.status();
    let is_rest = request.connector == Connector::Rest;
    let mut uncharged = MemoryBudget::unlimited().reservation();
    let body = match body::decode(
        &segment,
        Expect::AnyText,
        limits,
        &mut uncharged,
        |_| Ok(()),
    ) {
        Ok(body) if status.is_success() || is_rest => body.in_utf8(),
        _ => {
            return Err(format!(
                "the upstream answered HTTP {status}, which is not a gateway's reply"
            ));
        }
    };

    let text = body.text();
    if is_acknowledgement(&text, request) {
        return Ok(None);
    }

    let mut step = Step {
        body: Some(cleaner.clean(&text)),
        ..Step::default()
    };
    if is_rest {
        step.status = Some(status.as_u16()).filter(|status| *status != 200);
        step.content_type = body.content_type().map(Into::into);
    }
    Ok(Some(step))
}

fn error_step(error: &ErrorReply, cleaner: &Cleaner) -> Step {
    let named = error
        .reason
        .as_deref()
        .and_then(|reason| reason.parse().ok());
    let numbered = Reason::ALL
        .iter()
        .copied()
        .rfind(|reason| Some(reason.entry().number) == error.number);
    let text = if error.number.is_some() {
        error.text_before_number()
    } else {
        &error.text
    };

    Step {
        error: Some(named.or(numbered).unwrap_or(Reason::HandlerError)),
        body: Some(cleaner.clean(text)),
        ..Step::default()
    }
}

fn is_acknowledgement(text: &str, request: &Request) -> bool {
    let root = match request.connector {
        _ if request.ib_info.mode() == Some(Mode::Sync) => return false,
        Connector::Rest => return false,
        Connector::Ps81 => "reply",
        Connector::Http | Connector::PeopleSoft | Connector::Soap => "IBResponse",
    };
    text.trim().is_empty() || xml::root_name(text).as_deref() == Some(root)
}

impl<'a> Cleaner<'a> {
    pub fn new(ib_info: &'a IbInfo) -> Self {
        Self {
            passwords: [Field::Password, Field::UserPassword].map(|field| ib_info.get(field)),
        }
    }

    pub fn clean(&self, text: &str) -> String {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i-u)("[\w-]*(?:token|secret|api[_-]?key)"\s*:\s*")(?:[^"\\]|\\.)+"#)
                .expect("the pattern is valid")
        });

        let redacted = redact(text);
        let without_tokens = TOKEN.replace_all(redacted.as_bytes(), b"${1}***");
        let mut cleaned = String::from_utf8_lossy(&without_tokens).into_owned();
        for password in self.passwords.iter().flatten() {
            cleaned = cleaned.replace(password, "***");
        }
        cleaned
    }
}
