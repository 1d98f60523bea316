//! `[[stub]]` and `[[fault]]`.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use crate::catalog::Catalog;
use crate::config::diagnostics::Diagnostics;
use crate::config::file::File;
use crate::stub::{FaultSpec, Stub, StubSpec};

pub(super) fn stubs(file: &File, catalog: &Catalog, report: &mut Diagnostics) -> Vec<Arc<Stub>> {
    let mut stubs = Vec::new();
    for table in &file.stub {
        let mut spec = StubSpec::clone(table).with_version_apart(catalog);
        read_body(&mut spec.body, spec.body_file.take(), table.span(), report);
        for step in &mut spec.sequence {
            read_body(&mut step.body, step.body_file.take(), table.span(), report);
        }

        if let Some(stub) = report.ok(table.span(), Stub::new(spec)) {
            stubs.push(Arc::new(stub));
        }
    }
    stubs
}

pub(super) fn faults(file: &File, report: &mut Diagnostics) -> Vec<FaultSpec> {
    let mut faults = Vec::new();
    for table in &file.fault {
        if let Err(message) = table.check() {
            report.error(table.span(), message);
        }
        faults.push(FaultSpec::clone(table));
    }
    faults
}

fn read_body(
    body: &mut Option<String>,
    file: Option<PathBuf>,
    span: Range<usize>,
    report: &mut Diagnostics,
) {
    match file {
        None => {}
        Some(_) if body.is_some() => {
            report.error(span, "a reply has a body or a body_file, but not both.");
        }
        Some(path) => *body = report.read_text(&path, span),
    }
}
