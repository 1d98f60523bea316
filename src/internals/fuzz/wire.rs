//! What comes over the network: requests, and a real gateway's replies.

use std::sync::LazyLock;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Response, header};

use super::{SMALL, assert_well_formed, parts, uncharged};
use crate::application::{Call, Instance};
use crate::body::{self, partition, rowset};
use crate::broker::{self, Admission};
use crate::config::{Config, Origin};
use crate::connector::{self, Connector, Outcome, ReplyContext, Request, Wire};
use crate::harness::probe::{self, Caller, Probe, Trial};
use crate::model::{Profile, Refusal, RequestContext, TransactionId};

/// A request through any connector. If it is refused, the reply is well-formed.
pub fn request(input: &[u8]) {
    let reply = refusal_of(input).unwrap_or_default();
    let reply = str::from_utf8(&reply).expect("a reply is UTF-8");

    // In MIME, the XML is in a part.
    let xml = reply
        .split("\r\n--")
        .find_map(|part| part.find("<?xml").map(|at| &part[at..]));
    if let Some(xml) = xml {
        assert_well_formed(xml);
    }
}

/// An operation, a REST path, a query and a body, for the services of `examples/hr`. What they
/// answer and publish is well-formed.
pub fn service(input: &[u8]) {
    static HR: LazyLock<Config> = LazyLock::new(|| {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/hr/psigw.toml");
        Config::load(&Origin::File(path.into())).expect("the example is valid")
    });

    let [operation, path, query, body] = parts(input);
    let variables = path.split('/').map(|part| (String::new(), part.into()));
    let context = RequestContext {
        variables: variables.collect(),
        query: Vec::from_iter(form_urlencoded::parse(query.as_bytes()).into_owned()),
        ..RequestContext::default()
    };
    let mut call = Call {
        operation: &operation,
        user: "PS",
        context: &context,
        body: &body,
        memory: uncharged(),
    };

    let answer = Instance::new(HR.application.clone()).answer(&mut call, &mut |_, published| {
        assert_well_formed(&published);
        Ok(())
    });
    if let Ok(text) = answer.map(|payload| payload.text())
        && text.starts_with('<')
    {
        assert_well_formed(&text);
    }
}

/// Two replies to each of some probes. The profile that they imply can be read back.
pub fn reply(input: &[u8]) {
    static PROBES: LazyLock<Vec<Probe>> = LazyLock::new(|| {
        probe::probes(&Caller {
            node: "PAYROLL".into(),
            password: None,
        })
    });

    let [gateway, psigw] = parts(input).map(|body| Response::new(Bytes::from(body)));
    let secrets = ["secret".to_owned()];

    let mut trials = Vec::new();
    for probe in PROBES.iter().skip(input.len() % 12).step_by(12) {
        let trial = Trial::new(probe, Some(&gateway), &psigw, &secrets);
        trial.differences(&psigw);
        trials.push(trial);
    }

    let written = toml::to_string(&probe::profile(&trials)).expect("a profile is TOML");
    if let Err(error) = toml::from_str::<Profile>(&written) {
        panic!("{error} in {written}");
    }
}

/// Takes `input` through a connector, the demo catalog and the body checks, and returns the body of
/// its refusal, if any. Its first byte picks the connector and the Content-Encoding, and its
/// first three lines are the path, the query and the Content-Type.
fn refusal_of(input: &[u8]) -> Option<Bytes> {
    let (choice, rest) = input.split_first()?;
    let connector = Connector::ALL[usize::from(*choice) % Connector::ALL.len()];
    let coding = ["identity", "gzip", "base64(deflate)", "br"][usize::from(choice >> 6)];

    let mut lines = rest.splitn(4, |byte| *byte == b'\n');
    let tail = std::str::from_utf8(lines.next()?).ok()?;
    let query = std::str::from_utf8(lines.next()?).ok()?;
    let mut headers = HeaderMap::new();
    headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_bytes(lines.next()?).ok()?,
    );
    headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static(coding));
    let body = Bytes::copy_from_slice(lines.next()?);

    let url = format!("/?{query}").parse().unwrap_or_default();
    connector::Head::new(&Method::POST, &url, &headers).query();
    let mut reply = http::Response::new(body.clone());
    reply.headers_mut().clone_from(&headers);
    let _ = connector::read_reply(&reply, SMALL);

    let mut request = Request::new(connector);
    let wire = Wire {
        method: &Method::GET,
        tail,
        query,
        headers: &headers,
        body,
    };
    let outcome = request
        .open(wire, SMALL, &mut uncharged())
        .and_then(|()| echo(&request));
    let is_refused = outcome.is_err();
    let context = ReplyContext {
        request: &request,
        route: None,
        id: TransactionId::generate(),
        is_trusted: true,
        profile: &Default::default(),
    };
    let reply = connector::render(context, &outcome.unwrap_or_else(Outcome::Refused));
    is_refused.then(|| reply.into_body())
}

/// Answers a request with its own body, if the demo catalog admits it.
fn echo(request: &Request) -> Result<Outcome, Refusal> {
    static DEMO: LazyLock<Config> =
        LazyLock::new(|| Config::load(&Origin::Demo).expect("the demo is valid"));

    let Admission::Message(admitted) =
        broker::resolve(&DEMO.catalog, request).admit(None, false)?
    else {
        return Ok(Outcome::Ping);
    };
    let inspect = |text: &str| {
        let _ = rowset::Definition::sample("PERSON_SYNC").validate(text, 100);
        partition::has_several_keys(text, &["EMPLID".into()]);
        Ok(())
    };

    let expect = admitted.route.expect;
    let body = body::decode(
        &request.segments_for(expect)?[0],
        expect,
        SMALL,
        &mut uncharged(),
        inspect,
    )?;
    Ok(Outcome::Answered(body.into()))
}
