//! Who a client says it is.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::api::{Failure, FailureKind, printable};

/// Room for a signed token.
const LONGEST_PASSWORD: u64 = 32 * 1024;

#[derive(Clone, PartialEq, Eq)]
pub struct Login {
    pub user: String,
    pub password: Password,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Password {
    Text(String),
    File(PathBuf),
}

impl Default for Password {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl Password {
    /// Call it for each new connection, so that a password can change under a running client.
    pub fn read(&self) -> Result<String, Failure> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::File(path) => read_file(path),
        }
    }
}

fn read_file(path: &Path) -> Result<String, Failure> {
    let unusable = |why: &str| {
        let path = printable(path.as_os_str().as_encoded_bytes());
        Failure::new(format!("can't be logged in to: password_file {path}: {why}"))
    };
    let mut text = String::new();
    File::open(path)
        .and_then(|file| file.take(LONGEST_PASSWORD + 1).read_to_string(&mut text))
        .map_err(|error| unusable(&error.to_string()).kind(FailureKind::Denied))?;
    let password = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    if text.len() as u64 > LONGEST_PASSWORD || password.contains(['\r', '\n', '\0']) {
        let refusal = unusable("it must hold only the password, on one line of at most 32 KiB");
        return Err(refusal.kind(FailureKind::Denied));
    }
    // It may be half rewritten, so this is worth another try.
    if password.is_empty() {
        return Err(unusable("it is empty"));
    }
    Ok(password.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(contents: &[u8]) -> Result<String, Failure> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, contents).unwrap();
        Password::File(file.path().into()).read()
    }

    #[test]
    fn what_an_editor_adds_is_not_part_of_the_password() {
        for saved in [" a b ", " a b \n", " a b \r\n", "\u{feff} a b \n\n"] {
            assert_eq!(read(saved.as_bytes()).unwrap(), " a b ");
        }
    }

    #[test]
    fn a_file_that_is_no_password_is_refused_and_not_shown() {
        let long = "S3CRET".repeat(6000);
        for contents in [&b"user\nS3CRET"[..], b"S3CRET\0", b"S3CRET\xff", long.as_bytes()] {
            let failure = read(contents).unwrap_err();
            assert!(failure.is_permanent() && !failure.message.contains("S3CRET"), "{failure:?}");
        }
        assert!(!read(b"\n").unwrap_err().is_permanent());
    }
}
