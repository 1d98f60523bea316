//! Webhooks that are told of a problem once, and once of its end.

use std::sync::Arc;

use super::*;

on_both_stores! {
    a_blocked_lane_is_one_alert_however_much_waits_behind_it
    a_restart_neither_repeats_an_alert_nor_loses_its_end
}

fn alerting(config: Config, url: &str) -> Config {
    let alert = Table::default().set("url", url).set("after", "100ms");
    config.with("alert", alert)
}

/// Any backlog counts as old.
fn eager(config: Config) -> Config {
    config.set_in("alert", Table::default(), "backlog_age", "0s")
}

/// The problem and the state of each of the first `count` alerts, and of any more.
#[track_caller]
fn told(chat: &Receiver, count: usize) -> Vec<String> {
    let summary =
        |alert: Value| format!("{} {}", alert["problem"], alert["state"]).replace('"', "");
    chat.wait_for(count)
        .iter()
        .map(Message::json)
        .map(summary)
        .collect()
}

fn a_blocked_lane_is_one_alert_however_much_waits_behind_it(store: Store) {
    let (target, chat) = (picky(), Receiver::new());
    let config = hub_config(&[("A", &target.url)]);
    let gateway = Gateway::start(&config, store);
    for body in ["<a>bad SALARY</a>", "<a>1</a>", "<a>2</a>"] {
        gateway
            .post(&format!("{JOB} | SubQueue: KU0042"), body)
            .accepted();
    }
    gateway.wait_for_rows(CONTRACTS, &["ERROR", "NEW", "NEW"]);

    gateway.reload(&eager(alerting(config, &chat.url)));
    chat.wait_for(1);
    gateway.monitor("cancel --to A").ok();

    assert_eq!(told(&chat, 2), ["blocked firing", "blocked resolved"]);
    let alerts = chat.requests();
    assert_has(
        &alerts[0].text(),
        &["PSFT_HR: A lane to the node A is blocked in the queue WORK"],
    );
    assert_eq!(alerts[0].json()["id"], alerts[1].json()["id"]);
    assert!(
        !["SALARY", "KU0042"]
            .iter()
            .any(|word| alerts[0].text().contains(word))
    );
}

fn a_restart_neither_repeats_an_alert_nor_loses_its_end(store: Store) {
    let (target, chat) = (picky(), Receiver::new());
    let mut gateway = Gateway::start(
        &alerting(hub_config(&[("A", &target.url)]), &chat.url),
        store,
    );
    publish(&gateway, "bad");
    wait_until_saved_as_sent(&gateway, &chat);

    gateway.crash_and_restart();
    gateway.monitor("cancel --to A").ok();

    assert_eq!(told(&chat, 2), ["blocked firing", "blocked resolved"]);
}

fn wait_until_saved_as_sent(gateway: &Gateway, chat: &Receiver) {
    chat.wait_for(1);
    gateway.wait_for_rows(
        "SELECT COUNT(*) FROM PSIGW_ALERTS WHERE LEDGER LIKE '%firing%'",
        &["0"],
    );
}

#[test]
fn a_node_that_is_down_is_one_alert_with_its_backlog() {
    let chat = Receiver::new();
    let config = hub_config(&[("A", &format!("http://127.0.0.1:{}/", free_port()))]);
    let gateway = Gateway::start(&config, Store::Sqlite);
    publish(&gateway, "<a/>");
    publish(&gateway, "<a/>");
    gateway.wait_for_rows("SELECT MSGNODENAME FROM PSNODESDOWN", &["A"]);

    gateway.reload(&eager(alerting(config, &chat.url)));
    chat.wait_for(1);
    gateway.monitor("cancel --to A").ok();

    assert_eq!(told(&chat, 2), ["down firing", "down resolved"]);
}

#[test]
fn an_old_backlog_behind_a_pause_says_so() {
    let chat = Receiver::new();
    let gateway = Gateway::start(&eager(alerting(hub_config(&[]), &chat.url)), Store::Sqlite);
    gateway.monitor("pause queue WORK").ok();
    publish(&gateway, "<a/>");

    assert_has(
        &chat.wait_for(1)[0].text(),
        &["psigw monitor resume queue WORK"],
    );
    gateway.monitor("cancel --queue WORK").ok();

    assert_eq!(told(&chat, 2), ["backlog firing", "backlog resolved"]);
}

