//! `--stages`.

use super::*;

#[test]
fn each_stage_has_the_requests_that_were_due_in_it() {
    let flags = "--from PAY --operation PERSON --operation NONE \
                 --stages 20:500ms,0:200ms,0-80:500ms";

    let report = report(&payroll(), flags);

    let stages = report["stages"].as_array().unwrap();
    let counts: Vec<Counts> = stages.iter().map(Counts::of).collect();
    assert_eq!(counts, [5, 0, 10].map(|half| Counts::answered(half, half)));
    assert_eq!(stages[2]["ramp_to"], 80.0);
    assert_eq!(Counts::of(&stages[2]["operations"][1]).refused, 10);
    assert_eq!(Counts::of(&report), Counts::answered(15, 15));
}

#[test]
fn a_stage_that_breaks_a_threshold_fails_a_run_that_meets_it_as_a_whole() {
    let gateway = payroll();
    gateway.api("/api/faults", json!({ "error": "busy", "times": 2 }));
    let flags = "--from PAY --operation PERSON --stages 4:500ms,40:500ms --connections 1 \
                 --max-errors 50%";

    let summary = load(&gateway, flags).failed();

    assert_has(
        &summary,
        &["in stage 1, 2 of 2 were refused", "Broken: errors"],
    );
    assert_eq!(summary.matches("BREACHED").count(), 1, "{summary}");
}

#[test]
fn the_page_marks_the_last_rate_before_latency_rises_as_the_knee() {
    // One handler takes 2.5 calls a second.
    let config = slow_payroll_config("400ms").set("limits.handlers", 1);
    let gateway = Gateway::start(&config, Store::None);
    let flags = "--from PAY --operation BALANCE --stages 1:1s,2:1s,8:500ms --html page.html";

    load(&gateway, flags).ok();

    assert_has(&read_page(&gateway), &[">Knee: 2<"]);
}

#[test]
fn a_mistake_in_the_stages_names_the_fix() {
    let gateway = payroll();
    for (flags, fix) in [
        ("--stages 5:1s,200", "\"200\" is not a stage"),
        ("--stages 0:1s", "no stage sends a request"),
        ("--stages 5:1s --rate 5", "--rate cannot be used with"),
    ] {
        assert_usage_error(load(&gateway, &format!("--operation A {flags}")), fix);
    }
}
