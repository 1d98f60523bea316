//! A recording replays what was recorded.

use super::*;

const COMPONENT_FAULT: &str = "<?xml version='1.0'?>\r\n<SOAP-ENV:Envelope \
    xmlns:SOAP-ENV='http://schemas.xmlsoap.org/soap/envelope/'><SOAP-ENV:Body><SOAP-ENV:Fault>\
    <faultcode>SOAP-ENV:Server</faultcode><faultstring>CI error</faultstring><detail>\
    <CIFault xmlns='urn:ci'><IBResponse type='error'><StatusCode>20</StatusCode>\
    <MessageSetID>91</MessageSetID><MessageID>50</MessageID>\
    <DefaultMessage>No rows exist. {{CI}} (91,50)</DefaultMessage><MessageParameters>\
    <keyinformation><ID>7</ID></keyinformation></MessageParameters></IBResponse></CIFault>\
    </detail></SOAP-ENV:Fault></SOAP-ENV:Body></SOAP-ENV:Envelope>\r\n";
const ACKNOWLEDGEMENT: &str =
    "<IBResponse type='success'>\n<StatusCode>0</StatusCode></IBResponse>";
const PERSON: &str = "From: PAY | OperationName: PERSON.v1 | OperationType: async";

fn list_pets(gateway: &Gateway) -> Message {
    gateway.request(&format!("GET {REST}/PET.v1/list"), "", "")
}

/// A gateway that replays one call, and the reply that the call got when it was recorded.
fn replaying(answer: Answer, call: impl Fn(&Gateway) -> Message) -> (Gateway, Message) {
    let mut recorded = None;
    let tape = record(&Receiver::always(answer), "", |it| {
        recorded = Some(call(it))
    });
    (Gateway::start(&tape, Store::Memory), recorded.unwrap())
}

#[track_caller]
fn assert_replays(answer: Answer, call: impl Fn(&Gateway) -> Message) -> Gateway {
    let (gateway, recorded) = replaying(answer, &call);

    let replayed = call(&gateway);

    assert_eq!(
        (replayed.status(), &replayed.body),
        (recorded.status(), &recorded.body)
    );
    for name in ["Content-Type", "Content-Encoding", "Location"] {
        assert_eq!(replayed.header(name), recorded.header(name), "{name}");
    }
    gateway
}

#[test]
fn a_components_fault_replays_byte_for_byte_and_counts_as_a_refusal() {
    let fault = Answer::status(500)
        .header("Content-Type", "text/xml")
        .body(COMPONENT_FAULT);

    let gateway = assert_replays(fault, |it| ask_by_soap(it, ""));

    assert_eq!(gateway.last()["reason"], "handler-error");
}

#[test]
fn a_rest_reply_keeps_its_status_and_headers() {
    let created = Answer::status(201)
        .header("Location", "/pets/7")
        .body("{ }");
    assert_replays(created, list_pets);
}

#[test]
fn bytes_in_any_form_replay_as_they_came() {
    let typed = |content_type| Answer::status(200).header("Content-Type", content_type);
    for answer in [
        typed("text/plain; charset=ISO-8859-1").body(b"Zo\xEB"),
        typed("text/xml").body(utf16("<a>Zoë</a>")),
        typed("text/xml").body("\u{FEFF}<a/>"),
        typed("application/pdf").body(b"%PDF\0\xFF"),
        typed("text/xml")
            .header("Content-Encoding", "gzip")
            .body(gzip("<a/>")),
    ] {
        assert_replays(answer, list_pets);
    }
}

#[test]
fn a_mime_reply_replays_as_it_came() {
    let reply = mime(
        "<Status><StatusCode>0</StatusCode></Status>",
        &["<B>12</B>"],
    );
    assert_replays(Answer::status(200).body(reply), ask_by_mime);
}

