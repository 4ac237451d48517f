//! A client's calls. Each takes the number under which its outcome is delivered.

use std::rc::Rc;

use napi::bindgen_prelude::{Either, External};
use napi_derive::napi;
use tslock::Builder;
use tslock::binding::{self, Attempt, Core, Via};

use crate::convert::{Failure, Outcome, RawEvent, RawStatus, Reply, duration, options, or_failure};
use crate::driver::Driver;
use crate::lock::{self, Running};

pub struct Client {
    pub core: Core,
    pub driver: Rc<Driver>,
    has_listener: bool,
}

impl Client {
    /// A call's events are delivered before its outcome. They don't keep the process alive, so a
    /// script would otherwise exit without its last ones.
    pub fn start(&self, id: u32, work: impl Future<Output = Outcome> + 'static) {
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
    /// The subscriber that gets the events.
    pub listener: Option<u32>,
}

#[napi(catch_unwind)]
pub fn connect(
    driver: &External<Rc<Driver>>,
    settings: Settings,
) -> Either<External<Client>, Failure> {
    let mut builder = Builder::default();
    builder = settings.url.into_iter().fold(builder, Builder::url);
    builder = settings.env.into_iter().fold(builder, Builder::env);
    builder = settings.holder.into_iter().fold(builder, Builder::holder);
    builder = settings.timeout.map(duration).into_iter().fold(builder, Builder::timeout);
    if let Some(listener) = settings.listener.map(|id| driver.subscriber(id)) {
        builder = builder
            .on_event(move |event| listener.notify(Reply::new(RawEvent::from(event.clone()))));
    }
    or_failure(binding::connect(builder).and_then(|core| {
        driver.adopt(core.downgrade()?);
        let has_listener = settings.listener.is_some();
        Ok(External::new(Client { core, driver: Rc::clone(driver), has_listener }))
    }))
}

/// Gives a lock, or null.
#[napi(catch_unwind)]
pub fn try_lock(id: u32, client: &External<Client>, name: String, terms: &[f64]) {
    let (core, options) = (client.core.clone(), options(terms));
    client.start(id, async move {
        Ok(core
            .try_lock(Via::Background, &name, &options?)
            .await?
            .map_or_else(Reply::null, lock::won))
    });
}

#[napi(catch_unwind)]
pub fn acquire(id: u32, client: &External<Client>, name: String, terms: &[f64]) {
    let (core, options) = (client.core.clone(), options(terms));
    client.start(id, async move {
        Ok(lock::won(core.acquire(Via::Background, &name, &options?).await?))
    });
}

/// Gives a task and its lock, or the name of the holder.
#[napi(catch_unwind)]
pub fn begin_task(
    id: u32,
    client: &External<Client>,
    name: String,
    terms: &[f64],
    outer: Option<&External<Running>>,
) {
    let (core, options) = (client.core.clone(), options(terms));
    let scope = outer.map(|outer| outer.scope.clone()).unwrap_or_default();
    client.start(id, async move {
        Ok(match core.begin_task(Via::Background, &name, &options?, &scope).await? {
            Attempt::Won(task) => lock::begun(task),
            Attempt::HeldBy(holder) => Reply::new(holder),
        })
    });
}

#[napi(catch_unwind)]
pub fn status(id: u32, client: &External<Client>, name: String) {
    let core = client.core.clone();
    client.start(id, async move {
        Ok(Reply::new(core.status(Via::Background, &name).await?.map(RawStatus::from)))
    });
}

#[napi(catch_unwind)]
pub fn force_unlock(id: u32, client: &External<Client>, name: String) {
    let core = client.core.clone();
    client
        .start(id, async move { Ok(Reply::new(core.force_unlock(Via::Background, &name).await?)) });
}

#[napi(catch_unwind)]
pub fn close(id: u32, client: &External<Client>) {
    let core = client.core.clone();
    client.start(id, async move {
        core.close().await;
        Ok(Reply::new(()))
    });
}
