//! Running programs: so many at once, for so long, and never after psigw has gone.

use std::io;
use std::process::{ExitStatus, Stdio};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::job::{Job, Output, StepError};
use super::{Program, XSLTPROC};
use crate::body::redact;
use crate::model::{Reason, Refusal};

const READ_BYTES: usize = 16 * 1024;
/// Of standard error, the end is kept, because that is where a program says why it stopped.
const MAX_COMPLAINT_BYTES: usize = 900;

/// The child processes of one config.
pub(super) struct Children {
    slots: Semaphore,
    /// Empty, and good for another program.
    idle_groups: Mutex<Vec<ProcessGroup>>,
}

/// A process group that is killed when this is dropped, or when psigw ends in any way.
///
/// Its leader is a shell that waits on a pipe from psigw, and kills the group when the pipe closes.
/// The kernel closes it even after a SIGKILL, and the group takes in what a program itself starts.
struct ProcessGroup {
    #[cfg(unix)]
    leader: Child,
}

impl Children {
    pub fn new(max_at_once: usize) -> Self {
        Self {
            slots: Semaphore::new(max_at_once.min(Semaphore::MAX_PERMITS)),
            idle_groups: Mutex::default(),
        }
    }

    pub fn free_slots(&self) -> usize {
        self.slots.available_permits()
    }

    /// Gives `input` to the program, and returns what it prints.
    pub async fn run(
        &self,
        job: &Job,
        program: &Program,
        input: &str,
    ) -> Result<Output, StepError> {
        let command = program.command().map_err(StepError::Failed)?;
        let _slot = self.free_slot(job).await?;

        let not_started = |error| StepError::Failed(format!("it cannot be started: {error}"));
        let group = self.group().map_err(not_started)?;
        let child = group.spawn(command.into()).map_err(not_started)?;

        let conversation = converse(child, input, job.output());
        let Ok(result) = timeout(job.limits.time.0, conversation).await else {
            return Err(job.too_slow());
        };

        // Any other program may have left processes behind, which end with their group.
        if result.is_ok() && program.name == XSLTPROC {
            self.idle_groups.lock().push(group);
        }
        result
    }

    async fn free_slot(&self, job: &Job) -> Result<SemaphorePermit<'_>, Refusal> {
        let time = job.limits.time;
        if let Ok(Ok(slot)) = timeout(time.0, self.slots.acquire()).await {
            return Ok(slot);
        }

        let count = job.limits.processes;
        let explanation = format!(
            "All {count} processes for transforms (limits.transform_processes) stayed busy for \
             {time}. Send again later."
        );
        Err(Refusal::new(Reason::Busy, explanation))
    }

    fn group(&self) -> io::Result<ProcessGroup> {
        let idle = self.idle_groups.lock().pop();
        match idle.and_then(ProcessGroup::if_alive) {
            Some(group) => Ok(group),
            None => ProcessGroup::new(),
        }
    }
}

impl ProcessGroup {
    #[cfg(unix)]
    fn new() -> io::Result<Self> {
        let leader = Command::new("/bin/sh")
            .args(["-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"])
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { leader })
    }

    #[cfg(not(unix))]
    fn new() -> io::Result<Self> {
        Ok(Self {})
    }

    #[cfg(unix)]
    fn if_alive(mut self) -> Option<Self> {
        matches!(self.leader.try_wait(), Ok(None)).then_some(self)
    }

    #[cfg(not(unix))]
    fn if_alive(self) -> Option<Self> {
        Some(self)
    }

    fn spawn(&self, mut command: Command) -> io::Result<Child> {
        #[cfg(unix)]
        command.process_group(self.leader.id().ok_or(io::ErrorKind::NotFound)? as i32);

        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
    }
}

/// Serves all three pipes at once, since a program may fill any of them first.
async fn converse(mut child: Child, input: &str, mut output: Output) -> Result<Output, StepError> {
    let mut stdin = child.stdin.take().expect("it is piped");
    let stdout = child.stdout.take().expect("it is piped");
    let stderr = child.stderr.take().expect("it is piped");

    let feed = async move {
        // A program need not read all of its input.
        let _ = stdin.write_all(input.as_bytes()).await;
        Ok(())
    };
    let mut complaint = Vec::new();
    let keep_the_end = |bytes: &[u8]| {
        complaint.extend_from_slice(bytes);
        complaint.drain(..complaint.len().saturating_sub(MAX_COMPLAINT_BYTES));
        Ok(())
    };
    tokio::try_join!(
        feed,
        drain(stdout, |bytes| output.push(bytes)),
        drain(stderr, keep_the_end),
    )?;

    let status = child.wait().await.map_err(broken)?;
    if !status.success() {
        return Err(failure(status, &complaint));
    }
    Ok(output)
}

async fn drain(
    mut pipe: impl AsyncRead + Unpin,
    mut take: impl FnMut(&[u8]) -> Result<(), StepError>,
) -> Result<(), StepError> {
    let mut buffer = Vec::with_capacity(READ_BYTES);
    while pipe.read_buf(&mut buffer).await.map_err(broken)? > 0 {
        take(&buffer)?;
        buffer.clear();
    }
    Ok(())
}

fn broken(error: io::Error) -> StepError {
    StepError::Failed(format!("its result cannot be read: {error}"))
}

fn failure(status: ExitStatus, complaint: &[u8]) -> StepError {
    let complaint = String::from_utf8_lossy(complaint);
    // xsltproc ends with this whatever went wrong.
    let complaint = complaint.trim().trim_end_matches("no result for -").trim();

    StepError::Failed(match complaint {
        "" => format!("it said nothing ({status})"),
        _ => format!("{} ({status})", redact(complaint)),
    })
}
