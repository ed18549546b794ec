//! The x86-64 loops that time single instructions, in assembly so that no compiler changes them.

use std::arch::asm;

use kroof_core::profile::Operation::{self, *};

/// How often an iteration repeats a loop's step: once for each register that holds a chain.
pub(super) const STEPS: u64 = 12;

/// A loop, and the values that it works on. Only those that this processor can run are handed out.
#[derive(Clone, Copy)]
pub(super) struct Loop {
    code: unsafe fn(iterations: u64, operands: &mut Operands),
    values: Values,
}

impl Loop {
    pub fn operands(&self) -> Operands {
        Operands::of(self.values)
    }

    /// Runs [`STEPS`] steps for each of `iterations`.
    pub fn run(&self, iterations: u64, operands: &mut Operands) {
        assert!(iterations > 0 && operands.values == self.values);
        // SAFETY: the processor has the instructions, `iterations` is not zero, and a gather's
        // operands are indices within the table.
        unsafe { (self.code)(iterations, operands) }
    }

    const fn on(self, values: Values) -> Self {
        Self { values, ..self }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Values {
    /// Numbers of this many bytes with full mantissas, for which no divider has a short cut.
    Floats(u8),
    Subnormal,
    /// Integers of this many bytes; each entry of the table is its own index.
    Indices(u8),
}

/// What a loop finds at `rdi`.
#[repr(C, align(64))]
pub(super) struct Operands {
    /// The start of every chain.
    first: [u8; 64],
    /// The other operand: so near 1 that a chain stays normal for the length of a trial.
    second: [u8; 64],
    /// For loads, stores and gathers.
    table: [u8; 2048],
    values: Values,
}

impl Operands {
    fn of(values: Values) -> Self {
        fn lanes<const N: usize>(bytes: u8, lane: impl Fn(u64) -> u64) -> [u8; N] {
            let bytes = usize::from(bytes);
            std::array::from_fn(|at| lane((at / bytes) as u64).to_le_bytes()[at % bytes])
        }
        let float = |bytes, value: f64| match bytes {
            4 => lanes(4, |_| (value as f32).to_bits().into()),
            _ => lanes(8, |_| value.to_bits()),
        };
        let (bytes, first) = match values {
            Values::Floats(bytes) => (bytes, float(bytes, std::f64::consts::E)),
            Values::Subnormal => (8, float(8, f64::MIN_POSITIVE / 1e6)),
            Values::Indices(bytes) => (bytes, lanes(bytes, |lane| lane * 16)),
        };
        Self {
            first,
            second: float(bytes, 1.000_012_345_678_9),
            table: lanes(bytes, |index| index),
            values,
        }
    }
}

/// A loop of `$step`, in which `\r` is each of `$chains` in turn. Those vector registers start as
/// the first operand, register 14 is the second, and `rsi` is the table. `r8` is an index into a
/// large array, and `r9` the length of a row.
macro_rules! repeat {
    ($v:tt, $reg:literal, $chains:expr, $setup:expr, $step:expr) => {
        Loop {
            // SAFETY: it touches only the operands, and registers that a call may change.
            code: |iterations, operands| unsafe {
                asm!(
                    ".irp r,0,1,2,3,4,5,6,7,8,9,10,11",
                    concat!($v, "movaps ", $reg, "\\r, [rdi]"),
                    ".endr",
                    concat!($v, "movaps ", $reg, "14, [rdi + 64]"),
                    "lea rsi, [rdi + 128]",
                    "mov r8d, 1234567",
                    "mov r9d, 251",
                    "mov eax, r8d",
                    $setup,
                    ".p2align 6",
                    "2:",
                    concat!(".irp r,", $chains),
                    $step,
                    ".endr",
                    "dec rcx",
                    "jnz 2b",
                    repeat!(@leave $v),
                    in("rdi") operands,
                    inout("rcx") iterations => _,
                    clobber_abi("C"),
                    options(nostack),
                )
            },
            values: Values::Floats(8),
        }
    };
    (dependent $v:tt, $reg:literal, $step:expr) => {
        repeat!($v, $reg, "0,0,0,0,0,0,0,0,0,0,0,0", "", $step)
    };
    (independent $v:tt, $reg:literal, $step:expr) => {
        repeat!($v, $reg, "0,1,2,3,4,5,6,7,8,9,10,11", "", $step)
    };
    (@leave "") => { "" };
    (@leave "v") => { "vzeroupper" };
    ($step:expr) => { repeat!(independent "", "xmm", $step) };
}

/// Adds a register, since some processors fold the addition of a constant away.
pub(super) const CYCLE: Loop = repeat!("add rax, r9");
/// The instructions in a step of [`ISSUE`].
pub(super) const ISSUED: f64 = 6.0;
pub(super) const ISSUE: Loop = repeat!(
    "lea eax, [r8 + 1]\n mov r10d, [rsi + 8*\\r]\n addpd xmm\\r, xmm14\n\
     lea edx, [r9 + 1]\n mov r11d, [rdi + 8*\\r]\n mulpd xmm\\r, xmm14"
);
pub(super) const LOAD: Loop = repeat!("mov rax, [rsi + 8*\\r]");
pub(super) const STORE: Loop = repeat!("mov [rsi + 8*\\r], r8");
pub(super) const STORE_TO_LOAD: Loop = repeat!("movsd [rsi], xmm0\n movsd xmm0, [rsi]");
pub(super) const ATOMIC: Loop = repeat!("lock add [rsi], r9");
pub(super) const NORMAL_PRODUCT: Loop = repeat!("mulsd xmm0, xmm14");
pub(super) const SUBNORMAL_PRODUCT: Loop = NORMAL_PRODUCT.on(Values::Subnormal);

/// Branches on the bits of `$mask` in a random number. The seed is new each time, so that no
/// predictor learns the sequence.
macro_rules! branches {
    ($mask:literal) => {
        repeat!(
            "",
            "xmm",
            "0,1,2,3,4,5,6,7,8,9,10,11",
            concat!("rdtsc\n mov r8, 6364136223846793005\n mov r10, ", $mask),
            "imul rax, r8\n add rax, r9\n test rax, r10\n jnz 3f\n inc edx\n3:"
        )
    };
}

pub(super) const FORESEEN_BRANCH: Loop = branches!("0");
/// Half of these are mispredicted.
pub(super) const RANDOM_BRANCH: Loop = branches!("0x4000000000000000");

/// The two loops that time one instruction.
pub(super) struct Timed {
    pub operation: Operation,
    pub element_bytes: u8,
    pub lanes: u8,
    pub dependent: Loop,
    pub independent: Loop,
    /// An instruction of the same width in each step of `dependent`, which keeps the operand from
    /// dwindling to a trivial one.
    pub padding: Option<Operation>,
}

macro_rules! integer {
    ($operation:expr, $bytes:literal, $dependent:literal, $independent:literal, $padding:expr) => {
        Timed {
            operation: $operation,
            element_bytes: $bytes,
            lanes: 0,
            dependent: repeat!($dependent),
            independent: repeat!($independent),
            padding: $padding,
        }
    };
}

#[rustfmt::skip]
const INTEGERS: [Timed; 4] = [
    integer!(IntegerMultiply, 4, "imul eax, r9d", "imul eax, r8d, 251", None),
    integer!(IntegerMultiply, 8, "imul rax, r9", "imul rax, r8, 251", None),
    integer!(IntegerDivide, 4, "xor edx, edx\n div r9d\n add eax, r8d",
        "mov eax, r8d\n xor edx, edx\n div r9d", Some(Integer)),
    integer!(IntegerDivide, 8, "xor edx, edx\n div r9\n add rax, r8",
        "mov rax, r8\n xor edx, edx\n div r9", Some(Integer)),
];

/// `$step` on `$lanes` elements of `$bytes` in the registers `$reg`.
macro_rules! timed {
    ($operation:expr, $values:ident, ($v:tt, $reg:literal, $bytes:literal, $lanes:literal), $step:expr) => {
        Timed {
            operation: $operation,
            element_bytes: $bytes,
            lanes: $lanes,
            dependent: repeat!(dependent $v, $reg, $step).on(Values::$values($bytes)),
            independent: repeat!(independent $v, $reg, $step).on(Values::$values($bytes)),
            padding: None,
        }
    };
}

/// The instruction that combines a chain with the second operand.
macro_rules! binary {
    ("", $reg:literal, $($name:literal),+) => {
        concat!($($name,)+ " xmm\\r, xmm14")
    };
    ("v", $reg:literal, $($name:literal),+) => {
        concat!("v", $($name,)+ " ", $reg, "\\r, ", $reg, "\\r, ", $reg, "14")
    };
}

/// The arithmetic on one `$type`, an instruction suffix such as `pd`.
macro_rules! floats {
    ($v:tt, $reg:literal, $type:literal, $bytes:literal, $lanes:literal) => {
        [
            timed!(
                FloatAdd,
                Floats,
                ($v, $reg, $bytes, $lanes),
                binary!($v, $reg, "add", $type)
            ),
            timed!(
                FloatMultiply,
                Floats,
                ($v, $reg, $bytes, $lanes),
                binary!($v, $reg, "mul", $type)
            ),
            timed!(
                FloatDivide,
                Floats,
                ($v, $reg, $bytes, $lanes),
                binary!($v, $reg, "div", $type)
            ),
            timed!(
                FloatOther,
                Floats,
                ($v, $reg, $bytes, $lanes),
                binary!($v, $reg, "max", $type)
            ),
            Timed {
                padding: Some(FloatMultiply),
                ..timed!(
                    FloatSqrt,
                    Floats,
                    ($v, $reg, $bytes, $lanes),
                    concat!(
                        $v,
                        "sqrt",
                        $type,
                        " ",
                        $reg,
                        "\\r, ",
                        $reg,
                        "\\r\n",
                        binary!($v, $reg, "mul", $type)
                    )
                )
            },
        ]
    };
}

macro_rules! fma {
    ($reg:literal, $type:literal, $bytes:literal, $lanes:literal) => {
        timed!(
            FloatFma,
            Floats,
            ("v", $reg, $bytes, $lanes),
            concat!(
                "vfmadd231",
                $type,
                " ",
                $reg,
                "\\r, ",
                $reg,
                "14, ",
                $reg,
                "14"
            )
        )
    };
}

/// Within 16 bytes, which is the cheapest kind.
macro_rules! shuffle {
    ($v:tt, $reg:literal, $type:literal, $bytes:literal, $lanes:literal) => {
        timed!(
            Shuffle,
            Floats,
            ($v, $reg, $bytes, $lanes),
            concat!(binary!($v, $reg, "shuf", $type), ", 1")
        )
    };
}

macro_rules! multiply {
    ($v:tt, $reg:literal, $name:literal, $bytes:literal, $lanes:literal) => {
        timed!(
            IntegerMultiply,
            Indices,
            ($v, $reg, $bytes, $lanes),
            binary!($v, $reg, $name)
        )
    };
}

/// What a gather loads is its own indices, which the next in the chain takes.
macro_rules! gather {
    ("zmm", $type:literal, $bytes:literal, $lanes:literal) => {
        timed!(
            Gather,
            Indices,
            ("v", "zmm", $bytes, $lanes),
            concat!(
                "kxnorw k1, k0, k0\n vpxor xmm12, xmm12, xmm12\n",
                "vpgather",
                $type,
                " zmm12 {{k1}}, [rsi + zmm\\r*",
                $bytes,
                "]\n vmovdqa64 zmm\\r, zmm12"
            )
        )
    };
    ($reg:literal, $type:literal, $bytes:literal, $lanes:literal) => {
        timed!(
            Gather,
            Indices,
            ("v", $reg, $bytes, $lanes),
            concat!(
                "vpcmpeqd ",
                $reg,
                "13, ",
                $reg,
                "14, ",
                $reg,
                "14\n vpxor xmm12, xmm12, xmm12\n",
                "vpgather",
                $type,
                " ",
                $reg,
                "12, [rsi + ",
                $reg,
                "\\r*",
                $bytes,
                "], ",
                $reg,
                "13\n",
                "vmovdqa ",
                $reg,
                "\\r, ",
                $reg,
                "12"
            )
        )
    };
}

/// Every instruction that this processor can time, each after the one that pads it.
#[rustfmt::skip]
pub(super) fn instructions() -> Vec<Timed> {
    let mut all = Vec::from(INTEGERS);
    all.extend(floats!("", "xmm", "ss", 4, 0));
    all.extend(floats!("", "xmm", "sd", 8, 0));
    all.extend(floats!("", "xmm", "ps", 4, 4));
    all.extend(floats!("", "xmm", "pd", 8, 2));
    all.extend([shuffle!("", "xmm", "ps", 4, 4), shuffle!("", "xmm", "pd", 8, 2)]);
    all.push(multiply!("", "xmm", "pmuludq", 8, 2));
    if is_x86_feature_detected!("sse4.1") {
        all.push(multiply!("", "xmm", "pmulld", 4, 4));
    }
    if is_x86_feature_detected!("avx") {
        all.extend(floats!("v", "ymm", "ps", 4, 8));
        all.extend(floats!("v", "ymm", "pd", 8, 4));
        all.extend([shuffle!("v", "ymm", "ps", 4, 8), shuffle!("v", "ymm", "pd", 8, 4)]);
    }
    if is_x86_feature_detected!("fma") {
        all.extend([fma!("xmm", "ss", 4, 0), fma!("xmm", "ps", 4, 4), fma!("ymm", "ps", 4, 8)]);
        all.extend([fma!("xmm", "sd", 8, 0), fma!("xmm", "pd", 8, 2), fma!("ymm", "pd", 8, 4)]);
    }
    if is_x86_feature_detected!("avx2") {
        all.extend([multiply!("v", "ymm", "pmulld", 4, 8), multiply!("v", "ymm", "pmuludq", 8, 4)]);
        all.extend([gather!("xmm", "dd", 4, 4), gather!("xmm", "qq", 8, 2)]);
        all.extend([gather!("ymm", "dd", 4, 8), gather!("ymm", "qq", 8, 4)]);
    }
    if is_x86_feature_detected!("avx512f") {
        all.extend(floats!("v", "zmm", "ps", 4, 16));
        all.extend(floats!("v", "zmm", "pd", 8, 8));
        all.extend([shuffle!("v", "zmm", "ps", 4, 16), shuffle!("v", "zmm", "pd", 8, 8)]);
        all.extend([fma!("zmm", "ps", 4, 16), fma!("zmm", "pd", 8, 8)]);
        all.extend([multiply!("v", "zmm", "pmulld", 4, 16), multiply!("v", "zmm", "pmuludq", 8, 8)]);
        all.extend([gather!("zmm", "dd", 4, 16), gather!("zmm", "qq", 8, 8)]);
    }
    all
}
