//! Decides from what happens inside a deep copy whether its time and size are really known.

use kroof_core::component::{Call, DeepCopy, End};
use kroof_core::profile::{DeepCopies, Kind};

const ASYNCHRONOUS: &str = "a copy may return before it is done, unless Kokkos reports a fence before and after it; \
    cupti_activity times such copies on the device";
const STRIDED: &str =
    "for a copy between layouts or strided Views, Kokkos gives the span and not the bytes moved";
const FILL: &str = "a fill reads nothing, so it has no rate";
const SLOWED: &str = "counting slowed the copy, or it never ended";

/// A deep copy that has begun.
pub(super) struct OpenCopy {
    copies: DeepCopies,
    aliased: bool,
    bytes: u64,
    strided: bool,
    disturbed: bool,
    /// Whether the copy is done when it returns, even without fences.
    on_host: bool,
    /// How many calls are open inside it.
    depth: usize,
    /// Whether the call directly inside it is the fence that precedes the copying.
    waiting: bool,
    waited_seconds: Option<f64>,
    fenced_after: bool,
}

impl OpenCopy {
    pub fn new(copy: &DeepCopy) -> Self {
        let fill = copy.from_space == "Host" && matches!(copy.from_label, "Scalar" | "(none)");
        Self {
            copies: DeepCopies {
                from: (!fill).then(|| copy.from_space.into()),
                to: copy.to_space.into(),
                ..DeepCopies::default()
            },
            aliased: copy.aliased,
            bytes: copy.bytes,
            strided: false,
            disturbed: false,
            on_host: [copy.from_space, copy.to_space]
                .iter()
                .all(|space| matches!(*space, "Host" | "HBW")),
            depth: 0,
            waiting: false,
            waited_seconds: None,
            fenced_after: false,
        }
    }

    /// A call begins inside it.
    pub fn enter(&mut self, call: &Call) {
        self.depth += 1;
        self.strided |= call.label.starts_with("Kokkos::ViewCopy");
        self.on_host &= !call.space.backend.is_asynchronous();
        if self.depth == 1 {
            let own_fence = call
                .label
                .strip_prefix("Kokkos::deep_copy")
                .filter(|_| call.kind == Kind::Fence);
            self.waiting = own_fence.is_some_and(|label| label.contains(" pre "));
            self.fenced_after = own_fence.is_some_and(|label| label.contains(" post "));
        }
    }

    /// A call ends. True if it is the copy itself.
    pub fn exit(&mut self, end: &End) -> bool {
        self.disturbed |= end.disturbed || end.abandoned;
        if self.depth == 0 {
            return true;
        }
        self.depth -= 1;
        if self.depth == 0 && self.waiting {
            *self.waited_seconds.get_or_insert(0.0) += end.seconds;
        }
        false
    }

    /// What the copy, which took `seconds` in all, adds to its direction.
    pub fn finish(self, seconds: f64) -> DeepCopies {
        let mut copies = self.copies;
        // Views that start at one address may still differ in their strides.
        if self.aliased && !self.strided {
            copies.aliased_calls = 1;
            return copies;
        }
        (copies.calls, copies.bytes) = (1, self.bytes);
        copies.strided_bytes = if self.strided { self.bytes } else { 0 };
        let done = self.on_host || (self.waited_seconds.is_some() && self.fenced_after);
        let obstacles = [
            (copies.from.is_none(), FILL),
            (self.strided, STRIDED),
            (!done, ASYNCHRONOUS),
            (self.disturbed, SLOWED),
        ];
        match obstacles.into_iter().find(|obstacle| obstacle.0) {
            _ if self.bytes == 0 => {}
            Some((_, reason)) => copies.reason = Some(reason.into()),
            None => {
                copies.timed_bytes = self.bytes;
                copies.timed_seconds =
                    Some((seconds - self.waited_seconds.unwrap_or(0.0)).max(0.0));
            }
        }
        copies
    }
}

#[cfg(test)]
mod tests {
    use kroof_core::component::{Backend, PathId, Space};

    use super::*;

    const BEFORE: &str =
        "Kokkos::deep_copy: copy between contiguous views, pre view equality check";
    const AFTER: &str = "Kokkos::deep_copy: copy between contiguous views, post deep copy fence";

    /// A copy to the device that takes 10 s and holds these fences.
    fn upload(fences: &[(&str, f64)]) -> DeepCopies {
        let mut copy = OpenCopy::new(&DeepCopy {
            to_space: "Cuda",
            to_label: "x",
            from_space: "Host",
            from_label: "x_mirror",
            bytes: 600,
            aliased: false,
        });
        let (path, kind) = (PathId(1), Kind::Fence);
        for &(label, seconds) in fences {
            copy.enter(&Call {
                path,
                parent: path,
                kind,
                label,
                space: Space::default(),
                copy: None,
                is_late: false,
            });
            assert!(!copy.exit(&End {
                path,
                kind,
                backend: Backend::Unknown,
                seconds,
                stands_for: seconds,
                disturbed: false,
                abandoned: false
            }));
        }
        copy.finish(10.0)
    }

    #[test]
    fn waiting_for_earlier_kernels_is_not_copying() {
        let copies = upload(&[(BEFORE, 6.0), (BEFORE, 1.0), (AFTER, 2.0)]);
        assert_eq!((copies.timed_bytes, copies.timed_seconds), (600, Some(3.0)));
    }

    #[test]
    fn a_copy_without_both_fences_has_bytes_and_no_time() {
        for fences in [&[][..], &[(BEFORE, 1.0)], &[(AFTER, 1.0)]] {
            let copies = upload(fences);
            assert_eq!((copies.bytes, copies.timed_seconds), (600, None));
            assert_eq!(copies.reason.as_deref(), Some(ASYNCHRONOUS));
        }
    }
}
