//! CPU counters: the `perf` and `papi` components, and the roofline from counters.

mod doctor;
mod events;
mod metered;
mod roofline;
mod settings;

pub(crate) use roofline::{check_roofline, open_roofline};

use kroof_core::component::{Descriptor, Reach};
use settings::{Choices, EVENT_GROUPS, OVERHEAD};

pub(crate) static PERF: Descriptor = Descriptor {
    settings: &[
        settings::PERF_EVENTS,
        settings::PERF_MULTIPLEXING,
        EVENT_GROUPS,
        OVERHEAD,
    ],
    enabled_by: Some(&settings::PERF_EVENTS),
    check: |settings| doctor::checks(&Choices::perf(settings)),
    catalogue: Some(|settings, pattern| doctor::catalogue(&Choices::perf(settings), pattern)),
    ..Descriptor::new(
        "perf",
        "CPU counters of all threads, through Linux's perf_event",
        |context| events::open(&Choices::perf(&context.settings), context),
    )
};

pub(crate) static PAPI: Descriptor = Descriptor {
    settings: &[
        settings::PAPI_EVENTS,
        settings::PAPI_MULTIPLEXING,
        settings::PAPI_LIBRARY,
        EVENT_GROUPS,
        OVERHEAD,
    ],
    enabled_by: Some(&settings::PAPI_EVENTS),
    reach: Reach::Library,
    check: |settings| doctor::checks(&Choices::papi(settings)),
    catalogue: Some(|settings, pattern| doctor::catalogue(&Choices::papi(settings), pattern)),
    ..Descriptor::new(
        "papi",
        "CPU counters of all threads, through PAPI 6 or 7",
        |context| events::open(&Choices::papi(&context.settings), context),
    )
};
