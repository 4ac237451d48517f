#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| tslock::properties::records::side_records(bytes));