#[test]
fn an_acknowledgement_replays_and_its_message_is_taken() {
    let gateway = assert_replays(Answer::status(200).body(ACKNOWLEDGEMENT), |it| {
        it.post(PERSON, "<a/>")
    });

    gateway
        .command(
            "verify --operation PERSON --count 1 --status Done --within 60s",
            "",
        )
        .ok();
}

#[test]
fn a_message_that_was_not_recorded_gets_psigws_acknowledgement() {
    let (gateway, _) = replaying(Answer::status(200).body(ACKNOWLEDGEMENT), |it| {
        it.post(PERSON, "<a/>")
    });

    gateway.post(PERSON, "<other/>").accepted();
}

#[test]
fn the_refusal_of_an_asynchronous_message_replays() {
    let error = "<IBResponse type='error'><StatusCode>20</StatusCode><MessageID>505</MessageID></IBResponse>";

    let gateway = assert_replays(Answer::status(200).body(error), |it| {
        it.post(PERSON, "<a/>")
    });

    assert_eq!(gateway.last()["reason"], "no-transaction");
}

#[test]
fn another_connector_gets_the_recorded_error_in_its_own_form() {
    let fault = Answer::status(500).body(COMPONENT_FAULT);
    let (gateway, _) = replaying(fault, |it| it.post(ASK, "<a/>"));

    let reply = ask_by_mime(&gateway);

    assert_eq!(reply.status(), 200);
    assert_has(
        &reply.text(),
        &["<MsgSet>91<", "[No rows exist. {{CI}} (91,50)]]"],
    );
}

#[test]
fn a_refused_call_to_a_wrong_node_does_not_name_the_local_node() {
    let upstream = Receiver::replying(|request| match request.head.contains("To: WRONG") {
        true => Answer::status(500).body(COMPONENT_FAULT),
        false => Answer::status(200).body("<B/>"),
    });
    let ask = |it: &Gateway, to: &str| it.post(&format!("{ASK} | To: {to}"), format!("<{to}/>"));
    let tape = record(&upstream, "", |it| {
        ask(it, "WRONG");
        ask(it, "RIGHT");
    });

    let gateway = Gateway::start(&tape, Store::None);

    assert_eq!(ask(&gateway, "RIGHT").text(), "<B/>");
    ask(&gateway, "WRONG").refused("wrong-destination");
}

#[test]
fn credentials_are_left_out_and_nothing_else_is() {
    let answer = Answer::status(200)
        .header("Set-Cookie", "PS_TOKEN=c00kie")
        .header("X-Auth-Token", "t0ken")
        .header("Content-Encoding", "gzip")
        .body(gzip("<PSCAMA>Hello PS</PSCAMA>"));
    let ask = |it: &Gateway| it.post(&format!("{ASK} | Password: PS"), "<a/>");

    let (gateway, _) = replaying(answer, ask);

    let reply = ask(&gateway);
    assert!(!reply.head.contains("c00kie") && !reply.head.contains("t0ken"));
    let plain = std::io::read_to_string(flate2::read::GzDecoder::new(&reply.body[..])).unwrap();
    assert_eq!(plain, "<PSCAMA>Hello ***</PSCAMA>");
}

#[test]
fn a_recording_of_the_first_release_still_replays() {
    let tape = std::fs::read_to_string(repository("tests/fixtures/proof/first-recording.toml"));
    let gateway = Gateway::start(&tape.unwrap(), Store::None);

    assert_eq!(
        [(); 2].map(|()| gateway.post(ASK, "<Q/>").text()),
        ["<S>queued</S>", "<S>done</S>"]
    );
    assert_has(
        &gateway.post(ASK, "<BAD/>").text(),
        &["No rows. (91,50) (158,10001)"],
    );
    gateway.post(PERSON, "<P/>").accepted();
    let employee = gateway.request(&format!("GET {REST}/EMP.v1/employee/7"), "", "");
    assert_eq!(
        (employee.status(), employee.text()),
        (404, r#"{"id": "7"}"#.into())
    );
}
