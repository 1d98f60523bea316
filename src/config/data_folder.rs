//! The config that `--data` stands for: each CSV file is a record, a query and a component.

use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};

use super::{Config, Problem, Problems, build};
use crate::body::rowset::check_name;
use crate::records::field_name;

/// The CSV files in a folder, without hidden ones and the locks that spreadsheets leave.
pub fn csv_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.ends_with(".csv") && !name.starts_with(['.', '~']) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

pub(super) fn load(folder: &Path) -> Result<Config, Problems> {
    let fail = |message| Problems(vec![Problem::new(message)]);
    let shown = folder.display();
    let files = csv_files(folder);
    let files = files.map_err(|error| fail(format!("cannot read the folder {shown}: {error}")))?;
    if files.is_empty() {
        return Err(fail(format!("{shown} has no .csv files.")));
    }

    if let Some(file) = files
        .iter()
        .find(|file| check_name(&record_name(file)).is_err())
    {
        let file = file.display();
        return Err(fail(format!(
            "{file} cannot name a record. Rename it, starting with a letter."
        )));
    }

    // Nobody sees this text, so a line in it would say nothing.
    let path = folder.join("--data");
    let without_line = |problems: &mut Vec<Problem>| {
        for problem in problems {
            problem.place.take_if(|(file, _)| *file == path);
        }
    };

    let mut config = build::config(&config_text(&files), &path).map_err(|mut problems| {
        without_line(&mut problems.0);
        problems
    })?;
    without_line(&mut config.warnings);
    config.files.push(folder.into());
    Ok(config)
}

fn record_name(file: &Path) -> String {
    field_name(&file.file_stem().unwrap_or_default().to_string_lossy())
}

fn config_text(files: &[PathBuf]) -> String {
    let mut text = String::from("[gateway]\nlocal_node = \"PSFT_HR\"\n");
    for file in files {
        let name = toml::Value::from(record_name(file));
        let csv = toml::Value::from(&*file.file_name().unwrap_or_default().to_string_lossy());
        let _ = write!(
            text,
            "[[record]]\nname = {name}\ncsv = {csv}\nguess = true\n\
             [[query]]\nname = {name}\nrecord = {name}\n\
             [[component]]\nname = {name}\nrecord = {name}\nfind = [\"*\"]\n"
        );
    }
    text
}
