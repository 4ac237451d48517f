//! A client. Each of its calls gives the number under which its outcome is delivered.

use napi::bindgen_prelude::Either;
use napi_derive::napi;
use tslock::Builder;
use tslock::binding::{self, ClientHandle, ask_client, from_millis};

use crate::convert::{CallResult, LazyValue, RawError, RawEvent, or_error};
use crate::driver::Driver;
use crate::kept::Kept;

pub struct RawClient {
    pub core: ClientHandle,
    pub driver: Kept<Driver>,
    has_listener: bool,
}

impl RawClient {
    /// A call's events are delivered before its outcome. They don't keep the process alive, so a
    /// script would otherwise exit without its last ones.
    pub fn start(&self, work: impl Future<Output = CallResult> + 'static) -> u32 {
        if !self.has_listener {
            return self.driver.start(work);
        }
        let core = self.core.clone();
        self.driver.start(async move {
            let outcome = work.await;
            core.flush().await;
            outcome
        })
    }
}

#[napi(object, object_to_js = false)]
pub struct Settings {
    pub url: Option<String>,
    pub env: Option<String>,
    pub holder: Option<String>,
    pub timeout: Option<f64>,
    pub require_url: Option<bool>,
    /// The subscriber that gets the events.
    pub listener: Option<u32>,
}

#[napi(catch_unwind)]
pub fn connect(driver: Kept<Driver>, settings: Settings) -> Either<Kept<RawClient>, RawError> {
    let mut builder = Builder::default();
    builder = settings.url.into_iter().fold(builder, Builder::url);
    builder = settings.env.into_iter().fold(builder, Builder::env);
    builder = settings.holder.into_iter().fold(builder, Builder::holder);
    builder = settings.timeout.map(from_millis).into_iter().fold(builder, Builder::timeout);
    builder = settings.require_url.into_iter().fold(builder, Builder::require_url);
    if let Some(listener) = settings.listener.map(|id| driver.subscriber(id)) {
        builder =
            builder.on_event(move |event| listener.notify(LazyValue::new(RawEvent::from(event))));
    }
    or_error(binding::connect(builder).and_then(|core| {
        driver.adopt(core.downgrade()?);
        let has_listener = settings.listener.is_some();
        Ok(Kept::new(RawClient { core, driver, has_listener }))
    }))
}

#[napi(catch_unwind)]
pub fn ask(client: Kept<RawClient>, request: String) -> u32 {
    let core = client.core.clone();
    client.start(async move { Ok(LazyValue::new(ask_client(&core, &request).await?)) })
}

#[napi(catch_unwind)]
pub fn close(client: Kept<RawClient>, drain: f64) -> u32 {
    let core = client.core.clone();
    client.start(async move {
        core.close(from_millis(drain)).await;
        Ok(LazyValue::null())
    })
}
