use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode};

use super::Connector;

/// A whole HTTP reply as one connector gave it, which is sent as it is.
#[derive(Clone, Debug)]
pub struct RawReply {
    pub connector: Connector,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl RawReply {
    pub fn to_response(&self) -> Response<Bytes> {
        let mut response = Response::new(self.body.clone());
        *response.status_mut() = self.status;
        *response.headers_mut() = self.headers.clone();
        response
    }
}
