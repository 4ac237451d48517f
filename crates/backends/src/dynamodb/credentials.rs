//! AWS's credentials, which are fetched again well before they run out.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use reqsign_aws_core::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider,
    ECSCredentialProvider, IMDSv2CredentialProvider, ProcessCredentialProvider,
};
use reqsign_core::ProvideCredentialDyn;
use tslock_rules::Instant;
use tslock_runtime::{ThreadPool, block_on, lock};
use tslock_store::api::{Failure, FailureKind};
use tslock_store::url::Login;

use super::system;

const SHORTEST_USE: Duration = Duration::from_secs(30);
/// For those that have no end, but may be in a file that changes.
const USUAL_USE: Duration = Duration::from_secs(300);
const WHERE: &str = "give this machine a role, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and \
    AWS_SECRET_ACCESS_KEY";

/// One fetch serves all of a client's connections.
#[derive(Default)]
pub struct Credentials(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    current: Option<Arc<Credential>>,
    fetch_at: Instant,
    is_fetching: bool,
    failure: Option<Failure>,
}

impl Credentials {
    /// It waits only if there are none, or just those that the server has `refused`.
    pub fn get(
        &self,
        login: &Option<Login>,
        refused: Option<&Arc<Credential>>,
        deadline: Instant,
    ) -> Result<Arc<Credential>, Failure> {
        let (mut state, now) = (lock(&self.0.0), tslock_runtime::now());
        state.current.take_if(|current| refused.is_some_and(|it| Arc::ptr_eq(it, current)));
        if !state.is_fetching && (state.current.is_none() || state.fetch_at <= now) {
            let (shared, login) = (self.0.clone(), login.clone());
            ThreadPool::named("AWS credentials", 32).run(move || {
                let fetched = fetch(login);
                lock(&shared.0).note(fetched);
                shared.1.notify_all();
            })?;
            (state.is_fetching, state.failure) = (true, None);
        }
        // A slow fetch goes on after this call has given up, and its answer serves the next.
        let is_awaited = |state: &mut State| state.is_fetching && state.current.is_none();
        let woken = self.0.1.wait_timeout_while(state, now.until(deadline), is_awaited);
        let state = woken.unwrap_or_else(PoisonError::into_inner).0;
        let slow = || Failure::timed_out().hint("finding AWS's credentials took all of that time");
        state.current.clone().ok_or_else(|| state.failure.clone().unwrap_or_else(slow))
    }
}

impl State {
    fn note(&mut self, fetched: Result<Credential, Failure>) {
        let mut pause = SHORTEST_USE;
        match fetched {
            // This machine's clock may be wrong, so only the server says that they have run out.
            Ok(mut credential) => {
                let end = credential.expires_in.take().map(|end| end.as_system_time());
                let left = end.map(|end| end.duration_since(SystemTime::now()).unwrap_or_default());
                pause = pause.max(left.map_or(USUAL_USE, |left| left / 2));
                self.current = Some(Arc::new(credential));
            }
            Err(failure) => self.failure = Some(failure),
        }
        (self.is_fetching, self.fetch_at) = (false, tslock_runtime::now() + pause);
    }
}

/// `reqsign`'s own chain would go on after an error, perhaps to another account and its table.
fn fetch(login: Option<Login>) -> Result<Credential, Failure> {
    if let Some(Login { user: access_key_id, password }) = login {
        let secret_access_key = password.read()?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_are_fetched_again_halfway_and_outlast_a_failure_to_do_so() {
        let end = reqsign_core::time::Timestamp::now() + Duration::from_secs(3600);
        let mut state = State::default();
        state.note(Ok(Credential { expires_in: Some(end), ..Credential::default() }));
        assert!((1700..=1800).contains(&tslock_runtime::now().until(state.fetch_at).as_secs()));
        state.note(Err(Failure::timed_out()));
        assert!(state.current.is_some() && state.fetch_at <= tslock_runtime::now() + SHORTEST_USE);
    }
}
