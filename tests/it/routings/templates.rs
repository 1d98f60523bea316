//! Steps that are templates, and what any step's result means.

use super::*;

const ID_AND_NAME: &str = "{{ xpath('//ID') }},\"{{ xpath('//NAME') }}\"";

#[test]
fn the_extension_sets_the_escaping_and_the_content_type() {
    for (extension, content_type, expected) in [
        ("xml", "text/xml", "&lt;a&gt; &quot;b&quot;"),
        ("json", "application/json", r#"<a> \"b\""#),
        ("csv", "text/csv", r#""<a> ""b""""#),
        ("txt", "text/plain", r#"<a> "b""#),
    ] {
        let receiver = Receiver::new();
        let hub = Hub::to(&receiver).step(&format!("t.{extension}.jinja"), "{{ xpath('/v') }}");

        deliver(&hub.start(), r#"<v>&lt;a> "b"</v>"#);

        let request = receiver.requests().remove(0);
        assert_eq!(request.text(), expected);
        assert_has(request.header("Content-Type").unwrap(), &[content_type]);
    }
}

#[test]
fn a_value_cannot_add_a_cell_or_a_row_to_csv() {
    let hub = Hub::to_folder().step("t.csv.jinja", ID_AND_NAME);

    let output = hub.transform("<P><ID>1,2</ID><NAME>a\",\nb</NAME></P>");

    assert_eq!(output.ok(), "\"1,2\",\"a\"\",\nb\"\n");
}

#[test]
fn a_value_is_no_formula_in_csv_and_a_number_stays_a_number() {
    let hub = Hub::to_folder().step("t.csv.jinja", ID_AND_NAME);

    let output = hub.transform("<P><ID>-7.5</ID><NAME>=HYPERLINK(A1)</NAME></P>");

    assert_eq!(output.ok(), "-7.5,\"'=HYPERLINK(A1)\"\n");
}

#[test]
fn each_step_is_fed_by_the_last() {
    let hub = Hub::to_folder()
        .file("a.json.jinja", r#"{"id": "{{ xpath('/a') }}"}"#)
        .file("b.xml.jinja", "<b>{{ json('id') }}</b>")
        .outbound("transform", vec!["a.json.jinja", "b.xml.jinja"]);

    assert_eq!(hub.transform("<a>7</a>").ok(), "<b>7</b>\n");
}

#[test]
fn an_outbound_template_sees_the_message_but_no_headers_or_query() {
    let receiver = Receiver::new();
    let template = "{{ node }} {{ operation }} {{ version }} {{ body }} {{ headers }} {{ query }}";
    let gateway = Hub::to(&receiver)
        .step("t.txt.jinja", template)
        .change(|config| config.stub(for_operation("JOB")))
        .start();

    let path = format!("{HTTP}?q=1");
    gateway.post_to(&path, &format!("{JOB} | X-Key: k"), "<a/>");

    assert_eq!(receiver.wait_for(1)[0].text(), "SRC JOB v1 <a/> {} {}");
}

#[test]
fn a_result_that_is_blank_or_a_filter_is_done_and_not_sent() {
    let receiver = Receiver::new();
    let template = "{% if xpath('/a') == '1' %} \n{% else %}<Filter>on leave</Filter>{% endif %}";
    let gateway = Hub::to(&receiver).step("t.xml.jinja", template).start();

    let blank = deliver(&gateway, "<a>1</a>");
    let filter = deliver(&gateway, "<a>2</a>");

    assert_eq!(receiver.bodies(), [""; 0]);
    assert_has(&why(&gateway, &blank), &["t.xml.jinja gave nothing"]);
    assert_has(&why(&gateway, &filter), &["t.xml.jinja", "on leave"]);
}

#[test]
fn a_filter_stops_the_later_steps() {
    let hub = Hub::to_folder()
        .file("a.xml.jinja", "<Filter/>")
        .file("b.xml.jinja", "<b/>")
        .outbound("transform", vec!["a.xml.jinja", "b.xml.jinja"]);

    assert_eq!(hub.transform("<a/>").ok(), "");
}

#[test]
fn a_result_whose_root_is_error_is_an_error() {
    let hub = Hub::to_folder().step("t.xml.jinja", "<Error>no dept</Error>");

    assert_has(&failure(&hub.start(), "<a/>"), &["t.xml.jinja", "no dept"]);
}

#[test]
fn segments_are_counted_anew_when_one_is_filtered_out() {
    let receiver = Receiver::new();
    let template = "{% if xpath('/keep') %}{{ body | safe }}{% endif %}";
    let gateway = Hub::to(&receiver).step("t.xml.jinja", template).start();
    let info = "<ExternalOperationName>JOB.v1</ExternalOperationName>\
                <From><RequestingNode>SRC</RequestingNode></From>";

    let request = mime(info, &["<keep>1</keep>", "<drop/>", "<keep>3</keep>"]);
    gateway.post_to(PEOPLESOFT, "", request);

    let last = receiver.wait_for(2).remove(1);
    assert_eq!(last.text(), "<keep>3</keep>");
    assert_eq!(last.header("DataChunk"), Some("2"));
    assert_eq!(last.header("DataChunkCount"), Some("2"));
}

#[test]
fn json_can_become_xml_for_peoplesoft() {
    let receiver = Receiver::new();
    let gateway = Hub::to(&receiver)
        .node("kind", "peoplesoft")
        .step("t.xml.jinja", "<P>{{ json('id') }}</P>")
        .start();

    gateway.post(JOB, r#"{"id": 7}"#).accepted();

    let sent = receiver.wait_for(1).remove(0).body;
    assert_has(&psigw(gateway.folder(), "decode", sent).ok(), &["<P>7</P>"]);
}

#[test]
fn a_result_is_bounded_by_the_decoded_limit() {
    let hub = Hub::to_folder().setting("limits.decoded", "10KB").step(
        "t.txt.jinja",
        "{% for n in range(9000) %}{{ n }}{% endfor %}",
    );

    assert_has(&hub.transform("<a/>").failed(), &["limits.decoded"]);
}

#[test]
fn a_template_is_bounded_in_time() {
    let template = "{% for a in range(9000) %}{% for b in range(9000) %}\
                    {{ xpath('//a[. = 0]') }}{% endfor %}{% endfor %}";
    let hub = Hub::to_folder()
        .setting("limits.transform_time", "200ms")
        .step("t.txt.jinja", template);

    assert_has(&hub.transform("<a/>").failed(), &["limits.transform_time"]);
}

#[test]
fn a_result_is_charged_to_the_memory_budget() {
    let template = "{% for n in range(3000) %}{{ body }}{% endfor %}";
    let gateway = Hub::to_folder()
        .setting("limits.memory", "2MiB")
        .step("t.txt.jinja", template)
        .start();

    let id = gateway.post(JOB, "x".repeat(1000)).accepted();

    wait_until(&gateway, &id, "TIME");
    assert_has(&why(&gateway, &id), &["t.txt.jinja", "limits.memory"]);
}

#[test]
fn a_value_stays_in_its_cell_through_a_macro() {
    let template = "{% macro row(a) %}x;{{ a }}{% endmacro %}{{ row(xpath('/a')) }}";
    let hub = Hub::to_folder().step("t.csv.jinja", template);

    assert_eq!(hub.transform("<a>=1;2</a>").ok(), "x;\"'=1;2\"\n");
}

#[test]
fn json_in_a_cell_is_one_cell() {
    let hub = Hub::to_folder().step("t.csv.jinja", "{{ xpath('/v') | tojson }},x");
    assert_eq!(hub.transform("<v>a,=1</v>").ok(), "\"\"\"a,=1\"\"\",x\n");
}

#[test]
fn a_value_that_looks_like_a_filter_stays_text() {
    let hub = Hub::to_folder().step("t.txt.jinja", "{{ xpath('/v') }}");
    assert_eq!(hub.transform("<v>&lt;Filter/></v>").ok(), "<Filter/>\n");
}

#[test]
fn a_row_that_lacks_a_value_does_not_take_the_next_rows() {
    let rows =
        "{% for id, name in xpath_rows('//P', '@id', 'N') %}{{ id }}={{ name }};{% endfor %}";
    let hub = Hub::to_folder().step("t.txt.jinja", rows);
    assert_eq!(
        hub.transform("<R><P id='1'/><P id='2'><N>b</N></P></R>")
            .ok(),
        "1=;2=b;\n"
    );
}

#[test]
fn a_result_that_is_broken_json_or_xml_is_an_error() {
    for (file, template, expected) in [
        (
            "t.json.jinja",
            r#"{"n": {{ xpath('/v') }} }"#,
            "is not JSON",
        ),
        (
            "t.xml.jinja",
            r#"<a b="{{ xpath('/v') | tojson }}"/>"#,
            "its result",
        ),
    ] {
        let said = Hub::to_folder()
            .step(file, template)
            .transform("<v/>")
            .failed();
        assert_has(&said, &[file, expected]);
    }
}
