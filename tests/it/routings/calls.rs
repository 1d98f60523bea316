//! The rules of synchronous routings.

use super::*;

const ASK: &str = "From: SRC | OperationName: ASK.v1";
const IS: &str = "SRC ASK.v1 IS";
const OS: &str = "A ASK.v1 OS";

fn forwarding(receiver: &Receiver) -> Hub {
    let config = Config::new().node(named("SRC")).target("A", &receiver.url);
    Hub::of(config.transactions(&[IS, OS]))
}

fn answering(body: &str) -> Receiver {
    Receiver::always(Answer::status(200).body(body))
}

/// Gives the routing a step that puts the body inside an element of this name.
fn wrapping(hub: Hub, routing: &str, key: &str, name: &str) -> Hub {
    let file = format!("{name}.xml.jinja");
    hub.routing(routing, key, vec![&*file])
        .file(&file, format!("<{name}>{{{{ body | safe }}}}</{name}>"))
}

#[test]
fn a_call_passes_both_routings_each_way() {
    let receiver = answering("<r/>");
    let hub = wrapping(forwarding(&receiver), IS, "transform", "a");
    let hub = wrapping(hub, OS, "transform", "b");
    let hub = wrapping(hub, OS, "response_transform", "c");
    let gateway = wrapping(hub, IS, "response_transform", "d").start();

    let reply = gateway.post(ASK, "<q/>");

    assert_eq!(receiver.bodies(), ["<b><a><q/></a></b>"]);
    assert_eq!(reply.text(), "<d><c><r/></c></d>");
}

#[test]
fn a_stub_gets_the_result_and_its_answer_is_transformed() {
    let stub = for_operation("ASK").set("body", "<r>{{ xpath('name(/*)') }}</r>");
    let config = Config::new().node(named("SRC")).transactions(&[IS]);
    let hub = wrapping(Hub::of(config.stub(stub)), IS, "transform", "a");
    let hub = wrapping(hub, IS, "response_transform", "d");

    let gateway = hub.start_with(Store::None, "exec psigw");

    assert_eq!(gateway.post(ASK, "<q/>").text(), "<d><r>a</r></d>");
}

#[test]
fn a_rest_call_can_be_addressed_by_its_variables_and_answered_in_json() {
    let receiver = answering("<P><NAME>Ana</NAME></P>");
    let operation = named("ASK")
        .set("rest.method", "GET")
        .set("rest.templates", vec!["person/{id}"]);
    let gateway = forwarding(&receiver)
        .change(|config| config.operation(operation).node(named("ANONYMOUS")))
        .routing(IS, "node", "*")
        .routing(OS, "request.method", "GET")
        .routing(OS, "request.path", "{{ path.id }}/{{ headers['x-site'] }}")
        .routing(OS, "response_transform", vec!["r.json.jinja"])
        .file("r.json.jinja", r#"{"name": "{{ xpath('//NAME') }}"}"#)
        .start();

    let line = format!("GET {REST}/PSFT_HR/ASK.v1/person/7");
    let reply = gateway.request(&line, "X-Site: north", "");

    assert_eq!(reply.json()["name"], "Ana");
    assert_has(reply.header("Content-Type").unwrap(), &["application/json"]);
    assert_eq!(request_line(&receiver.requests()[0]), "GET /in/7/north");
}

#[test]
fn a_targets_error_is_not_transformed() {
    let receiver = Receiver::always(Answer::status(500).body("down"));
    let gateway = wrapping(forwarding(&receiver), IS, "response_transform", "d").start();

    assert_has(
        &gateway.post(ASK, "<q/>").refused("target-error"),
        &["down"],
    );
}

#[test]
fn a_filter_or_an_error_in_any_leg_is_a_handler_error() {
    for routing in [IS, OS] {
        for key in ["transform", "response_transform"] {
            let gateway = forwarding(&answering("<Error>why</Error>"))
                .routing(routing, key, vec![command(&["cat"])])
                .start();

            for body in ["<Filter>why</Filter>", "<Error>why</Error>"] {
                assert_has(&gateway.post(ASK, body).refused("handler-error"), &["why"]);
            }
        }
    }
}

#[test]
fn a_call_that_is_turned_away_is_a_handler_error() {
    for routing in [IS, OS] {
        let hub = forwarding(&answering("<r/>")).routing(routing, "when.xpath", "/yes");

        let explanation = hub.start().post(ASK, "<no/>").refused("handler-error");

        assert_has(&explanation, &["the XPath /yes is false"]);
    }
}

#[test]
fn conditions_choose_among_several_targets_and_must_leave_one() {
    let other = answering("<from-b/>");
    let gateway = forwarding(&answering("<from-a/>"))
        .change(|config| {
            config
                .target("B", &other.url)
                .transactions(&["B ASK.v1 OS"])
        })
        .routing(OS, "when.xpath", "//a")
        .routing("B ASK.v1 OS", "when.xpath", "//b")
        .start();

    assert_eq!(gateway.post(ASK, "<a/>").text(), "<from-a/>");
    assert_eq!(gateway.post(ASK, "<b/>").text(), "<from-b/>");
    gateway
        .post(ASK, "<a><b/></a>")
        .refused("ambiguous-transaction");
}
