//! `--scenario`.

use super::*;

const MIX: &str = r#"
title = "Open enrollment"

[pace]
count = 3
connections = 1

[request]
from = "PORTAL"
password_env = "PORTAL_PASSWORD"
headers = { X-Team = "shared" }

[[operation]]
name = "E.v1"
label = "Look up"
weight = 2
path = "employee/{{ EMPLID }}"
csv = "people.csv"

[[operation]]
name = "ELECT.v1"
template = "elect.xml"
headers = { x-team = "own" }
"#;

/// Runs from another folder than the scenario's.
fn run_scenario(scenario: &str, flags: &str) -> Output {
    let folder = folder_with(&[
        ("load.toml", scenario.as_bytes()),
        ("people.csv", b"EMPLID\nKU1\nKU2\n"),
        ("elect.xml", b"<E>{{ n }}</E>"),
    ]);
    let mut command = Command::new(BINARY);
    command
        .args(["load", "--scenario"])
        .arg(folder.path().join("load.toml"))
        .args(flags.split_whitespace())
        .env("PORTAL_PASSWORD", "s3cret");
    run(&mut command, b"")
}

fn mix_at(receiver: &Receiver) -> String {
    format!("url = \"{}\"{MIX}", address_of(receiver))
}

#[test]
fn each_operation_has_its_own_connector_rows_body_and_headers() {
    let receiver = Receiver::new();

    let summary = run_scenario(&mix_at(&receiver), "").ok();

    let look_up = |id| format!("GET {REST}/E.v1/employee/{id}");
    let lines = [look_up("KU1"), look_up("KU2"), format!("POST {HTTP}")];
    assert_eq!(request_lines(&receiver), lines);
    let requests = receiver.requests();
    assert_eq!(requests[0].header("X-Team"), Some("shared"));
    assert_eq!(requests[2].header("X-Team"), Some("own"));
    assert_eq!(requests[2].header("Password"), Some("s3cret"));
    assert_eq!(requests[2].text(), "<E>1</E>");
    assert_has(&summary, &["Open enrollment", "Look up: 2 accepted"]);
}

#[test]
fn flags_take_the_place_of_its_settings() {
    let (in_file, in_flag) = (Receiver::new(), Receiver::new());
    let flags = format!("{} --count 6 --from OTHER", address_of(&in_flag));

    run_scenario(&mix_at(&in_file), &flags).ok();

    assert_eq!((in_file.requests().len(), in_flag.requests().len()), (0, 6));
    assert_eq!(in_flag.requests()[2].header("From"), Some("OTHER"));
}

#[test]
fn its_stages_and_thresholds_apply() {
    let scenario = "pace.stages = ['10:200ms', '20:200ms']\nthresholds.max_errors = 0\n\
                    [[operation]]\nname = 'NONE'";
    let gateway = payroll();

    let summary = run_scenario(scenario, &gateway.url()).failed();

    assert_has(&summary, &["in stage 2, 4 of 4 were refused"]);
}

#[test]
fn a_baseline_that_does_not_exist_yet_is_passed_over_with_a_note() {
    let scenario = "baseline = 'last.json'\nthresholds.max_regression = '10%'\n\
                    [[operation]]\nname = 'A'";
    let receiver = Receiver::new();

    let output = run_scenario(scenario, &format!("{} --count 1", receiver.url));

    assert_has(&output.err, &["last.json does not exist yet"]);
    output.ok();
}

#[test]
fn an_operation_that_is_there_twice_gets_two_names() {
    let scenario = "[[operation]]\nname = 'A'\n[[operation]]\nname = 'A'";
    let receiver = Receiver::new();

    let summary = run_scenario(scenario, &format!("{} --count 2", receiver.url)).ok();

    assert_has(&summary, &["A: 1 accepted", "A (2): 1 accepted"]);
}

#[test]
fn the_receiver_does_not_wait_for_an_operation_that_is_not_delivered() {
    let address = format!("127.0.0.1:{}", free_port());
    let config = hub_config(&[("A", &format!("http://{address}/"))])
        .transactions(&["SRC ASK.v1 IS"])
        .stub(for_operation("ASK").set("body", "<A/>"));
    let gateway = Gateway::start(&config, Store::Memory);
    let scenario = format!(
        "receive = '{address}'\nrequest.from = 'SRC'\n\
         operation = [{{ name = 'JOB' }}, {{ name = 'ASK', delivered = false }}]"
    );

    let summary = run_scenario(&scenario, &format!("{} --count 8", gateway.url())).ok();

    assert_has(&summary, &["Accepted    8", "Delivered   4; 0 lost"]);
}

#[test]
fn a_mistake_names_its_place_and_shows_no_password() {
    let receiver = Receiver::new();
    for (mistake, cause) in [
        ("[pace]\nfind_mx = true", "load.toml:4: "),
        ("[pace]\nfind_mx = true", "find_max"),
        ("[pace]\nstages = ['5']", "\"5\" is not a stage"),
        ("[pace]\nceiling = 5", "in [pace], --ceiling needs"),
        ("[thresholds]\nmax_errors = 0.5", "such as 0.5%"),
        ("password = s3cret", "load.toml:3: "),
        ("password_env = 'NO_SUCH_VARIABLE'", "is not set"),
        ("size = '1KiB'\nbody = 'elect.xml'", "in A, give only one"),
        ("[[operation]]\nweight = 2", "number 2 has no name"),
        ("[tls]\nkey = 'k.pem'", "both a certificate and its key"),
    ] {
        let scenario = format!("[[operation]]\nname = 'A'\n{mistake}");
        let error = run_scenario(&scenario, &format!("{} --count 1", receiver.url)).failed();
        assert_has(&error, &[cause]);
        assert!(!error.contains("s3cret"), "{error}");
    }
    assert!(receiver.requests().is_empty());
}

#[test]
fn a_scenario_in_the_place_of_the_url_names_its_flag() {
    let output = psigw(&repository(""), "load mix.toml", "");
    assert_usage_error(output, "--scenario mix.toml");
}

#[test]
fn the_example_runs_against_its_gateway() {
    let folder = repository("examples/enrollment");
    let config = std::fs::read_to_string(folder.join("psigw.toml")).unwrap();
    let gateway = Gateway::start(&config, Store::None);
    let line = format!(
        "load {} --scenario load.toml --rate 100 --count 8 --min-rate 0 --max-p99 1m --json",
        gateway.url()
    );

    let report: Value = serde_json::from_str(&psigw(&folder, &line, "").ok()).unwrap();

    assert_eq!(Counts::of(&report), Counts::answered(8, 0));
}

#[test]
fn the_manual_shows_the_example_as_it_is() {
    let read = |path| std::fs::read_to_string(repository(path)).unwrap();
    assert_has(
        &read("docs/load.md"),
        &[&read("examples/enrollment/load.toml")],
    );
}
