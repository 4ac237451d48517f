//! Tells the files of other kinds of record by their names alone, since most are `once` keys.
//!
//! A file's name has `_` for each mark in its record's name. The keys of one job tend to have the same
//! marks, so those of a file that was read are tried on the next, and the digest proves the guess.

use tslock_store::api::Kind;

use super::format::{file_name, is_plain};

const MOST_PATTERNS: usize = 16;

pub struct Strangers {
    /// The env's other kinds, each with its namespace.
    kinds: Vec<(Kind, String)>,
    /// Each is an index into `kinds`, and a name's marks. The last to fit is first.
    patterns: Vec<(usize, Vec<char>)>,
}

impl Strangers {
    pub fn to(kind: Kind, namespace: &str) -> Self {
        let env = namespace.split('+').next().unwrap_or_default();
        let others = Kind::STORED.into_iter().filter(|other| *other != kind);
        let kinds = others.map(|other| (other, other.namespace(env).into_owned())).collect();
        Self { kinds, patterns: Vec::new() }
    }

    /// True only if the file is certainly of another kind.
    pub fn include(&mut self, file: &str) -> bool {
        let start = file.split('.').next().unwrap_or_default();
        let gaps = start.matches('_').count();
        let fits = |(kind, marks): &(usize, Vec<char>)| {
            let mut unused = marks.iter().copied();
            let fill = |c| if c == '_' { unused.next().unwrap_or(c) } else { c };
            marks.len() == gaps
                && self.is_of(*kind, &start.chars().map(fill).collect::<String>(), file)
        };
        let fitting = self.patterns.iter().position(fits);
        fitting.inspect(|&at| self.patterns[..=at].rotate_right(1)).is_some()
    }

    /// `name` was read from `file`.
    pub fn learn(&mut self, file: &str, name: &str) {
        let marks: Vec<_> = name.chars().filter(|&c| !is_plain(c)).collect();
        let is_whole = file.find('.') == Some(name.chars().count());
        if is_whole && let Some(kind) = (0..self.kinds.len()).find(|&at| self.is_of(at, name, file))
        {
            self.patterns.insert(0, (kind, marks));
            self.patterns.truncate(MOST_PATTERNS);
        }
    }

    fn is_of(&self, kind: usize, name: &str, file: &str) -> bool {
        let (kind, namespace) = &self.kinds[kind];
        file_name(*kind, namespace, name) == file
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_key_gives_away_those_like_it_and_never_a_job() {
        let once = |name| file_name(Kind::Once, "prod+once", name);
        let mut strangers = Strangers::to(Kind::Runs, "prod+runs");
        for name in ["db.backup#2030-01-01T00:00", "bill_é#1"] {
            assert!(!strangers.include(&once(name)));
            strangers.learn(&once(name), name);
        }
        for name in ["db.vacuum#2031-05-06T07:08", "bill_é#20000"] {
            assert!(strangers.include(&once(name)));
            assert!(!strangers.include(&file_name(Kind::Runs, "prod+runs", name)));
        }
    }
}
