//! What a URL, or else libpq's variables, ask of encryption and of the login.

use std::path::{Path, PathBuf};

use tslock_rules::Result;
use tslock_store::net::{Tls, Verify};
use tslock_store::url::{Address, invalid};

use super::settings::FLAGS;
use super::variables::{self, choice, only_choice};

pub struct Security {
    pub encryption: Encryption,
    pub tls: Tls,
    pub binding: Binding,
    /// The ways of logging in that the server may ask for.
    methods: Vec<Method>,
}

/// From weakest to strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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

const DISABLE: Mode = (Encryption::Disable, Verify::Nothing);
const PREFER: Mode = (Encryption::Prefer, Verify::Nothing);
const REQUIRE: Mode = (Encryption::Require, Verify::Nothing);
const VERIFY_CA: Mode = (Encryption::Require, Verify::Authority);
const VERIFY_FULL: Mode = (Encryption::Require, Verify::Everything);

const MODES: [(&str, Mode); 7] = [
    ("disable", DISABLE),
    ("allow", (Encryption::Allow, Verify::Nothing)),
    ("prefer", PREFER),
    ("require", REQUIRE),
    ("verify-ca", VERIFY_CA),
    ("verify-full", VERIFY_FULL),
    // node-postgres's.
    ("no-verify", REQUIRE),
];
const REQUIRED: [(&str, Option<Mode>); 2] = [("1", Some(REQUIRE)), ("0", None)];
const NEGOTIATIONS: [(&str, Option<Mode>); 2] = [("postgres", None), ("direct", Some(REQUIRE))];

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
        let without_gss = [("disable", ()), ("allow", ()), ("prefer", ())];
        choice(address, "gssencmode", "PGGSSENCMODE", &without_gss)?;
        // The handshake always shows the server's name.
        address.take_choice("sslsni", &FLAGS[..2])?;
        let (encryption, tls) = tls(address)?;
        let binding = choice(address, "channel_binding", "PGCHANNELBINDING", &bindings)?;
        let list = address.take("require_auth").or_else(|| variables::get("PGREQUIREAUTH"));
        Ok(Self {
            encryption,
            tls,
            binding: binding.unwrap_or(Prefer),
            methods: methods(&list.unwrap_or_default())?,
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
    let sslmode = address.take_choice("sslmode", &MODES)?;
    // pgJDBC and node-postgres verify, unless sslmode says how much.
    let on = if sslmode.is_some() { REQUIRE } else { VERIFY_FULL };
    let flags = [("true", on), ("1", on), ("false", DISABLE), ("0", DISABLE)];
    let ssl = address.take_choice("ssl", &[&flags[..], &MODES].concat())?;
    let required = address.take_choice("requiressl", &REQUIRED)?.flatten();
    // Starting with the handshake rules out plain text. A server that takes that takes ours too.
    let direct = address.take_choice("sslnegotiation", &NEGOTIATIONS)?.flatten();
    let asyncpgs = address.take_choice("direct_tls", &FLAGS)?.filter(|&it| it).map(|_| REQUIRE);
    let given = [sslmode, ssl, required, direct, asyncpgs].into_iter().flatten();
    if given.clone().any(|it| it == DISABLE) && !given.clone().all(|it| it == DISABLE) {
        return Err(invalid("its TLS parameters contradict each other"));
    }
    if sslmode.or(ssl).is_some() {
        return Ok(given.max());
    }
    let inherited = [
        only_choice("PGSSLMODE", &MODES)?,
        only_choice("PGREQUIRESSL", &REQUIRED)?.flatten(),
        only_choice("PGSSLNEGOTIATION", &NEGOTIATIONS)?.flatten(),
    ];
    Ok(given.chain(inherited.into_iter().flatten()).max())
}

fn tls(address: &mut Address) -> Result<(Encryption, Tls)> {
    let mode = mode(address)?;
    let mut path = |name| address.take_literal(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let (ca_file, mut root) = (path("ca_file"), path("sslrootcert"));
    let (mut certificate, key) = (path("sslcert"), path("sslkey"));
    // To Prisma, sslcert is the authority.
    if key.is_none() && ca_file.is_none() && root.is_none() {
        root = certificate.take();
    }
    let strictness = [("strict", true), ("accept_invalid_certs", false)];
    let is_strict = address.take_choice("sslaccept", &strictness)? == Some(true);

    // Naming an authority asks for TLS, and for this much checking at least.
    let (root, least) = match (ca_file, root) {
        (None, None) => (None, DISABLE),
        (Some(file), None) if mode.is_none() => (Some(file), VERIFY_FULL),
        (Some(file), None) | (None, Some(file)) => (Some(file), VERIFY_CA),
        (Some(_), Some(_)) => return Err(invalid("it has both ca_file and sslrootcert")),
    };
    let least = if is_strict { VERIFY_FULL } else { least };
    if mode == Some(DISABLE) && least != DISABLE {
        return Err(invalid("it asks to verify the server, but sslmode is disable"));
    }
    let mode = mode.unwrap_or(PREFER).max(least);
    let (file, (encryption, verify)) = match root.or_else(|| inherited_root(mode)) {
        Some(word) if word == Path::new("system") => (None, VERIFY_FULL),
        Some(file) => (Some(file), mode.max(VERIFY_CA)),
        None => (None, mode),
    };
    if verify == Verify::Authority && file.is_none() {
        let hint = "anyone can get a certificate from a public authority, so use verify-full";
        return Err(invalid("sslmode=verify-ca needs sslrootcert or ca_file").with_hint(hint));
    }
    let mut tls = Tls::new(file, verify);
    let sends = [("allow", true), ("disable", false)];
    let sends = choice(address, "sslcertmode", "PGSSLCERTMODE", &sends)? != Some(false);
    if let Some((certificate, key)) = identity(certificate, key)?.filter(|_| sends) {
        tls = tls.with_identity(certificate, key);
    }
    // rustls has nothing older than 1.2.
    let versions = [("TLSv1", false), ("TLSv1.1", false), ("TLSv1.2", false), ("TLSv1.3", true)];
    if choice(address, "ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &versions)?
        == Some(true)
    {
        tls = tls.with_only(&rustls::version::TLS13);
    }
    if choice(address, "ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", &versions[2..])?
        == Some(false)
    {
        tls = tls.with_only(&rustls::version::TLS12);
    }
    Ok((encryption, tls))
}

/// The authority that libpq would hold the server to, where the URL names none.
fn inherited_root(mode: Mode) -> Option<PathBuf> {
    match variables::get("PGSSLROOTCERT").map(PathBuf::from) {
        Some(word) if word == Path::new("system") => Some(word).filter(|_| mode != DISABLE),
        // A server that fails the check could as well offer no TLS.
        _ if mode < REQUIRE => None,
        Some(file) => Some(file).filter(|file| mode > REQUIRE || file.exists()),
        None => variables::home_file("root.crt"),
    }
}

/// A client certificate and its key, from what the URL gives of them.
fn identity(
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
) -> Result<Option<(PathBuf, PathBuf)>> {
    let inherited = |name| variables::get(name).map(PathBuf::from).filter(|file| file.exists());
    match (certificate.or_else(|| inherited("PGSSLCERT")), key) {
        (None, None) => Ok(None),
        (None, Some(_)) => Err(invalid("it has an sslkey, but no sslcert")),
        (Some(certificate), key) => {
            let key = key.or_else(|| inherited("PGSSLKEY")).unwrap_or_else(|| certificate.clone());
            Ok(Some((certificate, key)))
        }
    }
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
