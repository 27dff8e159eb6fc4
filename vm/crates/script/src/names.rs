//! What a script has defined, by name.

use std::collections::HashMap;

use anyhow::{Context, Result};
use wast::token::Id;

/// The modules or the instances of a script. A command without a name means the latest.
pub(super) struct Names<V> {
    kind: &'static str,
    named: HashMap<String, V>,
    latest: Option<V>,
}

impl<V: Clone> Names<V> {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, named: HashMap::new(), latest: None }
    }

    /// After a failure the name means nothing, so that no assertion holds by reaching an earlier module.
    pub fn bind(&mut self, name: Option<Id<'_>>, outcome: Result<V>) -> Result<V> {
        self.latest = outcome.as_ref().ok().cloned();
        match (name, &outcome) {
            (Some(name), Ok(value)) => drop(self.named.insert(name.name().to_owned(), value.clone())),
            (Some(name), Err(_)) => drop(self.named.remove(name.name())),
            (None, _) => {}
        }
        outcome
    }

    pub fn get(&self, name: Option<Id<'_>>) -> Result<V> {
        let kind = self.kind;
        match name {
            Some(name) => self.named.get(name.name()).with_context(|| format!("no {kind} is named ${}", name.name())),
            None => self.latest.as_ref().with_context(|| format!("there is no current {kind}")),
        }
        .cloned()
    }
}
