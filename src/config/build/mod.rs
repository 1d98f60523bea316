//! Checks a parsed file and turns it into a [`Config`], reporting every mistake at once.
//!
//! So that it can go on, a function here records a mistake and returns `None` or a stand-in.

mod access;
mod certificate;
mod definitions;
mod endpoint;
mod name;
mod operation;
mod rules;
mod secret;
mod settings;

use std::path::Path;
use std::sync::Arc;

use super::diagnostics::Diagnostics;
use super::file::File;
use super::problem::copying_mistake;
use super::{Config, Problems, friendlier, warnings};
use crate::catalog::Catalog;
use crate::stub::{FaultSpec, Stub, StubSpec};

/// The config that `text` describes. Other files are looked for relative to `path`.
pub(super) fn config(text: &str, path: &Path) -> Result<Config, Problems> {
    let mut report = Diagnostics::new(text, path);
    let file: File = match toml::from_str(text) {
        Ok(file) => file,
        Err(error) => {
            let span = error.span().unwrap_or_default();
            let message =
                copying_mistake(text, span.clone()).unwrap_or_else(|| friendlier(error.message()));
            report.error(span, message);
            return Err(report.into_errors());
        }
    };

    let settings = settings::settings(&file, &mut report);
    let mut definitions = definitions::definitions(&file, &mut report);
    let rules = rules::rule_book(&file, &mut definitions, &settings.limits, &mut report);
    let catalog = Catalog::new(definitions);
    let stubs = stubs(&file, &catalog, &mut report);
    let faults = faults(&file, &mut report);
    if report.has_errors() {
        return Err(report.into_errors());
    }

    warnings::collect(&file, &catalog, &stubs, &mut report);
    Ok(Config {
        settings,
        catalog: catalog.into(),
        rules,
        stubs,
        faults,
        warnings: report.warnings,
        files: report.files,
    })
}

fn stubs(file: &File, catalog: &Catalog, report: &mut Diagnostics) -> Vec<Arc<Stub>> {
    let mut stubs = Vec::new();
    for table in &file.stub {
        let spec = StubSpec::clone(table).with_version_apart(catalog);
        if let Some(stub) = report.ok(table.span(), Stub::new(spec)) {
            stubs.push(Arc::new(stub));
        }
    }
    stubs
}

fn faults(file: &File, report: &mut Diagnostics) -> Vec<FaultSpec> {
    let mut faults = Vec::new();
    for table in &file.fault {
        if let Err(message) = table.check() {
            report.error(table.span(), message);
        }
        faults.push(FaultSpec::clone(table));
    }
    faults
}
