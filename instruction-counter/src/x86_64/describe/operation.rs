//! Sorts instructions into the kinds that differ in cost, by the spelling of their mnemonics.

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind};
use kroof_core::profile::Operation::{self, *};

/// The first entry that begins a mnemonic decides, once the `v` of AVX is taken off.
#[rustfmt::skip]
const BY_PREFIX: &[(Operation, &[&str])] = &[
    (Shuffle, &[
        "shuf", "pshuf", "unpck", "punpck", "perm", "insert", "extract", "pinsr", "pextr", "palignr",
        "align", "pack", "movhlps", "movlhps", "pslldq", "psrldq", "compress", "pcompress", "expand",
        "pexpand",
    ]),
    (Integer, &["movmsk", "pmovmsk"]),
    (Shuffle, &["pmov"]),
    (FloatOther, &[
        "cvt", "comis", "ucomis", "min", "max", "round", "rndscale", "rcp", "rsqrt", "getexp",
        "getmant", "scalef", "range", "reduce", "fpclass", "fixupimm",
    ]),
    (Move, &[
        "mov", "kmov", "maskmov", "pmaskmov", "lddqu", "push", "nop", "endbr", "xchg", "leave", "zero",
        "prefetch", "stos", "lods", "fld", "fst", "fxch",
    ]),
    (IntegerDivide, &["div", "idiv"]),
    (IntegerMultiply, &["mul", "imul", "pmul", "pmadd", "pdp", "pclmul"]),
    (Integer, &[
        "add", "adc", "adox", "sub", "sbb", "inc", "dec", "neg", "not", "and", "or", "xor", "cmp",
        "test", "lea", "cmov", "set", "sh", "sa", "ro", "rc", "bt", "bs", "bl", "bextr", "bzhi",
        "lzcnt", "tzcnt", "cbw", "cwd", "cdq", "cqo", "xadd", "crc", "k", "p",
    ]),
    (FloatOther, &["fcom", "fucom", "fabs", "fchs", "fild", "fist", "fcmov", "frndint"]),
];

/// The kind of `instruction`, whose mnemonic in lower case is `name`.
pub fn of(instruction: &Instruction, name: &str) -> Operation {
    let name = name.strip_prefix('v').unwrap_or(name);
    let has_memory = (0..instruction.op_count()).any(|n| instruction.op_kind(n) == OpKind::Memory);
    let spreads = name.contains("broadcast") || name.ends_with("dup");
    let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let by_prefix = || BY_PREFIX.iter().find(|it| begins(it.1)).map(|it| it.0);
    special(instruction)
        .or_else(|| floating_point(name))
        .or(spreads.then_some(if has_memory { Move } else { Shuffle }))
        .or((name == "pop").then_some(Move))
        .or_else(by_prefix)
        .unwrap_or(Other)
}

/// The kinds that need no spelling to be told.
fn special(instruction: &Instruction) -> Option<Operation> {
    let repeats = instruction.has_rep_prefix() || instruction.has_repne_prefix();
    Some(match (instruction.mnemonic(), instruction.flow_control()) {
        (Mnemonic::Syscall, _) => SystemCall,
        (_, FlowControl::ConditionalBranch) => Branch,
        (_, FlowControl::UnconditionalBranch | FlowControl::IndirectBranch) => Jump,
        (_, FlowControl::Call | FlowControl::IndirectCall) => Call,
        (_, FlowControl::Return) => Return,
        (Mnemonic::Pause | Mnemonic::Umwait | Mnemonic::Tpause | Mnemonic::Mwaitx, _) => Pause,
        (Mnemonic::Mfence, _) => Atomic,
        (Mnemonic::Xchg, _) if instruction.op0_kind() == OpKind::Memory => Atomic,
        _ if instruction.has_lock_prefix() => Atomic,
        _ if instruction.is_string_instruction() && repeats => Repeat,
        _ if instruction.is_vsib() => Gather,
        _ => return None,
    })
}

fn floating_point(name: &str) -> Option<Operation> {
    let suffixes = ["pd", "ps", "ph", "sd", "ss", "sh"];
    let operation = match suffixes.iter().find_map(|suffix| name.strip_suffix(suffix)) {
        // The digits give an FMA's operand order.
        Some(stem) => stem.trim_end_matches(|c: char| c.is_ascii_digit()),
        // In x87 code, `fi` takes an integer operand, `r` reverses the operands and `p` pops.
        None => (name.strip_prefix("fi").or(name.strip_prefix('f')))?
            .trim_end_matches('p')
            .trim_end_matches('r'),
    };
    Some(match operation {
        "add" | "sub" | "addsub" | "hadd" | "hsub" => FloatAdd,
        "mul" | "fmulc" | "fcmulc" => FloatMultiply,
        "div" => FloatDivide,
        "sqrt" => FloatSqrt,
        "cmp" => FloatOther,
        "dp" | "dpbf" => FloatFma,
        _ if operation.starts_with('f') && operation.contains("madd") => FloatFma,
        _ if operation.starts_with('f') && operation.contains("msub") => FloatFma,
        _ => return None,
    })
}
