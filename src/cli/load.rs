use std::io::IsTerminal;
use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;

use super::output::{CommandResult, Failure, read_input_text, table, write_json, write_out};
use super::request_flags::{Sender, Transport, read_body};
use crate::config::import::Sheet;
use crate::connector::Connector;
use crate::load::{
    self, Allowance, Bodies, LoadPlan, LoadReport, MessageSource, Pace, Point, Schedule, Thresholds,
};
use crate::model::HumanDuration;

const USUAL_DURATION: HumanDuration = HumanDuration::seconds(10);
const USUAL_SIZE: ByteSize = ByteSize::kib(2);

/// Put a gateway under load, and count PeopleSoft's errors as errors
#[derive(Args)]
#[command(
    after_help = "Examples:\n  psigw load 127.0.0.1:8000 --from PAYROLL --operation PERSON_SYNC.v1 --rate 500 --duration 30s\n  \
    psigw load 127.0.0.1:8000 --from PAYROLL --operation PERSON_SYNC.v1=9 --operation GET_BALANCE.v1=1 --html report.html\n  \
    psigw load 127.0.0.1:8000 --from HR --operation PERSON_SYNC.v1 --count 5000 --receive 127.0.0.1:9001 --max-lost 0"
)]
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
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u32).range(1..=60_000), help_heading = "Pace")]
    connections: u32,

    /// A file to send. Give one for all operations, or one for each
    #[arg(long = "body", value_name = "FILE", conflicts_with_all = ["templates", "size"], help_heading = "Bodies")]
    bodies: Vec<PathBuf>,
    /// A template, which can use {{ n }} and the CSV's columns. Give one for all operations, or one for each
    #[arg(
        long = "template",
        value_name = "FILE",
        conflicts_with = "size",
        help_heading = "Bodies"
    )]
    templates: Vec<PathBuf>,
    /// Rows for the template, used in turn
    #[arg(long, value_name = "FILE", requires = "templates", conflicts_with_all = ["bodies", "size"], help_heading = "Bodies")]
    csv: Option<PathBuf>,
    /// The size of generated rowsets [default: 2KiB]
    #[arg(long, help_heading = "Bodies")]
    size: Option<ByteSize>,

    /// Be the hub's target at this address too, and report what arrives
    #[arg(long, value_name = "ADDR", value_parser = super::serve::host_and_port, help_heading = "Report")]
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

fn not_negative(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number| (0.0..=1e9).contains(number))
        .ok_or("write a plain number, such as 500")
}

impl Load {
    pub fn run(self) -> CommandResult {
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        let sources = self
            .operations
            .iter()
            .enumerate()
            .map(|(index, operation)| self.source(index, operation))
            .collect::<Result<Vec<_>, _>>()?;
        let plan = LoadPlan {
            tls: self.transport.tls.config(sources[0].url())?,
            sources,
            schedule: self.schedule().map_err(Failure::Usage)?,
            connections: self.connections as usize,
            timeout: self.transport.timeout.0,
            receive: self.receive.clone().map(|address| (address, self.drain.0)),
            thresholds: Thresholds {
                p99: self.max_p99,
                errors: self.max_errors,
                rate: self.min_rate,
                lost: self.max_lost,
            },
        };
        let write_page = |page: String| {
            self.html.iter().try_for_each(|path| {
                std::fs::write(path, &page)
                    .map_err(|error| format!("cannot write {}: {error}", path.display()))
            })
        };
        // A path that cannot be written shows before the run, and not after it.
        write_page(String::new())?;
        let is_live = std::io::stderr().is_terminal();
        let report = crate::server::runtime()
            .map_err(|error| error.to_string())?
            .block_on(async {
                load::run(plan, super::serve::stop_on_signal()?, |point, report| {
                    if is_live {
                        show_progress(point, report)
                    }
                })
                .await
            })?;
        if is_live {
            eprint!("\r\x1b[K");
        }
        if self.json {
            write_json(&report)
        } else {
            write_out(table(
                report
                    .facts()
                    .into_iter()
                    .map(|(label, value)| vec![label.into(), value]),
            ))
        }?;
        write_page(report.to_html())?;
        Ok(report.breaches.is_empty())
    }

    fn schedule(&self) -> Result<Schedule, String> {
        let is_timed = self.count.is_none() || self.ramp_to.is_some();
        let duration = self
            .duration
            .or(is_timed.then_some(USUAL_DURATION))
            .map(|span| span.0);
        let first = self.rate.unwrap_or(0.0);
        let pace = match self.ramp_to.or(self.rate) {
            _ if duration.is_some_and(|duration| duration.is_zero()) => {
                return Err("--duration must be more than zero".into());
            }
            Some(last) if first.max(last) < 0.001 => {
                return Err(
                    "the rate must be at least 0.001. For flat out, leave --rate out.".into(),
                );
            }
            Some(last) => Pace::Rate { first, last },
            None => Pace::FlatOut,
        };
        Ok(Schedule {
            pace,
            duration,
            count: self.count,
        })
    }

    fn source(&self, index: usize, operation: &str) -> Result<MessageSource, Failure> {
        let (name, weight) = operation.rsplit_once('=').unwrap_or((operation, "1"));
        let weight = weight
            .parse()
            .ok()
            .filter(|weight| *weight > 0)
            .ok_or_else(|| {
                Failure::Usage(format!(
                    "in {operation}, the weight is a whole number from 1 up"
                ))
            })?;
        let addressed = self
            .transport
            .carry(self.sender.clone().request_spec(Some(name.into())))
            .address(&self.url)
            .map_err(Failure::Usage)?;
        let own = |files: &'_ [PathBuf]| match files.len() {
            0 | 1 => Ok(files.first().cloned()),
            count if count == self.operations.len() => Ok(Some(files[index].clone())),
            count => Err(Failure::Usage(format!(
                "there are {count} files for {} operations. Give one for all, or one for each.",
                self.operations.len()
            ))),
        };
        let bodies = match (own(&self.bodies)?, own(&self.templates)?, self.size) {
            (Some(file), ..) => Bodies::File(read_body(&file)?),
            (_, Some(file), _) => Bodies::Template(
                read_input_text(Some(&file))?,
                self.csv.as_deref().map(Sheet::open).transpose()?,
            ),
            (.., None) if addressed.connector == Connector::Rest && !addressed.sends_a_body() => {
                Bodies::Empty
            }
            (.., Some(size)) if size > ByteSize::gib(1) => {
                return Err(Failure::Usage("--size is at most 1GiB".into()));
            }
            (.., size) => Bodies::Generated(size.unwrap_or(USUAL_SIZE).0 as usize),
        };
        Ok(MessageSource::new(
            addressed,
            bodies,
            weight,
            self.receive.is_some(),
        )?)
    }
}

fn show_progress(point: &Point, report: &LoadReport) {
    let LoadReport {
        seconds,
        accepted,
        refused,
        failed,
        ..
    } = report;
    eprint!(
        "\r\x1b[K{seconds:.1} s  {:.0}/s  p99 {:.1} ms  accepted {accepted}  refused {refused}  failed {failed}",
        point.per_second(point.accepted),
        point.p99_ms
    );
}
