//! Where the program's state is kept while translated code or the dispatcher needs the registers.

#[repr(C, align(64))]
pub struct Cpu {
    /// The x87, SSE, AVX and AVX-512 state, which ends at byte 2,688 in the `xsave` format.
    pub vector_state: [u8; 3072],
    /// The program's registers while the dispatcher runs, by number.
    pub registers: [u64; 16],
    /// The program's values of the registers that a block has borrowed.
    pub borrowed: [u64; 3],
    /// The same for sequences that need one particular register.
    pub parked_rax: u64,
    pub parked_rcx: u64,
    pub parked_flags: u64,
    /// `MXCSR` as a traced block found it, and room to change it in.
    pub status_before: u32,
    pub status: u32,
    /// The routine that takes control from the dispatcher to the context's `next`.
    pub depart: u64,
    pub all_signals: u64,
    pub program_signals: u64,
}
