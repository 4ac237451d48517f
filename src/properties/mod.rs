//! What must hold for our parsers, whatever bytes they get. The property tests below and the fuzz
//! targets both call these.

#[cfg(feature = "testing")]
pub mod records;
#[cfg(fuzzing)]
pub mod replies;

use std::time::SystemTime;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tslock_backends::memcached::read_replies as read_memcached_replies;
use tslock_rules::names;
use tslock_rules::schedule::Schedule;
use tslock_store::api::{Entry, Record};
use uuid::Uuid;

use crate::{Client, ErrorKind, binding, parse_duration};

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
    let form = URL_FORMS[bytes.len() % URL_FORMS.len()];
    let shown = format!("{:?}", Client::connect(&form.replace("PASSWORD", &password)));
    assert!(!shown.contains(SECRET), "{shown}");
    let escaped = utf8_percent_encode(&password, NON_ALPHANUMERIC).to_string();
    let client = Client::connect(&format!("memcached://app:{escaped}@cache")).unwrap();
    assert!(format!("{client:?}").contains("at cache:11211"));
}

/// Any file is a kubeconfig or a clear refusal. No call is made, so no server or plugin is reached.
#[cfg(feature = "kubernetes")]
pub fn kubeconfig(bytes: &[u8], folder: &std::path::Path) {
    let path = folder.join("kubeconfig");
    std::fs::write(&path, bytes).unwrap();
    if let Err(error) = Client::connect(&format!("kubernetes:?kubeconfig={}", path.display())) {
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    }
}

const URL_FORMS: [&str; 8] = [
    "memcached://app:PASSWORD@cache",
    "redis://:PASSWORD@cache/1",
    "redis+sentinel://app:PASSWORD@one,two/main",
    "redis+cluster://app:PASSWORD@one,two",
    "postgres://app:PASSWORD@one,two/db?sslmode=disable",
    "postgresql+psycopg://app:PASSWORD@/db?host=/run/postgresql",
    "mysql://app:PASSWORD@db/app?ssl-mode=disabled",
    "etcd://app:PASSWORD@one,two",
];

/// Any text is a schedule or a clear refusal, and the present lies between a schedule's due times.
/// The first four bytes are the time and the fifth is the zone.
pub fn schedule(bytes: &[u8]) {
    const ZONES: [&str; 5] =
        ["UTC", "America/New_York", "America/Nuuk", "Australia/Lord_Howe", "Pacific/Apia"];
    let Some((&[a, b, c, d, zone], text)) = bytes.split_first_chunk() else { return };
    // From 2001 to 2137, so that there is always an earlier due time since 1970.
    let seconds = 1_000_000_000 + u64::from(u32::from_le_bytes([a, b, c, d]));
    let now = seconds * 1000;
    let zone = ZONES[usize::from(zone) % ZONES.len()];
    let parsed = Schedule::parse(&String::from_utf8_lossy(text), Some(zone));
    match parsed.and_then(|schedule| Ok((schedule.latest(now)?, schedule))) {
        Ok((due, schedule)) => {
            let [at, next] = [due.at, due.next];
            assert!(at <= now && now < next, "{due:?} at {seconds} in {zone}");
            // Replicas that call at either end of the gap must agree.
            for time in [at, next - 1].into_iter().filter(|_| due.at > 0) {
                assert_eq!(schedule.latest(time).ok(), Some(due), "at {seconds} in {zone}");
            }
        }
        Err(error) => assert_eq!(error.kind(), ErrorKind::InvalidInput),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tslock_store::api::shorten;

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
        b"redis+sentinel:",
        b"postgres:",
        b"mysql:",
        b"etcd:",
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

    /// The fuzzer's starting points, and each input that once broke a property.
    #[test]
    #[cfg(feature = "testing")]
    fn the_seeds_pass() {
        let seeds = |target| {
            let folder = format!("{}/.fuzz/seeds/{target}", env!("CARGO_MANIFEST_DIR"));
            std::fs::read_dir(folder)
                .unwrap()
                .map(|seed| std::fs::read(seed.unwrap().path()).unwrap())
        };
        let folder = tempfile::tempdir().unwrap();
        seeds("files").for_each(|seed| super::records::files(&seed, folder.path()));
        seeds("side_records").for_each(|seed| super::records::side_records(&seed));
        seeds("schedule").for_each(|seed| super::schedule(&seed));
        seeds("url").for_each(|seed| super::url(&seed));
        #[cfg(feature = "kubernetes")]
        seeds("kubeconfig").for_each(|seed| super::kubeconfig(&seed, folder.path()));
    }

    proptest! {
        // The same cases on every run. Finding new ones is the fuzzer's job.
        #![proptest_config(ProptestConfig {
            cases: 4000, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default()
        })]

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
