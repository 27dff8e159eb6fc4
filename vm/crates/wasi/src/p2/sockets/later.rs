//! The outcome of an operation that a guest starts, waits for, and then collects.

use std::task::{Context, Poll, Waker};

use crate::host::{Event, Task};

/// It advances only while the guest looks at it or waits for it.
pub(super) enum Later<T> {
    Pending(Task<'static, T>),
    /// `None` once it has been collected.
    Done(Option<T>),
}

impl<T: Send> Later<T> {
    /// Runs `operation` as far as it goes at once, which is to its end unless it awaits the embedder or the resolver.
    pub fn start(operation: impl Future<Output = T> + Send + 'static) -> Self {
        let mut later = Self::Pending(Box::pin(operation));
        later.advance();
        later
    }

    pub fn peek(&mut self) -> Option<&mut T> {
        self.advance();
        if let Self::Done(outcome) = self { outcome.as_mut() } else { None }
    }

    pub fn take(&mut self) -> Option<T> {
        self.advance();
        if let Self::Done(outcome) = self { outcome.take() } else { None }
    }

    pub fn event(&mut self) -> Event<'_> {
        match self {
            Self::Done(_) => Event::Ready,
            Self::Pending(_) => Event::Task(Box::pin(std::future::poll_fn(|context| self.poll(context)))),
        }
    }

    fn advance(&mut self) {
        _ = self.poll(&mut Context::from_waker(Waker::noop()));
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if let Self::Pending(operation) = self {
            *self = Self::Done(Some(std::task::ready!(operation.as_mut().poll(context))));
        }
        Poll::Ready(())
    }
}

impl<T: Send, E: Copy + Send> Later<Result<T, E>> {
    /// Itself, unless it has failed already.
    pub fn unless_failed(self) -> Result<Self, E> {
        if let Self::Done(Some(Err(error))) = self { Err(error) } else { Ok(self) }
    }
}
