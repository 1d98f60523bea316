//! `request`: methods, paths, headers and file names.

use super::*;

const VALUE: &str = "{{ xpath('/v') }}";

fn sent(hub: impl FnOnce(Hub) -> Hub, body: &str) -> Message {
    let receiver = Receiver::new();
    deliver(&hub(Hub::to(&receiver)).start(), body);
    receiver.requests().remove(0)
}

#[test]
fn the_templates_see_the_piece_before_its_transform() {
    let request = sent(
        |hub| {
            hub.step("t.txt.jinja", "changed")
                .outbound("request.method", "put")
                .outbound("request.path", format!("people/{VALUE}"))
                .outbound("request.headers.X-Source", "{{ node }}")
        },
        "<v>7</v>",
    );

    assert_eq!(request_line(&request), "PUT /in/people/7");
    assert_eq!(request.header("X-Source"), Some("SRC"));
    assert_eq!(request.text(), "changed");
}

#[test]
fn a_value_stays_one_segment_or_one_parameter() {
    let request = sent(
        |hub| hub.outbound("request.path", format!("/a b/{VALUE}?q={VALUE}")),
        "<v>../é?x=1&amp;y#%2e</v>",
    );

    let encoded = "..%2F%C3%A9%3Fx%3D1%26y%23%252e";
    let expected = format!("POST /in/a%20b/{encoded}?q={encoded}");
    assert_eq!(request_line(&request), expected);
}

#[test]
fn the_path_goes_before_the_urls_own_query() {
    let receiver = Receiver::new();
    let hub = Hub::to(&receiver).node("url", format!("{}/?key=1", receiver.url));

    deliver(&hub.outbound("request.path", "a?b=2").start(), "<v/>");

    assert_eq!(
        request_line(&receiver.requests()[0]),
        "POST /in/a?key=1&b=2"
    );
}

#[test]
fn a_value_that_makes_a_dot_segment_is_an_error() {
    for (path, value) in [("a/{}/b", ".."), ("{}", "."), ("a/.{}", "."), ("a/{}.", "")] {
        let receiver = Receiver::new();
        let hub = Hub::to(&receiver).outbound("request.path", path.replace("{}", VALUE));

        let why = failure(&hub.start(), format!("<v>{value}</v>"));

        assert_has(&why, &["request.path", "the segment"]);
        assert_eq!(receiver.requests().len(), 0);
    }
}

#[test]
fn a_value_cannot_add_a_header() {
    let request = sent(
        |hub| hub.outbound("request.headers.X-Name", VALUE),
        "<v>Ana&#13;&#10;X-Admin: yes</v>",
    );

    assert_eq!(request.header("X-Name"), Some("Ana  X-Admin: yes"));
    assert_eq!(request.header("X-Admin"), None);
}

#[test]
fn a_routings_header_replaces_the_nodes() {
    let request = sent(
        |hub| {
            hub.node("headers.X-Source", "node")
                .outbound("request.headers.X-Source", "routing")
        },
        "<v/>",
    );

    assert_eq!(request.head.matches("X-Source").count(), 1);
    assert_eq!(request.header("X-Source"), Some("routing"));
}

#[test]
fn the_content_type_overrides_the_steps_and_sets_the_character_set() {
    let content_type = "text/x-badge; charset=ISO-8859-1";
    let request = sent(
        |hub| {
            hub.step("t.json.jinja", VALUE)
                .outbound("request.content_type", content_type)
        },
        "<v>é</v>",
    );

    assert_eq!(request.header("Content-Type"), Some(content_type));
    assert_eq!(request.body, b"\xE9");
}

#[test]
fn the_message_can_choose_among_the_methods() {
    let receiver = Receiver::new();
    let gateway = Hub::to(&receiver).outbound("request.method", VALUE).start();

    deliver(&gateway, "<v>DELETE</v>");
    assert_has(&failure(&gateway, "<v>CONNECT</v>"), &["request.method"]);

    assert_eq!(request_line(&receiver.requests()[0]), "DELETE /in");
}

#[test]
fn a_get_has_no_body() {
    let request = sent(|hub| hub.outbound("request.method", "GET"), "<v/>");

    assert_eq!(request.header("Content-Type"), None);
    assert_eq!(request.text(), "");
}

#[test]
fn a_value_in_a_file_name_stays_below_the_folder() {
    let name = format!("people/{VALUE}.xml");
    let gateway = Hub::to_folder().outbound("request.file_name", name).start();

    for value in ["Núñez 1", "../../up", "/etc\\x"] {
        deliver(&gateway, format!("<v>{value}</v>"));
    }

    let files = files_in(&gateway.folder().join("out"));
    let names: Vec<_> = files.iter().map(|(name, _)| name).collect();
    let expected = ["%2E.%2F..%2Fup", "%2Fetc%5Cx", "Núñez 1"];
    assert_eq!(
        names,
        expected.map(|it| format!("people/{it}.xml")).each_ref()
    );
}

#[test]
fn a_file_name_that_cannot_be_is_an_error() {
    let hub = Hub::to_folder().outbound("request.file_name", VALUE);

    for value in ["..", ".", "", &"x".repeat(300)] {
        let output = hub.transform(format!("<v>{value}</v>"));
        assert_has(&output.failed(), &["request.file_name"]);
    }
}

#[test]
fn a_name_that_a_folder_has_taken_is_an_error_and_no_outage() {
    let gateway = Hub::to_folder()
        .outbound("request.file_name", VALUE)
        .start();
    std::fs::create_dir_all(gateway.folder().join("out/taken")).unwrap();

    assert_has(&failure(&gateway, "<v>taken</v>"), &["request.file_name"]);
    assert_eq!(files_in(&gateway.folder().join("out")), []);
}

#[test]
fn an_empty_value_does_not_change_the_address() {
    let receiver = Receiver::new();
    for hub in [
        Hub::to(&receiver).outbound("request.path", format!("people/{VALUE}")),
        Hub::to(&receiver).outbound("request.path", format!("{VALUE}/roles?a=1")),
        Hub::to_folder().outbound("request.file_name", format!("{VALUE}.xml")),
    ] {
        assert_has(&hub.transform("<v/>").failed(), &["a value is empty"]);
    }
}

#[test]
fn an_empty_value_may_stand_in_a_query_or_beside_other_text() {
    let path = format!("p{VALUE}?q={VALUE}");
    let request = sent(|hub| hub.outbound("request.path", path), "<v/>");
    assert_eq!(request_line(&request), "POST /in/p?q=");
}

#[test]
fn json_in_a_path_is_one_segment() {
    let path = "{{ xpath('/v') | tojson }}";
    let request = sent(|hub| hub.outbound("request.path", path), "<v>a/b?c</v>");
    assert_eq!(request_line(&request), "POST /in/%22a%2Fb%3Fc%22");
}
