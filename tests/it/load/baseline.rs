//! `--baseline`. Each baseline is a real report with one figure set, so no test times anything.

use super::*;

const RUN: &str = "--from PAY --operation BALANCE --operation PERSON --count 4";
const SEARCH: &str = "--from PAY --operation PERSON --find-max --ceiling 10 --duration 200ms";

fn slow_payroll() -> Gateway {
    Gateway::start(&slow_payroll_config("100ms"), Store::None)
}

/// Saves a run's report as last.json, made so bad that any run is better, and then changed.
fn save_baseline(gateway: &Gateway, flags: &str, change: impl FnOnce(&mut Value)) {
    let mut report = report(gateway, flags);
    report["accepted_per_second"] = json!(0.01);
    report["latency_ms"]["p99"] = json!(90_000);
    for operation in report["operations"].as_array_mut().unwrap() {
        operation["latency_ms"]["p99"] = json!(90_000);
    }

    change(&mut report);
    std::fs::write(gateway.folder().join("last.json"), report.to_string()).unwrap();
}

fn compare(gateway: &Gateway, flags: &str) -> Output {
    let flags = format!("{flags} --baseline last.json --max-regression 20%");
    load(gateway, &flags)
}

#[test]
fn a_run_that_is_better_passes_and_shows_the_baseline_beside_it() {
    let gateway = slow_payroll();
    save_baseline(&gateway, RUN, |_| {});

    let summary = compare(&gateway, &format!("{RUN} --html page.html")).ok();

    for shown in [summary, read_page(&gateway)] {
        assert_has(
            &shown,
            &["Against the baseline", "p99 of BALANCE (ms)", "90000"],
        );
    }
}

fn compare_with_faster_balance(flags: &str) -> Output {
    let gateway = Gateway::start(&slow_payroll_config("10ms"), Store::None);
    save_baseline(&gateway, flags, |report| {
        report["operations"][0]["latency_ms"]["p99"] = json!(5);
    });
    compare(&gateway, flags)
}

#[test]
fn one_operation_that_has_slowed_fails_a_run() {
    let flags = "--from PAY --operation BALANCE --operation PERSON --count 2000";

    let summary = compare_with_faster_balance(flags).failed();

    assert_has(
        &summary,
        &["p99 of BALANCE (ms) went from 5 ", "--max-regression 20%"],
    );
}

#[test]
fn a_p99_of_too_few_requests_gets_a_note_and_fails_nothing() {
    let summary = compare_with_faster_balance(RUN).ok();
    assert_has(
        &summary,
        &["Not checked for regression: p99, p99 of BALANCE"],
    );
}

#[test]
fn with_no_threshold_a_regression_is_only_shown() {
    let gateway = slow_payroll();
    save_baseline(&gateway, RUN, |report| {
        report["latency_ms"]["p99"] = json!(50)
    });

    let report = report(&gateway, &format!("{RUN} --baseline last.json"));

    let changes = report["baseline"]["changes"].as_array().unwrap();
    let p99 = changes.iter().find(|it| it["name"] == "p99 (ms)").unwrap();
    assert_eq!(p99["now"], report["latency_ms"]["p99"]);
    assert!(p99["percent"].as_f64() >= Some(100.0), "{p99}");
}

#[test]
fn a_lower_capacity_fails_a_search() {
    let gateway = payroll();
    save_baseline(&gateway, SEARCH, |report| report["max_rate"] = json!(16));

    let summary = compare(&gateway, SEARCH).failed();

    assert_has(
        &summary,
        &["Highest rate went from 16 to 10, which is 37.5% worse"],
    );
}

#[test]
fn a_report_of_the_first_release_is_a_baseline_also_as_powershell_saves_it() {
    let gateway = payroll();
    let text = std::fs::read_to_string(repository("tests/fixtures/load/first.json")).unwrap();
    std::fs::write(gateway.folder().join("last.json"), utf16(&text)).unwrap();

    let summary = load(&gateway, &format!("{RUN} --baseline last.json")).ok();

    let notes = [
        "had another plan: 20 a second",
        "other operations: PERSON_SYNC.v1",
    ];
    assert_has(&summary, &notes);
}

#[test]
fn a_file_that_cannot_be_compared_is_refused_before_anything_is_sent() {
    let (gateway, untouched) = (payroll(), Receiver::new());
    save_baseline(&gateway, SEARCH, |_| {});
    std::fs::write(gateway.folder().join("empty.json"), "").unwrap();
    std::fs::write(gateway.folder().join("other.json"), "{}").unwrap();

    for (file, cause) in [
        ("last.json", "is of a run with --find-max"),
        ("empty.json", "is empty"),
        ("other.json", "is not a report"),
    ] {
        let line = format!("load {} {RUN} --baseline {file}", untouched.url);
        assert_has(&psigw(gateway.folder(), &line, "").failed(), &[file, cause]);
    }
    assert!(untouched.requests().is_empty());
}

#[test]
fn a_threshold_on_the_change_needs_a_baseline() {
    let output = load(&payroll(), &format!("{RUN} --max-regression 5%"));
    assert_usage_error(output, "needs --baseline");
}
