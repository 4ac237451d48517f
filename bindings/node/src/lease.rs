//! The core's lease rules, for `tslock/compat` to renew another provider's lock by.
//!
//! Times are milliseconds. Each `now` counts from just before the lock was asked for.

use napi::bindgen_prelude::Either;
use napi_derive::napi;
use tslock::binding::ForeignLease;

use crate::convert::{RawError, duration, millis, or_error};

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
        Self(ForeignLease::new(duration(length), duration(minimum)))
    }

    #[napi(catch_unwind)]
    pub fn check_held(&mut self, name: String, now: f64) -> Option<RawError> {
        self.0.check_held(&name, duration(now)).err().map(RawError::from)
    }

    #[napi(catch_unwind)]
    pub fn time_to_renewal(&self, now: f64) -> f64 {
        millis(self.0.time_to_renewal(duration(now)))
    }

    #[napi(catch_unwind)]
    pub fn begin_renewal(&mut self, now: f64) -> Either<Renewal, RawError> {
        let renewal = self.0.begin_renewal(duration(now));
        or_error(renewal.map(|it| Renewal { ttl: millis(it.ttl), minimum: millis(it.minimum) }))
    }

    #[napi(catch_unwind)]
    pub fn handle_confirmed(&mut self, now: f64) {
        self.0.handle_confirmed(duration(now));
    }

    #[napi(catch_unwind)]
    pub fn handle_failed(&mut self, now: f64) {
        self.0.handle_failed(duration(now));
    }

    #[napi(catch_unwind)]
    pub fn handle_gone(&mut self) {
        self.0.handle_gone();
    }
}
