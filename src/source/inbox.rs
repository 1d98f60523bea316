//! A source's folder on disk. Each step is one rename, so a kill leaves every file in one place.
//!
//! A file is first moved to `.taking/KEY/NAME`. KEY is new, and is its message's duplicate key. So
//! after a kill the file is offered again under the same key, and a later file gets another.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::model::TransactionId;

const TAKING: &str = ".taking";
const DONE: &str = "done";
pub(super) const REFUSED: &str = "refused";
const NOTE_ENDING: &str = ".why.txt";
/// What programs call a file until they have written it.
const DRAFT_ENDINGS: [&str; 5] = [".part", ".partial", ".filepart", ".tmp", ".crdownload"];
/// Leaves room for a number and a note's ending, in the 255 bytes of a name.
const MAX_STEM_BYTES: usize = 200;

#[derive(Clone)]
pub(super) struct Inbox(pub PathBuf);

/// A file that waits. It has stopped growing when it stays equal to this.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Waiting {
    pub name: OsString,
    size: u64,
    modified: SystemTime,
}

/// A file that is being taken.
#[derive(Clone)]
pub(super) struct Claimed {
    pub key: String,
    pub name: OsString,
    pub path: PathBuf,
}

impl Inbox {
    /// In the order of their names.
    pub fn waiting(&self) -> io::Result<Vec<Waiting>> {
        fs::create_dir_all(&self.0)?;

        let mut files = Vec::new();
        for entry in fs::read_dir(&self.0)? {
            let name = entry?.file_name();
            if !is_draft(&name.to_string_lossy()) {
                files.extend(self.look_at(name)?);
            }
        }
        files.sort();
        Ok(files)
    }

    /// Those that an earlier run or another gateway has not finished, oldest first.
    pub fn claimed(&self) -> io::Result<Vec<Claimed>> {
        let mut claimed = Vec::new();
        for entry in fs::read_dir(self.subfolder(TAKING)?)? {
            let entry = entry?;
            let key = entry.file_name().to_string_lossy().into_owned();
            if key.parse::<TransactionId>().is_err() || !entry.file_type()?.is_dir() {
                continue;
            }

            let files = unless_gone(fs::read_dir(entry.path()))?;
            match files.and_then(|mut files| files.next()).transpose()? {
                Some(file) => claimed.push(Claimed {
                    key,
                    name: file.file_name(),
                    path: file.path(),
                }),
                None => drop(fs::remove_dir(entry.path())),
            }
        }
        claimed.sort_by(|one, other| one.key.cmp(&other.key));
        Ok(claimed)
    }

    /// Returns false if the file has changed, or another gateway was first.
    pub fn claim(&self, file: &Waiting) -> io::Result<bool> {
        if self.look_at(file.name.clone())?.as_ref() != Some(file) {
            return Ok(false);
        }

        let taking = self.subfolder(TAKING)?;
        let own = taking.join(TransactionId::generate().text());
        fs::create_dir(&own)?;
        let moved = unless_gone(fs::rename(self.0.join(&file.name), own.join(&file.name)))?;

        // A power cut must not put the file back once its message is stored. Windows cannot sync a
        // folder.
        if cfg!(unix) {
            for folder in [&own, &taking, &self.0] {
                unless_gone(File::open(folder).and_then(|folder| folder.sync_all()))?;
            }
        }
        Ok(moved.is_some())
    }

    pub fn finish(&self, file: &Claimed) -> io::Result<()> {
        let place = free_name(&self.subfolder(DONE)?, &file.name);
        move_out(file, &place)
    }

    /// The note is written first, so that no refused file lacks one.
    pub fn refuse(&self, file: &Claimed, note: &str) -> io::Result<()> {
        let place = free_name(&self.subfolder(REFUSED)?, &file.name);
        let mut note_path = place.clone().into_os_string();
        note_path.push(NOTE_ENDING);

        // Made anew, since writing to what is there would follow a link.
        unless_gone(fs::remove_file(&note_path))?;
        File::create_new(note_path)?.write_all(note.as_bytes())?;
        move_out(file, &place)
    }

    pub fn count_refused(&self) -> io::Result<usize> {
        let entries = unless_gone(fs::read_dir(self.0.join(REFUSED)))?;
        let names = entries
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name());
        Ok(names
            .filter(|name| !name.to_string_lossy().ends_with(NOTE_ENDING))
            .count())
    }

    /// `None` for a folder, and for a file that has gone.
    fn look_at(&self, name: OsString) -> io::Result<Option<Waiting>> {
        let metadata = unless_gone(fs::symlink_metadata(self.0.join(&name)))?;
        let Some(metadata) = metadata.filter(|metadata| !metadata.is_dir()) else {
            return Ok(None);
        };

        Ok(Some(Waiting {
            name,
            size: metadata.len(),
            modified: metadata.modified()?,
        }))
    }

    /// Senders write in the folder, so a link there must not lead files elsewhere.
    fn subfolder(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.0.join(name);
        fs::create_dir_all(&path)?;
        if !fs::symlink_metadata(&path)?.is_dir() {
            return Err(io::Error::other(format!(
                "{name} is a link, and must be a folder"
            )));
        }
        Ok(path)
    }
}

fn is_draft(name: &str) -> bool {
    let name = name.to_lowercase();
    name.starts_with(['.', '~']) || DRAFT_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// A later file of one name gets a number: `a.xml`, `a.2.xml`, `a.3.xml`.
fn free_name(folder: &Path, name: &OsString) -> PathBuf {
    let name = name.to_string_lossy();
    let name = &name[name.ceil_char_boundary(name.len().saturating_sub(MAX_STEM_BYTES))..];
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));

    let numbered = (2_u64..).map(|number| format!("{stem}.{number}{extension}"));
    let mut paths = [name.to_owned()]
        .into_iter()
        .chain(numbered)
        .map(|name| folder.join(name));
    paths
        .find(|path| path.symlink_metadata().is_err())
        .expect("the numbers do not end")
}

fn move_out(file: &Claimed, place: &Path) -> io::Result<()> {
    unless_gone(fs::rename(&file.path, place))?;
    if let Some(own_folder) = file.path.parent() {
        let _ = fs::remove_dir(own_folder);
    }
    Ok(())
}

/// `None` if the file is not there, as when another gateway has moved it.
pub(super) fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
