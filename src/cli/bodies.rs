use std::path::PathBuf;

use clap::Args;

use super::output::{CommandResult, read_input, read_input_text, write_line, write_out};
use crate::body::{self, DecodeLimits};
use crate::connector::bodies_in;
use crate::model::MemoryBudget;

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
        let found = bodies_in(
            &read_input(self.file.as_deref())?,
            DecodeLimits::GENEROUS,
            &mut MemoryBudget::unlimited().reservation(),
        );
        if matches!(&found[..], [Ok(only)] if only.size() == 0) {
            return Err("there is no body in the input".into());
        }
        let count = found.len();
        let mut is_whole = true;
        for (body, number) in found.into_iter().zip(1..) {
            match body.map(|body| body.in_utf8().text()) {
                Err(refusal) if count == 1 => return Err(refusal.explanation.into()),
                Err(refusal) => {
                    eprintln!("error: body {number} of {count}: {}", refusal.explanation);
                    is_whole = false;
                }
                Ok(text) if count == 1 => drop(write_out(text)?),
                Ok(text) => drop(write_line(format!(
                    "==> body {number} of {count} <==\n{text}"
                ))?),
            }
        }
        Ok(is_whole)
    }
}
