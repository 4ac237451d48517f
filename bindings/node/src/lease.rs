//! The core's lease rules, for `tslock/compat` to renew another provider's lock by.
//!
//! Times are milliseconds. Each `now` counts from just before the lock was asked for.

use napi::bindgen_prelude::Either;
use napi_derive::napi;
use tslock::binding::{ForeignLease, from_millis, to_millis};

use crate::convert::{RawError, or_error};

#[napi(object, object_from_js = false)]
pub struct Renewal {
    pub ttl: f64,
    pub minimum: f64,
}

#[napi]
pub struct Lease(ForeignLease);

#[napi]
impl Lease {
    #[napi(constructor, catch_unwind)]
    pub fn new(length: f64, minimum: f64) -> Self {
        Self(ForeignLease::new(from_millis(length), from_millis(minimum)))
    }

    #[napi(catch_unwind)]
    pub fn check_held(&mut self, name: String, now: f64) -> Option<RawError> {
        self.0.check_held(&name, from_millis(now)).err().map(RawError::from)
    }

    #[napi(catch_unwind)]
    pub fn time_to_renewal(&self, now: f64) -> f64 {
        to_millis(self.0.time_to_renewal(from_millis(now)))
    }

    #[napi(catch_unwind)]
    pub fn begin_renewal(&mut self, now: f64) -> Either<Renewal, RawError> {
        let renewal = self.0.begin_renewal(from_millis(now));
        or_error(
            renewal.map(|it| Renewal { ttl: to_millis(it.ttl), minimum: to_millis(it.minimum) }),
        )
    }

    #[napi(catch_unwind)]
    pub fn handle_confirmed(&mut self, now: f64) {
        self.0.handle_confirmed(from_millis(now));
    }

    #[napi(catch_unwind)]
    pub fn handle_failed(&mut self, now: f64) {
        self.0.handle_failed(from_millis(now));
    }

    #[napi(catch_unwind)]
    pub fn handle_gone(&mut self) {
        self.0.handle_gone();
    }
}
