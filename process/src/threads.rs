//! The threads of this process: the program's, and kroof's own.

use std::ffi::CStr;
use std::os::unix::fs::MetadataExt;
use std::os::unix::thread::JoinHandleExt;
use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::procfs::{Status, numbered_entries};
use crate::signals::without_signals;

/// A new thread may need the loader's lock, which its creator holds inside a library's constructor.
const START_PATIENCE: Duration = Duration::from_millis(100);

/// A thread, by the kernel's id.
pub type ThreadId = libc::pid_t;

const FOLDER: &str = "/proc/self/task";
/// Its links that are no thread's.
const OTHER_LINKS: u64 = 2;
const MOST_LISTINGS: usize = 16;
const OWN_PREFIX: &[u8] = b"kroof-";
/// The C library's usual size, of which the program's thread-local variables take their part.
const STACK_BYTES: usize = 8 << 20;

/// The calling thread. A signal handler may ask.
pub fn current() -> ThreadId {
    // SAFETY: the call takes no arguments. The `gettid` wrapper is missing before glibc 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as ThreadId }
}

/// The thread pointer: a number, never 0, that no other live thread has. It takes no system call.
#[inline(always)]
pub fn pointer() -> usize {
    #[cfg(target_arch = "x86_64")]
    {
        let id;
        // SAFETY: the ABI keeps the thread's own control block address there.
        unsafe {
            std::arch::asm!("mov {}, fs:0", out(reg) id, options(nostack, pure, readonly, preserves_flags))
        };
        id
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: it has no precondition.
    return unsafe { libc::pthread_self() } as usize;
}

/// Whether `thread` is still one of this process.
pub fn exists(thread: ThreadId) -> bool {
    std::path::Path::new(&format!("{FOLDER}/{thread}")).exists()
}

/// How many threads there are, kroof's and an ended main thread included.
pub fn count() -> Option<u32> {
    Status::read()?.number("Threads:")?.try_into().ok()
}

/// A number that changes whenever [`count`] does, for one system call.
pub fn count_stamp() -> u64 {
    // The folder has a link for each thread.
    std::fs::metadata(FOLDER).map_or(0, |folder| folder.nlink())
}

/// Every thread, in order.
pub fn all() -> Vec<ThreadId> {
    let list = || {
        let mut threads = numbered_entries(FOLDER);
        threads.sort_unstable();
        threads
    };
    // While a thread ends, a listing may skip another. So it takes two that agree, with none missing.
    let mut threads = list();
    for _ in 1..MOST_LISTINGS {
        let again = list();
        if again == threads && again.len() as u64 + OTHER_LINKS >= count_stamp() {
            break;
        }
        threads.retain(|it| again.binary_search(it).is_err() && exists(*it));
        threads.extend(again);
        threads.sort_unstable();
    }
    threads
}

/// The program's threads, in order: all but those from [`spawn`] and the ones that they start.
pub fn of_program() -> Vec<ThreadId> {
    let mut threads = all();
    threads.retain(|&thread| is_of_program(thread));
    threads
}

/// Whether `thread` is among [`of_program`].
pub fn is_of_program(thread: ThreadId) -> bool {
    is_own(thread) == Some(false)
}

/// None once `thread` has ended.
fn is_own(thread: ThreadId) -> Option<bool> {
    // A program that is named like kroof's threads passes its name on to its own.
    let is_programs = |name| std::fs::read("/proc/self/comm").is_ok_and(|own| own == name);
    let name = std::fs::read(format!("{FOLDER}/{thread}/comm")).ok()?;
    Some(name.starts_with(OWN_PREFIX) && !is_programs(name))
}

/// Whether kroof's threads are all that is left beside a main thread that has ended.
pub fn only_own_are_left() -> bool {
    let own = Vec::from_iter(all().into_iter().filter(|&it| is_own(it) == Some(true)));
    // A listing may miss a thread that starts meanwhile; the count cannot.
    count() == Some(own.len() as u32 + 1) && own.into_iter().all(exists)
}

/// Gives the calling thread an empty table of descriptors, if the system allows. What it opens then
/// takes no number from the program, which cannot close it either. The thread must not be the
/// process's last, since that one flushes the program's files.
pub fn leave_descriptors() {
    // SAFETY: only the thread's own copies are closed, and it holds no descriptor of its own yet.
    unsafe {
        let unshare = libc::CLOSE_RANGE_UNSHARE;
        if libc::syscall(libc::SYS_close_range, 0, u32::MAX, unshare) != 0
            && libc::unshare(libc::CLONE_FILES) == 0
        {
            for descriptor in numbered_entries(&format!("{FOLDER}/{}/fd", current())) {
                libc::close(descriptor);
            }
        }
    }
}

/// Lets the calling thread run on any processor of its cpuset. It would else share that of a bound
/// thread which started it, and hold up that thread's whole team.
pub fn unbind() {
    let everywhere = [u64::MAX; 128];
    // SAFETY: the size is that of the mask.
    unsafe { libc::sched_setaffinity(0, size_of_val(&everywhere), everywhere.as_ptr().cast()) };
}

/// Starts a thread of kroof's, which takes no signal meant for the program.
/// Its `name` begins with `kroof-`, and has at most 15 bytes.
pub fn spawn(name: &CStr, work: impl FnOnce() + Send + 'static) -> std::io::Result<JoinHandle<()>> {
    if crate::modules::program_is_static() {
        return Err(std::io::Error::other("the program is linked statically"));
    }
    debug_assert!(name.to_bytes().starts_with(OWN_PREFIX) && name.count_bytes() <= 15);
    let builder = std::thread::Builder::new().name(name.to_string_lossy().into());
    let has_started = Arc::<(Mutex<bool>, Condvar)>::default();
    let shared = Arc::clone(&has_started);
    let work = move || {
        *shared.0.lock().unwrap_or_else(PoisonError::into_inner) = true;
        shared.1.notify_one();
        work();
    };
    let thread = without_signals(|| builder.stack_size(STACK_BYTES).spawn(work))?;
    // The thread names itself only once it runs, and until then would pass for the program's.
    // SAFETY: the handle keeps the thread's id valid.
    unsafe { libc::pthread_setname_np(thread.as_pthread_t(), name.as_ptr()) };
    // As it starts, glibc allocates its thread-local data, and aborts if the program has used up memory by then.
    let (flag, changed) = &*has_started;
    let flag = flag.lock().unwrap_or_else(PoisonError::into_inner);
    drop(changed.wait_timeout_while(flag, START_PATIENCE, |has_started| !*has_started));
    Ok(thread)
}

/// Runs `work` on a new thread, as [`spawn`] does, and leaves it running if it takes longer than `limit`.
pub fn within<T: Send + 'static>(
    name: &CStr,
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    spawn(name, move || drop(sender.send(work()))).ok()?;
    receiver.recv_timeout(limit).ok()
}
