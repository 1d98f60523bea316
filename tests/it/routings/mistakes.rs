//! What `check` says of a routing's keys, and of a node's.

use super::*;

fn to_url() -> Hub {
    Hub::of(hub_config(&[("A", "http://127.0.0.1:9/")]))
}

#[track_caller]
fn assert_refused(hub: Hub, words: &str) {
    assert_has(&hub.check().failed(), &["psigw.toml:", words]);
}

#[test]
fn the_kept_config_with_every_key_loads() {
    let folder = repository("tests/fixtures/routings");

    let output = psigw(&folder, "check --config every-key.toml", "");

    assert_has(&output.ok(), &["0 warnings"]);
}

#[test]
fn a_key_that_could_have_no_effect_is_refused() {
    let steps = || vec![command(&["cat"])];

    assert_refused(to_url().inbound("split", "//P"), "type OA");
    assert_refused(to_url().inbound("request.path", "a"), "type OA or OS");
    assert_refused(to_url().outbound("response_transform", steps()), "IS or OS");
    assert_refused(
        to_url().outbound("request.file_name", "a"),
        "takes no files",
    );
    assert_refused(
        Hub::to_folder().outbound("request.path", "a"),
        "takes files",
    );
    assert_refused(Hub::to_folder().node("rate", 1), "has a url");
    assert_refused(
        to_url().outbound("when.state.k", "v"),
        "only stubs have state",
    );
    assert_refused(to_url().node("old_password", "a"), "beside a password");
}

#[test]
fn an_expression_that_cannot_work_is_refused() {
    assert_refused(to_url().outbound("when.xpath", "a["), "not XPath");
    assert_refused(to_url().outbound("split", "count(//P)"), "not elements");
    assert_refused(to_url().outbound("request.path", "{{ a"), "request.path");
    assert_refused(to_url().outbound("request.path", "../a"), "the segment");
    assert_refused(to_url().outbound("request.method", "SEND"), "not POST");
    assert_refused(
        to_url().outbound("request.content_type", "json"),
        "content_type",
    );
    assert_refused(
        to_url().outbound("request.headers.Content-Length", "1"),
        "header",
    );
}

#[test]
fn a_step_that_cannot_work_is_refused() {
    assert_refused(to_url().step("t.py", ""), "is no step");
    assert_refused(
        to_url().step("t.json.jinja", "{{ a | nope }}"),
        "no filter nope",
    );
    assert_refused(to_url().step("t.xsl", "<a>"), "not XML");
    assert_refused(to_url().outbound("transform", vec!["t.xsl"]), "cannot read");
    assert_refused(to_url().outbound("transform", vec![command(&[])]), "empty");
    assert_refused(
        to_url().outbound("transform", vec![named("jq")]),
        "a step is",
    );
}

#[test]
fn a_nodes_access_must_be_whole() {
    let oauth2 = || {
        to_url()
            .node("oauth2.token_url", "http://127.0.0.1:9/")
            .node("oauth2.client_id", "hub")
    };

    assert_refused(oauth2(), "needs a client_secret");
    let both = oauth2()
        .node("oauth2.client_secret", "s")
        .node("basic.user", "u");
    assert_refused(both, "Remove basic");
    for rate in [0.0, -1.0, f64::NAN] {
        assert_refused(to_url().node("rate", rate), "rate is");
    }
}

#[test]
fn a_wrong_proxy_is_refused_without_being_quoted() {
    for proxy in [
        "socks5://me:hidden@host",
        "http://me:hidden",
        "http://me:hidden@",
    ] {
        let output = to_url().node("proxy", proxy).check().failed();

        assert_has(&output, &["a proxy is written like"]);
        assert!(!output.contains("hidden"), "{output}");
    }
}
