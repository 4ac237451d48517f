//! What a URL asks of encryption and of the login.

use std::path::PathBuf;

use tslock_rules::Result;
use tslock_store::net::{Tls, Verify};
use tslock_store::url::{Address, invalid};

use super::settings::FLAGS;

pub struct Security {
    pub encryption: Encryption,
    pub tls: Tls,
    pub binding: Binding,
    /// The ways of logging in that the server may ask for.
    methods: Vec<Method>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encryption {
    Disable,
    Allow,
    Prefer,
    Require,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Disable,
    Prefer,
    Require,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    None,
    Password,
    Md5,
    Scram,
}

type Mode = (Encryption, Verify);

const MODES: [(&str, Mode); 7] = [
    ("disable", (Encryption::Disable, Verify::Nothing)),
    ("allow", (Encryption::Allow, Verify::Nothing)),
    ("prefer", (Encryption::Prefer, Verify::Nothing)),
    ("require", (Encryption::Require, Verify::Nothing)),
    ("verify-ca", (Encryption::Require, Verify::Authority)),
    ("verify-full", (Encryption::Require, Verify::Everything)),
    // node-postgres's.
    ("no-verify", (Encryption::Require, Verify::Nothing)),
];

const METHODS: [(&str, Method); 4] = [
    ("none", Method::None),
    ("password", Method::Password),
    ("md5", Method::Md5),
    ("scram-sha-256", Method::Scram),
];

impl Security {
    pub fn from_address(address: &mut Address) -> Result<Self> {
        use Binding::{Disable, Prefer, Require};
        let bindings = [("disable", Disable), ("prefer", Prefer), ("require", Require)];
        address.take_choice("gssencmode", &[("disable", ()), ("allow", ()), ("prefer", ())])?;
        // The handshake always shows the server's name.
        address.take_choice("sslsni", &FLAGS[..2])?;
        let (encryption, tls) = tls(address)?;
        Ok(Self {
            encryption,
            tls,
            binding: address.take_choice("channel_binding", &bindings)?.unwrap_or(Prefer),
            methods: methods(&address.take("require_auth").unwrap_or_default())?,
        })
    }

    /// Says why, if the URL rules out the login that the server has asked for.
    pub fn permit(&self, method: Method, is_bound: bool) -> Result<(), &'static str> {
        if self.binding == Binding::Require && !is_bound {
            Err("it did not use channel binding, which the URL requires")
        } else if !self.methods.contains(&method) {
            Err("it asked for a kind of login that the URL's require_auth rules out")
        } else {
            Ok(())
        }
    }
}

/// `ssl` is a flag to libpq and JDBC, and a mode to asyncpg.
fn mode(address: &mut Address) -> Result<Option<Mode>> {
    let (off, on) = (MODES[0].1, MODES[3].1);
    let flags = [("true", on), ("1", on), ("false", off), ("0", off)];
    let sslmode = address.take_choice("sslmode", &MODES)?;
    let ssl = address.take_choice("ssl", &[&flags[..], &MODES].concat())?;
    let required = address.take_choice("requiressl", &[("1", Some(on)), ("0", None)])?.flatten();
    // Starting with the handshake rules out plain text. A server that takes that takes ours too.
    let direct = [
        address.take_choice("sslnegotiation", &[("postgres", false), ("direct", true)])?,
        address.take_choice("direct_tls", &FLAGS)?,
    ];
    let direct = direct.contains(&Some(true)).then_some(on);
    let given = [sslmode, ssl, required, direct].into_iter().flatten();
    let is_off = |mode: Mode| mode == off;
    if given.clone().any(is_off) && !given.clone().all(is_off) {
        return Err(invalid("its TLS parameters contradict each other"));
    }
    Ok(given.max_by_key(|&(encryption, verify)| (encryption as u8, verify)))
}

fn tls(address: &mut Address) -> Result<(Encryption, Tls)> {
    let mode = mode(address)?;
    let mut path = |name| address.take_literal(name).filter(|path| !path.is_empty());
    let (ca_file, mut root) = (path("ca_file"), path("sslrootcert"));
    let identity = match (path("sslcert"), path("sslkey")) {
        (None, None) => None,
        (None, Some(_)) => return Err(invalid("it has an sslkey, but no sslcert")),
        // To Prisma, sslcert is the authority.
        (authority, None) if ca_file.is_none() && root.is_none() => {
            root = authority;
            None
        }
        (Some(certificate), key) => Some((certificate.clone(), key.unwrap_or(certificate))),
    };
    let sends_identity =
        address.take_choice("sslcertmode", &[("allow", true), ("disable", false)])?;
    let strictness = [("strict", Verify::Everything), ("accept_invalid_certs", Verify::Nothing)];
    let strictness = address.take_choice("sslaccept", &strictness)?.unwrap_or(Verify::Nothing);

    // Naming an authority asks for TLS, and for this much checking at least.
    let (file, least) = match (ca_file, root) {
        (None, None) => (None, Verify::Nothing),
        (None, Some(word)) if word == "system" => (None, Verify::Everything),
        (Some(file), None) if mode.is_none() => (Some(file), Verify::Everything),
        (Some(file), None) | (None, Some(file)) => (Some(file), Verify::Authority),
        (Some(_), Some(_)) => return Err(invalid("it has both ca_file and sslrootcert")),
    };
    let (encryption, verify) = match (mode.unwrap_or(MODES[2].1), least) {
        ((Encryption::Disable, verify), Verify::Nothing) => (Encryption::Disable, verify),
        ((Encryption::Disable, _), _) => {
            return Err(invalid("it names an authority, but sslmode is disable"));
        }
        ((encryption, verify), Verify::Nothing) => (encryption, verify.max(strictness)),
        ((_, verify), _) => (Encryption::Require, verify.max(least).max(strictness)),
    };
    if verify == Verify::Authority && file.is_none() {
        let hint = "anyone can get a certificate from a public authority, so use verify-full";
        return Err(invalid("sslmode=verify-ca needs sslrootcert or ca_file").with_hint(hint));
    }
    let mut tls = Tls::new(file.map(PathBuf::from), verify);
    if let Some((certificate, key)) = identity.filter(|_| sends_identity != Some(false)) {
        tls = tls.with_identity(certificate.into(), key.into());
    }
    // rustls has nothing older than 1.2.
    let versions = [("TLSv1", false), ("TLSv1.1", false), ("TLSv1.2", false), ("TLSv1.3", true)];
    if address.take_choice("ssl_min_protocol_version", &versions)? == Some(true) {
        tls = tls.with_only(&rustls::version::TLS13);
    }
    if address.take_choice("ssl_max_protocol_version", &versions[2..])? == Some(false) {
        tls = tls.with_only(&rustls::version::TLS12);
    }
    Ok((encryption, tls))
}

/// Reads `require_auth`: the methods to allow, or each after a `!`, those to refuse.
fn methods(list: &str) -> Result<Vec<Method>> {
    let words: Vec<_> = list.split_terminator(',').map(str::trim).collect();
    let refuses = words.iter().all(|word| word.starts_with('!'));
    let words: Vec<_> = words.iter().map(|word| &word[usize::from(refuses)..]).collect();
    let is_known = |word: &&str| {
        ["gss", "sspi", "oauth"].contains(word) || METHODS.iter().any(|(name, _)| name == word)
    };
    if !words.iter().all(is_known) {
        return Err(invalid("require_auth must list password, md5, scram-sha-256 or none"));
    }
    let allowed = METHODS.into_iter().filter(|(name, _)| words.contains(name) != refuses);
    Ok(allowed.map(|(_, method)| method).collect())
}
