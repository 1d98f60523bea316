//! From files to settings and a checked catalog.

mod build;
mod endpoint;
mod file;
pub mod import;
mod operation;
mod problem;
mod schemas;
mod settings;
mod warnings;

#[cfg(test)]
pub mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use problem::{Problem, Problems, friendlier};
pub use settings::{Access, ArchiveSettings, DeliverySettings, Limits, Settings};

use crate::body::text;
use crate::catalog::Catalog;
use crate::stub::{FaultSpec, Stub};

/// Served when no config is given. It is also the commented example.
const DEMO: &str = include_str!("../../examples/demo.toml");

pub struct Config {
    pub settings: Settings,
    pub catalog: Arc<Catalog>,
    pub stubs: Vec<Arc<Stub>>,
    pub faults: Vec<FaultSpec>,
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
    /// TOML whose paths are relative to the working directory.
    Text(String),
}

impl From<Option<PathBuf>> for Origin {
    fn from(path: Option<PathBuf>) -> Self {
        path.map_or(Self::Demo, Self::File)
    }
}

impl Config {
    pub fn load(origin: &Origin) -> Result<Self, Problems> {
        match origin {
            Origin::Demo => build::build(DEMO, Path::new("demo.toml")),
            Origin::Empty => build::build("", Path::new("config")),
            Origin::Text(text) => build::build(text, Path::new("config")),
            Origin::File(path) => {
                let text = read_text(path).map_err(|message| {
                    Problems(vec![Problem {
                        place: None,
                        message,
                    }])
                })?;
                let mut config = build::build(&text, path)?;
                config.files.push(path.clone());
                Ok(config)
            }
        }
    }
}

/// A text file in the character set that its BOM or XML declaration gives, else UTF-8.
pub fn read_text(path: &Path) -> Result<String, String> {
    let bytes =
        std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let text = text::read(&bytes, None)
        .map_err(|_| format!("{} is not UTF-8 text. Save it as UTF-8.", path.display()))?;
    if let Some((before, _)) = text.split_once('\0') {
        return Err(format!(
            "{}:{}: it has a NUL. Remove that, and save it as UTF-8.",
            path.display(),
            before.split('\n').count()
        ));
    }
    Ok(text::declare_utf8(text).into_owned())
}
