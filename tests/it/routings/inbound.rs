//! `when` and `transform` on an asynchronous inbound routing.

use super::*;

const JSON_TO_XML: &str = "<P><ID>{{ json('id') }}</ID></P>";

fn converting(receiver: &Receiver, template: &str) -> Hub {
    Hub::to(receiver)
        .inbound("transform", vec!["in.xml.jinja"])
        .file("in.xml.jinja", template)
}

#[test]
fn a_message_that_is_turned_away_gets_no_contract_and_need_not_be_xml() {
    let handler = Receiver::new();
    let gateway = Hub::of(hub_config(&[]))
        .change(|config| {
            let handlers = vec![named("H").set("url", &*handler.url)];
            config.set_in("operation", named("JOB"), "handler", handlers)
        })
        .inbound("when.xpath", "/yes")
        .start();

    let id = gateway.post(JOB, "plain words").accepted();
    assert_has(&why(&gateway, &id), &["from SRC filtered it out"]);
    assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSAPMSGSUBCON"), ["0"]);

    gateway.post(JOB, "<yes/>").accepted();
    assert_eq!(handler.wait_for(1)[0].text(), "<yes/>");
}

#[test]
fn partitioning_conditions_and_outbound_steps_see_the_result() {
    let receiver = Receiver::new();
    let gateway = converting(&receiver, JSON_TO_XML)
        .change(|config| config.set_in("queue", named("WORK"), "partition_by", vec!["ID"]))
        .outbound("when.xpath", "/P/ID = 7")
        .step("out.txt.jinja", "id {{ xpath('//ID') }}")
        .start();

    deliver(&gateway, r#"{"id": 7}"#);

    assert_eq!(gateway.sql("SELECT SUBQUEUE FROM PSAPMSGPUBCON"), ["7"]);
    assert_eq!(receiver.bodies(), ["id 7"]);
}

#[test]
fn the_store_and_the_journal_keep_the_original() {
    let gateway = converting(&Receiver::new(), JSON_TO_XML).start();

    let id = deliver(&gateway, r#"{"id": 7}"#);

    assert_has(&gateway.monitor(&format!("body {id}")).ok(), &["\"id\": 7"]);
    assert_has(&gateway.last().to_string(), &[r#"\"id\": 7"#]);
}

#[test]
fn the_schema_is_checked_on_the_result() {
    let schema = "<schema xmlns='http://www.w3.org/2001/XMLSchema'>\
                  <element name='ID' type='int'/></schema>";
    let version = vec![named("v1").set("request.schema", "id.xsd")];
    let gateway = converting(&Receiver::new(), "<ID>{{ json('id') }}</ID>")
        .file("id.xsd", schema)
        .change(|config| config.set_in("operation", named("JOB"), "version", version))
        .start();

    gateway.post(JOB, r#"{"id": 7}"#).accepted();
    gateway.post(JOB, r#"{"id": "x"}"#).refused("invalid-body");
}

#[test]
fn an_inbound_template_sees_the_headers_and_the_query() {
    let receiver = Receiver::new();
    let template = "<a>{{ headers['x-site'] }} {{ query.q }}</a>";
    let gateway = converting(&receiver, template).start();

    let path = format!("{HTTP}?q=1");
    gateway.post_to(&path, &format!("{JOB} | X-Site: north"), "x");

    assert_eq!(receiver.wait_for(1)[0].text(), "<a>north 1</a>");
}

#[test]
fn a_filter_result_leaves_no_contract() {
    let gateway = converting(&Receiver::new(), "<Filter>a test</Filter>").start();

    let id = gateway.post(JOB, "<a/>").accepted();

    assert_has(&why(&gateway, &id), &["in.xml.jinja", "a test"]);
    assert_eq!(gateway.sql(STATUSES), [""; 0]);
}

#[test]
fn after_a_failure_a_resubmit_transforms_and_judges_anew() {
    let [wants, declines] = [Receiver::new(), Receiver::new()];
    let gateway = converting(&wants, "<Error>no dept</Error>")
        .change(|config| {
            config
                .target("B", &declines.url)
                .transactions(&["B JOB.v1 OA"])
        })
        .outbound("when.xpath", "/P")
        .routing("B JOB.v1 OA", "when.xpath", "/Q")
        .start();
    let id = gateway.post(JOB, r#"{"id": 7}"#).accepted();
    gateway.wait_for_rows(STATUSES, &["ERROR", "ERROR"]);
    assert_has(&why(&gateway, &id), &["in.xml.jinja", "no dept"]);

    mend(&gateway, "in.xml.jinja", JSON_TO_XML);
    gateway.monitor("resubmit --all").ok();

    gateway.wait_for_rows(STATUSES, &["DONE", "DONE"]);
    assert_eq!(wants.bodies(), ["<P><ID>7</ID></P>"]);
    assert_eq!(declines.bodies(), [""; 0]);
}

#[test]
fn a_failure_shows_even_if_the_message_has_nowhere_to_go() {
    let gateway = Hub::of(hub_config(&[]))
        .inbound("transform", vec![command(&["false"])])
        .start();

    gateway.post(JOB, "<a/>").accepted();

    gateway.wait_for_rows("SELECT STATUSSTRING FROM PSAPMSGSUBCON", &["ERROR"]);
}

#[test]
fn a_message_is_not_sent_untransformed_when_its_routing_is_gone() {
    let receiver = Receiver::new();
    let hub = converting(&receiver, JSON_TO_XML);
    let gateway = hub.start();
    gateway.monitor("pause node A").ok();
    let id = gateway.post(JOB, r#"{"id": 7}"#).accepted();

    gateway.reload(&hub.inbound("version", "v2").config);
    gateway.monitor("resume node A").ok();

    wait_until(&gateway, &id, "ERROR");
    assert_has(&why(&gateway, &id), &["from SRC", "is missing"]);
}
