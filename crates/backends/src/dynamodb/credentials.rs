//! AWS's credentials, which are fetched again well before they run out.

use std::time::{Duration, SystemTime};

use reqsign_aws_core::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider,
    ECSCredentialProvider, IMDSv2CredentialProvider, ProcessCredentialProvider,
};
use reqsign_core::ProvideCredentialDyn;
use tslock_runtime::block_on;
use tslock_store::api::{Failure, FailureKind};
use tslock_store::credentials::{Fetched, Source};
use tslock_store::url::Login;

use super::system;

const SHORTEST_USE: Duration = Duration::from_secs(30);
/// For those that have no end, but may be in a file that changes.
const USUAL_USE: Duration = Duration::from_secs(300);
const WHERE: &str = "give this machine a role, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and \
    AWS_SECRET_ACCESS_KEY";

/// An access key's id and its secret, or else AWS's chain.
pub struct Keys(pub Option<Login>);

impl Source for Keys {
    type Credentials = Credential;

    /// This machine's clock may be wrong, so only the server says that they have run out.
    fn fetch(&self) -> Result<Fetched<Credential>, Failure> {
        let mut credentials = find(&self.0)?;
        let end = credentials.expires_in.take().map(|end| end.as_system_time());
        let left = end.map(|end| end.duration_since(SystemTime::now()).unwrap_or_default());
        let renew_after = SHORTEST_USE.max(left.map_or(USUAL_USE, |left| left / 2));
        Ok(Fetched { credentials, renew_after, lifetime: Duration::MAX })
    }

    fn slowness_hint(&self) -> Option<&'static str> {
        self.0.is_none().then_some("finding AWS's credentials took all of that time")
    }
}

/// `reqsign`'s own chain would go on after an error, perhaps to another account and its table.
fn find(login: &Option<Login>) -> Result<Credential, Failure> {
    if let Some(Login { user, password }) = login {
        let (access_key_id, secret_access_key) = (user.clone(), password.read()?);
        return Ok(Credential { access_key_id, secret_access_key, ..Credential::default() });
    }
    let configured = DefaultCredentialProvider::builder().no_web_identity().no_process();
    let sources: [&dyn ProvideCredentialDyn<Credential = Credential>; 5] = [
        &configured.no_ecs().no_imds().build(),
        &AssumeRoleWithWebIdentityCredentialProvider::default(),
        &ProcessCredentialProvider::default(),
        &ECSCredentialProvider::default(),
        &IMDSv2CredentialProvider::default(),
    ];
    let context = system::context();
    match sources.iter().find_map(|it| block_on(it.provide_credential_dyn(&context)).transpose()) {
        Some(Ok(credential)) => Ok(credential),
        Some(Err(error)) => {
            let words = error.to_string();
            // A parser goes on to quote what it was given.
            let end = words.find(':').filter(|_| words.contains("parse")).unwrap_or(words.len());
            Err(Failure::saying("can't be logged in to", &words.as_bytes()[..end]).hint(WHERE))
        }
        None => Err(Failure::new("needs credentials").kind(FailureKind::Denied).hint(WHERE)),
    }
}
