//! `psigw load`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use clap::Args;

use super::output::{CommandResult, Failure, read_input_text, table, write_json, write_out};
use super::request_flags::{Sender, Transport, read_body};
use super::serve::host_and_port;
use super::signals::stop_on_signal;
use crate::config::sheet::Sheet;
use crate::connector::{Connector, PreparedRequest};
use crate::load::{
    self, Allowance, Bodies, LoadPlan, LoadReport, MessageSource, Pace, Point, ReceivePlan,
    Schedule, Thresholds,
};
use crate::model::HumanDuration;

const DEFAULT_DURATION: HumanDuration = HumanDuration::seconds(10);
const DEFAULT_SIZE: ByteSize = ByteSize::kib(2);
const MAX_SIZE: ByteSize = ByteSize::gib(1);
const MIN_RATE: f64 = 0.001;
/// Returns the cursor to the start of the terminal's line, and erases the line.
const CLEAR_LINE: &str = "\r\x1b[K";

/// Put a gateway under load, and count PeopleSoft's errors as errors
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    psigw load 127.0.0.1:8000 --from PAYROLL --operation PERSON_SYNC.v1 --rate 500 \
        --duration 30s\n  \
    psigw load 127.0.0.1:8000 --from PAYROLL --operation PERSON_SYNC.v1=9 \
        --operation GET_BALANCE.v1=1 --html report.html\n  \
    psigw load 127.0.0.1:8000 --from HR --operation PERSON_SYNC.v1 --count 5000 \
        --receive 127.0.0.1:9001 --max-lost 0")]
pub(super) struct Load {
    /// A connector's URL, or only the gateway's address
    #[arg(value_parser = crate::connector::whole_url)]
    url: String,
    /// NAME or NAME.version. Repeat it for a mix, with weights as NAME=3
    #[arg(long = "operation", value_name = "NAME", required = true)]
    operations: Vec<String>,

    /// Requests a second [default: flat out]
    #[arg(long, value_name = "N", value_parser = not_negative, help_heading = "Pace")]
    rate: Option<f64>,
    /// Change evenly from --rate, or from 0, to this rate
    #[arg(long, value_name = "N", value_parser = not_negative, help_heading = "Pace")]
    ramp_to: Option<f64>,
    /// How long to run [default: 10s, unless --count is given]
    #[arg(long, help_heading = "Pace")]
    duration: Option<HumanDuration>,
    /// Stop after this many requests
    #[arg(long, value_name = "N", help_heading = "Pace")]
    count: Option<u64>,
    /// How many connections to keep open
    #[arg(long, value_name = "N", default_value_t = 32, help_heading = "Pace")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=60_000))]
    connections: u32,

    /// A file to send. Give one for all operations, or one for each
    #[arg(long = "body", value_name = "FILE", help_heading = "Bodies")]
    #[arg(conflicts_with_all = ["templates", "size"])]
    bodies: Vec<PathBuf>,
    /// A template, which can use {{ n }} and the CSV's columns. Give one for all operations,
    /// or one for each
    #[arg(
        long = "template",
        value_name = "FILE",
        conflicts_with = "size",
        help_heading = "Bodies"
    )]
    templates: Vec<PathBuf>,
    /// Rows for the template, used in turn
    #[arg(long, value_name = "FILE", help_heading = "Bodies")]
    #[arg(requires = "templates", conflicts_with_all = ["bodies", "size"])]
    csv: Option<PathBuf>,
    /// The size of generated rowsets [default: 2KiB]
    #[arg(long, help_heading = "Bodies")]
    size: Option<ByteSize>,

    /// Be the hub's target at this address too, and report what arrives
    #[arg(long, value_name = "ADDR", value_parser = host_and_port, help_heading = "Report")]
    receive: Option<String>,
    /// After the last send, what has not arrived when nothing has for this long is lost
    #[arg(
        long,
        value_name = "DURATION",
        default_value = "10s",
        help_heading = "Report"
    )]
    drain: HumanDuration,
    /// Print JSON, as schemas/load-report.schema.json describes it
    #[arg(long, help_heading = "Report")]
    json: bool,
    /// Also write a page with plots
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    html: Option<PathBuf>,
    /// Exit 1 if p99 is above this
    #[arg(long, value_name = "DURATION", help_heading = "Report")]
    max_p99: Option<HumanDuration>,
    /// Exit 1 if more than this are refused or fail: a count, or a share such as 0.5%
    #[arg(long, value_name = "N", help_heading = "Report")]
    max_errors: Option<Allowance>,
    /// Exit 1 if fewer than this are accepted a second
    #[arg(long, value_name = "N", value_parser = not_negative, help_heading = "Report")]
    min_rate: Option<f64>,
    /// Exit 1 if more than this many acknowledged messages are not delivered
    #[arg(long, value_name = "N", requires = "receive", help_heading = "Report")]
    max_lost: Option<u64>,

    #[command(flatten)]
    sender: Sender,
    #[command(flatten)]
    transport: Transport,
}

impl Load {
    pub fn run(self) -> CommandResult {
        // Each connection is an open file, of which many systems allow only 1024 at first.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        let plan = self.plan()?;

        // A path that cannot be written shows before the run, and not after it.
        self.write_page("")?;
        let report = run_with_progress(plan)?;

        if self.json {
            write_json(&report)?;
        } else {
            let facts = report.facts().into_iter();
            write_out(table(facts.map(|fact| vec![fact.label.into(), fact.value])))?;
        }
        self.write_page(&report.to_html())?;
        Ok(report.breaches.is_empty())
    }

