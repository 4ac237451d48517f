//! A value that JavaScript keeps, until it is collected.
//!
//! napi-rs's `External` enters each one in a registry for the whole process, and records each borrow.
//! That costs more than all the rest of a lock's conversions.

use std::any::Any;
use std::ffi::c_void;
use std::ops::Deref;
use std::ptr::null_mut;
use std::rc::Rc;

use napi::bindgen_prelude::{FromNapiValue, ToNapiValue};
use napi::{Error, Result, check_status, sys};

use crate::panics::contain;

pub struct Kept<T>(Rc<T>);

/// What each of the addon's external values points to.
type Payload = Rc<dyn Any>;

impl<T> Kept<T> {
    pub fn new(value: T) -> Self {
        Self(Rc::new(value))
    }
}

impl<T> Clone for Kept<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Kept<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: 'static> ToNapiValue for Kept<T> {
    unsafe fn to_napi_value(env: sys::napi_env, kept: Self) -> Result<sys::napi_value> {
        let (payload, mut value) = (Box::into_raw(Box::<Payload>::new(kept.0)).cast(), null_mut());
        // SAFETY: the caller vouches for `env`. The payload goes to `free` once, from here or Node.
        unsafe {
            let status =
                sys::napi_create_external(env, payload, Some(free), null_mut(), &mut value);
            check_status!(status).inspect_err(|_| free(env, payload, null_mut()))?;
        }
        Ok(value)
    }
}

impl<T: 'static> FromNapiValue for Kept<T> {
    unsafe fn from_napi_value(env: sys::napi_env, value: sys::napi_value) -> Result<Self> {
        let mut payload = null_mut();
        // SAFETY: the caller vouches for both. `node/src` passes only the external values that this
        // addon made, which belong to this thread and live at least as long as the call.
        let payload = unsafe {
            check_status!(sys::napi_get_value_external(env, value, &mut payload))?;
            Rc::clone(&*payload.cast::<Payload>())
        };
        payload.downcast().map(Self).map_err(|_| Error::from_reason("it is of another kind"))
    }
}

/// # Safety
/// `payload` is a boxed `Payload` of this thread, and is not used again.
unsafe extern "C" fn free(_: sys::napi_env, payload: *mut c_void, _: *mut c_void) {
    // SAFETY: by this function's contract.
    contain(|| drop(unsafe { Box::from_raw(payload.cast::<Payload>()) }));
}
