//! The requests of a probe.
//!
//! Every one is a ping, a page, or a message for an operation that no gateway has. The only users
//! are invented too. So none can run a handler, queue a message or lock an account.

use super::request::{
    BODY, ELSEWHERE, INVENTED, Message, NOT_A_PASSWORD, OPERATION, Probe, SOAP_11, SOAP_12,
    STRANGER, USER, envelope, fields, mime,
};
use crate::body::zip;
use crate::model::{Cause, Connector, Reason, UserFault};

/// The first so many requests are one for each connector, and show whether a gateway is there.
pub const OPENING: usize = 4;

/// A node that the gateway knows.
#[derive(Clone)]
pub struct Caller {
    pub node: String,
    pub password: Option<String>,
}

/// In the order in which they are sent.
pub fn probes(caller: &Caller) -> Vec<Probe> {
    let message = Message {
        node: Some(&caller.node),
        password: caller.password.as_deref(),
        operation: Some(OPERATION),
        body: BODY,
        ..Message::default()
    };
    let ping = Message {
        operation: None,
        is_ping: true,
        body: "",
        ..message
    };

    let mut all = opening(message);
    all.extend(refusals(message, ping));
    all.extend(broken_envelopes(message));
    all.extend(guesses(message, ping));
    all
}

fn opening(message: Message) -> Vec<Probe> {
    let stranger = message.sent_by(Some(STRANGER));
    vec![
        Probe::get(Connector::PeopleSoft, "").named("the status page"),
        Probe::new(Connector::Http, stranger).teaching(Reason::UnknownNode),
        Probe::new(Connector::Soap, stranger)
            .with_body(BODY)
            .teaching(Reason::BadEnvelope),
        Probe::new(Connector::Rest, message).teaching(Reason::NoTransaction),
    ]
}

fn refusals(message: Message, ping: Message) -> Vec<Probe> {
    use Connector::{Http, PeopleSoft, Rest, Soap};

    let mut all = Vec::new();
    for connector in [Http, PeopleSoft, Soap] {
        all.push(Probe::new(connector, ping).for_ping());
    }

    let nameless = message.sent_by(None);
    let no_operation = Message {
        operation: None,
        ..message
    };
    let misdirected = Message {
        to: Some(ELSEWHERE),
        ..message
    };
    let wrong_password = Message {
        password: Some(NOT_A_PASSWORD),
        ..ping
    };
    let with_password: &[_] = if ping.password.is_some() {
        &[Http, PeopleSoft, Soap]
    } else {
        &[]
    };
    let lessons: [(_, _, &[_]); 6] = [
        (Reason::MissingNode, nameless, &[Http, PeopleSoft]),
        (
            Reason::MissingOperation,
            no_operation,
            &[Http, PeopleSoft, Soap, Rest],
        ),
        (
            Reason::UnknownNode,
            message.sent_by(Some(STRANGER)),
            &[PeopleSoft, Soap],
        ),
        (Reason::NoTransaction, message, &[Http, PeopleSoft, Soap]),
        (
            Reason::WrongDestination,
            misdirected,
            &[Http, PeopleSoft, Soap, Rest],
        ),
        (Reason::BadPassword, wrong_password, with_password),
    ];
    for (reason, message, connectors) in lessons {
        all.extend(
            connectors
                .iter()
                .map(|it| Probe::new(*it, message).teaching(reason)),
        );
    }

    let anonymous = Probe::new(Soap, nameless).teaching(Reason::NoTransaction);
    all.push(anonymous.named("no-transaction with no node"));
    for connector in [Soap, Rest] {
        let probe = Probe::new(
            connector,
            Message {
                user: Some(USER),
                ..message
            },
        );
        all.push(probe.for_cause(Cause::User(UserFault::Unknown)));
    }
    all
}

fn broken_envelopes(message: Message) -> Vec<Probe> {
    let whole = |connector| match connector {
        Connector::Http => Probe::post(connector, fields("IBRequest", message)),
        _ => Probe::new(connector, message),
    };

    let mut all = vec![
        Probe::post(Connector::Http, "<IBRequest><From>").teaching(Reason::BadEnvelope),
        Probe::post(Connector::PeopleSoft, BODY).teaching(Reason::BadEnvelope),
    ];
    for connector in [Connector::Http, Connector::PeopleSoft, Connector::Soap] {
        let probe = whole(connector);
        let mut not_text = probe.body.to_vec();
        let inside = memchr::memmem::find(&not_text, b"</").unwrap_or_default();
        not_text.insert(inside, 0xFF);
        all.push(probe.with_body(not_text).teaching(Reason::NotText));

        // A gzip stream ends with its checksum and its length.
        let probe = whole(connector).header("content-encoding", "gzip");
        let mut damaged = zip::gzip(&probe.body);
        let checksum = damaged.len() - 8;
        damaged[checksum] ^= 0xFF;
        all.push(probe.with_body(damaged).teaching(Reason::BadCompression));
    }
    all
}

/// What the manual marks as psigw's own choice, and a profile cannot change.
fn guesses(message: Message, ping: Message) -> Vec<Probe> {
    use Connector::{Http, PeopleSoft, Ps81, Soap};

    let node = message.node.unwrap_or_default();
    let encoded: String = form_urlencoded::byte_serialize(node.as_bytes()).collect();
    let password_only = Message { node: None, ..ping };
    let stranger = Message {
        node: Some(STRANGER),
        ..ping
    };
    let node_password = mime(ping).replace("Password>", "NodePassword>");
    let bare = Message {
        operation: None,
        ..message
    };

    vec![
        Probe::new(Http, ping)
            .at(format!("?From={STRANGER}"))
            .named("a header's node wins over the query's"),
        Probe::new(Http, stranger)
            .with_body(fields("IBRequest", ping))
            .named("the wrapper's node wins over a header's"),
        Probe::new(Http, password_only)
            .at(format!("?fROM={encoded}"))
            .named("a name in another letter case"),
        Probe::new(Http, message.sent_by(None))
            .header("From", [STRANGER.as_bytes(), b"_\xC9"].concat())
            .named("a header in Latin-1"),
        Probe::post(Http, format!("From={STRANGER}&OperationName={OPERATION}"))
            .header("content-type", "application/x-www-form-urlencoded")
            .named("credentials in a form"),
        Probe::post(Http, format!("\n  {}", fields("IBRequest", message)))
            .named("white space before the wrapper"),
        Probe::new(
            Http,
            Message {
                to: Some(ELSEWHERE),
                ..ping
            },
        )
        .named("a ping to another node"),
        Probe::new(
            Http,
            Message {
                body: "<PSIGW_PROBE>",
                ..message
            },
        )
        .named("the routing is checked before the XML"),
        Probe::new(Http, message)
            .with_body(envelope(SOAP_11, message))
            .named("a SOAP envelope"),
        Probe::post(PeopleSoft, node_password).named("a ping with NodePassword"),
        Probe::new(Soap, bare)
            .header(
                "content-type",
                format!("application/soap+xml; action=\"{OPERATION}\""),
            )
            .with_body(envelope(SOAP_12, message))
            .named("a fault in SOAP 1.2"),
        Probe::get(Soap, &format!("/{INVENTED}.1.wsdl")).named("an unknown WSDL"),
        Probe::new(Ps81, message).named("a request of PeopleTools 8.1x"),
    ]
}
