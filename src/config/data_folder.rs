//! The config that `--data` stands for: each CSV file is a record, a query and a component.

use std::collections::HashSet;
use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};

use super::{Config, Problem, Problems, build};
use crate::body::rowset::check_name;
use crate::records::field_name;

const WORKBOOK_ENDINGS: [&str; 5] = [".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"];

pub fn csv_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    files_ending_in(&[".csv"], folder)
}

/// Without hidden files, and the locks that spreadsheets leave.
fn files_ending_in(endings: &[&str], folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if endings.iter().any(|it| name.ends_with(it)) && !name.starts_with(['.', '~']) {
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
    let unread = unread_workbooks(folder, &files);
    if files.is_empty() {
        let mut problems = fail(format!("{shown} has no .csv files."));
        problems.0.extend(unread);
        return Err(problems);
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
    config.warnings.extend(unread);
    config.files.push(folder.into());
    Ok(config)
}

/// One that has been saved as a CSV file of its name needs no word.
fn unread_workbooks(folder: &Path, csv_files: &[PathBuf]) -> Vec<Problem> {
    let records: HashSet<_> = csv_files.iter().map(|file| record_name(file)).collect();
    let mut workbooks = files_ending_in(&WORKBOOK_ENDINGS, folder).unwrap_or_default();
    workbooks.retain(|file| !records.contains(&record_name(file)));

    let problem = |file: &PathBuf| {
        let file = file.display();
        Problem::new(format!(
            "{file} is not read. Save each of its sheets as CSV UTF-8."
        ))
    };
    workbooks.iter().map(problem).collect()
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
