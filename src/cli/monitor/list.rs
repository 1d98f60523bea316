//! Lists of items and of logged calls, which are read a page at a time.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::verbs::Listing;
use super::{show, way};
use crate::admin::api::{self, Format, Selection};
use crate::cli::admin_client::{AdminClient, with_query};
use crate::cli::output::{CommandResult, Failure, write_out};
use crate::model::TransactionId;

const PAGE_ROWS: usize = 5000;
const DEFAULT_ROWS: usize = 50;

/// The reply of a route that lists in pages.
pub(super) trait Page: Default + DeserializeOwned + Serialize {
    const PATH: &str;

    fn next(&self) -> Option<TransactionId>;

    fn rows(&self) -> usize;

    /// How far a scan that is not at its end has come.
    fn progress(&self) -> Option<String> {
        None
    }

    /// Takes the following page's rows, and its `next`.
    fn append(&mut self, following: Self);

    fn in_words(&self) -> String;
}

pub(super) async fn run<P: Page>(
    admin: &AdminClient,
    mut selection: Selection,
    listing: Listing,
) -> CommandResult {
    if listing.csv && admin.json {
        return Err(Failure::usage("give --csv or --json, but not both"));
    }
    selection.oldest_first = listing.oldest_first;
    selection.after = listing.after;
    // Only when it matters, as an older gateway does not know the key.
    selection.any_case = selection.has_names();

    if listing.csv {
        let limit = listing.limit.unwrap_or(usize::MAX);
        return write_csv(admin, P::PATH, selection, limit).await;
    }

    let limit = listing.limit.unwrap_or(DEFAULT_ROWS);
    let list: P = read_pages(admin, selection, limit).await?;
    admin.print(&list, |list| match list.next() {
        Some(next) => {
            let words = list.in_words();
            format!("{words}There may be more: raise --limit, or go on with --after {next}\n")
        }
        None => list.in_words(),
    })
}

async fn read_pages<P: Page>(
    admin: &AdminClient,
    mut selection: Selection,
    limit: usize,
) -> Result<P, Failure> {
    let mut list = P::default();
    loop {
        selection.limit = Some((limit - list.rows()).min(PAGE_ROWS));
        list.append(admin.get(&with_query(P::PATH, &selection)).await?);

        selection.after = list.next();
        if list.rows() >= limit || selection.after.is_none() {
            return Ok(list);
        }
        if let Some(progress) = list.progress() {
            eprintln!("{progress}");
        }
    }
}

/// Prints each page as it comes, so that an export of any size takes little memory.
async fn write_csv(
    admin: &AdminClient,
    path: &str,
    mut selection: Selection,
    mut rows_left: usize,
) -> CommandResult {
    selection.format = Format::Csv;
    let start = selection.after;
    loop {
        let rows = rows_left.min(PAGE_ROWS);
        selection.limit = Some(rows);
        let page = admin.get_bytes(&with_query(path, &selection)).await?;
        let page = String::from_utf8_lossy(&page);

        // No cell holds a line break.
        let (header, records) = page.split_once('\n').unwrap_or_default();
        if selection.after == start {
            write_out(format!("{header}\n"))?;
        }
        write_out(records)?;

        rows_left -= rows;
        let last_of_full_page = records.lines().nth(rows.saturating_sub(1));
        selection.after = last_of_full_page.and_then(id_of);
        if rows_left == 0 || selection.after.is_none() {
            return Ok(true);
        }
    }
}

/// A record's first cell is its id, in quotes.
fn id_of(record: &str) -> Option<TransactionId> {
    record.split('"').nth(1)?.parse().ok()
}

impl Page for api::Items {
    const PATH: &str = "/api/messages";

    fn next(&self) -> Option<TransactionId> {
        self.next
    }

    fn rows(&self) -> usize {
        self.items.len()
    }

    fn progress(&self) -> Option<String> {
        let api::Scanned { messages, reached } = self.scanned?;
        Some(format!(
            "read {messages} messages, as far as {}. To go on from here later: --after {}",
            show::time(reached?),
            self.next?
        ))
    }

    fn append(&mut self, following: Self) {
        self.items.extend(following.items);
        self.next = following.next;

        // A page can end in the middle of a message.
        self.messages.extend(following.messages);
        self.messages.dedup_by_key(|message| message.id);
        if let Some(more) = following.scanned {
            let scanned = self.scanned.get_or_insert_default();
            scanned.messages += more.messages;
            scanned.reached = more.reached.or(scanned.reached);
        }
    }

    fn in_words(&self) -> String {
        let found = match self.messages.as_slice() {
            [] => show::items(&self.items),
            messages => way::ways(messages),
        };
        match self.scanned {
            Some(scanned) => format!("{found}Messages read: {}\n", scanned.messages),
            None => found,
        }
    }
}

impl Page for api::Calls {
    const PATH: &str = "/api/calls";

    fn next(&self) -> Option<TransactionId> {
        self.next
    }

    fn rows(&self) -> usize {
        self.calls.len()
    }

    fn append(&mut self, following: Self) {
        self.calls.extend(following.calls);
        self.next = following.next;
    }

    fn in_words(&self) -> String {
        show::calls(&self.calls)
    }
}
