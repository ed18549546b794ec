//! Executions by block and thread, against a loop's trip counts and the address that `nm` gives it.
#![cfg(target_arch = "x86_64")]

use std::collections::BTreeMap;
use std::ffi::c_void;

use kroof_instruction_counter::count_call;
use kroof_tests::{Program, Sandbox};
use libloading::os::unix::{Library, RTLD_NOW};

#[test]
fn each_thread_of_a_team_has_its_own_turns_of_a_loop() {
    // With this base, an offset differs both from the place in the file and from the address.
    let path = Program::c("tests/programs/counting/blocks.c")
        .flags(["-fopenmp", "-Wl,-Ttext-segment=0x340000"])
        .build_library("libblocks.so");
    let symbols = Sandbox::new().command("nm").arg(&path).succeeds().stdout;
    let line = symbols.lines().find(|line| line.ends_with(" loop_body"));
    let body = u64::from_str_radix(&line.unwrap()[..16], 16).unwrap();
    let path = path.canonicalize().unwrap();

    // SAFETY: the library has no initialisers of its own. It is never unloaded from under its team.
    let library = Box::leak(Box::new(
        unsafe { Library::open(Some(&path), RTLD_NOW) }.unwrap(),
    ));
    // SAFETY: this is its type in the source.
    let team = unsafe { library.get::<unsafe extern "C" fn(*mut c_void)>("team") }.unwrap();
    // The second call runs what the first has translated, and must not inherit its counts.
    for _ in 0..2 {
        let mut threads = [0i32; 3];
        // SAFETY: it writes three IDs, and allocates only inside the OpenMP runtime's native code.
        let mut counted = unsafe { count_call(*team, threads.as_mut_ptr().cast(), None, None) };
        assert_eq!(counted.counts.gaps().next(), None);
        assert_eq!(threads[0], kroof_process::threads::current());

        let mut turns = BTreeMap::new();
        for count in counted.blocks() {
            let block = &count.block;
            let code = block.offset..block.offset + u64::from(block.bytes);
            if block.module.as_deref() == Some(&path) && code.contains(&body) {
                *turns.entry(count.thread).or_insert(0) += count.executions;
            }
        }
        assert_eq!(turns, threads.into_iter().zip([2000, 4000, 6000]).collect());
    }
}
