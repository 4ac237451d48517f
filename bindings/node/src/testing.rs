//! The test store's calls. `node/src/testing.js` gives their types.

use std::future::ready;
use std::rc::Rc;
use std::sync::Arc;
use std::time::SystemTime;

use napi::bindgen_prelude::{Either, External};
use napi_derive::napi;
use serde::Deserialize;
use tslock::binding::TestStore;

use crate::convert::{LazyValue, RawError, duration, from_json, or_error};
use crate::driver::Driver;

pub struct RawStore {
    core: Arc<TestStore>,
    driver: Rc<Driver>,
}

#[derive(Deserialize)]
#[serde(tag = "call", content = "argument", rename_all = "camelCase")]
enum Action {
    Advance(f64),
    AdvanceTo(f64),
    Hold(String),
    Release(String),
    Lose(String),
    Crash(String),
}

/// From Unix milliseconds.
fn time(millis: f64) -> SystemTime {
    let distance = duration(millis.abs());
    if millis < 0.0 { SystemTime::UNIX_EPOCH - distance } else { SystemTime::UNIX_EPOCH + distance }
}

#[napi(catch_unwind)]
pub fn store_open(
    driver: &External<Rc<Driver>>,
    now: Option<f64>,
    auto_advance: bool,
) -> Either<External<RawStore>, RawError> {
    let made = TestStore::new(now.map(time), auto_advance);
    or_error(made.map(|core| External::new(RawStore { core, driver: Rc::clone(driver) })))
}

#[napi(catch_unwind)]
pub fn store_url(store: &External<RawStore>) -> String {
    store.core.url()
}

#[napi(catch_unwind)]
pub fn store_now(store: &External<RawStore>) -> f64 {
    store.core.now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as f64
}

/// The action is over when this returns, and its outcome is delivered after its callbacks.
#[napi(catch_unwind)]
pub fn store_act(id: u32, store: &External<RawStore>, action: String) {
    let outcome = match from_json(&action) {
        Action::Advance(millis) => store.core.advance(duration(millis)),
        Action::AdvanceTo(millis) => store.core.advance_to(time(millis)),
        Action::Hold(name) => store.core.hold(&name),
        Action::Release(name) => store.core.release(&name),
        Action::Lose(name) => store.core.lose(&name),
        Action::Crash(name) => store.core.crash(&name),
    };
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