    fn plan(&self) -> Result<LoadPlan, Failure> {
        let sources = (0..self.operations.len())
            .map(|index| self.source(index))
            .collect::<Result<Vec<_>, _>>()?;
        let receive = self.receive.clone().map(|address| ReceivePlan {
            address,
            drain_timeout: self.drain.0,
        });

        Ok(LoadPlan {
            tls: self.transport.tls.config(sources[0].url())?,
            sources,
            schedule: self.schedule()?,
            connections: self.connections as usize,
            timeout: self.transport.timeout.0,
            receive,
            thresholds: Thresholds {
                max_p99: self.max_p99,
                max_errors: self.max_errors,
                min_rate: self.min_rate,
                max_lost: self.max_lost,
            },
        })
    }

    fn schedule(&self) -> Result<Schedule, Failure> {
        let needs_duration = self.count.is_none() || self.ramp_to.is_some();
        let duration = self.duration.or(needs_duration.then_some(DEFAULT_DURATION));
        if duration.is_some_and(|duration| duration.0.is_zero()) {
            return Err(Failure::usage("--duration must be more than zero"));
        }

        let first = self.rate.unwrap_or(0.0);
        let pace = match self.ramp_to.or(self.rate) {
            None => Pace::FlatOut,
            Some(last) if first.max(last) >= MIN_RATE => Pace::Rate { first, last },
            Some(_) => {
                return Err(Failure::usage(format!(
                    "the rate must be at least {MIN_RATE}. For flat out, leave --rate out."
                )));
            }
        };
        Ok(Schedule {
            pace,
            duration: duration.map(|duration| duration.0),
            count: self.count,
        })
    }

    /// The requests of the `--operation` at this index.
    fn source(&self, index: usize) -> Result<MessageSource, Failure> {
        let (name, weight) = split_weight(&self.operations[index])?;
        let spec = self.sender.clone().request_spec(Some(name.into()));
        let spec = self.transport.apply_to(spec);
        let prepared = spec.address(&self.url).map_err(Failure::Usage)?;

        let bodies = self.bodies_for(index, &prepared)?;
        let is_marked = self.receive.is_some();
        Ok(MessageSource::new(prepared, bodies, weight, is_marked)?)
    }

    fn bodies_for(&self, index: usize, prepared: &PreparedRequest) -> Result<Bodies, Failure> {
        if let Some(file) = self.file_for(index, &self.bodies)? {
            return Ok(Bodies::File(read_body(file)?));
        }
        if let Some(file) = self.file_for(index, &self.templates)? {
            return Ok(Bodies::Template {
                text: read_input_text(Some(file))?,
                rows: self.csv.as_deref().map(Sheet::open).transpose()?,
            });
        }

        let is_rest = prepared.connector == Connector::Rest;
        if is_rest && self.size.is_none() && !prepared.sends_a_body() {
            return Ok(Bodies::Empty);
        }

        let size = self.size.unwrap_or(DEFAULT_SIZE);
        if size > MAX_SIZE {
            return Err(Failure::usage("--size is at most 1GiB"));
        }
        Ok(Bodies::Generated(size.0 as usize))
    }

    /// One operation's file, from a flag that is given once for all operations or once for each.
    fn file_for<'a>(
        &self,
        index: usize,
        files: &'a [PathBuf],
    ) -> Result<Option<&'a Path>, Failure> {
        let operations = self.operations.len();
        match files.len() {
            0 => Ok(None),
            1 => Ok(Some(&files[0])),
            count if count == operations => Ok(Some(&files[index])),
            count => Err(Failure::usage(format!(
                "there are {count} files for {operations} operations. Give one for all, or one \
                 for each."
            ))),
        }
    }

    fn write_page(&self, page: &str) -> Result<(), String> {
        let Some(path) = &self.html else {
            return Ok(());
        };
        std::fs::write(path, page)
            .map_err(|error| format!("cannot write {}: {error}", path.display()))
    }
}

/// Shows a line of progress while it runs, if there is a terminal to show it on.
fn run_with_progress(plan: LoadPlan) -> Result<LoadReport, String> {
    let is_terminal = std::io::stderr().is_terminal();
    let progress = |point: &Point, report: &LoadReport| {
        if is_terminal {
            eprint!("{CLEAR_LINE}{}", progress_line(point, report));
        }
    };

    let runtime = crate::server::runtime().map_err(|error| error.to_string())?;
    let report = runtime.block_on(async { load::run(plan, stop_on_signal()?, progress).await })?;
    if is_terminal {
        eprint!("{CLEAR_LINE}");
    }
    Ok(report)
}

fn progress_line(point: &Point, report: &LoadReport) -> String {
    format!(
        "{:.1} s  {:.0}/s  p99 {:.1} ms  accepted {}  refused {}  failed {}",
        report.seconds,
        point.per_second(point.accepted),
        point.p99_ms,
        report.accepted,
        report.refused,
        report.failed,
    )
}

/// Reads `NAME=3`, or `NAME` with a weight of 1.
fn split_weight(operation: &str) -> Result<(&str, u32), Failure> {
    let (name, weight) = operation.rsplit_once('=').unwrap_or((operation, "1"));
    match weight.parse() {
        Ok(weight) if weight > 0 => Ok((name, weight)),
        _ => Err(Failure::usage(format!(
            "in {operation}, the weight is a whole number from 1 up"
        ))),
    }
}

fn not_negative(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number| (0.0..=1e9).contains(number))
        .ok_or("write a plain number, such as 500")
}
