/// Where a message goes from here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// Another system, by the name of its node.
    Node(String),
    /// An HTTP handler of the message's operation, by its name.
    Handler(String),
    /// The harness's stubs, which stand for PeopleCode.
    Stub,
    /// The built-in services over records, which answer calls.
    Application,
    /// The node that sent an asynchronous request, which now gets the reply to it.
    Reply(String),
    /// Nowhere. The message is kept, and counts as done.
    Discard,
}

impl Destination {
    /// The other system's node, unless the message stays with the local node.
    pub fn node(&self) -> Option<&str> {
        match self {
            Self::Node(name) | Self::Reply(name) => Some(name),
            Self::Handler(_) | Self::Stub | Self::Application | Self::Discard => None,
        }
    }
}
