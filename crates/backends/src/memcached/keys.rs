//! An item's key, and which server keeps it. Peers must agree on both, or each would find the lock
//! free.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tslock_store::api::{Key, Kind, shorten};

const LONGEST_KEY: usize = 250;
/// With these escaped, both protocols can carry any side record's key.
const UNSAFE_IN_TEXT: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

pub fn item_key(kind: Kind, namespace: &str, name: &str) -> Key {
    let text = if kind.is_lock() {
        ["shedlock:", namespace, ":", name].concat()
    } else {
        format!("tslock:{namespace}:{}", utf8_percent_encode(name, UNSAFE_IN_TEXT))
    };
    Key::new(kind, name, shorten(text, LONGEST_KEY, char::len_utf8))
}

#[derive(Clone, Copy)]
pub enum Routing {
    /// As TSLock routes.
    Memjs,
    /// As ShedLock routes.
    Spymemcached,
}

impl Routing {
    pub fn server(self, key: &str, servers: usize) -> usize {
        if servers == 1 { 0 } else { self.hash(key) as usize % servers }
    }

    pub fn hash(self, key: &str) -> u32 {
        // Java's String.hashCode, which memjs copies.
        let hash = (key.encode_utf16())
            .fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        match self {
            Self::Memjs => hash.unsigned_abs(),
            Self::Spymemcached => hash.cast_unsigned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_the_servers_that_the_real_libraries_pick() {
        for (name, memjs, spymemcached) in [
            ("my-task", [0, 1, 3], [0, 1, 3]),
            ("report", [0, 0, 3], [0, 0, 3]),
            ("daily-cleanup", [0, 1, 2], [0, 0, 4]),
            ("tâche", [0, 2, 2], [0, 2, 2]),
            ("日本語", [1, 1, 0], [1, 1, 0]),
            ("deploy-🚀", [1, 0, 0], [1, 1, 1]),
        ] {
            let key = format!("shedlock:default:{name}");
            assert_eq!([2, 3, 5].map(|n| Routing::Memjs.server(&key, n)), memjs, "{name}");
            assert_eq!([2, 3, 5].map(|n| Routing::Spymemcached.server(&key, n)), spymemcached);
        }
    }
}
