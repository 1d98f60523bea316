use super::chains::MAX_LINKS;
use super::*;
use crate::model::{MemoryBudget, Reason};

fn call(body: &str) -> Call {
    Call::with_body(body, &MemoryBudget::unlimited())
}

fn render(source: &str, body: &str) -> Result<String, String> {
    Template::plain(source)?.render(&call(body), &State::new(), 1)
}

#[track_caller]
fn assert_fails(result: Result<String, String>, words: &str) {
    let cause = result.unwrap_err();
    assert!(cause.contains(words), "{cause}");
}

fn branches(count: usize) -> String {
    let others = "{%- elif call == 0 %}x".repeat(count);
    format!("{{% if call == 0 %}}{others}{{% else %}}last{{% endif %}}")
}

/// An expression of each kind that can be chained, with `links` operators.
fn chains(links: usize) -> Vec<String> {
    let after = [
        "+call",
        "~call",
        "|string",
        " or call",
        " is defined",
        " if call else call",
    ];
    let after = after.map(|link| format!("{{{{ call{} }}}}", link.repeat(links)));
    let before = ["not ", "- "].map(|link| format!("{{{{ {}call }}}}", link.repeat(links)));
    after.into_iter().chain(before).collect()
}

#[test]
fn chains_at_the_limit_render() {
    assert_eq!(render(&branches(MAX_LINKS), "").unwrap(), "last");
    for source in chains(MAX_LINKS) {
        render(&source, "").unwrap();
    }
}

#[test]
fn chains_past_the_limit_are_refused() {
    assert_fails(render(&branches(MAX_LINKS + 1), ""), "limit of 2000 elif");
    for source in chains(MAX_LINKS + 1) {
        assert_fails(render(&source, ""), "limit of 2000 operators");
    }
}

#[test]
fn a_chain_is_found_behind_what_looks_like_the_end_of_its_tag() {
    let links = "~call".repeat(MAX_LINKS + 1);
    for start in [
        "{{ {1: {2: 3}}",
        "{{ '}}'",
        "{% raw %}endraw {{ '{% endraw %}{{ 1",
    ] {
        assert_fails(render(&format!("{start}{links} }}}}"), ""), "operators");
    }
}

#[test]
fn a_chain_goes_on_through_brackets() {
    let links = "~call".repeat(MAX_LINKS / 2 + 1);
    let source = format!("{{{{ [call{links}, 1]{links} }}}}");
    assert_fails(render(&source, ""), "operators");
}

#[test]
fn what_stands_side_by_side_is_no_chain() {
    let many = 2 * MAX_LINKS;
    for source in [
        branches(2).repeat(many),
        "{{ call + 1 }}".repeat(many),
        format!("{{{{ [{}] | length }}}}", "{'a': -1.5},".repeat(many)),
        format!("{{{{ '{0}' }}}}{0}{{# {0} #}}", "-".repeat(many)),
    ] {
        render(&source, "").unwrap();
    }
}

fn rows(count: usize) -> String {
    let row = |id| format!("<L><ID>{id}</ID><V>v</V></L>");
    format!("<R>{}</R>", (0..count).map(row).collect::<String>())
}

#[test]
fn a_few_lookups_for_each_row_of_an_ordinary_body_fit() {
    let lookups =
        "{% for id in xpath_all('//ID') %}{{ xpath('//L[ID=' ~ id ~ ']/V') }}{% endfor %}";
    assert_eq!(
        render(&lookups.repeat(3), &rows(300)).unwrap(),
        "v".repeat(900)
    );
}

#[test]
fn the_xpaths_of_a_rendering_share_one_limit() {
    let source = "{% for _ in range(9000) %}{{ xpath('not(string(/R))') }}{% endfor %}";
    let body = format!("<R>{}</R>", "x".repeat(2_000_000));
    assert_fails(render(source, &body), "XPaths together");
}

/// Its 10 rows each copy 100 kB.
fn wide_rows() -> (&'static str, String) {
    let body = format!("<R>{}{}</R>", "x".repeat(100_000), "<L/>".repeat(10));
    ("{% set rows = xpath_rows('//L', '..') %}", body)
}

#[test]
fn what_xpath_rows_copies_counts_as_steps() {
    let (source, body) = wide_rows();
    assert_fails(render(&source.repeat(70), &body), "each 64 bytes");
}

#[test]
fn the_largest_copy_is_charged_to_the_memory_budget() {
    let (source, body) = wide_rows();
    let template = Template::plain(&source.repeat(5)).unwrap();
    let shortage_within = |bytes| {
        let call = Call::with_body(&body, &MemoryBudget::new(bytes));
        let _ = template.render(&call, &State::new(), 1);
        call.shortage().map(|refusal| refusal.reason)
    };

    assert_eq!(shortage_within(2_000_000), None);
    assert_eq!(shortage_within(500_000), Some(Reason::TooLarge));
}

#[test]
fn json_reaches_a_template_as_it_was_sent() {
    let body = r#"{"a": [1, -2.5, null, true, {"b": "a text that is longer than a value"}]}"#;
    let rendered = render("{{ json('$') | tojson }}", body).unwrap();

    let parse = |text| serde_json::from_str::<serde_json::Value>(text).unwrap();
    assert_eq!(parse(&rendered), parse(body));
}

#[test]
fn nothing_is_written_past_the_deadline() {
    let template = Template::plain("{{ call }}").unwrap();
    let deadline = Some(Instant::now());

    let rendered = template.render_to(&call(""), 1, deadline, |_| panic!("it wrote"));
    assert!(rendered.is_err());
}
