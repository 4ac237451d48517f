//! What must hold for our parsers, whatever bytes they get. The property tests below and the fuzz
//! targets both call these.

use std::time::SystemTime;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use uuid::Uuid;

use crate::store::api::{Entry, Record};
use crate::store::backends::memcached::read_replies as read_memcached_replies;
use crate::{Client, ErrorKind, binding, names, parse_duration};

/// Reading replies never panics, and yields no more bytes than came.
pub fn memcached_reply(bytes: &[u8]) {
    for value in read_memcached_replies(bytes) {
        assert!(value.len() <= bytes.len());
        stored_value(&value);
    }
}

/// Any value shows a holder that is safe to print, and any holder is read back as it was written.
pub fn stored_value(bytes: &[u8]) {
    let found = Entry::from_value(bytes).holder;
    assert!(!found.is_empty() && !found.contains(char::is_control));

    let holder = String::from_utf8_lossy(bytes);
    if names::check_holder(&holder).is_ok() {
        let token = Uuid::from_u128(7);
        let record =
            Record { holder: (*holder).into(), token, acquired_at: SystemTime::UNIX_EPOCH };
        let entry = Entry::from_value(record.to_value().as_bytes());
        assert_eq!((entry.holder.as_str(), entry.token), (&*holder, Some(token)));
    }
}

/// Any text is a URL or a clear refusal, and no password shows, however badly it is escaped.
pub fn url(bytes: &[u8]) {
    const SECRET: &str = "hunter2";
    let text = String::from_utf8_lossy(bytes);
    if let Err(error) = Client::connect(&text) {
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    }
    assert!(parse_duration(&text).ok().is_none_or(|duration| duration <= binding::LONGEST));

    let password = format!("{SECRET}{text}{SECRET}");
    let connect = |password: &str| Client::connect(&format!("memcached://app:{password}@cache"));
    assert!(!format!("{:?}", connect(&password)).contains(SECRET));
    let escaped = utf8_percent_encode(&password, NON_ALPHANUMERIC).to_string();
    assert!(format!("{:?}", connect(&escaped).unwrap()).contains("at cache:11211"));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::store::api::shorten;

    /// Bytes that are mostly pieces of the real thing, so that they get past the first check.
    fn made_of(pieces: &'static [&[u8]]) -> impl Strategy<Value = Vec<u8>> {
        let piece = prop_oneof![
            4 => prop::sample::select(pieces).prop_map(<[u8]>::to_vec),
            1 => prop::collection::vec(any::<u8>(), 0..4),
        ];
        prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
    }

    const REPLY: &[&[u8]] = &[
        b"VALUE k 0 ",
        b"3 1\r\n",
        b"abc",
        b"\r\nEND\r\n",
        b"99999999999999999999 ",
        b"STAT a b\r\n",
        b"\x81\x00\x00\x00\x04\x00\x00\x00",
        b"\x00\x00\x00\x07",
        b"\xff\xff\xff\xff",
        &[0; 12],
    ];
    const VALUE: &[&[u8]] = &[
        b"ADDED:",
        b"2024-01-02T03:04:05.678Z",
        b"-009999-01-30T00:00Z",
        b"@",
        b":",
        b"web",
        b"7c9e6679-7425-40de-944b-e07fc1f90ae7",
    ];
    const URL: &[&[u8]] = &[
        b"memcached:",
        b"file:",
        b"//",
        b"/",
        b"@",
        b":",
        b",",
        b"?",
        b"#",
        b"%",
        b"[::1]",
        b"11211",
        b"cache",
        b"timeout=",
        b"&env=",
        b"1h",
        b" ",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, failure_persistence: None, ..Default::default() })]

        #[test]
        fn memcached_reply(bytes in made_of(REPLY)) {
            super::memcached_reply(&bytes);
        }

        #[test]
        fn stored_value(bytes in made_of(VALUE)) {
            super::stored_value(&bytes);
        }

        #[test]
        fn url(bytes in made_of(URL)) {
            super::url(&bytes);
        }

        #[test]
        fn shortened_keys_fit_and_stay_distinct(start in "\\PC{0,90}", limit in 44..250_usize) {
            let [a, b] = ["a", "b"].map(|end| shorten(format!("{start}{end}"), limit, char::len_utf8));
            prop_assert!(a.len() <= limit && a != b);
        }
    }
}
