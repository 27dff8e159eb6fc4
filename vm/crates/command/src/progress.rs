//! A progress bar for work that turns out to be long, drawn only on a terminal.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// Work that is done sooner shows no bar.
const DELAY: Duration = Duration::from_millis(250);

pub struct Progress {
    unit: &'static str,
    start: Instant,
    bar: OnceLock<ProgressBar>,
}

impl Progress {
    pub fn new(unit: &'static str) -> Self {
        Self { unit, start: Instant::now(), bar: OnceLock::new() }
    }

    pub fn update(&self, done: usize, total: usize) {
        if self.bar.get().is_some() || self.start.elapsed() >= DELAY {
            self.bar.get_or_init(|| self.new_bar(total)).set_position(done as u64);
        }
    }

    /// Takes the bar off the screen while `write` runs.
    pub fn suspend<R>(&self, write: impl FnOnce() -> R) -> R {
        match self.bar.get() {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    fn new_bar(&self, total: usize) -> ProgressBar {
        let style = ProgressStyle::with_template("[{bar:40}] {human_pos}/{human_len} {msg}, {eta} left");
        let style = style.expect("the template is well formed").progress_chars("=> ");
        ProgressBar::new(total as u64).with_style(style).with_message(self.unit)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.get().inspect(|bar| bar.finish_and_clear());
    }
}
