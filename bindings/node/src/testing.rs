//! The test store's calls. `node/src/testing.js` gives their types.

use std::rc::Rc;
use std::sync::Arc;
use std::time::SystemTime;

use napi::bindgen_prelude::{Either, External};
use napi_derive::napi;
use tslock::binding::TestStore;

use crate::convert::{LazyValue, RawError, duration, or_error};
use crate::driver::Driver;

pub struct RawStore {
    core: Arc<TestStore>,
    driver: Rc<Driver>,
}

impl RawStore {
    /// The action is over when this returns, and its outcome is delivered after its callbacks.
    fn start(&self, id: u32, action: impl FnOnce(&TestStore) -> tslock::Result<()>) {
        let outcome = action(&self.core).map(LazyValue::new).map_err(RawError::from);
        self.driver.start(id, std::future::ready(outcome));
    }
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

#[napi(catch_unwind)]
pub fn store_advance(id: u32, store: &External<RawStore>, millis: f64) {
    store.start(id, |core| core.advance(duration(millis)));
}

#[napi(catch_unwind)]
pub fn store_advance_to(id: u32, store: &External<RawStore>, millis: f64) {
    store.start(id, |core| core.advance_to(time(millis)));
}

#[napi(catch_unwind)]
pub fn store_hold(id: u32, store: &External<RawStore>, name: String) {
    store.start(id, |core| core.hold(&name));
}

#[napi(catch_unwind)]
pub fn store_release(id: u32, store: &External<RawStore>, name: String) {
    store.start(id, |core| core.release(&name));
}

#[napi(catch_unwind)]
pub fn store_lose(id: u32, store: &External<RawStore>, name: String) {
    store.start(id, |core| core.lose(&name));
}

#[napi(catch_unwind)]
pub fn store_crash(id: u32, store: &External<RawStore>, name: String) {
    store.start(id, |core| core.crash(&name));
}

#[napi(catch_unwind)]
pub fn store_begin_outage(store: &External<RawStore>) {
    store.core.begin_outage();
}

#[napi(catch_unwind)]
pub fn store_end_outage(store: &External<RawStore>) {
    store.core.end_outage();
}
