//! What a stub's templates and conditions do with a request, and how its answer is encoded.

use serde_json::json;

use crate::rig::*;

const ASK: &str = "From: SRC | OperationName: ASK.v1";

fn stub(body: &str) -> Table {
    for_operation("ASK").set("body", body)
}

/// ASK is a REST operation, so it takes JSON as well as XML.
fn config(stub: Table) -> Config {
    Config::new()
        .node(named("ANONYMOUS"))
        .node(named("SRC"))
        .transactions(&["* ASK.v1 IS"])
        .operation(named("ASK").set("rest.method", "POST"))
        .stub(stub)
}

fn answer(stub: Table, request: &str) -> Message {
    let gateway = Gateway::start(&config(stub), Store::None);
    gateway.post_to(&format!("{REST}/ASK.v1"), "", request)
}

fn check(stub: Table) -> Output {
    let config = config(stub).set("gateway.local_node", "PS").to_string();
    let folder = folder_with(&[("psigw.toml", config.as_bytes())]);
    psigw(folder.path(), "check --config psigw.toml", "")
}

#[test]
fn a_value_stays_a_json_string_through_every_filter_that_escapes() {
    let template = r#"{% macro quote(text) %}{{ text }}{% endmacro %}
        ["{{ body | e }}", "{{ body | escape | upper }}", "{{ quote(body) | e }}",
         "{{ [body | e, body] | join }}"]"#;
    let stub = stub(template).set("content_type", "Application/JSON");

    let expected = json!(["a\\\n&lt;", "A\\\n&LT;", "a\\\n<", "a\\\n&lt;a\\\n<"]);
    assert_eq!(answer(stub, "a\\\n<").json(), expected);
}

#[test]
fn escaping_by_hand_in_xml_does_not_escape_twice() {
    let reply = answer(stub("<a>{{ body | e }}</a>"), "1 < 2\u{1}");
    assert_eq!(reply.text(), "<a>1 &lt; 2</a>");
}

#[test]
fn pythons_usual_methods_work() {
    let template = "{{ json('name').split(' ')[1].upper() }} {{ json('name').split() | length }} \
        {% for key, value in json('pay').items() %}{{ key }}={{ value }}{% endfor %} \
        {{ json('pay').keys() | join }}";
    let reply = answer(
        stub(template),
        r#"{"name": "Ana Silva", "pay": {"eur": 5}}"#,
    );
    assert_eq!(reply.text(), "SILVA 2 eur=5 eur");
}

#[test]
fn check_refuses_a_call_of_what_does_not_exist() {
    for (template, problem) in [
        ("{{ body.zfill(5) }}", "no method .zfill()"),
        (
            "{% if false %}{{ body | uppr }}{% endif %}",
            "no filter uppr",
        ),
        ("{% filter loud %}x{% endfilter %}", "no filter loud"),
        ("{{ call is not prime }}", "no test prime"),
        ("{{ xpth('//A') }}", "no function xpth()"),
    ] {
        assert_has(&check(stub(template)).failed(), &[problem]);
    }
}

#[test]
fn check_passes_what_only_looks_like_a_wrong_call() {
    let template = r#"a.b() | c {# d.e() #} {% raw %}{{ f.g() }}{% endraw %}
        {{ xpath("//A[. = '}}'] | //B[not(C)]") }} {{ 'this is nothing' }}
        {% macro own(x) %}{{ x }}{% endmacro %}{{ own(1) if (call is odd) and not (call > 1) }}
        {% for n in range(2) %}{{ loop.cycle('a', 'b') | default('') }}{% endfor %}"#;
    assert_has(&check(stub(template)).ok(), &["valid"]);
}

#[test]
fn the_template_limit_names_itself() {
    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    let in_a_macro = format!("{{% macro m() %}}{endless}{{% endmacro %}}{{{{ m() }}}}");

    for template in [endless, &in_a_macro] {
        let explanation = answer(stub(template), "").refused("handler-error");
        assert_has(&explanation, &["limit of 1000000 steps"]);
    }
}

const ORDER: &str = r#"{"lines": [{"sku": "A1"}, {"sku": "B2"}]}"#;

#[test]
fn a_template_reads_the_first_or_all_that_a_json_path_selects() {
    let template = "{{ json('$..sku') }} {{ json_all('$..sku') | join('+') }}";
    assert_eq!(answer(stub(template), ORDER).text(), "A1 A1+B2");
}

#[test]
fn a_json_condition_holds_if_any_selected_value_is_the_wanted_one() {
    let wanting = |sku: &str| {
        let paths = toml::Table::from_iter([("$..sku".into(), sku.into())]);
        answer(stub("found").set("when.json", paths), ORDER)
    };
    assert_eq!(wanting("B2").text(), "found");
    wanting("C3").refused("no-handler");
}

#[test]
fn a_condition_that_passes_the_step_limit_is_not_taken_for_false() {
    let costly = stub("<a/>").set("when.xpath", "//V[count(../V) = 1]");
    let reply = answer(costly, &format!("<r>{}</r>", "<V/>".repeat(5000)));
    assert_has(&reply.refused("too-large"), &["XPath", "steps"]);
}

fn answer_typed(body: &str, charset: &str) -> Message {
    let content_type = format!("text/xml; charset={charset}");
    answer(stub(body).set("content_type", content_type), "")
}

#[test]
fn an_answer_is_written_in_the_character_set_that_its_type_names() {
    let reply = answer_typed(
        "<?xml version='1.0' encoding='UTF-8'?><a>ñ</a>",
        "ISO-8859-1",
    );

    let media_type = reply.header("Content-Type");
    assert_eq!(media_type, Some("text/xml; charset=ISO-8859-1"));
    let expected = b"<?xml version='1.0' encoding='ISO-8859-1'?><a>\xF1</a>";
    assert_eq!(reply.body, expected);
}

#[test]
fn an_answer_that_its_character_set_cannot_hold_is_labelled_utf8() {
    for (body, charset) in [
        ("<a>李</a>", "windows-1252"),
        ("<a>€</a>", "ISO-8859-1"),
        ("<a>ñ</a>", "us-ascii"),
        ("<a/>", "UTF-16"),
    ] {
        let reply = answer_typed(body, charset);
        assert_eq!(
            reply.header("Content-Type"),
            Some("text/xml; charset=UTF-8")
        );
        assert_eq!(reply.text(), body);
    }
}

#[test]
fn an_answers_own_declaration_does_not_mislabel_it() {
    let gateway = Gateway::start(
        &config(stub("<?xml version='1.0' encoding='ISO-8859-1'?><a>ñ</a>")),
        Store::None,
    );
    let expected = "<?xml version='1.0' encoding='UTF-8'?><a>ñ</a>";
    assert_eq!(gateway.post(ASK, "").text(), expected);
}
