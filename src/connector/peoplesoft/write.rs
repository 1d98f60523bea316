use bytes::Bytes;
use http::{Response, StatusCode};

use super::BOUNDARY;
use crate::body::Payload;
use crate::connector::compose::joined;
use crate::connector::ib_request;
use crate::connector::reply::{self, Content};
use crate::connector::worded::Worded;
use crate::model::{IbInfo, MessageNumber, TransactionId};

/// The HTTP Content-Type. The MIME headers are at the top of the body.
pub const MEDIA_TYPE: &str = "text/plain; charset=UTF-8";
/// Synchronous bodies are compressed from this size up.
pub const MIN_COMPRESSED_BYTES: usize = 10_000;

const REQUEST_HEADERS: &str =
    "Content-ID: PeopleSoft-Internal-Mime-Message\r\nPeopleSoft-ToolsRelease: 8.55";
const REPLY_HEADERS: &str = "Content-ID: PeopleSoft-Integration-Broker-Internal-Mime-Message";
const SUCCESS: &str = "<Status><StatusCode>0</StatusCode><MsgSet>158</MsgSet><MsgID>10000</MsgID>\
                       <DefaultTitle>Integration Broker Response Message</DefaultTitle></Status>";

/// The bodies of a document.
#[derive(Default)]
struct Sections {
    /// The ContentSection elements for its IBInfo.
    listing: String,
    parts: Vec<Bytes>,
}

pub fn status_page() -> Response<Bytes> {
    let page = "<HTML><HEAD><TITLE>PeopleSoft Listening Connector</TITLE></HEAD>\
                <BODY><H2>PeopleSoft Integration Gateway</H2>\
                <P>PeopleSoft Listening Connector</P><P>Status: ACTIVE</P></BODY></HTML>";
    reply::response(StatusCode::OK, "text/html; charset=UTF-8", page)
}

pub fn write_request(
    ib_info: &IbInfo,
    bodies: &[Payload],
    is_packed: impl Fn(&Payload) -> bool,
) -> Vec<Bytes> {
    let mut sections = Sections::default();
    for body in bodies {
        sections.add(body, is_packed(body));
    }

    let info = ib_request::write(ib_request::Root::IbInfo, ib_info, &sections.listing);
    document(REQUEST_HEADERS, info, sections.parts)
}

pub(in crate::connector) fn render(content: &Content) -> Response<Bytes> {
    let mut sections = Sections::default();
    let content = match content {
        Content::Ping => SUCCESS.into(),
        Content::Acknowledgement(id) => format!("{SUCCESS}<TransactionID>{id}</TransactionID>"),
        Content::Answer(answer) => {
            sections.add(&answer.body, answer.body.size() >= MIN_COMPRESSED_BYTES);
            format!(
                "{SUCCESS}<ContentSections>{}</ContentSections>",
                sections.listing
            )
        }
        Content::Error(worded) => error_status(worded),
    };

    let info = format!("<?xml version=\"1.0\"?><IBInfo>{content}</IBInfo>");
    let body = joined(document(REPLY_HEADERS, info, sections.parts));
    reply::response(StatusCode::OK, MEDIA_TYPE, body)
}

fn error_status(worded: &Worded) -> String {
    let MessageNumber { set, number } = worded.number;
    let message = worded.message_elements();
    format!(
        "<Status><StatusCode>{}</StatusCode><MsgSet>{set}</MsgSet><MsgID>{number}</MsgID>\
         <DefaultTitle>Integration Gateway Error</DefaultTitle>{message}</Status>",
        worded.refusal.status_code()
    )
}

impl Sections {
    fn add(&mut self, body: &Payload, is_packed: bool) {
        let body = body.in_utf8();
        // Text that has the boundary in it can travel only packed.
        let plain = (!is_packed)
            .then(|| body.text())
            .filter(|text| !text.contains(BOUNDARY));
        let (headers, part) = match plain {
            Some(text) => (String::new(), text.into()),
            None => {
                let packed = body.packed();
                let text = std::str::from_utf8(&packed).expect("BASE64 is ASCII");
                (ib_request::packed_headers(body.size(), text), packed)
            }
        };

        self.listing += &format!(
            "<ContentSection><ID>ContentSection{}</ID><NonRepudiation>N</NonRepudiation>\
             {headers}</ContentSection>",
            self.parts.len()
        );
        self.parts.push(part);
    }
}

fn document(outer_headers: &str, info: String, contents: Vec<Bytes>) -> Vec<Bytes> {
    let id = TransactionId::generate();
    let date = jiff::Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S +0000");
    let part_headers = |id: &str| {
        format!(
            "\r\n--{BOUNDARY}\r\nContent-Type: text/plain; charset=UTF-8\r\n\
             Content-Transfer-Encoding: 8bit\r\nContent-Disposition: inline\r\n\
             Content-ID: {id}\r\n\r\n"
        )
    };

    let start = format!(
        "Message-ID: <{id}@psigw>\r\nDate: {date}\r\nMime-Version: 1.0\r\n\
         Content-Type: multipart/related; \r\n\tboundary=\"{BOUNDARY}\"\r\n\
         {outer_headers}\r\n{}{info}",
        part_headers("IBInfo")
    );
    let mut parts = vec![start.into()];
    for (index, content) in contents.into_iter().enumerate() {
        parts.push(part_headers(&format!("ContentSection{index}")).into());
        parts.push(content);
    }
    parts.push(format!("\r\n--{BOUNDARY}--\r\n").into());
    parts
}
