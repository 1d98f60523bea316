//! The scanner never changes the conforming parser's verdict.
#![no_main]

use psigw::internals::{check_xml, check_xml_with_parser};

libfuzzer_sys::fuzz_target!(|input: &[u8]| assert_eq!(
    check_xml(input),
    check_xml_with_parser(input)
));
