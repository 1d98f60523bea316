//! The neutral request, and the opening of its envelope.

use bytes::Bytes;

use super::{
    Connector, RestCall, Soap, Wire, bad_envelope, http_listening, parameters, peoplesoft, ps81,
    rest, soap,
};
use crate::body::zip::{self, Container};
use crate::body::{DecodeLimits, Expect, Packing, Segment};
use crate::model::{IbInfo, MemoryReservation, Refusal};

/// How much of a compressed body is unzipped to see whether it is an envelope.
const SNIFFED_BYTES: usize = 4096;

/// What every connector yields. It does not change once it is opened.
pub struct Request {
    pub connector: Connector,
    pub ib_info: IbInfo,
    /// As they were sent. [`Self::segments_for`] gives those that a receiver gets.
    pub segments: Vec<Segment>,
    /// Present if the body is a SOAP envelope, or should have been.
    pub soap: Option<Soap>,
    pub rest: Option<Box<RestCall>>,
    /// The HTTP body as it came, for the journal.
    pub wire: Bytes,
}

impl Request {
    pub fn new(connector: Connector) -> Self {
        Self {
            connector,
            ib_info: IbInfo::default(),
            segments: Vec::new(),
            soap: None,
            rest: None,
            wire: Bytes::new(),
        }
    }

    /// Fills the request from `wire`. After a refusal it still holds what was found, for the
    /// journal.
    pub fn open(
        &mut self,
        wire: Wire,
        limits: DecodeLimits,
        reservation: &mut MemoryReservation,
    ) -> Result<(), Refusal> {
        self.wire = wire.body.clone();
        let headers = parameters::headers_in_utf8(wire.headers);
        let mut wire = Wire {
            headers: &headers,
            ..wire
        };

        let opened = self.open_envelope(&mut wire, limits, reservation);
        if matches!(self.connector, Connector::Http | Connector::Soap) || opened.is_err() {
            parameters::read(&mut self.ib_info, &wire);
        }
        opened?;
        self.ib_info.check()?;
        self.ib_info.settle_version();

        if self.segments.is_empty() {
            self.segments.push(Segment::default());
        }
        if self.segments.len() > 1 && self.ib_info.chunk().is_some() {
            return Err(bad_envelope(
                "A request with DataChunk carries one segment, and this one has several. \
                 Send each by itself.",
            ));
        }
        Ok(())
    }

    /// SOAP and REST clients seldom name a node, and sign in as users.
    pub fn is_service_call(&self) -> bool {
        self.connector == Connector::Rest || self.soap.is_some()
    }

    /// The bodies for a receiver that expects this. PeopleSoft gets the content of a SOAP envelope
    /// that came to HttpListeningConnector, and a hub's target gets the whole envelope.
    pub fn segments_for(&self, expect: Expect) -> Result<&[Segment], Refusal> {
        match self.soap_for(expect).and_then(|soap| soap.content.as_ref()) {
            None => Ok(&self.segments),
            Some(Ok(content)) => Ok(std::slice::from_ref(content)),
            Some(Err(refusal)) => Err(refusal.clone()),
        }
    }

    /// The envelope, unless it is only text to a receiver that expects this.
    pub fn soap_for(&self, expect: Expect) -> Option<&Soap> {
        let soap = self.soap.as_ref()?;
        let is_only_text = soap.content.is_some() && expect == Expect::AnyText;
        (!is_only_text).then_some(soap)
    }

    fn open_envelope(
        &mut self,
        wire: &mut Wire,
        limits: DecodeLimits,
        reservation: &mut MemoryReservation,
    ) -> Result<(), Refusal> {
        let mut packing = wire.packing();
        if let Some((stream, container)) = self.zipped_envelope(wire, packing) {
            let copy = |plain: &[u8], reservation: &mut MemoryReservation| {
                reservation.grow(plain.len())?;
                Ok(Bytes::copy_from_slice(plain))
            };
            wire.body = zip::with_inflated(&stream, container, limits.wire, reservation, copy)?;
            packing = Packing::Undeclared;
        }

        match self.connector {
            Connector::Http => http_listening::open(self, wire, packing, limits, reservation),
            Connector::PeopleSoft => peoplesoft::open(self, wire, limits),
            Connector::Ps81 => ps81::open(self, wire, limits, reservation),
            Connector::Soap => soap::open(self, wire, limits, reservation),
            Connector::Rest => rest::open(self, wire, packing),
        }
    }

    /// The compressed body, if the credentials may be inside it. Otherwise it stays compressed
    /// until its sender is authenticated.
    fn zipped_envelope(&self, wire: &Wire, packing: Packing) -> Option<(Bytes, Container)> {
        let whole = || wire.compressed(packing, usize::MAX);
        let holds_envelope = |(stream, container): &(Bytes, Container)| {
            let start = zip::peek(stream, *container, SNIFFED_BYTES);
            http_listening::starts_as_envelope(&start, wire)
        };

        match self.connector {
            Connector::Rest => None,
            Connector::PeopleSoft | Connector::Ps81 | Connector::Soap => whole(),
            Connector::Http => match wire.compressed(packing, 4 * SNIFFED_BYTES)? {
                // An archive is read from its end.
                (_, Container::Zip) => whole().filter(holds_envelope),
                start if holds_envelope(&start) => whole(),
                _ => None,
            },
        }
    }
}
