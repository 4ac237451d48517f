//! A client. Each of its calls takes the number under which its outcome is delivered.

use std::rc::Rc;

use napi::bindgen_prelude::{Either, External};
use napi_derive::napi;
use tslock::Builder;
use tslock::binding::{self, ClientHandle, ask_client, from_millis};

use crate::convert::{CallResult, LazyValue, RawError, RawEvent, or_error};
use crate::driver::Driver;

pub struct RawClient {
    pub core: ClientHandle,
    pub driver: Rc<Driver>,
    has_listener: bool,
}

impl RawClient {
    /// A call's events are delivered before its outcome. They don't keep the process alive, so a
    /// script would otherwise exit without its last ones.
    pub fn start(&self, id: u32, work: impl Future<Output = CallResult> + 'static) {
        if !self.has_listener {
            return self.driver.start(id, work);
        }
        let core = self.core.clone();
        self.driver.start(id, async move {
            let outcome = work.await;
            core.flush().await;
            outcome
        });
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
pub fn connect(
    driver: &External<Rc<Driver>>,
    settings: Settings,
) -> Either<External<RawClient>, RawError> {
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
        Ok(External::new(RawClient { core, driver: Rc::clone(driver), has_listener }))
    }))
}

#[napi(catch_unwind)]
pub fn ask(id: u32, client: &External<RawClient>, request: String) {
    let core = client.core.clone();
    client.start(id, async move { Ok(LazyValue::new(ask_client(&core, &request).await?)) });
}

#[napi(catch_unwind)]
pub fn close(id: u32, client: &External<RawClient>, drain: f64) {
    let core = client.core.clone();
    client.start(id, async move {
        core.close(from_millis(drain)).await;
        Ok(LazyValue::null())
    });
}