#[test]
fn a_refused_reload_is_told_even_with_no_store() {
    let chat = Receiver::new();
    let config = alerting(payroll_config(), &chat.url);
    let gateway = Gateway::start(&config, Store::None);

    gateway.reload(&config.clone().set("limits.mistake", 1));
    chat.wait_for(1);
    gateway.reload(&config);

    assert_eq!(told(&chat, 2), ["reload firing", "reload resolved"]);
}

#[test]
fn a_webhook_that_was_down_gets_all_in_order_and_its_key_is_not_shown() {
    let (target, port) = (picky(), free_port());
    let url = format!("http://127.0.0.1:{port}/hook/k3y");
    let gateway = Gateway::start(
        &alerting(hub_config(&[("A", &target.url)]), &url),
        Store::Sqlite,
    );
    publish(&gateway, "bad");
    wait_for("health tells of the webhook", || {
        gateway.monitor("health").out.contains("The webhook at")
    });
    gateway.monitor("cancel --to A").ok();
    gateway.wait_for_rows(
        "SELECT COUNT(*) FROM PSIGW_ALERTS WHERE LEDGER LIKE '%resolved%'",
        &["1"],
    );
    let shown = gateway.monitor("health").out
        + &gateway.log()
        + &gateway.sql("SELECT * FROM PSIGW_ALERTS")[0];

    let chat = Receiver::replying_on(port, |_| Answer::status(200));

    assert_eq!(told(&chat, 2), ["blocked firing", "blocked resolved"]);
    assert!(!shown.contains("/k3y"), "{shown}");
}

#[test]
fn of_two_gateways_one_tells_and_the_other_takes_over() {
    let Some(database) = Database::create() else {
        return;
    };
    let (target, chat) = (picky(), Receiver::new());
    let config = alerting(hub_config(&[("A", &target.url)]), &chat.url);
    let mut first = Gateway::start(&config, Store::Database(database.clone()));
    first.wait_for_rows("SELECT COUNT(*) FROM PSIGW_ALERTS", &["1"]);
    let second = Gateway::start(&config, Store::Database(database));

    publish(&second, "bad");
    wait_until_saved_as_sent(&first, &chat);
    first.kill();
    second.monitor("cancel --to A").ok();

    assert_eq!(told(&chat, 2), ["blocked firing", "blocked resolved"]);
}

#[test]
fn a_reload_that_the_other_gateway_refuses_is_told_once() {
    let Some(database) = Database::create() else {
        return;
    };
    let chat = Receiver::new();
    let config = alerting(hub_config(&[]), &chat.url);
    let first = Gateway::start(&config, Store::Database(database.clone()));
    first.wait_for_rows("SELECT COUNT(*) FROM PSIGW_ALERTS", &["1"]);
    let second = Gateway::start(&config, Store::Database(database));
    let mistaken = config.clone().set("limits.mistake", 1);

    second.reload(&mistaken);
    assert_has(&chat.wait_for(1)[0].text(), &[&second.port.to_string()]);
    first.reload(&mistaken);
    first.reload(&config);
    second.reload(&config);

    assert_eq!(told(&chat, 2), ["reload firing", "reload resolved"]);
}

#[test]
fn a_store_that_is_away_is_told_by_one_of_two_gateways() {
    let Some(server) = Postgres::start().map(Arc::new) else {
        return;
    };
    let chat = Receiver::new();
    let config = alerting(hub_config(&[]), &chat.url).set("delivery.lease", "60s");
    let first = Gateway::start(&config, Store::Postgres(server.clone()));
    let _second = Gateway::start(&config, Store::Postgres(server.clone()));
    first.wait_for_rows("SELECT COUNT(*) FROM PSIGW_ALERTS", &["1"]);

    server.control("stop");
    chat.wait_for(1);
    server.control("start");

    assert_eq!(told(&chat, 2), ["store firing", "store resolved"]);
}
