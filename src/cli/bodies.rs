//! `psigw encode` and `psigw decode`.

use std::path::PathBuf;

use clap::Args;

use super::input::{read_input, read_input_text};
use super::output::{CommandResult, write_line, write_out};
use crate::body::{self, DecodeLimits, Payload};
use crate::connector::bodies_in;
use crate::model::{MemoryBudget, Refusal};

/// Compress a body as PeopleSoft does: BASE64 of zlib of UTF-8
#[derive(Args)]
#[command(after_help = "Example:\n  psigw encode person.xml")]
pub(super) struct Encode {
    /// Standard input if none is given
    file: Option<PathBuf>,
}

impl Encode {
    pub fn run(self) -> CommandResult {
        let text = read_input_text(self.file.as_deref())?;
        body::text::refuse_nul(&text).map_err(|refusal| refusal.explanation)?;
        write_out(body::pack(text.as_bytes()).replace('\r', ""))
    }
}

/// Decode a compressed body, or every body in a gateway log or MIME capture
#[derive(Args)]
#[command(after_help = "Example:\n  psigw decode msgLog.html")]
pub(super) struct Decode {
    /// Standard input if none is given
    file: Option<PathBuf>,
}

impl Decode {
    pub fn run(self) -> CommandResult {
        let input = read_input(self.file.as_deref())?;
        let mut memory = MemoryBudget::unlimited().reservation();
        let bodies = bodies_in(&input, DecodeLimits::GENEROUS, &mut memory);

        match bodies.as_slice() {
            [Ok(only)] if only.size() == 0 => Err("there is no body in the input".into()),
            [Ok(only)] => write_out(only.in_utf8().text()),
            [Err(refusal)] => Err(refusal.explanation.clone().into()),
            several => write_numbered(several),
        }
    }
}

/// One body that cannot be decoded does not hide the others, but fails the command.
fn write_numbered(bodies: &[Result<Payload, Refusal>]) -> CommandResult {
    let count = bodies.len();
    for (body, number) in bodies.iter().zip(1..) {
        match body {
            Ok(body) => {
                let text = body.in_utf8().text();
                write_line(format!("==> body {number} of {count} <==\n{text}"))?;
            }
            Err(refusal) => eprintln!("error: body {number} of {count}: {}", refusal.explanation),
        }
    }
    Ok(bodies.iter().all(Result::is_ok))
}
