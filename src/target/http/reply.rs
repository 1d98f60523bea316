//! What an HTTP target's reply means.

use std::borrow::Cow;
use std::num::IntErrorKind;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Response, header};
use jiff::Timestamp;

use crate::body::{self, DecodeLimits, Expect, Packing, Payload, Segment, redact};
use crate::connector::read_reply;
use crate::model::{MemoryReservation, Reason, Refusal, clip};
use crate::target::{DeliveryError, SendResult};

const MAX_QUOTED_CHARS: usize = 900;
/// Far more than is quoted, so that no secret is cut in two before it is found.
const MAX_SEARCHED_BYTES: usize = 64 * 1024;
const TRANSIENT_STATUSES: [u16; 5] = [408, 429, 502, 503, 504];
/// A target cannot put a message off for longer than this at a time.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// A whole reply, with all that judging it takes, so that it can go to another thread.
pub(super) struct Reply {
    /// Who answered, as the subject of a sentence.
    pub subject: String,
    pub error_reason: Reason,
    /// Those that the request carried, which an error page may repeat.
    pub secrets: Vec<String>,
    pub limits: DecodeLimits,
    pub response: Response<Bytes>,
    pub reservation: MemoryReservation,
}

impl Reply {
    pub fn judge(mut self, wants_answer: bool) -> SendResult {
        let segment = self.successful_body()?;
        if !wants_answer {
            return Ok(Payload::empty().into());
        }

        let decoded = body::decode(
            &segment,
            Expect::AnyText,
            self.limits,
            &mut self.reservation,
            |_| Ok(()),
        );
        decoded.map(Into::into).map_err(|refusal| {
            let what = format!("with a body that cannot be read. {}", refusal.explanation);
            DeliveryError::Permanent(self.refusal(&what))
        })
    }

    fn successful_body(&self) -> Result<Segment, DeliveryError> {
        let status = self.response.status();
        let content = read_reply(&self.response, self.limits);
        if !status.is_success() {
            let text = match content {
                Ok(segment) => self.quote(&segment),
                // Any API may answer in the JSON of a failed query, with more beside it.
                Err(error) if error.body.bytes.starts_with(b"{") => self.quote(&error.body),
                Err(error) => redact(&error.to_string()).into(),
            };
            let is_transient = TRANSIENT_STATUSES.contains(&status.as_u16());
            return Err(self.error(is_transient, &format!("HTTP {}: {text}", status.as_u16())));
        }

        match content {
            Ok(segment) => Ok(segment),
            Err(error) if error.is_peoplesofts => {
                let what = format!("with an error: {}", redact(&error.to_string()));
                Err(self.error(error.is_transient(), &what))
            }
            // Another system's SOAP fault in a 200 is its answer.
            Err(error) => Ok(*error.body),
        }
    }

    /// What a reply that is no success says for itself.
    fn quote(&self, segment: &Segment) -> String {
        let location = self.response.headers().get(header::LOCATION);
        if let Some(location) = location.filter(|_| self.response.status().is_redirection()) {
            let address = without_credentials(&String::from_utf8_lossy(location.as_bytes()));
            let address = clip(&address, MAX_QUOTED_CHARS);
            return format!(
                "it has moved to {address}. psigw follows no redirect, so correct the url."
            );
        }
        if segment.packing != Packing::Undeclared {
            return "(a large, compressed text)".into();
        }

        let start = &segment.bytes[..segment.bytes.len().min(MAX_SEARCHED_BYTES)];
        match without_secrets(&String::from_utf8_lossy(start), &self.secrets).trim() {
            "" => "(no text)".into(),
            text => clip(&redact(text), MAX_QUOTED_CHARS).into(),
        }
    }

    fn error(&self, is_transient: bool, what: &str) -> DeliveryError {
        if is_transient {
            let wait = retry_after(self.response.headers(), Timestamp::now());
            DeliveryError::Transient(self.refusal(what), wait)
        } else {
            DeliveryError::Permanent(self.refusal(what))
        }
    }

    fn refusal(&self, what: &str) -> Refusal {
        let what = without_secrets(what, &self.secrets);
        Refusal::new(
            self.error_reason,
            format!("{} answered {what}", self.subject),
        )
    }
}

pub(super) fn without_secrets<'a>(text: &'a str, secrets: &[String]) -> Cow<'a, str> {
    let mut text = Cow::Borrowed(text);
    for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
        text = text.replace(secret, "***").into();
    }
    text
}

/// A URL without its user and password, and without its query, which may hold a key.
fn without_credentials(url: &str) -> String {
    let (address, _) = url.split_once('?').unwrap_or((url, ""));
    let Some((scheme, rest)) = address.split_once("//") else {
        return address.into();
    };

    let authority = rest.split('/').next().unwrap_or_default();
    let host_start = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}//{}", &rest[host_start..])
}

/// The header is a number of seconds, or a date. A date counts from the reply's own Date, since
/// the server's clock may differ from ours.
fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let time = |text| Some(jiff::fmt::rfc2822::parse(text).ok()?.timestamp());

    let given = text(header::RETRY_AFTER)?;
    let wait = match given.parse::<u64>() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => MAX_RETRY_AFTER,
        Err(_) => {
            let sent = text(header::DATE).and_then(time).unwrap_or(now);
            time(given)?.duration_since(sent).try_into().ok()?
        }
    };
    Some(wait.min(MAX_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds_to_wait(headers: &[(&'static str, &str)]) -> Option<u64> {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let now = "2026-10-21T07:28:00Z".parse().unwrap();
        retry_after(&headers.collect(), now).map(|wait| wait.as_secs())
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(seconds_to_wait(&[("retry-after", "120")]), Some(120));
        assert_eq!(
            seconds_to_wait(&[("retry-after", "Wed, 21 Oct 2026 07:28:30 GMT")]),
            Some(30)
        );
    }

    #[test]
    fn a_date_counts_from_the_servers_clock() {
        let headers = [
            ("date", "Wed, 21 Oct 2026 05:00:00 GMT"),
            ("retry-after", "Wed, 21 Oct 2026 05:00:10 GMT"),
        ];
        assert_eq!(seconds_to_wait(&headers), Some(10));
    }

    #[test]
    fn retry_after_is_capped_at_an_hour() {
        assert_eq!(
            seconds_to_wait(&[("retry-after", "999999999999")]),
            Some(3600)
        );
    }

    #[test]
    fn a_past_or_senseless_retry_after_is_ignored() {
        for value in ["Wed, 21 Oct 2026 07:00:00 GMT", "-5", "soon"] {
            assert_eq!(seconds_to_wait(&[("retry-after", value)]), None);
        }
    }
}
