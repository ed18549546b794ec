//! Panics inside the user's program: none may leave kroof, and each is reported in the profile.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use crate::component::Unavailable;
use crate::warnings::Warnings;

const REMEDY: &str = "please report this to kroof's developers";

/// The panics of all threads, since [`record_silently`].
pub(crate) static RECORDED: LazyLock<Warnings> = LazyLock::new(Warnings::default);

/// From now on a panic prints nothing. Profiles count them all, and give the first one's message and place.
pub fn record_silently() {
    std::panic::set_hook(Box::new(|panic| {
        RECORDED.count("internal_error", || {
            let text = message(panic.payload());
            let place = panic.location().map(ToString::to_string).unwrap_or_default();
            format!("kroof met an internal error at {place} ({text}), and values may be missing; {REMEDY}")
        });
    }));
}

/// Runs `action`, which a panic only cuts short.
#[inline(always)]
pub fn shield<T>(action: impl FnOnce() -> T) {
    drop(catch_unwind(AssertUnwindSafe(action)));
}

/// Runs `action`, and turns a panic into a reason that holds its message.
#[inline]
pub fn catch<T>(action: impl FnOnce() -> T) -> Result<T, Unavailable> {
    catch_unwind(AssertUnwindSafe(action)).map_err(|panic| {
        let reason = format!("it met an internal error ({})", message(&*panic));
        Unavailable::new(reason, REMEDY)
    })
}

fn message(payload: &dyn Any) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted
        .or(payload.downcast_ref().copied())
        .unwrap_or("unknown")
}
