//! Values on their way between JavaScript and the core.

use napi::bindgen_prelude::{Either, JsValuesTupleIntoVec, Null, ToNapiValue};
use napi::{Env, JsValue, sys};
use napi_derive::napi;
use tslock::binding::{event_json, spell, to_millis};
use tslock::{Error, ErrorKind, Event, Reason};

/// How a call ended.
pub type CallResult = Result<LazyValue, RawError>;

type Convert = dyn FnOnce(sys::napi_env) -> napi::Result<sys::napi_value> + Send;

/// Any value, made on any thread, that becomes JavaScript's only when it is delivered.
pub struct LazyValue(Box<Convert>);

impl LazyValue {
    pub fn new(value: impl ToNapiValue + Send + 'static) -> Self {
        Self::with(|| value)
    }

    pub fn null() -> Self {
        Self::new(Null)
    }

    /// `make` runs on the JavaScript thread, and not at all if the call is cancelled.
    pub fn with<T: ToNapiValue>(make: impl FnOnce() -> T + Send + 'static) -> Self {
        // SAFETY: this is called only by `to_napi_value`, whose caller vouches for `env`.
        Self(Box::new(|env| unsafe { T::to_napi_value(env, make()) }))
    }
}

impl ToNapiValue for LazyValue {
    unsafe fn to_napi_value(env: sys::napi_env, value: Self) -> napi::Result<sys::napi_value> {
        value.0(env)
    }
}

/// Calls that have ended, as the arguments of one call to JavaScript: each one's number, which is
/// inverted for a failure, and its value or error. Filling an array would cost more.
pub struct Batch(pub Vec<(u32, CallResult)>);

impl JsValuesTupleIntoVec for Batch {
    fn into_vec(self, env: sys::napi_env) -> napi::Result<Vec<sys::napi_value>> {
        let (env, mut arguments) = (Env::from_raw(env), Vec::with_capacity(2 * self.0.len()));
        for (id, outcome) in self.0 {
            let (id, value) = match outcome {
                Ok(value) => (id as i32, value),
                Err(error) => (!(id as i32), LazyValue::new(error)),
            };
            arguments.extend([id.into_unknown(&env)?.raw(), value.into_unknown(&env)?.raw()]);
        }
        Ok(arguments)
    }
}

/// What `node/src/errors.js` makes an error from.
#[napi(object, object_from_js = false)]
pub struct RawError {
    pub kind: &'static str,
    pub message: String,
    pub holder: Option<String>,
    pub reason: Option<&'static str>,
}

impl RawError {
    pub fn panicked() -> Self {
        let message = "tslock panicked, which is a bug".into();
        Self { kind: "other", message, holder: None, reason: None }
    }
}

impl From<Error> for RawError {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::InvalidInput => "invalid",
            ErrorKind::Unavailable => "unavailable",
            ErrorKind::Lost => "lost",
            ErrorKind::Store => "store",
            ErrorKind::Closed => "closed",
            _ => "other",
        };
        Self {
            kind,
            message: spell(&error, camel_case).to_string(),
            holder: error.holder().map(str::to_owned),
            reason: error.reason().map(Reason::as_str),
        }
    }
}

/// One of the core's names, as JavaScript spells it.
pub fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    let words = words.filter_map(|word| word.split_at_checked(1));
    words.fold(first, |name, (initial, rest)| name + &initial.to_uppercase() + rest)
}

#[napi(catch_unwind)]
pub fn parse_duration(text: String) -> Either<f64, RawError> {
    or_error(tslock::parse_duration(&text).map(to_millis))
}

/// Refuses a name now, for a function that will use it later.
#[napi(catch_unwind)]
pub fn check_name(name: String) -> Option<RawError> {
    tslock::binding::check_name(&name).err().map(RawError::from)
}

pub fn or_error<T>(result: Result<T, impl Into<RawError>>) -> Either<T, RawError> {
    result.map_or_else(|error| Either::B(error.into()), Either::A)
}

#[napi(object, object_from_js = false)]
pub struct RawEvent {
    pub json: String,
    pub error: Option<RawError>,
}

impl From<&Event> for RawEvent {
    fn from(event: &Event) -> Self {
        Self { json: event_json(event), error: event.error.clone().map(RawError::from) }
    }
}
