//! One request on its way, and the place where its caller finds the answer.

use std::mem;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use tslock_rules::Instant;
use tslock_runtime::lock;

use crate::api::{Answer, Request};

pub struct Call {
    pub request: Request,
    pub queued_at: Instant,
    pub deadline: Instant,
    pub outcome: Arc<Outcome>,
}

#[derive(Default)]
pub struct Outcome(Mutex<State>);

#[derive(Default)]
struct State {
    sent_at: Option<Instant>,
    answer: Option<Answer>,
    is_abandoned: bool,
    waker: Option<Waker>,
}

impl Outcome {
    /// False if the caller has left, in the belief that nothing was sent.
    pub fn mark_sent(&self, now: Instant) -> bool {
        let mut state = lock(&self.0);
        if !state.is_abandoned {
            state.sent_at = Some(now);
        }
        !state.is_abandoned
    }

    pub fn is_abandoned(&self) -> bool {
        lock(&self.0).is_abandoned
    }

    /// It wakes the caller, so it must be called with no mutex held.
    pub fn settle(&self, answer: Answer) {
        let mut state = lock(&self.0);
        state.answer = Some(answer);
        let waker = state.waker.take();
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }

    pub fn poll(&self, cx: &mut Context<'_>) -> Poll<Answer> {
        let mut state = lock(&self.0);
        if let Some(answer) = state.answer.take() {
            return Poll::Ready(answer);
        }
        let outdated = state.waker.replace(cx.waker().clone());
        // Dropping a waker can drop a task, and with it a call.
        drop(state);
        drop(outdated);
        Poll::Pending
    }

    /// The caller leaves. Gives when the request was sent; if it wasn't, it never will be.
    pub fn abandon(&self) -> Option<Instant> {
        let mut state = lock(&self.0);
        state.is_abandoned = true;
        let (sent_at, waker) = (state.sent_at, mem::take(&mut state.waker));
        drop(state);
        drop(waker);
        sent_at
    }
}
