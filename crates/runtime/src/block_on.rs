//! Runs the engine's futures for a blocking caller, and lets them know that they may block.

use std::cell::Cell;
use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::ptr;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use once_cell::race::OnceBox;

thread_local! {
    /// Identifies the waker that `block_on` is polling with.
    static BLOCKED_ON: Cell<Option<*const ()>> = const { Cell::new(None) };
}

/// Runs `future` to its end on this thread.
#[inline]
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let Ok(value) = block_on_checking(future, Duration::MAX, || Ok::<(), Infallible>(()));
    value
}

/// The same, but while the future waits, `check` is called at least `every` so often. Its error
/// cancels the future.
#[inline]
pub fn block_on_checking<T, E>(
    future: impl Future<Output = T>,
    every: Duration,
    mut check: impl FnMut() -> Result<(), E>,
) -> Result<T, E> {
    // Most calls never wait, and so need no waker of their own.
    static FIRST: OnceBox<Waker> = OnceBox::new();
    let mut future = pin!(future);
    let first = FIRST.get_or_init(|| Box::new(Arc::new(Unpark(None)).into()));
    if let Poll::Ready(value) = poll(future.as_mut(), first) {
        return Ok(value);
    }
    let waker = Waker::from(Arc::new(Unpark(Some(thread::current()))));
    loop {
        check()?;
        if let Poll::Ready(value) = poll(future.as_mut(), &waker) {
            return Ok(value);
        }
        thread::park_timeout(every);
    }
}

/// Whether `block_on` itself is polling the caller, whose thread then has nothing else to do. It is
/// false under any other executor, even one that runs inside `block_on`.
pub fn may_block() -> impl Future<Output = bool> {
    poll_fn(|cx| Poll::Ready(BLOCKED_ON.get().is_some_and(|it| ptr::eq(it, cx.waker().data()))))
}

fn poll<F: Future>(future: Pin<&mut F>, waker: &Waker) -> Poll<F::Output> {
    struct Restore(Option<*const ()>);
    impl Drop for Restore {
        fn drop(&mut self) {
            BLOCKED_ON.set(self.0);
        }
    }
    let _restore = Restore(BLOCKED_ON.replace(Some(waker.data())));
    future.poll(&mut Context::from_waker(waker))
}

struct Unpark(Option<Thread>);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.iter().for_each(Thread::unpark);
    }
}

#[cfg(test)]
mod tests {
    use futures_lite::future::{self, yield_now};

    use super::*;

    #[test]
    fn only_what_block_on_polls_itself_may_block() {
        let answers = block_on(async {
            let (first, nested) = (may_block().await, future::block_on(may_block()));
            yield_now().await;
            [first, nested, block_on(may_block()), may_block().await]
        });
        assert_eq!(answers, [true, false, true, true]);
        assert!(!future::block_on(may_block()));
    }
}
