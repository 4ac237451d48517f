//! The test store's calls. `node/src/testing.js` gives their types.

use std::future::ready;
use std::sync::Arc;

use napi::bindgen_prelude::Either;
use napi_derive::napi;
use tslock::binding::TestStore;

use crate::convert::{LazyValue, RawError, or_error};
use crate::driver::Driver;
use crate::kept::Kept;

pub struct RawStore {
    core: Arc<TestStore>,
    driver: Kept<Driver>,
}

#[napi(catch_unwind)]
pub fn store_open(
    driver: Kept<Driver>,
    now: Option<i64>,
    auto_advance: bool,
) -> Either<Kept<RawStore>, RawError> {
    let made = TestStore::starting_at(now, auto_advance);
    or_error(made.map(|core| Kept::new(RawStore { core, driver })))
}

#[napi(catch_unwind)]
pub fn store_url(store: Kept<RawStore>) -> String {
    store.core.url()
}

#[napi(catch_unwind)]
pub fn store_now(store: Kept<RawStore>) -> i64 {
    store.core.micros()
}

/// The action is over when this returns, and its outcome is delivered after its callbacks.
#[napi(catch_unwind)]
pub fn store_act(store: Kept<RawStore>, action: String) -> u32 {
    let outcome = store.core.perform(&action);
    store.driver.start(ready(outcome.map(LazyValue::new).map_err(RawError::from)))
}

#[napi(catch_unwind)]
pub fn store_begin_outage(store: Kept<RawStore>) {
    store.core.begin_outage();
}

#[napi(catch_unwind)]
pub fn store_end_outage(store: Kept<RawStore>) {
    store.core.end_outage();
}
