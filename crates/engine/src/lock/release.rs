//! Giving a lock back.

use std::mem;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tslock_rules::error::Result;
use tslock_rules::event::EventKind;
use tslock_rules::{Instant, Loss};
use tslock_store::api::{Op, Reply, Request};

use super::held::{Held, Release, State};
use super::locker::OpenLock;

impl Held {
    /// Stops renewal and releases the lock. True if it was ours without a break.
    pub async fn unlock(self: &Arc<Self>) -> Result<bool> {
        let (release, now) = self.update(|state, now| {
            state.lease.handle_unlock();
            (state.release, now)
        });
        if release != Release::Settled {
            let _follow_up = FollowUp(self);
            self.release(now).await?;
        }
        Ok(self.peek(|state| !state.lease.ever_lost()))
    }

    /// The same for the end of a scope, which has no way to fail and no wish to try twice.
    pub async fn leave(self: &Arc<Self>) {
        if self.stop() == Release::Open
            && let Err(error) = self.unlock().await
        {
            let name = self.name();
            self.link().notifier.warn(format!("releasing lock {name:?} failed: {error}"));
        }
    }

    pub fn leave_in_background(self: &Arc<Self>) {
        if self.stop() == Release::Open {
            let held = self.clone();
            self.link().spawn_cleanup(async move { held.leave().await });
        }
    }

    /// Gives back a lock that nobody got to use, so its minimum does not apply.
    pub async fn discard(self: &Arc<Self>) {
        self.update(|state, _| state.lease.handle_discard());
        self.leave().await;
    }

    pub fn discard_in_background(self: &Arc<Self>) {
        self.update(|state, _| state.lease.handle_discard());
        self.leave_in_background();
    }

    pub fn close_in_background(self: &Arc<Self>) {
        if self.clone().close() {
            self.leave_in_background();
        }
    }

    fn stop(self: &Arc<Self>) -> Release {
        self.update(|state, _| {
            state.lease.handle_unlock();
            state.release
        })
    }

    async fn release(self: &Arc<Self>, now: Instant) -> Result<()> {
        let (link, deadline) = (self.link(), now + self.link().timeout);
        let report = |failure| link.report(&self.key, failure);
        let (_turn, now) = match self.writing.try_acquire() {
            Some(turn) => (turn, now),
            None => {
                (Box::pin(self.turn_to_write(deadline)).await.map_err(report)?, link.host.now())
            }
        };
        let (before, request) = self.update_unlocked(|state| {
            let keep = now.until(state.lease.minimum());
            let op = Op::Release { record: state.record.clone(), keep };
            (
                state.release,
                Request { receipt: state.receipt.take(), ..Request::new(&self.key, op) },
            )
        });
        if before == Release::Settled {
            return Ok(());
        }
        let mut unanswered = false;
        let answer = link.call(request, deadline, &mut unanswered).await;
        let was_ours = answer.and_then(Reply::released).map_err(report)?;
        let unused_callbacks = self.update_unlocked(|state| {
            // If another release of ours may have landed first, finding nothing is no news.
            let is_first = !unanswered && state.release == Release::Open;
            state.release = Release::Settled;
            if is_first && !was_ours {
                state.lease.handle_missing_at_release();
                return Vec::new();
            }
            mem::take(&mut state.on_lost)
        });
        drop(unused_callbacks);
        if unanswered || was_ours {
            link.notifier.event(EventKind::Released, self.name(), |event| {
                event.elapsed = Some(self.acquired.until(link.host.now()));
            });
        }
        if self.is_fair {
            Box::pin(self.locker.queues.announce_release(self.name())).await;
        }
        Ok(())
    }
}

impl OpenLock for Held {
    fn close(self: Arc<Self>) -> bool {
        self.update(|state, _| {
            if state.shares == 0 {
                state.lease.handle_loss(Loss::Closed);
            }
            state.shares == 0
        })
    }

    fn give_back(self: Arc<Self>, try_now: bool) -> BoxFuture<'static, bool> {
        Box::pin(async move {
            if self.stop() != Release::Open {
                return true;
            }
            let _follow_up = FollowUp(&self);
            try_now && self.unlock().await.is_ok()
        })
    }

    fn abandon(self: Arc<Self>) {
        self.update(|state, _| {
            state.lease.handle_unlock();
            state.release = Release::Settled;
        });
    }
}

/// Starts a sweep if one is needed after a release, however that ends, a cancellation included.
struct FollowUp<'a>(&'a Arc<Held>);

impl Drop for FollowUp<'_> {
    fn drop(&mut self) {
        let held = self.0;
        let is_over = |state: &State| state.release != Release::Open && !state.stray;
        if held.link().is_inherited() || held.peek(is_over) {
            return;
        }
        let leftover = held.update(|state, _| {
            let unfinished = state.release == Release::Open;
            if unfinished {
                state.release = Release::Sweeping;
            }
            let may_land_late = mem::take(&mut state.stray);
            (unfinished || may_land_late).then(|| held.leftover(state, may_land_late))
        });
        if let Some(leftover) = leftover {
            held.locker.sweeper.sweep(leftover);
        }
    }
}
