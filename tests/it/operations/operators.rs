//! Named operators, and what each role may see and do.

use super::*;

fn staffed(config: Config) -> Config {
    let operator = |name: &str, role: &str| {
        named(name)
            .set("token", format!("{role}-token"))
            .set("role", role)
    };
    config
        .with("operator", operator("ONE", "view"))
        .with("operator", operator("TWO", "operate"))
        .with("operator", operator("THREE", "admin"))
}

fn ask(gateway: &Gateway, token: &str, line: &str, body: &str) -> Message {
    gateway.ask_admin(line, &format!("Authorization: Bearer {token}-token"), body)
}

#[test]
fn each_role_may_do_what_the_one_before_may_and_more() {
    let gateway = Gateway::start(&staffed(indexed(&[])), Store::Memory);
    let body = format!("GET /api/messages/{}/body", publish(&gateway, "<a/>"));
    let roles = ["wrong", "view", "operate", "admin"];

    for (line, request, first_allowed) in [
        ("GET /api/messages?search=K1", "", "view"),
        ("GET /api/messages?contains=K1", "", "operate"),
        ("GET /api/requests/1/resend", "", "operate"),
        (&body, "", "operate"),
        ("POST /api/pause", r#"{"scope": "domain"}"#, "operate"),
        (
            "POST /api/replay",
            r#"{"node": "SRC", "since": "1h"}"#,
            "operate",
        ),
        ("POST /api/archive", "", "admin"),
        ("POST /api/reindex", "", "admin"),
        ("POST /s/one/api/faults", r#"{"delay": "1ms"}"#, "admin"),
        ("DELETE /api/space", "", "admin"),
    ] {
        let is_let_in = |role: &&str| ask(&gateway, role, line, request).status() < 300;
        let expected = roles.into_iter().skip_while(|role| *role != first_allowed);
        assert!(roles.into_iter().filter(is_let_in).eq(expected), "{line}");
    }
    assert_eq!(gateway.ask_admin("GET /api/messages", "", "").status(), 401);
}

#[test]
fn the_session_keeps_its_released_role_names() {
    let gateway = Gateway::start(&staffed(Config::new()), Store::None);

    for (role, released) in [
        ("view", "read-only"),
        ("operate", "full"),
        ("admin", "full"),
    ] {
        let session = ask(&gateway, role, "GET /api/session", "").json();
        assert_eq!(
            (&session["role"], &session["operator"]["role"]),
            (&released.into(), &role.into())
        );
    }
}

#[test]
fn nobody_can_act_under_an_operators_name() {
    let config = staffed(Config::new()).set("admin.token", "shared-token");
    let gateway = Gateway::start(&config, Store::Sqlite);

    gateway
        .monitor("pause domain --token operate-token --by THREE")
        .ok();
    gateway
        .monitor("resume domain --token shared-token --by THREE")
        .ok();

    let actors = gateway.sql("SELECT OPRID FROM PSIGW_ACTION ORDER BY ACTIONID");
    assert_eq!(actors, ["TWO", "THREE (by the admin token)"]);
}

#[test]
fn a_token_that_sees_no_bodies_sees_none_in_an_error() {
    let target = picky();
    let config = hub_config(&[("A", &target.url)])
        .transaction(transaction("SRC ASK.v1 IS").set("log", "header"))
        .transactions(&["A ASK.v1 OS"]);
    let gateway = Gateway::start(&staffed(config), Store::Sqlite);
    let failed = publish(&gateway, "<a>bad SALARY</a>");
    let behind = publish(&gateway, "<a/>");
    gateway
        .post("From: SRC | OperationName: ASK.v1", "<a>bad SALARY</a>")
        .refused("target-error");
    gateway.wait_for_rows(CONTRACTS, &["ERROR", "NEW"]);
    gateway.wait_for_rows("SELECT COUNT(*) FROM PSIBLOGHDR", &["1"]);
    let call = &gateway.sql("SELECT GUID FROM PSIBLOGHDR")[0];

    for path in [
        "health",
        &format!("messages/{failed}"),
        &format!("messages/{behind}"),
        "messages?with_messages=true",
        &format!("calls/{call}"),
        "requests",
        "requests/3",
    ] {
        let seen_by = |role| ask(&gateway, role, &format!("GET /api/{path}"), "").text();
        assert_has(&seen_by("operate"), &["SALARY"]);
        assert_has(&seen_by("view"), &["answered HTTP 400"]);
        assert!(!seen_by("view").contains("SALARY"), "{path}");
    }
}

#[test]
fn a_token_that_sees_no_bodies_sees_none_in_a_lint_warning() {
    let rowset = named("v1").set("rowset.JOB.EMPLID", "CHAR");
    let config = Config::new()
        .node(named("SRC"))
        .operation(named("JOB").with("version", rowset))
        .transactions(&["SRC JOB.v1 IA"]);
    let gateway = Gateway::start(&staffed(config), Store::None);
    let types = r#"<FieldTypes><JOB class="R"><EMPLID type="SALARY"/></JOB></FieldTypes>"#;
    let body = format!("<JOB>{types}<MsgData><Transaction/></MsgData></JOB>");
    gateway
        .post("From: SRC | OperationName: JOB", body)
        .accepted();

    for path in ["requests", "requests/1"] {
        let seen_by = |role| ask(&gateway, role, &format!("GET /api/{path}"), "").text();
        assert_has(&seen_by("operate"), &["FieldTypes declares JOB.EMPLID"]);
        assert_has(
            &seen_by("view"),
            &["rowset-field-types", "gives no version"],
        );
        assert!(!seen_by("view").contains("SALARY"), "{path}");
    }
}

#[test]
fn an_operator_needs_a_token_of_their_own() {
    let config = staffed(Config::new())
        .with(
            "operator",
            named("SAME")
                .set("token", "view-token")
                .set("role", "admin"),
        )
        .with(
            "operator",
            named("NONE").set("token", " ").set("role", "admin"),
        );
    let folder = folder_with(&[("psigw.toml", config.to_string().as_bytes())]);

    let text = psigw(folder.path(), "check --config psigw.toml", "").failed();

    assert_has(&text, &["somebody else's too", "needs a token"]);
    assert!(!text.contains("view-token"), "{text}");
}

/// A gateway that is started with `token` as PSIGW_TOKEN.
fn started_with(token: &str, config: &Config) -> Gateway {
    let shell = format!("PSIGW_TOKEN='{token}' exec psigw");
    Gateway::with(config, Store::Memory, &[], &shell)
}

#[test]
fn the_environments_token_is_the_admin_token_beside_operators() {
    let gateway = started_with("own-token", &staffed(Config::new()));

    assert_eq!(ask(&gateway, "own", "POST /api/archive", "").status(), 200);
}

#[test]
fn a_removed_operators_token_in_the_environment_is_refused() {
    let gateway = started_with("operate-token", &staffed(Config::new()));

    gateway.reconfigure(|text| text.replace("operate-token", "another-token"));

    let reply = ask(&gateway, "operate", "GET /api/messages", "");
    assert_eq!(reply.status(), 401);
}

#[test]
fn removing_the_last_operator_does_not_let_the_environments_token_in() {
    let gateway = started_with("operate-token", &staffed(Config::new()));

    gateway.reload(&Config::new());

    let reply = ask(&gateway, "operate", "GET /api/messages", "");
    assert_eq!(reply.status(), 401);
}

#[test]
fn the_read_only_token_in_the_environment_stays_read_only() {
    let config = staffed(Config::new()).set("admin.read_token", "read-token");
    let gateway = started_with("read-token", &config);

    assert_eq!(ask(&gateway, "read", "POST /api/archive", "").status(), 403);
}
