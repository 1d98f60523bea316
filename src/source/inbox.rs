//! A source's folder on disk. Each step is one rename, so a kill leaves every file in one place.
//!
//! A file is first moved to `.taking/KEY/NAME`. KEY is new, and is its message's duplicate key. So
//! after a kill the file is offered again under the same key, and a later file gets another.
//!
//! Senders write in the folder. So all paths go through its handle, out of which no link can lead.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cap_std::fs::Dir;

use crate::model::TransactionId;

const TAKING: &str = ".taking";
const DONE: &str = "done";
pub(super) const REFUSED: &str = "refused";
/// Behind the key of a file that is a stored message, and could not be moved.
const STORED_ENDING: &str = ".stored";
const NOTE_ENDING: &str = ".why.txt";
/// What programs call a file until they have written it.
const DRAFT_ENDINGS: [&str; 5] = [".part", ".partial", ".filepart", ".tmp", ".crdownload"];
/// Leaves room for a number and a note's ending, in the 255 bytes of a name.
const MAX_NAME_BYTES: usize = 200;

pub(super) struct Inbox(pub Dir);

/// A file that waits. It has stopped growing when it stays equal to this.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Waiting {
    name: OsString,
    size: u64,
    modified: SystemTime,
}

/// A file that is being taken.
#[derive(Clone)]
pub(super) struct Claimed {
    pub key: String,
    pub name: OsString,
    pub is_stored: bool,
    /// The one that it has to itself.
    folder: PathBuf,
}

impl Inbox {
    pub fn open(path: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(path)?;
        Dir::open_ambient_dir(path, cap_std::ambient_authority()).map(Self)
    }

    /// In the order of their names.
    pub fn waiting(&self) -> io::Result<Vec<Waiting>> {
        let mut files = Vec::new();
        for name in self.names_in(".")? {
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
        for own_name in self.names_in(TAKING)? {
            let folder = Path::new(TAKING).join(&own_name);
            let own_name = own_name.to_string_lossy();
            let key = own_name.trim_end_matches(STORED_ENDING);
            if key.parse::<TransactionId>().is_err() {
                continue;
            }

            match self.names_in(&folder)?.pop() {
                Some(name) => claimed.push(Claimed {
                    key: key.into(),
                    name,
                    is_stored: key != own_name,
                    folder,
                }),
                None => drop(self.0.remove_dir(folder)),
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

        let own = Path::new(TAKING).join(TransactionId::generate().text());
        self.0.create_dir_all(&own)?;
        let moved = unless_gone(self.0.rename(&file.name, &self.0, own.join(&file.name)))?;

        // A power cut must not put the file back once its message is stored. Windows cannot sync a
        // folder.
        if cfg!(unix) {
            for folder in [&own, Path::new(TAKING), Path::new(".")] {
                unless_gone(self.0.open(folder).and_then(|folder| folder.sync_all()))?;
            }
        }
        Ok(moved.is_some())
    }

    pub fn finish(&self, file: &Claimed) -> io::Result<()> {
        let place = self.free_place(DONE, &file.name);
        let moved = place.and_then(|place| self.move_out(file, &place));

        // It may lie here for longer than the store remembers its key.
        if moved.is_err() && !file.is_stored {
            let marked = Path::new(TAKING).join(format!("{}{STORED_ENDING}", file.key));
            self.0.rename(&file.folder, &self.0, marked)?;
        }
        moved
    }

    /// The note is written first, so that no refused file lacks one.
    pub fn refuse(&self, file: &Claimed, note: &str) -> io::Result<()> {
        let place = self.free_place(REFUSED, &file.name)?;
        let mut note_path = place.clone().into_os_string();
        note_path.push(NOTE_ENDING);

        // Made anew, since what is there may be a link or a pipe.
        unless_gone(self.0.remove_file(&note_path))?;
        let mut options = cap_std::fs::OpenOptions::new();
        options.write(true).create_new(true);
        self.0
            .open_with(note_path, &options)?
            .write_all(note.as_bytes())?;
        self.move_out(file, &place)
    }

    pub fn count_refused(&self) -> io::Result<usize> {
        let mut names = self.names_in(REFUSED)?;
        names.retain(|name| !name.to_string_lossy().ends_with(NOTE_ENDING));
        Ok(names.len())
    }

    /// None, if there is no such folder.
    fn names_in(&self, folder: impl AsRef<Path>) -> io::Result<Vec<OsString>> {
        let entries = unless_gone(self.0.read_dir(folder))?.into_iter().flatten();
        entries.map(|entry| Ok(entry?.file_name())).collect()
    }

    /// `None` for a folder, and for a file that has gone.
    fn look_at(&self, name: OsString) -> io::Result<Option<Waiting>> {
        let is_own = name == DONE || name == REFUSED;
        let metadata = unless_gone(self.0.symlink_metadata(&name))?;
        let Some(metadata) = metadata.filter(|metadata| !metadata.is_dir() && !is_own) else {
            return Ok(None);
        };

        Ok(Some(Waiting {
            name,
            size: metadata.len(),
            modified: metadata.modified()?.into_std(),
        }))
    }

    /// A later file of one name gets a number: `a.xml`, `a.2.xml`, `a.3.xml`.
    fn free_place(&self, folder: &str, name: &OsStr) -> io::Result<PathBuf> {
        let unusable =
            |error| io::Error::other(format!("its folder {folder} is unusable: {error}"));
        self.0.create_dir_all(folder).map_err(unusable)?;

        let name = name.to_string_lossy();
        let name = &name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES))..];
        let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));

        let place = |number| match number {
            1 => Path::new(folder).join(name),
            _ => Path::new(folder).join(format!("{stem}.{number}{extension}")),
        };
        Ok(place(next_number(|number| {
            self.0.symlink_metadata(place(number)).is_ok()
        })))
    }

    fn move_out(&self, file: &Claimed, place: &Path) -> io::Result<()> {
        unless_gone(self.0.rename(file.path(), &self.0, place))?;
        let _ = self.0.remove_dir(&file.folder);
        Ok(())
    }
}

impl Claimed {
    /// Below the source's folder.
    pub fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }
}

fn is_draft(name: &str) -> bool {
    let name = name.to_lowercase();
    name.starts_with(['.', '~']) || DRAFT_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// A free number that is 1, or follows a taken one. It doubles and then halves, because a sender
/// may use one name for years.
fn next_number(is_taken: impl Fn(u64) -> bool) -> u64 {
    let (mut taken, mut free) = (0, 1);
    while is_taken(free) && free < u64::MAX / 2 {
        (taken, free) = (free, free * 2);
    }

    while free - taken > 1 {
        let middle = taken.midpoint(free);
        if is_taken(middle) {
            taken = middle;
        } else {
            free = middle;
        }
    }
    free
}

/// `None` if the file is not there, as when another gateway has moved it.
pub(super) fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_number_is_found_without_counting_up_to_it() {
        for files in [0, 1, 2, 3, 7, 8, 1_000_000_000_000] {
            assert_eq!(next_number(|number| number <= files), files + 1);
        }
    }
}
