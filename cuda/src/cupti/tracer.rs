//! The Activity API, and the callbacks that tell which thread launched what.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use kroof_core::gpu_activity::{DriverCall, Listener};
use kroof_core::lock;

use super::calls::Call;
use super::library::{Cupti, cupti};
use super::records::{KINDS, decode};
use crate::Result;
use crate::sys::cupti::*;
use crate::sys::driver::{CUDA_SUCCESS, CUcontext, CUresult};
use crate::sys::text;
use kroof_process::{clocks, threads};

/// A buffer holds about 600 kernels, so that their times are soon known even where few are recorded.
const BUFFER_BYTES: usize = 128 << 10;
/// A kernel's record is a word shorter before CUDA 12.0 than what is read of it.
const SPARE_WORDS: usize = 1;
/// With this many in use CUPTI gets no more, and drops records.
const MAX_BUFFERS: usize = 256;
/// The driver's functions have callback ids below this.
const CALLBACK_IDS: u32 = 2048;

fn call_named(function: &str) -> Option<DriverCall> {
    let prefixes = [
        ("cuLaunchHostFunc", None),
        ("cuLaunch", Some(DriverCall::Kernel)),
        ("cuGraphLaunch", Some(DriverCall::Graph)),
        ("cuMemcpy", Some(DriverCall::Copy)),
        ("cuMemset", Some(DriverCall::Copy)),
        ("cuStreamBeginCapture", Some(DriverCall::BeginCapture)),
        ("cuStreamEndCapture", Some(DriverCall::EndCapture)),
    ];
    prefixes
        .into_iter()
        .find(|entry| function.starts_with(entry.0))?
        .1
}

struct Subscription {
    cupti: &'static Cupti,
    listener: Arc<dyn Listener>,
    /// By callback id.
    calls: Vec<Option<DriverCall>>,
    /// Wakes the thread that decodes full buffers, and ends it when dropped.
    decoder: Sender<()>,
}

/// CUPTI serves one subscriber in a process, and gives its buffer callbacks no pointer of ours.
static SUBSCRIPTION: RwLock<Option<Subscription>> = RwLock::new(None);
static BUFFERS: Mutex<Buffers> = Mutex::new(Buffers {
    spare: Vec::new(),
    lent: Vec::new(),
    full: Vec::new(),
});

/// Buffers of words, since CUPTI wants them aligned.
struct Buffers {
    spare: Vec<Vec<u64>>,
    lent: Vec<Vec<u64>>,
    /// Each with its valid bytes, and the records dropped before it.
    full: Vec<(Vec<u64>, usize, u64)>,
}

/// Records the kernels, copies and fills of the whole process.
pub struct Tracer {
    cupti: &'static Cupti,
    subscriber: CUpti_SubscriberHandle,
    stopped: AtomicBool,
}

// SAFETY: the handle is opaque, and CUPTI's activity and callback functions are thread-safe.
unsafe impl Send for Tracer {}
// SAFETY: as above.
unsafe impl Sync for Tracer {}

