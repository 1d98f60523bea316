//! A node that is a folder: each segment becomes a file, which appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::{Attempt, DeliveryError, OutboundMessage};
use crate::body::Payload;
use crate::model::{Field, Reason, Refusal};

pub(super) async fn deliver(who: &str, folder: &Path, parcel: &OutboundMessage<'_>) -> Attempt {
    // Both parts are psigw's own or the config's, never a sender's. A repeat overwrites its earlier file.
    let [operation, id] = [Field::Operation, Field::TransactionId]
        .map(|field| parcel.ib_info.get(field).unwrap_or_default());
    let stem = format!("{operation}.{id}")
        .replace(|c: char| !c.is_alphanumeric() && !".-".contains(c), "_");
    let (path, segments) = (folder.to_owned(), parcel.segments.to_vec());
    let written = tokio::task::spawn_blocking(move || write(&path, &stem, &segments))
        .await
        .unwrap_or_else(|error| Err(error.into()));
    written
        .map(|()| Payload::from_text("", None).into())
        .map_err(|error| {
            let refusal = Refusal::new(
                Reason::TargetUnreachable,
                format!("{who} cannot be reached."),
            );
            DeliveryError::Unreachable(refusal.with_hint(format!(
                "Its folder {} cannot be written: {error}.",
                folder.display()
            )))
        })
}

fn write(folder: &Path, stem: &str, segments: &[Payload]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for (segment, number) in segments.iter().zip(1..) {
        let ending = ["xml", "json", "csv"]
            .into_iter()
            .find(|ending| segment.media_type().contains(ending))
            .unwrap_or("txt");
        let name = if segments.len() > 1 {
            format!("{stem}.{number:05}.{ending}")
        } else {
            format!("{stem}.{ending}")
        };
        let unfinished = folder.join(format!(".{name}.part"));
        let mut file = File::create(&unfinished)?;
        file.write_all(
            &segment
                .bytes()
                .ok_or_else(|| io::Error::other("the stored body is damaged"))?,
        )?;
        file.sync_all()?;
        fs::rename(unfinished, folder.join(name))?;
    }
    if cfg!(unix) {
        File::open(folder)?.sync_all()
    } else {
        Ok(())
    }
}
