//! A stack for each thread's signal handlers, without which its overflow could not be handled.

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use kroof_process::Errno;

use super::loader::Library;
use super::process::map_pages;

/// The program's handlers may come to run on it too. Its lowest part is a guard.
const BYTES: usize = 1 << 20;
const GUARD_BYTES: usize = 64 << 10;

/// A thread's function. `pthread_exit` unwinds through its caller.
pub type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

/// Holds each thread's stack, and takes it back at the thread's end.
static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();
/// The stacks of threads that have ended.
static SPARE: [AtomicPtr<c_void>; 64] = [const { AtomicPtr::new(null_mut()) }; 64];

/// From now on, threads can be given stacks.
pub fn prepare() {
    let mut key = 0;
    // SAFETY: the destructor takes what `install` stores, and the library is never unloaded.
    if KEY.get().is_none() && unsafe { libc::pthread_key_create(&raw mut key, Some(retire)) } == 0 {
        KEY.get_or_init(|| key);
    }
}

/// Gives the calling thread one, unless it has one.
pub fn provide() {
    take().into_iter().for_each(install);
}

/// Gives one to each thread of the calling thread's team in the OpenMP runtime that `kokkos` uses.
pub fn provide_to_team(kokkos: Library) {
    type Parallel = unsafe extern "C" fn(extern "C" fn(*mut c_void), *mut c_void, u32, u32);
    extern "C" fn member(_: *mut c_void) {
        provide();
    }
    // LLVM's runtime has GCC's name too.
    if let Some(parallel) = kokkos.symbol(c"GOMP_parallel") {
        // SAFETY: this is its signature; 0 asks for a team of the usual size.
        unsafe {
            std::mem::transmute::<*mut c_void, Parallel>(parallel.as_ptr())(
                member,
                null_mut(),
                0,
                0,
            )
        };
    }
}

/// `pthread_create`, for a thread that has one from its start.
pub unsafe extern "C" fn create_thread(
    thread: *mut libc::pthread_t,
    attributes: *const libc::pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    unsafe extern "C-unwind" fn run(stack: *mut c_void) -> *mut c_void {
        // SAFETY: the creator left these there, and would have had them called so.
        unsafe {
            let (routine, argument) = task_of(stack).read();
            install(stack);
            routine(argument)
        }
    }
    // SAFETY: the program's own call, or one with a function that stands for its own.
    unsafe {
        let create = |routine: Routine, argument| {
            let routine = std::mem::transmute::<Routine, extern "C" fn(_) -> _>(routine);
            libc::pthread_create(thread, attributes, routine, argument)
        };
        let Some(stack) = take() else {
            return create(routine, argument);
        };
        task_of(stack).write((routine, argument));
        if create(run, stack) == 0 {
            return 0;
        }
        // It may be this memory that the thread lacked.
        libc::munmap(stack, BYTES);
        create(routine, argument)
    }
}

/// Where a new thread finds what to run.
fn task_of(stack: *mut c_void) -> *mut (Routine, *mut c_void) {
    stack
        .wrapping_byte_add(BYTES)
        .cast::<(Routine, _)>()
        .wrapping_sub(1)
}

fn map() -> Option<*mut c_void> {
    let (stack, _errno) = (map_pages(BYTES)?.cast(), Errno::save());
    // SAFETY: the pages are new.
    unsafe { libc::mprotect(stack, GUARD_BYTES, libc::PROT_NONE) };
    Some(stack)
}

fn take() -> Option<*mut c_void> {
    KEY.get()?;
    let mut spare = SPARE.iter().map(|place| place.swap(null_mut(), Acquire));
    (spare.find(|stack| !stack.is_null())).or_else(map)
}

fn give_back(stack: *mut c_void) {
    let takes = |place: &AtomicPtr<_>| {
        (place.compare_exchange(null_mut(), stack, Release, Relaxed)).is_ok()
    };
    if !SPARE.iter().any(takes) {
        // SAFETY: no thread has it any longer.
        unsafe { libc::munmap(stack, BYTES) };
    }
}

fn install(stack: *mut c_void) {
    let _errno = Errno::save();
    let is_wanted = current().ss_flags & libc::SS_DISABLE != 0;
    // SAFETY: the key is never deleted.
    let keep = |&key: &_| unsafe {
        libc::pthread_getspecific(key).is_null() && libc::pthread_setspecific(key, stack) == 0
    };
    if is_wanted && KEY.get().is_some_and(keep) {
        set(stack, 0);
    } else {
        give_back(stack);
    }
}

extern "C" fn retire(stack: *mut c_void) {
    if current().ss_sp == stack {
        set(stack, libc::SS_DISABLE);
    }
    give_back(stack);
}

fn set(ss_sp: *mut c_void, ss_flags: c_int) {
    let stack = libc::stack_t {
        ss_sp,
        ss_flags,
        ss_size: BYTES,
    };
    // SAFETY: the pages are this thread's until it ends, or the stack is being disabled.
    unsafe { libc::sigaltstack(&raw const stack, null_mut()) };
}

fn current() -> libc::stack_t {
    // SAFETY: the structure is plain data, and a null new stack changes nothing.
    unsafe {
        let mut stack = std::mem::zeroed();
        libc::sigaltstack(null(), &raw mut stack);
        stack
    }
}
