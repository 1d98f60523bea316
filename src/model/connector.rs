use super::keywords;

keywords! {
    /// One of the gateway's ways in, each with a path of its own.
    pub enum Connector {
        Http = "http",
        PeopleSoft = "peoplesoft",
        Ps81 = "ps81",
        Soap = "soap",
        Rest = "rest",
    }
}
