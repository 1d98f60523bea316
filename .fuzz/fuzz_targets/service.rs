#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| psigw::internals::fuzz::service(input));
