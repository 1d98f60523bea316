//! `--find-max`. Capacities are low and delays long, so that a busy machine changes little.

use super::*;

/// 20 handlers that take 250 ms each answer 80 calls a second.
fn eighty_a_second() -> Config {
    slow_payroll_config("250ms").set("limits.handlers", 20)
}

fn search(config: &Config, flags: &str) -> Value {
    let gateway = Gateway::start(config, Store::None);
    report(&gateway, &format!("--from PAY --find-max {flags}"))
}

fn steps(report: &Value) -> &[Value] {
    report["search"]["steps"].as_array().unwrap()
}

#[track_caller]
fn assert_finds(report: &Value, capacity: f64) {
    let found = report["max_rate"].as_f64().unwrap();
    let tried: Vec<String> = steps(report)
        .iter()
        .map(|step| format!("{}: {}", step["rate"], step["checks"]))
        .collect();
    assert!((found / capacity - 1.0).abs() <= 0.15, "{tried:#?}");
    assert!(tried.len() < 20, "{tried:#?}");
}

#[test]
fn it_finds_the_capacity_of_the_handlers_and_names_the_threshold_that_broke() {
    let gateway = Gateway::start(&eighty_a_second(), Store::None);
    let flags = "--from PAY --operation BALANCE --find-max --rate 50 --duration 3s \
                 --max-p99 550ms --html page.html";

    let report = report(&gateway, flags);

    assert_finds(&report, 80.0);
    assert_eq!(report["search"]["limit"], "target");
    assert!(report["search"]["failed_rate"].as_f64() > report["max_rate"].as_f64());
    let broken = report["search"]["breaches"][0].as_str().unwrap();
    assert!(
        broken.contains("--max-p99") || broken.contains("backlog"),
        "{broken}"
    );
    let headline = format!("is {} requests", report["max_rate"].as_f64().unwrap());
    assert_has(&read_page(&gateway), &[&headline, "Latency against rate"]);
}

#[test]
fn it_finds_the_capacity_of_a_gateway_that_refuses_what_it_cannot_take() {
    let config = slow_payroll_config("250ms")
        .set("limits.handlers", 20)
        .set("limits.handler_wait", "200ms");
    let flags = "--operation PERSON --operation BALANCE --rate 100 --duration 3s";

    let report = search(&config, flags);

    assert_finds(&report, 160.0);
    assert_eq!(report["search"]["first_to_give_way"], "BALANCE");
    assert_eq!(report["refusals"][0]["cause"], "158,90002");
}

/// The report of a search that is stopped once the gateway has had this many requests.
fn interrupted_search(gateway: &Gateway, flags: &str, requests: u64) -> Value {
    let generator = Command::new(BINARY)
        .args(["load", &gateway.url()])
        .args(format!("--find-max --json {flags}").split(' '))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_for("it has got that far", || {
        gateway.last()["number"].as_u64() >= Some(requests)
    });

    signal(generator.id(), "INT");
    serde_json::from_slice(&generator.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn with_no_threshold_a_rate_fails_if_replies_fall_behind() {
    let gateway = Gateway::start(&eighty_a_second(), Store::None);
    let flags = "--from PAY --operation BALANCE --rate 140 --ceiling 140 --duration 2s";

    let report = interrupted_search(&gateway, flags, 281);

    let checks = steps(&report)[0]["checks"].to_string();
    assert_has(&checks, &["the backlog of replies grew"]);
    assert_eq!(report["search"]["limit"], "interrupted");
}

#[test]
fn a_step_ends_as_soon_as_it_cannot_pass() {
    let gateway = payroll();
    let flags = "--from PAY --operation NONE --find-max --rate 4 --duration 30s --drain 10ms \
                 --max-errors 0 --json";

    let report: Value = serde_json::from_str(&load(&gateway, flags).out).unwrap();

    let rates: Vec<&Value> = steps(&report).iter().map(|step| &step["rate"]).collect();
    assert_eq!(rates, [4.0, 2.0, 1.0]);
    assert!(report["sent"].as_u64() < Some(30), "210 were scheduled");
    assert_eq!(report["max_rate"], Value::Null);
    assert_eq!(report["breaches"], json!(["no rate met every threshold"]));
}

#[test]
fn it_stops_at_its_ceiling_and_fails_if_that_is_below_the_rate_needed() {
    let flags = "--from PAY --operation PERSON --find-max --duration 500ms --ceiling 15 \
                 --min-rate 100";

    let summary = load(&payroll(), flags).failed();

    let parts = [
        "Max rate  15 a second",
        "the ceiling",
        "below --min-rate 100",
    ];
    assert_has(&summary, &parts);
}

#[test]
fn it_says_so_when_too_few_connections_are_the_limit() {
    let flags = "--operation BALANCE --connections 2 --rate 6 --ceiling 12 --duration 1500ms \
                 --max-p99 500ms";

    let report = search(&slow_payroll_config("250ms"), flags);

    assert_eq!(report["search"]["limit"], "generator", "{report}");
    assert_has(report["bottleneck"].as_str().unwrap(), &["--connections"]);
}

#[test]
fn rows_and_numbers_go_on_from_step_to_step() {
    let receiver = Receiver::new();
    let flags = "--find-max --rate 2 --ceiling 4 --duration 1s -H N:{{n}}";

    load_receiver(&receiver, flags);

    let requests = receiver.requests();
    let numbers: Vec<&str> = requests.iter().filter_map(|it| it.header("N")).collect();
    assert_eq!(numbers[..6], ["1", "2", "3", "4", "5", "6"]);
}

#[test]
fn with_a_receiver_a_rate_fails_if_delivery_falls_behind() {
    let address = format!("127.0.0.1:{}", free_port());
    let config = hub_config(&[("A", &format!("http://{address}/"))]);
    let config = config.set_in("node", named("A"), "rate", 10);
    let gateway = Gateway::start(&config, Store::Memory);
    let flags = format!("--from SRC --operation JOB --rate 25 --duration 2s --receive {address}");

    let report = interrupted_search(&gateway, &flags, 51);

    let step = &steps(&report)[0];
    assert_eq!(
        (&step["accepted"], &step["delivery"]["delivered"]),
        (&json!(50), &json!(50))
    );
    assert_has(
        &step["checks"].to_string(),
        &["the backlog of deliveries grew"],
    );
}

#[test]
fn flags_that_a_search_cannot_use_are_refused() {
    let gateway = payroll();
    for (flags, fix) in [
        ("--find-max --count 5", "--count cannot be used with"),
        ("--find-max --stages 5:1s", "--stages cannot be used with"),
        ("--find-max --rate 0", "would send nothing"),
        ("--find-max --duration 1ms", "at least 100ms"),
        ("--ceiling 5 --count 1", "needs --find-max"),
    ] {
        assert_usage_error(load(&gateway, &format!("--operation A {flags}")), fix);
    }
}
