//! What belongs to one running call and not to its store, so that a call can be put aside and taken up again.

use std::sync::atomic::Ordering::Relaxed;

use mimeo_module::settings::Settings;
use slab::Slab;

use super::context::VmStoreContext;
use super::{Frames, Ref, Store, TaskId};

/// The fields of a [`VmStoreContext`] that describe the innermost call and its stack.
#[derive(Clone, Copy)]
pub struct Execution {
    pub exit_frame: usize,
    pub entry_frame: usize,
    /// An exposed address.
    pub activation: usize,
    /// Likewise.
    store: usize,
    host_stack: usize,
    stack_limit: usize,
    thread: usize,
    depth_left: i32,
    is_serving_host: bool,
    is_on_fiber: bool,
}

impl Execution {
    /// Where no call is in progress.
    const IDLE: Self = Self {
        exit_frame: usize::MAX,
        entry_frame: 0,
        activation: 0,
        store: 0,
        host_stack: 0,
        stack_limit: 0,
        thread: 0,
        depth_left: Settings::DETERMINISTIC_DEPTH,
        is_serving_host: false,
        is_on_fiber: false,
    };
}

impl VmStoreContext {
    #[inline]
    pub fn execution(&self) -> Execution {
        Execution {
            exit_frame: self.exit_frame.load(Relaxed),
            entry_frame: self.entry_frame.load(Relaxed),
            activation: self.activation.load(Relaxed).expose_provenance(),
            store: self.store.load(Relaxed).expose_provenance(),
            host_stack: self.host_stack.load(Relaxed),
            stack_limit: self.stack_limit.load(Relaxed),
            thread: self.thread.load(Relaxed),
            depth_left: self.depth_left.load(Relaxed),
            is_serving_host: self.is_serving_host.load(Relaxed),
            is_on_fiber: self.is_on_fiber.load(Relaxed),
        }
    }

    /// Makes `other` the store's execution, and leaves the present one in its place.
    #[inline]
    pub fn exchange(&self, other: &mut Execution) {
        let next = std::mem::replace(other, self.execution());
        self.exit_frame.store(next.exit_frame, Relaxed);
        self.entry_frame.store(next.entry_frame, Relaxed);
        self.activation.store(std::ptr::with_exposed_provenance_mut(next.activation), Relaxed);
        self.store.store(std::ptr::with_exposed_provenance_mut(next.store), Relaxed);
        self.host_stack.store(next.host_stack, Relaxed);
        self.stack_limit.store(next.stack_limit, Relaxed);
        self.thread.store(next.thread, Relaxed);
        self.depth_left.store(next.depth_left, Relaxed);
        self.is_serving_host.store(next.is_serving_host, Relaxed);
        self.is_on_fiber.store(next.is_on_fiber, Relaxed);
    }
}

/// A chain of calls that waits while the store does other things.
struct Task {
    execution: Execution,
    frames: Box<dyn Frames>,
    scoped_roots: Vec<Ref>,
}

/// Every chain of calls but the one that is running.
#[derive(Default)]
pub(super) struct Tasks(Slab<Task>);

impl Tasks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Shows the collector the references of every task. Gives the number of frames.
    pub fn visit_roots(&mut self, visit: &mut dyn FnMut(&mut Ref)) -> usize {
        let mut frames = 0;
        for (_, task) in &mut self.0 {
            task.scoped_roots.iter_mut().for_each(&mut *visit);
            frames += task.frames.visit_roots(&task.execution, visit);
        }
        frames
    }
}

impl Store {
    /// Adds a task in which no call is in progress. `frames` must be empty, and of the store's tier.
    pub fn add_task(&mut self, frames: Box<dyn Frames>) -> TaskId {
        TaskId(self.tasks.0.insert(Task { execution: Execution::IDLE, frames, scoped_roots: Vec::new() }) as u32)
    }

    /// Takes up a task's calls, and leaves the running ones in its place.
    pub fn exchange_task(&mut self, id: TaskId) {
        let task = &mut self.tasks.0[id.0 as usize];
        self.context.exchange(&mut task.execution);
        std::mem::swap(&mut self.frames, &mut task.frames);
        std::mem::swap(&mut self.heap.roots.scoped, &mut task.scoped_roots);
    }

    pub fn remove_task(&mut self, id: TaskId) {
        self.tasks.0.remove(id.0 as usize);
    }
}
