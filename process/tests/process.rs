//! Checks the crate against what the kernel says of this process.

use std::sync::mpsc;
use std::time::Duration;

use kroof_process::{modules, procfs, threads};

#[test]
fn our_threads_are_never_the_programs() {
    for _ in 0..50 {
        let ((tell, told), (_end, ended)) = (mpsc::channel(), mpsc::channel::<()>());
        let work = move || _ = (tell.send(threads::current()), ended.recv());
        threads::spawn(c"kroof-test", work).unwrap();
        // Listed at once, when the new thread may not have run yet.
        let (programs, ours) = (threads::of_program(), told.recv().unwrap());
        assert!(programs.contains(&threads::current()) && !programs.contains(&ours));
        assert!(threads::all().contains(&ours));
    }
}

#[test]
fn a_thread_is_listed_while_the_one_before_it_ends() {
    for _ in 0..300 {
        let start = || {
            let ((tell, told), (end, ended)) = (mpsc::channel(), mpsc::channel::<()>());
            std::thread::spawn(move || _ = (tell.send(threads::current()), ended.recv()));
            (told.recv().unwrap(), end)
        };
        let [(leaving, end), (staying, _end)] = [start(), start()];
        drop(end);
        while {
            let listed = threads::all();
            assert!(listed.contains(&staying));
            listed.contains(&leaving)
        } {}
    }
}

#[test]
fn our_threads_block_all_but_faults_and_leave_the_callers_mask() {
    let mask = || {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        let digits = status.lines().find_map(|line| line.strip_prefix("SigBlk:"));
        u64::from_str_radix(digits.unwrap().trim(), 16).unwrap()
    };
    let before = mask();
    let ours = threads::within(c"kroof-test", Duration::from_secs(60), mask).unwrap();
    let signals = [libc::SIGTERM, libc::SIGPROF, libc::SIGSEGV];
    let blocked = signals.map(|signal| ours >> (signal - 1) & 1 == 1);
    assert_eq!((blocked, mask()), ([true, true, false], before));
}

#[test]
fn the_loader_and_the_kernel_name_the_same_file() {
    let address = libc::getpid as *const () as usize;
    let path = modules::path_of(address).unwrap().into_string().unwrap();
    let mut mappings = procfs::mappings().unwrap().into_iter();
    let mapping = mappings.find(|mapping| mapping.range.contains(&(address as u64)));
    assert_eq!(mapping.unwrap().path, std::fs::canonicalize(path).unwrap());
    assert_eq!(modules::path_of(0), None);
}
