//! From files to settings and a checked catalog.
//!
//! `file` parses the TOML, `build` checks it and makes a [`Config`], and `warnings` looks that
//! over. [`import`] writes a config from other files, and [`sheet`] reads CSV.

mod build;
mod data_folder;
mod diagnostics;
mod file;
pub mod import;
mod problem;
mod schemas;
mod settings;
pub mod sheet;
mod warnings;

#[cfg(test)]
pub mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use build::FolderSource;
pub use data_folder::csv_files;
pub use problem::{Problem, Problems, friendlier};
pub use settings::*;

use crate::application::Application;
use crate::body::text;
use crate::catalog::Catalog;
use crate::model::Profile;
use crate::stub::{FaultSpec, Stub};
use crate::transform::RuleBook;

/// Served when no config is given. It is also the commented example.
const DEMO: &str = include_str!("../../examples/demo.toml");

/// A config that has no mistakes, with all the files that it names read.
pub struct Config {
    pub settings: Settings,
    pub catalog: Arc<Catalog>,
    pub rules: RuleBook,
    pub application: Arc<Application>,
    pub stubs: Vec<Arc<Stub>>,
    pub faults: Vec<FaultSpec>,
    pub profile: Arc<Profile>,
    pub sources: Vec<FolderSource>,
    pub warnings: Vec<Problem>,
    /// Every file that was read, to be watched for changes.
    pub files: Vec<PathBuf>,
}

/// Where a config comes from.
#[derive(Clone, Debug, Default)]
pub enum Origin {
    #[default]
    Demo,
    /// For a gateway that learns or records.
    Empty,
    File(PathBuf),
    /// A folder of CSV files.
    Data(PathBuf),
    /// TOML whose paths are relative to the working directory.
    Text(String),
}

impl From<Option<PathBuf>> for Origin {
    fn from(path: Option<PathBuf>) -> Self {
        path.map_or(Self::Demo, Self::File)
    }
}

impl Config {
    /// Reads and checks a config. The error lists every mistake in it.
    pub fn load(origin: &Origin) -> Result<Self, Problems> {
        match origin {
            Origin::Demo => build::config(DEMO, Path::new("demo.toml")),
            Origin::Empty => build::config("", Path::new("config")),
            Origin::Text(text) => build::config(text, Path::new("config")),
            Origin::File(path) => Self::load_file(path),
            Origin::Data(folder) => data_folder::load(folder),
        }
    }

    /// For a command that neither sends nor serves: a node whose password is not in the environment
    /// then has none.
    pub fn load_without_secrets(path: &Path) -> Result<Self, Problems> {
        let text = read_text(path).map_err(|message| Problems(vec![Problem::new(message)]))?;
        build::config_without_secrets(&text, path)
    }

    /// Whether it has neither nodes nor transactions.
    pub fn is_empty(&self) -> bool {
        let definitions = self.catalog.definitions();
        definitions.nodes.is_empty() && definitions.transactions.is_empty()
    }

    fn load_file(path: &Path) -> Result<Self, Problems> {
        let text = read_text(path).map_err(|message| Problems(vec![Problem::new(message)]))?;

        let mut config = build::config(&text, path)?;
        config.files.push(path.to_owned());
        if config.is_empty() && config.application.records.all().next().is_none() {
            config.warnings.push(Problem::new(format!(
                "{} is empty of nodes and transactions, so it lets no message in. Add a [[node]] \
                 and a [[transaction]].",
                path.display()
            )));
        }
        Ok(config)
    }
}

/// A text file in the character set that its BOM or XML declaration gives, else UTF-8.
pub fn read_text(path: &Path) -> Result<String, String> {
    let file = path.display();
    let bytes = read_bytes(path)?;
    let text = text::read(&bytes, None)
        .map_err(|_| format!("{file} is not UTF-8 text. Save it as UTF-8."))?;

    if let Some((before, _)) = text.split_once('\0') {
        let line = before.split('\n').count();
        return Err(format!(
            "{file}:{line}: it has a NUL. Remove that, and save it as UTF-8."
        ));
    }
    Ok(text::declare_utf8(text).into_owned())
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}
