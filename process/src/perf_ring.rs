//! A sampling perf event on one thread, and the ring buffer in which the kernel leaves its records.
//!
//! The descriptor is closed at once, and the event lives on by its mapping. So the program cannot
//! close it or run short of descriptors, `fork` does not copy it, and `exec` ends it. It sends no
//! signal and wakes nobody.

use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr::null_mut;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use perf_event_open_sys::bindings as abi;
use perf_event_open_sys::perf_event_open;

use crate::threads::ThreadId;
use crate::unwind::Snapshot;

/// The registers of a [`Snapshot`], by the kernel's numbers: frame, stack and instruction pointer.
#[cfg(target_arch = "x86_64")]
const REGISTERS: u64 = 1 << 6 | 1 << 7 | 1 << 8;
/// The link register comes after the frame pointer.
#[cfg(target_arch = "aarch64")]
const REGISTERS: u64 = 1 << 29 | 1 << 30 | 1 << 31 | 1 << 32;

/// The longest record, without a stack.
const RECORD_BYTES: u64 = 96;

/// What a ring records. As a rule, samples are taken only while the thread is in the program's code.
#[derive(Debug, Clone, Copy)]
pub enum Source {
    /// A sample after each `period` nanoseconds on a processor.
    TaskClock,
    /// The same with so many bytes of the stack, and perhaps also while it is in the operating system,
    /// which takes a privilege.
    #[allow(missing_docs, reason = "the variant says what the fields are")]
    Stacks { bytes: u32, in_system: bool },
    /// A sample at each `period`-th page fault, and every other kind of [`Record`].
    FaultsAndScheduling,
}

/// Something that the thread did.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants say what the fields are")]
pub enum Record {
    /// It was about to run `instruction`; for a page fault, that touched `data`.
    Sample { instruction: u64, data: u64 },
    /// It was sampled with its stack: in the program, or in the operating system.
    Stack { snapshot: Snapshot, in_system: bool },
    /// It got a processor.
    SwitchIn,
    /// It left its processor. Before Linux 4.17, `preempted` is never set.
    SwitchOut { preempted: bool },
    /// It started a thread or a process.
    Fork { child: ThreadId, is_thread: bool },
    /// It ended.
    Exit,
    /// It mapped code from a file.
    Load(Range<u64>),
    /// The ring had no room for so many records.
    Lost(u64),
}

/// The event and its buffer.
pub struct Ring {
    control: *mut abi::perf_event_mmap_page,
    data_bytes: u64,
    /// With less room than this, the kernel may have dropped a record.
    least_room: u64,
}

// SAFETY: the mapping belongs to the process, and only `&mut self` moves the tail.
unsafe impl Send for Ring {}

/// The size of a page, which is the unit of a ring's locked memory.
pub fn page_bytes() -> usize {
    // SAFETY: the call has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The memory that this process's rings may lock, where `processes` share the machine. It leaves
/// the program half of `ulimit -l`, from which MPI registers its buffers.
pub fn lockable_bytes(processes: u32) -> usize {
    let setting = std::fs::read_to_string("/proc/sys/kernel/perf_event_mlock_kb");
    let kilobytes = setting.ok().and_then(|text| text.trim().parse().ok());
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: `limit` is writable, and the calls have no other precondition.
    let cpus = unsafe {
        libc::getrlimit(libc::RLIMIT_MEMLOCK, &raw mut limit);
        libc::sysconf(libc::_SC_NPROCESSORS_ONLN).max(1) as usize
    };
    // The kernel gives each user so much for each processor before it charges the limit.
    let free = kilobytes.unwrap_or(0_usize).saturating_mul(1024 * cpus);
    (free / processes.max(1) as usize).saturating_add((limit.rlim_cur / 2) as usize)
}

impl Ring {
    /// Starts to record, with room for at least `bytes`.
    pub fn open(source: Source, period: u64, thread: ThreadId, bytes: usize) -> io::Result<Self> {
        let mut attributes = abi::perf_event_attr {
            type_: abi::PERF_TYPE_SOFTWARE,
            size: size_of::<abi::perf_event_attr>() as u32,
            sample_type: (abi::PERF_SAMPLE_IP | abi::PERF_SAMPLE_TIME | abi::PERF_SAMPLE_ADDR)
                .into(),
            clockid: libc::CLOCK_MONOTONIC,
            ..Default::default()
        };
        attributes.__bindgen_anon_1.sample_period = period;
        attributes.set_exclude_kernel(1);
        attributes.set_exclude_hv(1);
        attributes.set_use_clockid(1);
        attributes.set_sample_id_all(1);
        match source {
            Source::TaskClock => attributes.config = abi::PERF_COUNT_SW_TASK_CLOCK.into(),
            Source::Stacks { bytes, in_system } => {
                attributes.config = abi::PERF_COUNT_SW_TASK_CLOCK.into();
                attributes.sample_type |=
                    u64::from(abi::PERF_SAMPLE_REGS_USER | abi::PERF_SAMPLE_STACK_USER);
                (attributes.sample_regs_user, attributes.sample_stack_user) = (REGISTERS, bytes);
                attributes.set_exclude_kernel((!in_system).into());
            }
            Source::FaultsAndScheduling => {
                attributes.config = abi::PERF_COUNT_SW_PAGE_FAULTS.into();
                attributes.set_context_switch(1);
                attributes.set_task(1);
                attributes.set_mmap(1);
            }
        }
        let flags = abi::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: the attributes are initialised and state their own size.
        let descriptor = unsafe { perf_event_open(&raw mut attributes, thread, -1, -1, flags) };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        let event = unsafe { OwnedFd::from_raw_fd(descriptor) };
        let data_bytes = bytes.max(page_bytes()).next_power_of_two();
        let (length, access) = (
            page_bytes() + data_bytes,
            libc::PROT_READ | libc::PROT_WRITE,
        );
        // SAFETY: the kernel chooses the place, so nothing is replaced.
        let start = unsafe {
            libc::mmap(
                null_mut(),
                length,
                access,
                libc::MAP_SHARED,
                event.as_raw_fd(),
                0,
            )
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            control: start.cast(),
            data_bytes: data_bytes as u64,
            least_room: RECORD_BYTES + u64::from(attributes.sample_stack_user),
        })
    }

    /// The memory that it locks.
    pub fn locked_bytes(&self) -> usize {
        page_bytes() + self.data_bytes as usize
    }

    /// How far the kernel has written, and how far we have read.
    fn head_and_tail(&self) -> (&AtomicU64, &AtomicU64) {
        // SAFETY: both are aligned words of the control page, which is mapped while `self` lives.
        unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*self.control).data_head),
                AtomicU64::from_ptr(&raw mut (*self.control).data_tail),
            )
        }
    }

    /// The share of it that is unread; 1 if records may have been dropped.
    pub fn fullness(&self) -> f64 {
        let (head, tail) = self.head_and_tail();
        let unread = head.load(Acquire) - tail.load(Relaxed) + self.least_room;
        (unread as f64 / self.data_bytes as f64).min(1.0)
    }

    /// Takes the records up to the time `until`, in order, each with its time.
    pub fn drain(&mut self, until: u64, mut take: impl FnMut(u64, Record)) {
        let (head, tail) = self.head_and_tail();
        let (end, mut at) = (head.load(Acquire), tail.load(Relaxed));
        let data = self.control.cast::<u8>().wrapping_add(page_bytes());
        while at < end {
            let word = |index: u64| {
                let offset = (at + 8 * index) & (self.data_bytes - 1);
                // SAFETY: records are aligned words, and the mask keeps the offset in the buffer.
                unsafe { data.add(offset as usize).cast::<u64>().read_volatile() }
            };
            let (time, record) = parse(word);
            if time > until {
                break;
            }
            at += (word(0) >> 48).max(8);
            record.into_iter().for_each(|record| take(time, record));
        }
        tail.store(at, Release);
    }
}

