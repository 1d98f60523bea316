//! Steps that are programs, and the bounds on every child process.

use super::*;

/// Starts a process of its own, notes both ids in `pids`, and hangs.
const HANGS: &str = "sleep 600 & echo $$ $! > pids.new; mv pids.new pids; wait";

fn wait_for_pids(gateway: &Gateway) -> String {
    let path = gateway.folder().join("pids");
    wait_for("the command has started", || path.exists());
    std::fs::read_to_string(path).unwrap()
}

/// A zombie has ended too: in a container, nobody may be there to collect it.
fn wait_for_the_end_of(pids: &str) {
    for pid in pids.split_whitespace() {
        wait_for("the process has ended", || {
            let state = match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
                Ok(stat) => stat.rsplit(')').next().unwrap().to_owned(),
                Err(_) if cfg!(target_os = "linux") => String::new(),
                Err(_) => run(Command::new("ps").args(["-o", "stat=", "-p", pid]), b"").out,
            };
            matches!(state.trim().chars().next(), None | Some('Z'))
        });
    }
}

#[test]
fn a_command_reads_utf8_and_its_output_is_sent() {
    let receiver = Receiver::new();
    let gateway = Hub::to(&receiver).script("tr a b").start();

    deliver(&gateway, utf16("{\"a\": \"é\"}"));

    let request = receiver.requests().remove(0);
    assert_eq!(request.text(), "{\"b\": \"é\"}");
    assert_has(request.header("Content-Type").unwrap(), &["json"]);
}

#[test]
fn arguments_pass_through_no_shell_and_no_template() {
    let step = command(&["echo", "$HOME; {{ node }} *"]);
    let hub = Hub::to_folder().outbound("transform", vec![step]);

    assert_eq!(hub.transform("<a/>").ok(), "$HOME; {{ node }} *\n");
}

#[test]
fn a_command_runs_in_the_configs_folder() {
    let folder = Hub::to_folder().script("cat own").file("own", "7").folder();
    let config = folder.path().join("psigw.toml");

    let line = format!(
        "transform --config {} --node A --operation JOB",
        config.display()
    );

    assert_eq!(psigw(&repository(""), &line, "").ok(), "7\n");
}

#[test]
fn a_failure_is_explained_by_standard_error() {
    let gateway = Hub::to_folder().script("echo no dept >&2; exit 3").start();

    assert_has(&failure(&gateway, "<a/>"), &["step sh", "no dept", "3"]);
}

#[test]
fn a_result_that_is_not_text_is_an_error() {
    let hub = Hub::to_folder().script(r"printf 'a\377'");

    assert_has(&hub.transform("<a/>").failed(), &["not text"]);
}

#[test]
fn full_pipes_do_not_stop_a_command() {
    let hub = Hub::to_folder().script("yes | head -c 300000 >&2; cat");
    let body = "line\n".repeat(200_000);

    assert!(hub.transform(&body).ok() == body);
}

#[test]
fn a_command_gets_none_of_psigws_environment() {
    let receiver = Receiver::new();
    let gateway = Hub::to(&receiver)
        .outbound("transform", vec![command(&["env"])])
        .start_with(Store::Sqlite, "export ANY_NAME=hidden; exec psigw");

    deliver(&gateway, "<a/>");

    for line in receiver.bodies()[0].lines() {
        let (name, _) = line.split_once('=').unwrap();
        assert!(["PATH", "LANG", "TZ", "TMPDIR"].contains(&name), "{name}");
    }
}

#[test]
fn endless_output_is_cut_off() {
    let hub = Hub::to_folder().setting("limits.decoded", "1MB");

    assert_has(
        &hub.script("yes").transform("<a/>").failed(),
        &["limits.decoded"],
    );
}

#[test]
fn a_slow_command_is_killed_with_all_that_it_started() {
    let gateway = Hub::to_folder()
        .setting("limits.transform_time", "2s")
        .script(HANGS)
        .start();

    assert_has(&failure(&gateway, "<a/>"), &["limits.transform_time"]);
    wait_for_the_end_of(&wait_for_pids(&gateway));
}

#[test]
fn what_a_finished_command_leaves_behind_is_killed() {
    let script = "sleep 600 >/dev/null 2>&1 & echo $! > pids; cat";
    let gateway = Hub::to_folder().script(script).start();

    deliver(&gateway, "<a/>");

    wait_for_the_end_of(&wait_for_pids(&gateway));
}

#[test]
fn no_child_outlives_a_gateway_that_is_killed() {
    let hub = Hub::to_folder().setting("limits.transform_time", "10m");
    let mut gateway = hub.script(HANGS).start();
    gateway.post(JOB, "<a/>").accepted();
    let pids = wait_for_pids(&gateway);

    gateway.kill();

    wait_for_the_end_of(&pids);
}

#[test]
fn only_so_many_commands_run_at_once() {
    let receiver = Receiver::new();
    let counts = "touch run.$$; sleep 0.1; ls run.* | wc -l; rm run.$$";
    let gateway = Hub::to(&receiver)
        .setting("limits.transform_processes", 2)
        .change(|config| config.set_in("queue", named("WORK"), "ordered", false))
        .script(counts)
        .start();

    for _ in 0..8 {
        gateway.post(JOB, "<a/>").accepted();
    }

    for request in receiver.wait_for(8) {
        assert!(["1", "2"].contains(&request.text().trim()));
    }
}

#[test]
fn check_names_a_missing_program() {
    let hub = Hub::to_folder().outbound("transform", vec![command(&["./tidy"])]);

    assert_has(&hub.check().failed(), &["./tidy does not exist"]);
}
