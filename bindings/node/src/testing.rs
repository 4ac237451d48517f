//! The test store's calls. `node/src/testing.js` gives their types.

use std::future::ready;
use std::rc::Rc;
use std::sync::Arc;

use napi::bindgen_prelude::{Either, External};
use napi_derive::napi;
use tslock::binding::TestStore;

use crate::convert::{LazyValue, RawError, or_error};
use crate::driver::Driver;

pub struct RawStore {
    core: Arc<TestStore>,
    driver: Rc<Driver>,
}

#[napi(catch_unwind)]
pub fn store_open(
    driver: &External<Rc<Driver>>,
    now: Option<i64>,
    auto_advance: bool,
) -> Either<External<RawStore>, RawError> {
    let made = TestStore::starting_at(now, auto_advance);
    or_error(made.map(|core| External::new(RawStore { core, driver: Rc::clone(driver) })))
}

#[napi(catch_unwind)]
pub fn store_url(store: &External<RawStore>) -> String {
    store.core.url()
}

#[napi(catch_unwind)]
pub fn store_now(store: &External<RawStore>) -> i64 {
    store.core.micros()
}

/// The action is over when this returns, and its outcome is delivered after its callbacks.
#[napi(catch_unwind)]
pub fn store_act(id: u32, store: &External<RawStore>, action: String) {
    let outcome = store.core.perform(&action);
    store.driver.start(id, ready(outcome.map(LazyValue::new).map_err(RawError::from)));
}

#[napi(catch_unwind)]
pub fn store_begin_outage(store: &External<RawStore>) {
    store.core.begin_outage();
}

#[napi(catch_unwind)]
pub fn store_end_outage(store: &External<RawStore>) {
    store.core.end_outage();
}
