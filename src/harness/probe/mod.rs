//! `psigw probe`: harmless requests, and the profile that their replies imply. No I/O.
//!
//! Each request goes to the real gateway, and to a psigw that knows only the caller. Where both
//! refuse it for the same cause, the gateway's words go into the profile.

mod lessons;
mod list;
mod privacy;
mod request;

use bytes::Bytes;
use http::Response;
use lessons::Lesson;
pub use list::{Caller, OPENING, probes};
use privacy::Redactor;
pub use request::Probe;
use request::{INVENTED, Purpose};

use super::compare::{Difference, Observation, differences};
use crate::body::DecodeLimits;
use crate::connector::{Connector, ErrorReply, Request, Wire};
use crate::model::{
    ANONYMOUS, Cause, Field, IbInfo, MemoryBudget, MessageNumber, Placeholder, Profile, Reason,
    Words,
};

/// The set of the gateway's own messages, which a fault for a body that is not SOAP leaves out.
const GATEWAY_SET: u16 = 158;

/// A probe, and its two replies.
pub struct Trial<'a> {
    pub probe: &'a Probe,
    ib_info: IbInfo,
    /// `None` if the gateway dropped the connection.
    gateway: Option<Observation>,
    /// With no profile.
    psigw: Observation,
    is_recognised: bool,
    /// The words that must not be printed: the host, the node and its password.
    secrets: &'a [String],
}

/// The config of the psigw that a gateway is compared with.
pub fn reference_config(caller: &Caller, profile_file: &str) -> String {
    let node = caller.node.as_str();
    let mut own = toml::toml! { name = node };
    own.extend(
        caller
            .password
            .clone()
            .map(|it| ("password".into(), it.into())),
    );
    let anonymous = (node != ANONYMOUS).then(|| toml::toml! { name = ANONYMOUS });
    let nodes: Vec<_> = anonymous.into_iter().chain([own]).collect();

    // With no user at all, psigw would check none.
    let config = toml::toml! {
        node = nodes
        user = [{ name = INVENTED, password = INVENTED }]
        [gateway]
        profile = profile_file
    };
    config.to_string()
}

/// What makes psigw word its refusals as the gateway did.
pub fn profile(trials: &[Trial]) -> Profile {
    let lessons = trials.iter().filter_map(|trial| trial.lesson(trials));
    lessons::profile(lessons.collect())
}

/// The causes that were asked about, but that the gateway never got as far as.
pub fn unreached(trials: &[Trial]) -> Vec<Cause> {
    let is_reached = |cause| {
        let mut lessons = trials.iter().filter_map(|trial| trial.lesson(trials));
        lessons.any(|lesson| lesson.cause == cause)
    };
    let mut causes: Vec<_> = trials.iter().filter_map(Trial::cause).collect();
    causes.sort();
    causes.dedup();
    causes.retain(|cause| !is_reached(*cause));
    causes
}

impl<'a> Trial<'a> {
    pub fn new(
        probe: &'a Probe,
        gateway: Option<&Response<Bytes>>,
        psigw: &Response<Bytes>,
        secrets: &'a [String],
    ) -> Self {
        let observe = |reply| Observation::of(reply).without_header_values();
        Self {
            probe,
            ib_info: ib_info_of(probe).unwrap_or_default(),
            is_recognised: gateway.is_some_and(is_a_gateways),
            gateway: gateway.map(observe),
            psigw: observe(psigw),
            secrets,
        }
    }

    /// Whether the reply had one of PeopleSoft's forms.
    pub fn is_recognised(&self) -> bool {
        self.is_recognised
    }

    /// What the gateway said, if this is a ping that it refused.
    pub fn refused_ping(&self) -> Option<String> {
        let error = self
            .error()
            .filter(|_| self.probe.purpose == Purpose::Ping)?;
        Some(self.redactor().shown(error).text)
    }

    /// How the gateway's reply differs from `reply`, which psigw gave with the profile.
    pub fn differences(&self, reply: &Response<Bytes>) -> Vec<Difference> {
        let Some(gateway) = &self.gateway else {
            return Vec::from_iter(Difference::between("reply", "none", "one"));
        };

        let redactor = self.redactor();
        let psigw = Observation::of(reply).without_header_values();
        let [gateway, psigw] = [gateway.clone(), psigw].map(|mut side| {
            side.error = side.error.map(|error| redactor.shown(&error));
            side
        });

        let mut found = differences(&gateway, &psigw);
        if let (Some(theirs), Some(ours)) = (&gateway.error, &psigw.error)
            && theirs.number.is_some()
            && theirs.number == ours.number
        {
            let listed = |error: &ErrorReply| format!("[{}]", error.parameters.join(", "));
            found.extend(Difference::between("error text", &theirs.text, &ours.text));
            found.extend(Difference::between(
                "error parameters",
                &listed(theirs),
                &listed(ours),
            ));
        }
        found
    }

