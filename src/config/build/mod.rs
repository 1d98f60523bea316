//! Checks a parsed file and turns it into a [`Config`], reporting every mistake at once.
//!
//! So that it can go on, a function here records a mistake and returns `None` or a stand-in.

mod access;
mod application;
mod certificate;
mod definitions;
mod endpoint;
mod name;
mod operating;
mod operation;
mod profile;
mod records;
mod remote;
mod rules;
mod secret;
mod settings;
mod sources;
mod stubs;

use std::path::Path;

pub use sources::FolderSource;

use super::diagnostics::Diagnostics;
use super::file::File;
use super::problem::copying_mistake;
use super::{Config, Problems, friendlier, warnings};
use crate::catalog::Catalog;

/// The config that `text` describes. Other files are looked for relative to `path`.
pub(super) fn config(text: &str, path: &Path) -> Result<Config, Problems> {
    checked(text, Diagnostics::new(text, path))
}

/// The same, less the secrets that the environment lacks.
pub(super) fn config_without_secrets(text: &str, path: &Path) -> Result<Config, Problems> {
    let mut report = Diagnostics::new(text, path);
    report.needs_secrets = false;
    checked(text, report)
}

fn checked(text: &str, mut report: Diagnostics) -> Result<Config, Problems> {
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
    let limits = &settings.limits;
    let rules = rules::rule_book(&file, &mut definitions, limits, &mut report);
    let application = application::application(&file, limits, &mut definitions, &mut report);
    let catalog = Catalog::new(definitions);
    let stubs = stubs::stubs(&file, &catalog, &mut report);
    let sources = sources::sources(&file, &catalog, &mut report);
    let faults = stubs::faults(&file, &mut report);
    let profile = profile::profile(&file, &mut report).unwrap_or_default();
    let Some(application) = application.filter(|_| !report.has_errors()) else {
        return Err(report.into_errors());
    };

    warnings::collect(&file, &catalog, &stubs, &mut report);
    warnings::hidden_components(&file, &application, &mut report);
    Ok(Config {
        settings,
        catalog: catalog.into(),
        rules,
        application: application.into(),
        stubs,
        faults,
        profile: profile.into(),
        sources,
        warnings: report.warnings,
        files: report.files,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ssh_key_is_looked_for_beside_a_config_whose_path_is_relative() {
        let text = "node = [{ name = 'A', url = 'sftp://hub@host/in', ssh = { key = 'id' } }]";
        let problems = config(text, Path::new("site/hub.toml")).err().unwrap();

        let expected = format!("cannot read {}:", Path::new("site").join("id").display());
        assert!(problems.to_string().contains(&expected), "{problems}");
    }
}