/// A record's time and meaning, from its words.
fn parse(word: impl Fn(u64) -> u64) -> (u64, Option<Record>) {
    let header = word(0);
    let (kind, flags, words) = (header as u32, (header >> 32) as u16, (header >> 48) / 8);
    let has = |flag: u32| u32::from(flags) & flag != 0;
    let record = match kind {
        abi::PERF_RECORD_SAMPLE if words > 4 => {
            let in_system =
                u32::from(flags) & abi::PERF_RECORD_MISC_CPUMODE_MASK != abi::PERF_RECORD_MISC_USER;
            let snapshot = snapshot(|index| word(4 + index));
            return (
                word(2),
                snapshot.map(|snapshot| Record::Stack {
                    snapshot,
                    in_system,
                }),
            );
        }
        abi::PERF_RECORD_SAMPLE => {
            let (instruction, data) = (word(1), word(3));
            return (word(2), Some(Record::Sample { instruction, data }));
        }
        abi::PERF_RECORD_SWITCH if has(abi::PERF_RECORD_MISC_SWITCH_OUT) => {
            let preempted = has(abi::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
            Some(Record::SwitchOut { preempted })
        }
        abi::PERF_RECORD_SWITCH => Some(Record::SwitchIn),
        abi::PERF_RECORD_FORK => Some(Record::Fork {
            child: word(2) as ThreadId,
            is_thread: word(1) as u32 == (word(1) >> 32) as u32,
        }),
        abi::PERF_RECORD_EXIT => Some(Record::Exit),
        // Generated code has the name `//anon`.
        abi::PERF_RECORD_MMAP if !word(5).to_le_bytes().starts_with(b"//") => {
            Some(Record::Load(word(2)..word(2).saturating_add(word(3))))
        }
        abi::PERF_RECORD_LOST => Some(Record::Lost(word(2))),
        _ => None,
    };
    (word(words.saturating_sub(1)), record)
}

/// From the end of a sample: whether there are registers, those, the stack's room, itself, and its length.
fn snapshot(word: impl Fn(u64) -> u64) -> Option<Snapshot> {
    let last = u64::from(REGISTERS.count_ones());
    let room = Some(word(last + 1) / 8).filter(|&room| word(0) != 0 && room > 0)?;
    let length = (word(last + 2 + room) / 8).min(room);
    Some(Snapshot {
        frame: word(1),
        link: if cfg!(target_arch = "aarch64") {
            word(2)
        } else {
            0
        },
        stack: word(last - 1),
        instruction: word(last),
        words: (0..length).map(|index| word(last + 2 + index)).collect(),
    })
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: the mapping is this ring's, and nothing borrows it.
        unsafe { libc::munmap(self.control.cast(), self.locked_bytes()) };
    }
}
