//! `psigw load`.

mod calls;
mod pace;
mod scenario;
mod show;

use std::path::PathBuf;

use calls::BodyFlags;
use clap::Args;
use pace::PaceFlags;
use scenario::{CallTable, Scenario};

use super::output::{CommandResult, Failure, write_json, write_out};
use super::request_flags::{Sender, Transport};
use super::serve::host_and_port;
use crate::load::{Baseline, LoadPlan, Thresholds};
use crate::model::HumanDuration;

const DEFAULT_DRAIN: HumanDuration = HumanDuration::seconds(10);

/// Put a gateway under load, or find how much it can take, with PeopleSoft's errors counted as errors
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    psigw load 127.0.0.1:8000 --from PAYROLL --operation PERSON_SYNC.v1 --rate 500 \
        --duration 30s\n  \
    psigw load 127.0.0.1:8000 --from PAYROLL --operation PERSON_SYNC.v1=9 \
        --operation GET_BALANCE.v1=1 --find-max --max-p99 200ms --html report.html\n  \
    psigw load 127.0.0.1:8000 --connector rest --operation EMPLOYEE.v1 \
        --path \"employee/{{EMPLID}}\" --csv people.csv --stages 50:1m,200:5m\n  \
    psigw load --scenario enrollment.toml --baseline last.json --max-regression 10%\n  \
    psigw load 127.0.0.1:8000 --from HR --operation PERSON_SYNC.v1 --count 5000 \
        --receive 127.0.0.1:9001 --max-lost 0")]
pub(super) struct Load {
    /// A connector's URL, or only the gateway's address
    #[arg(value_parser = url_and_no_scenario, required_unless_present = "scenario")]
    url: Option<String>,
    /// NAME or NAME.version. Repeat it for a mix, with weights as NAME=3
    #[arg(long = "operation", value_name = "NAME")]
    #[arg(required_unless_present = "scenario", conflicts_with = "scenario")]
    operations: Vec<String>,
    /// A TOML file with the whole test. Flags take the place of its settings
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,

    #[command(flatten)]
    pace: PaceFlags,
    #[command(flatten)]
    body: BodyFlags,
    #[command(flatten)]
    thresholds: Thresholds,

    /// Be the hub's target at this address too, and report what arrives
    #[arg(long, value_name = "ADDR", value_parser = host_and_port, help_heading = "Report")]
    receive: Option<String>,
    /// After the last send, what has not arrived when nothing has for this long is lost.
    /// It is also the longest rest between steps [default: 10s]
    #[arg(long, value_name = "DURATION", help_heading = "Report")]
    drain: Option<HumanDuration>,
    /// Compare with a report that --json wrote
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    baseline: Option<PathBuf>,
    /// Print JSON, as schemas/load-report.schema.json describes it
    #[arg(long, help_heading = "Report")]
    json: bool,
    /// Also write a page with the verdict, tables and charts
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    html: Option<PathBuf>,
    /// The report's heading
    #[arg(long, value_name = "TEXT", help_heading = "Report")]
    title: Option<String>,

    #[command(flatten)]
    sender: Sender,
    #[command(flatten)]
    transport: Transport,
}

impl Load {
    pub fn run(mut self) -> CommandResult {
        // Each connection is an open file, of which many systems allow only 1024 at first.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        let plan = self.plan()?;

        // A path that cannot be written shows before the run, and not after it.
        self.write_page("")?;
        let report = show::run_with_progress(plan)?;

        if self.json {
            write_json(&report)?;
            eprint!("{}", show::warnings(&report));
        } else {
            write_out(show::summary(&report))?;
        }
        self.write_page(&report.to_html())?;
        Ok(report.breaches.is_empty())
    }

    fn plan(&mut self) -> Result<LoadPlan, Failure> {
        let (operations, shared) = match self.scenario.clone() {
            Some(path) => self.fill_from(Scenario::open(&path)?),
            None => (calls::of_flags(&self.operations)?, CallTable::default()),
        };

        self.check_thresholds_apply()?;
        let workload = self.pace.workload()?;
        let sources = self.sources(operations, &shared)?;
        if self.scenario.is_none() {
            self.transport.warn_of_unused_path(sources[0].connector());
        }

        let baseline = self.baseline.as_deref();
        let baseline = baseline.map(|path| Baseline::open(path, &workload));

        Ok(LoadPlan {
            title: self.title.clone(),
            tls: self.transport.tls.config(sources[0].url())?,
            sources,
            workload,
            timeout: self.transport.timeout(),
            receive: self.receive.clone(),
            drain: self.drain.unwrap_or(DEFAULT_DRAIN).0,
            thresholds: self.thresholds,
            baseline: baseline.transpose()?,
        })
    }

    /// Takes each setting that no flag gives. Returns the operations, and what they have in common.
    fn fill_from(&mut self, file: Scenario) -> (Vec<CallTable>, CallTable) {
        self.url = self.url.take().or(file.url);
        self.title = self.title.take().or(file.title);
        self.receive = self.receive.take().or(file.receive);
        self.drain = self.drain.or(file.drain);
        self.transport.timeout = self.transport.timeout.or(file.timeout);
        self.transport.tls.fill_from(file.tls);
        self.thresholds = self.thresholds.or(file.thresholds);
        self.pace.fill_from(file.pace);

        // The first run of a scenario is the one that makes its baseline.
        if self.baseline.is_none() {
            match file.baseline {
                Some(path) if path.exists() => self.baseline = Some(path),
                Some(path) => self.skip_baseline(&format!("{} does not exist yet", path.display())),
                None if file.thresholds.max_regression.is_some() => {
                    self.skip_baseline("there is no --baseline");
                }
                None => {}
            }
        }
        (file.operations, file.request)
    }

    fn skip_baseline(&mut self, cause: &str) {
        eprintln!("note: {cause}, so this run is not checked for regression");
        self.thresholds.max_regression = None;
    }

    /// A threshold that nothing is measured against would always be met.
    fn check_thresholds_apply(&self) -> Result<(), Failure> {
        if self.thresholds.max_lost.is_some() && self.receive.is_none() {
            return Err(Failure::usage("--max-lost needs --receive"));
        }
        if self.thresholds.max_regression.is_some() && self.baseline.is_none() {
            return Err(Failure::usage("--max-regression needs --baseline"));
        }
        Ok(())
    }

    fn write_page(&self, page: &str) -> Result<(), String> {
        let Some(path) = &self.html else {
            return Ok(());
        };
        std::fs::write(path, page)
            .map_err(|error| format!("cannot write {}: {error}", path.display()))
    }
}

/// A scenario's name would otherwise be taken for a host's.
fn url_and_no_scenario(given: &str) -> Result<String, String> {
    if given.ends_with(".toml") && !given.contains("://") {
        return Err(format!("to run a scenario, write --scenario {given}"));
    }
    crate::connector::whole_url(given)
}