impl Tracer {
    /// Starts recording.
    pub fn start(cupti: &'static Cupti, listener: Arc<dyn Listener>) -> Result<Self> {
        let mut subscriber = null_mut();
        // SAFETY: the callback is sound at any time, and the call writes to one local.
        unsafe {
            cupti!(
                cupti,
                cuptiSubscribe(&mut subscriber, Some(on_call), null_mut())
            )
        }?;
        let tracer = Self {
            cupti,
            subscriber,
            stopped: AtomicBool::new(false),
        };
        let calls: Vec<_> = (0..CALLBACK_IDS)
            .map(|id| call_named(&tracer.function_name(id)))
            .collect();
        // CUPTI gets its thread back at once, so that launches never wait for the listener.
        let (decoder, wakes) = mpsc::channel();
        let decode = move || wakes.iter().for_each(|()| decode_full_buffers());
        drop(threads::spawn(c"kroof-cupti", decode));
        let subscription = Subscription {
            decoder,
            cupti,
            listener,
            calls: calls.clone(),
        };
        *SUBSCRIPTION.write().unwrap_or_else(PoisonError::into_inner) = Some(subscription);
        // SAFETY: the callbacks are sound at any time, and the attribute is one byte.
        unsafe {
            for (id, _) in (0..).zip(calls).filter(|entry| entry.1.is_some()) {
                cupti!(
                    cupti,
                    cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id)
                )?;
            }
            // One buffer for all threads, so that an idle thread holds no records back. CUPTI may
            // refuse to change this on a second start, when it is already so.
            let (attribute, mut off) = (CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, 0u8);
            (cupti.api.cuptiActivitySetAttribute)(attribute, &mut 1, (&raw mut off).cast());
            cupti!(
                cupti,
                cuptiActivityRegisterTimestampCallback(Some(timestamp))
            )?;
            cupti!(
                cupti,
                cuptiActivityRegisterCallbacks(Some(lend_buffer), Some(take_buffer))
            )?;
            for kind in KINDS {
                cupti!(cupti, cuptiActivityEnable(kind))?;
            }
        }
        Ok(tracer)
    }

    fn function_name(&self, id: u32) -> String {
        let mut name = null();
        // SAFETY: CUPTI gives a static string, or leaves it null for an id that it does not have.
        unsafe {
            (self.cupti.api.cuptiGetCallbackName)(CUPTI_CB_DOMAIN_DRIVER_API, id, &mut name);
            text(name)
        }
    }

    /// Pauses or resumes the records of kernels. While they are on, counters that patch a kernel's
    /// code read 0 without any error, unless CUPTI replays the kernel itself.
    pub fn record_kernels(&self, on: bool) -> Result<()> {
        let kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
        // SAFETY: they take no pointer.
        unsafe {
            match on && !self.stopped.load(Relaxed) {
                true => cupti!(self.cupti, cuptiActivityEnable(kind)),
                false => cupti!(self.cupti, cuptiActivityDisable(kind)),
            }
        }
    }

    /// Hands the listener the buffers whose work is all done. With `force` it gets the others too,
    /// and work that is still running is never timed.
    pub fn flush(&self, force: bool) -> Result<()> {
        if self.stopped.load(Relaxed) {
            return Ok(());
        }
        let flag = if force {
            CUPTI_ACTIVITY_FLAG_FLUSH_FORCED
        } else {
            0
        };
        // SAFETY: it takes no pointer.
        unsafe { cupti!(self.cupti, cuptiActivityFlushAll(flag)) }?;
        decode_full_buffers();
        Ok(())
    }

    /// Hands over the last records, and leaves CUPTI to the next subscriber.
    pub fn stop(&self) {
        if self.stopped.swap(true, Relaxed) {
            return;
        }
        let api = &self.cupti.api;
        // SAFETY: the handle is used this once more. A failure leaves nothing to be done.
        unsafe {
            for kind in KINDS {
                (api.cuptiActivityDisable)(kind);
            }
            (api.cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
            (api.cuptiUnsubscribe)(self.subscriber);
        }
        decode_full_buffers();
        *SUBSCRIPTION.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A panic must not unwind into CUPTI. What it loses shows as launches without a record.
fn with_subscription(work: impl FnOnce(&Subscription)) {
    if let Some(subscription) = &*SUBSCRIPTION.read().unwrap_or_else(PoisonError::into_inner) {
        drop(catch_unwind(AssertUnwindSafe(|| work(subscription))));
    }
}

extern "C" fn timestamp() -> u64 {
    clocks::monotonic()
}

unsafe extern "C" fn on_call(
    _: *mut c_void,
    domain: CUpti_CallbackDomain,
    id: u32,
    data: *const c_void,
) {
    if domain != CUPTI_CB_DOMAIN_DRIVER_API {
        return;
    }
    // SAFETY: this is the data of that domain.
    let data = unsafe { &*data.cast::<CUpti_CallbackData>() };
    let entering = data.callbackSite == CUPTI_API_ENTER;
    // SAFETY: CUPTI keeps this word for us from the entry of a call to its exit.
    let mut is_awaited = unsafe { data.correlationData.as_mut() };
    if !entering && is_awaited.as_deref() == Some(&0) {
        return;
    }
    // SAFETY: on exit from a function of the driver, this points to its status.
    let has_failed = || unsafe { *data.functionReturnValue.cast::<CUresult>() } != CUDA_SUCCESS;
    // SAFETY: this is the running callback's.
    let details = unsafe { Call::new(data) };
    with_subscription(
        |Subscription {
             listener, calls, ..
         }| match calls.get(id as usize) {
            Some(&Some(call)) if entering => {
                let awaits = listener.call(call, data.correlationId, &details);
                if let Some(is_awaited) = &mut is_awaited {
                    **is_awaited = (awaits || call == DriverCall::BeginCapture).into();
                }
            }
            Some(Some(DriverCall::BeginCapture)) if has_failed() => {
                listener.call(DriverCall::EndCapture, data.correlationId, &details);
            }
            Some(Some(DriverCall::Kernel | DriverCall::Graph)) => listener.launched(),
            _ => {}
        },
    );
}

unsafe extern "C" fn lend_buffer(
    address: *mut *mut u8,
    bytes: *mut usize,
    max_records: *mut usize,
) {
    let mut buffers = lock(&BUFFERS);
    let mut lent = (null_mut(), 0);
    if buffers.lent.len() + buffers.full.len() < MAX_BUFFERS {
        let mut buffer = buffers
            .spare
            .pop()
            .unwrap_or_else(|| vec![0; BUFFER_BYTES / 8 + SPARE_WORDS]);
        lent = (buffer.as_mut_ptr().cast(), BUFFER_BYTES);
        buffers.lent.push(buffer);
    }
    // SAFETY: CUPTI passes three places to write to.
    unsafe { (*address, *bytes, *max_records) = (lent.0, lent.1, 0) };
}

unsafe extern "C" fn take_buffer(
    context: CUcontext,
    stream: u32,
    address: *mut u8,
    _: usize,
    valid: usize,
) {
    let mut buffers = lock(&BUFFERS);
    let Some(index) = buffers
        .lent
        .iter()
        .position(|buffer| buffer.as_ptr().cast() == address)
    else {
        return;
    };
    let buffer = buffers.lent.swap_remove(index);
    drop(buffers);
    let mut has_decoder = true;
    with_subscription(|Subscription { cupti, decoder, .. }| {
        let mut dropped = 0;
        // SAFETY: it writes to one local.
        unsafe { (cupti.api.cuptiActivityGetNumDroppedRecords)(context, stream, &mut dropped) };
        lock(&BUFFERS).full.push((buffer, valid, dropped as u64));
        has_decoder = decoder.send(()).is_ok();
    });
    if !has_decoder {
        decode_full_buffers();
    }
}

/// When this returns, the listener has had every buffer that CUPTI gave back before.
fn decode_full_buffers() {
    static DECODING: Mutex<()> = Mutex::new(());
    let _turn = lock(&DECODING);
    let full = std::mem::take(&mut lock(&BUFFERS).full);
    for (mut buffer, valid, dropped) in full {
        with_subscription(|subscription| {
            let next = subscription.cupti.api.cuptiActivityGetNextRecord;
            let (mut records, mut raw) = (Vec::new(), null_mut());
            let address = buffer.as_mut_ptr().cast();
            // SAFETY: CUPTI walks a buffer that it filled, and which outlives the records.
            unsafe {
                while valid > 0 && next(address, valid, &mut raw) == CUPTI_SUCCESS {
                    records.extend(decode(raw));
                }
            }
            subscription.listener.records(&mut records, dropped);
        });
        lock(&BUFFERS).spare.push(buffer);
    }
}
