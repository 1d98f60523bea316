//! The operations of a load test, from its flags and its scenario.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytesize::ByteSize;
use clap::Args;

use super::Load;
use super::scenario::CallTable;
use crate::cli::input::{read_body, read_input_text};
use crate::cli::output::Failure;
use crate::load::{Bodies, Call, Envelope, MessageSource, Rows};

const DEFAULT_SIZE: ByteSize = ByteSize::kib(2);
const MAX_SIZE: ByteSize = ByteSize::gib(1);

/// What the requests carry.
#[derive(Args)]
pub(super) struct BodyFlags {
    /// A file to send. Give one for all operations, or one for each
    #[arg(long = "body", value_name = "FILE", help_heading = "Bodies")]
    #[arg(conflicts_with_all = ["templates", "size"])]
    bodies: Vec<PathBuf>,
    /// A template, which can use {{ n }} and the CSV's columns. Give one for all operations,
    /// or one for each
    #[arg(long = "template", value_name = "FILE", help_heading = "Bodies")]
    #[arg(conflicts_with = "size")]
    templates: Vec<PathBuf>,
    /// Rows, used in turn, that fill {{ COLUMN }} in the template, path, headers and user.
    /// Give one for all operations, or one for each
    #[arg(long = "csv", value_name = "FILE", help_heading = "Bodies")]
    csvs: Vec<PathBuf>,
    /// The size of generated rowsets [default: 2KiB]
    #[arg(long, help_heading = "Bodies")]
    size: Option<ByteSize>,
}

/// Where one operation's bodies come from, before any file is read.
#[derive(Clone, Copy)]
enum BodyChoice<'a> {
    Empty,
    File(&'a Path),
    Template(&'a Path),
    Generated(ByteSize),
}

/// One operation with all its settings, before any file is read.
struct Draft<'a> {
    table: &'a CallTable,
    envelope: Envelope,
    body: BodyChoice<'a>,
    csv: Option<&'a Path>,
    is_delivered: bool,
}

/// Reads each `NAME=3`, or `NAME` with a weight of 1.
pub(super) fn of_flags(operations: &[String]) -> Result<Vec<CallTable>, Failure> {
    let read = |operation: &String| {
        let (name, weight) = operation.rsplit_once('=').unwrap_or((operation, "1"));
        let weight = weight.parse().map_err(|_| {
            Failure::usage(format!(
                "in {operation}, the weight is a whole number from 1 up"
            ))
        })?;
        Ok(CallTable::named(name, weight))
    };
    operations.iter().map(read).collect()
}

impl Load {
    pub(super) fn sources(
        &self,
        operations: Vec<CallTable>,
        shared: &CallTable,
    ) -> Result<Vec<MessageSource>, Failure> {
        let drafts = (0..operations.len()).map(|index| self.draft(&operations, index, shared));
        let drafts: Vec<Draft> = drafts.collect::<Result<_, _>>()?;

        let mut with_rows = drafts.iter().filter(|it| it.csv.is_some()).peekable();
        if with_rows.peek().is_some() && !with_rows.any(Draft::has_something_to_fill) {
            let has_file = drafts
                .iter()
                .any(|it| matches!(it.body, BodyChoice::File(_)));
            let fix = if has_file {
                "A body is sent as it is, so use --template in place of --body."
            } else {
                "Give a template, or put {{ COLUMN }} in the path, a header or the user."
            };
            return Err(Failure::usage(format!(
                "a CSV cannot be used with requests that have nothing to fill. {fix}"
            )));
        }
        if self.receive.is_some() && !drafts.iter().any(|draft| draft.is_delivered) {
            return Err(Failure::usage(
                "--receive needs an operation that has a body and is delivered",
            ));
        }

        let csvs = open_each_once(drafts.iter().filter_map(|draft| draft.csv))?;
        let mut sources = Vec::new();
        let mut labels = Vec::new();
        for draft in drafts {
            let label = unique_label(draft.table, &labels);
            let in_mix = |problem| match operations.len() {
                1 => problem,
                _ => format!("{label}: {problem}"),
            };
            let rows = draft.csv.map(|path| csvs[path].clone());
            let source = draft.into_source(label.clone(), rows, self.receive.is_some());
            sources.push(source.map_err(in_mix)?);
            labels.push(label);
        }
        Ok(sources)
    }

