//! One counted warning for each kind of oddity.

use std::sync::Mutex;

use crate::lock;
use crate::profile::Warning;
use crate::text::printable;

/// Warnings beyond this many are dropped, so that memory stays bounded.
const LIMIT: usize = 256;

/// The warnings of one run, shared by all threads and components.
#[derive(Debug)]
pub struct Warnings {
    list: Mutex<Vec<Warning>>,
    announce: fn(&str),
}

impl Default for Warnings {
    fn default() -> Self {
        Self::announced_by(|_| {})
    }
}

impl Warnings {
    /// Warnings that are passed to `announce` when they first happen.
    pub fn announced_by(announce: fn(&str)) -> Self {
        Self {
            list: Mutex::default(),
            announce,
        }
    }

    /// Counts one more of the kind `code`. The message of the first stands for all.
    pub fn count(&self, code: &str, message: impl FnOnce() -> String) {
        self.record(code, |_| true, message);
    }

    /// Counts one more of this very message, for kinds in which each case needs its own remedy.
    pub fn add(&self, code: &str, message: impl Into<String>) {
        let message = message.into();
        self.record(code, |known| known == message, || message.clone());
    }

    fn record(&self, code: &str, same: impl Fn(&str) -> bool, message: impl FnOnce() -> String) {
        let mut list = lock(&self.list);
        if let Some(known) = list
            .iter_mut()
            .find(|known| known.code == code && same(&known.message))
        {
            known.count += 1;
        } else if list.len() < LIMIT {
            let message = message();
            let line = message.clone();
            list.push(Warning {
                code: code.into(),
                count: 1,
                message,
            });
            drop(list);
            self.announce(&line);
        }
    }

    /// Tells the user something that the profile holds in another place.
    pub fn announce(&self, message: &str) {
        (self.announce)(&printable(message));
    }

    /// The warnings so far.
    pub fn list(&self) -> Vec<Warning> {
        lock(&self.list).clone()
    }
}
