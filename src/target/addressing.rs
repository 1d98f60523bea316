//! The routing fields that go out with a message.

use super::OutboundMessage;
use crate::model::{ANONYMOUS, Chunk, Field, FieldSource, IbInfo, Mode, Secret};

/// From whom to whom a message goes.
pub(super) struct Addressing<'a> {
    pub local_node: &'a str,
    /// `None` for a handler.
    pub node: Option<&'a str>,
    /// The name that the recipient knows the operation by.
    pub wire_name: &'a str,
    pub password: Option<&'a Secret>,
}

impl Addressing<'_> {
    pub fn ib_info(&self, message: &OutboundMessage, chunk: Option<Chunk>) -> IbInfo {
        let mut ib_info = IbInfo::default();
        let mut set = |field, value: &str| ib_info.set_if_absent(field, value, FieldSource::Header);

        set(Field::Operation, self.wire_name);
        set(Field::Mode, message.mode.word());
        match self.node {
            Some(node) => {
                set(Field::Node, self.local_node);
                set(Field::To, node);
                set(Field::VisitedNodes, &self.trail(message));
            }
            // A handler is part of the local node, so it sees the real sender.
            None => {
                set(Field::Node, &message.sender);
                set(Field::To, self.local_node);
            }
        }
        if let Some(password) = self.password {
            set(Field::Password, password.reveal());
        }

        set(Field::TransactionId, &message.id.text());
        // It lets a gateway at the other end tell a repeat, and join segments.
        if message.mode == Mode::Async {
            set(Field::ExternalMessageId, &message.key());
        }
        if let Some(chunk) = chunk {
            set(Field::DataChunk, &chunk.number.to_string());
            set(Field::DataChunkCount, &chunk.count.to_string());
        }

        let created = message.created.strftime("%Y-%m-%dT%H:%M:%S%.6f+0000");
        set(Field::OrigNode, &message.original_node);
        set(Field::OrigUser, &message.user);
        set(Field::OrigTimeStamp, &created.to_string());
        set(Field::SubQueue, &message.subqueue);
        ib_info
    }

    /// The nodes that the message has been at, ending with this one.
    fn trail(&self, message: &OutboundMessage) -> String {
        let mut nodes: Vec<_> = message.trail.split('|').collect();
        nodes.retain(|node| !["", ANONYMOUS, self.local_node].contains(node));
        nodes.push(self.local_node);
        nodes.join("|")
    }
}