    fn cause(&self) -> Option<Cause> {
        match self.probe.purpose {
            Purpose::Lesson(cause) => Some(cause),
            Purpose::Comparison | Purpose::Ping => None,
        }
    }

    fn error(&self) -> Option<&ErrorReply> {
        self.gateway.as_ref()?.error.as_ref()
    }

    fn lesson(&self, all: &[Self]) -> Option<Lesson> {
        let cause = self.cause()?;
        let error = self.error().filter(|_| self.is_recognised)?;
        let is_reached = match &error.reason {
            // Another psigw says why it refused.
            Some(reason) => reason == cause.reason().word(),
            None => !all.iter().any(|other| other.hides(self, cause)),
        };
        if !is_reached {
            return None;
        }

        let status = self.gateway.as_ref()?.status;
        Some(Lesson {
            cause,
            connector: self.probe.connector,
            gateway: self.words(error, cause),
            psigw: self.words(self.psigw.error.as_ref()?, cause),
            status: (status != self.psigw.status).then_some(status),
        })
    }

    /// Whether `other` was refused for the same thing as this trial, and so not for its own `cause`.
    /// Every message has an invented operation, which a gateway may well notice first.
    fn hides(&self, other: &Self, cause: Cause) -> bool {
        let comes_first = match (self.probe.purpose, cause.reason()) {
            (_, Reason::BadEnvelope | Reason::MissingNode | Reason::UnknownNode) => false,
            (Purpose::Ping, _) => other.ib_info.get(Field::Node) == self.ib_info.get(Field::Node),
            (_, Reason::MissingOperation | Reason::NoTransaction) => false,
            _ => self.cause() == Some(Cause::Reason(Reason::NoTransaction)),
        };

        let said = |trial: &Self| {
            let error = trial.error()?;
            Some((error.message_number(), trial.redactor().redact(error).text))
        };
        comes_first && self.probe.connector == other.probe.connector && said(self) == said(other)
    }

    fn words(&self, error: &ErrorReply, cause: Cause) -> Words {
        let connector = self.probe.connector;
        let is_not_soap = (connector, cause.reason()) == (Connector::Soap, Reason::BadEnvelope);
        let has_parameters = error.has_message && connector != Connector::Rest && !is_not_soap;
        let in_usual_set = |number| MessageNumber {
            set: GATEWAY_SET,
            number,
        };

        let redacted = self.redactor().redact(error);
        Words {
            number: error.message_number().or(error.number.map(in_usual_set)),
            text: error.has_message.then_some(redacted.text),
            parameters: has_parameters.then_some(redacted.parameters),
        }
    }

    fn redactor(&self) -> Redactor<'_> {
        let given = |field| self.ib_info.get(field).unwrap_or_default();
        let values = vec![
            (
                Placeholder::Node,
                self.ib_info.get(Field::Node).unwrap_or(ANONYMOUS),
            ),
            (Placeholder::Operation, given(Field::Operation)),
            (Placeholder::User, given(Field::User)),
            (Placeholder::Destination, given(Field::To)),
        ];
        Redactor::new(values, self.psigw.error.as_ref(), self.secrets)
    }
}

/// What psigw reads in the request, and so would fill placeholders with.
fn ib_info_of(probe: &Probe) -> Option<IbInfo> {
    let (head, body) = probe.request("").ok()?.into_parts();
    let (connector, tail) = Connector::locate(head.uri.path())?;

    let mut request = Request::new(connector);
    let mut uncharged = MemoryBudget::unlimited().reservation();
    let _ = request.open(
        Wire::new(&head, tail, body),
        DecodeLimits::GENEROUS,
        &mut uncharged,
    );
    Some(request.ib_info)
}

fn is_a_gateways(reply: &Response<Bytes>) -> bool {
    let marks = [
        "<IBResponse",
        "<IBInfo",
        "<TITLE>RESTListeningConnector",
        "PeopleSoft Integration Gateway",
    ];
    marks
        .iter()
        .any(|mark| memchr::memmem::find(reply.body(), mark.as_bytes()).is_some())
}