    fn draft<'a>(
        &'a self,
        operations: &'a [CallTable],
        index: usize,
        shared: &'a CallTable,
    ) -> Result<Draft<'a>, Failure> {
        let table = &operations[index];
        let url = self.url.as_deref().ok_or_else(|| {
            Failure::usage("the scenario has no url. Add one, or give the gateway's address.")
        })?;
        let flags = self.sender.clone().request_spec(None);
        let spec = table.request_spec(self.transport.apply_to(flags), shared)?;
        let envelope = Envelope::new(url, spec).map_err(Failure::Usage)?;

        let file = |files| file_for(files, index, operations.len());
        let flags = &self.body;
        let of_flags = BodyChoice::of(file(&flags.bodies)?, file(&flags.templates)?, flags.size);
        let usual = if envelope.needs_a_body() {
            BodyChoice::Generated(DEFAULT_SIZE)
        } else {
            BodyChoice::Empty
        };
        let body = (BodyChoice::of_table(table))
            .or(of_flags)
            .or(BodyChoice::of_table(shared))
            .unwrap_or(usual);
        if matches!(body, BodyChoice::Generated(size) if size > MAX_SIZE) {
            return Err(Failure::usage("--size is at most 1GiB"));
        }

        let has_body = !matches!(body, BodyChoice::Empty);
        Ok(Draft {
            table,
            envelope,
            body,
            csv: (table.csv.as_deref())
                .or(file(&flags.csvs)?)
                .or(shared.csv.as_deref()),
            is_delivered: table.delivered.or(shared.delivered).unwrap_or(has_body),
        })
    }
}

impl Draft<'_> {
    fn has_something_to_fill(&self) -> bool {
        self.envelope.varies() || matches!(self.body, BodyChoice::Template(_))
    }

    fn into_source(
        self,
        label: String,
        rows: Option<Arc<Rows>>,
        has_receiver: bool,
    ) -> Result<MessageSource, String> {
        let bodies = match self.body {
            BodyChoice::Empty => Bodies::Empty,
            BodyChoice::File(path) => Bodies::File(read_body(path)?),
            BodyChoice::Template(path) => Bodies::Template {
                file: path.display().to_string(),
                text: read_input_text(Some(path))?,
            },
            BodyChoice::Generated(size) => Bodies::Generated(size.0 as usize),
        };
        MessageSource::new(Call {
            envelope: self.envelope,
            bodies,
            rows,
            label,
            weight: self.table.weight.map_or(1, NonZeroU32::get),
            is_marked: has_receiver && self.is_delivered,
        })
    }
}

impl<'a> BodyChoice<'a> {
    fn of(
        file: Option<&'a Path>,
        template: Option<&'a Path>,
        size: Option<ByteSize>,
    ) -> Option<Self> {
        (file.map(Self::File))
            .or(template.map(Self::Template))
            .or(size.map(Self::Generated))
    }

    fn of_table(table: &'a CallTable) -> Option<Self> {
        Self::of(table.body.as_deref(), table.template.as_deref(), table.size)
    }
}

/// Operations that name the same CSV share its rows.
fn open_each_once<'a>(
    paths: impl Iterator<Item = &'a Path>,
) -> Result<HashMap<&'a Path, Arc<Rows>>, String> {
    let mut opened = HashMap::new();
    for path in paths {
        if !opened.contains_key(path) {
            opened.insert(path, Rows::open(path)?);
        }
    }
    Ok(opened)
}

/// One operation's file, from a flag that is given once for all operations or once for each.
fn file_for(files: &[PathBuf], index: usize, operations: usize) -> Result<Option<&Path>, Failure> {
    match files.len() {
        0 => Ok(None),
        1 => Ok(Some(&files[0])),
        count if count == operations => Ok(Some(&files[index])),
        count => Err(Failure::usage(format!(
            "there are {count} files for {operations} operations. Give one for all, or one for each."
        ))),
    }
}

/// Its label or its name, with a number if an earlier operation has `taken` that.
fn unique_label(table: &CallTable, taken: &[String]) -> String {
    let wanted = table
        .label
        .clone()
        .or(table.name.clone())
        .unwrap_or_default();
    let mut label = wanted.clone();
    let mut number = 1;
    while taken.contains(&label) {
        number += 1;
        label = format!("{wanted} ({number})");
    }
    label
}
