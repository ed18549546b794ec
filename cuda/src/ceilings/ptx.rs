//! The kernels behind the roofs, as PTX, which the driver compiles for whatever GPU it has.
//!
//! Each takes a buffer, a number of iterations and a mask. Each stores its result only if that has
//! one unlikely value, which keeps the compiler from removing the work.

/// Threads in a block.
pub const THREADS: u32 = 256;
/// Independent chains of arithmetic, or loads in flight, in each thread.
pub const CHAINS: u32 = 8;
/// The bytes that a block loads in one iteration.
pub const TILE_BYTES: u64 = 16 * (THREADS * CHAINS) as u64;

/// A kernel, and the operations or bytes of one block in one iteration.
pub struct Source {
    pub text: String,
    pub work: f64,
}

pub fn chains(line: impl Fn(u32) -> String) -> String {
    (0..CHAINS).map(|chain| line(chain) + "\n").collect()
}

/// `finish` leaves a digest of the thread's results in `%digest`.
pub fn kernel(architecture: &str, start: &str, iteration: &str, finish: &str) -> String {
    // The drivers of CUDA 11.8 take no later version.
    let version = if architecture == "90a" { "8.0" } else { "7.8" };
    format!(
        ".version {version}
.target sm_{architecture}
.address_size 64
.visible .entry kroof(.param .u64 buffer, .param .u32 iterations, .param .u32 mask)
.maxntid {THREADS}, 1, 1
{{
.reg .pred %p;
.reg .b32 %left, %mask, %thread, %digest, %high;
.reg .b64 %buffer;
ld.param.u64 %buffer, [buffer];
cvta.to.global.u64 %buffer, %buffer;
ld.param.u32 %left, [iterations];
ld.param.u32 %mask, [mask];
mov.u32 %thread, %tid.x;
mov.u32 %digest, 0;
{start}
AGAIN:
.pragma \"nounroll\";
{iteration}
sub.u32 %left, %left, 1;
setp.ne.u32 %p, %left, 0;
@%p bra AGAIN;
{finish}
setp.eq.u32 %p, %digest, 0x12345677;
@%p st.global.u32 [%buffer], %digest;
ret;
}}
"
    )
}

/// A floating-point format.
#[derive(Clone, Copy)]
pub enum Format {
    Double,
    Single,
    /// Two halves in a register.
    HalfPair,
}

/// Chains of `x = x * a + a` with `a` just under 1/2, or else of `x = x + a`.
pub fn arithmetic(format: Format, fused: bool) -> Source {
    const UNROLL: u32 = 64;
    let (suffix, bits, lanes, under_half) = match format {
        Format::Double => ("f64", 64, 1, "0x3FDF5C28F5C28F5C"),
        Format::Single => ("f32", 32, 1, "0x3EFAE148"),
        Format::HalfPair => ("f16x2", 32, 2, "0x37D737D7"),
    };
    // `a` comes from an argument, so the compiler cannot know it.
    let start = format!(
        ".reg .b{bits} %a, %seed, %x<{CHAINS}>;
cvt.u{bits}.u32 %a, %mask;
add.u{bits} %a, %a, {under_half};
cvt.u{bits}.u32 %seed, %thread;
add.u{bits} %seed, %seed, %a;
{}",
        chains(|c| format!("add.u{bits} %x{c}, %seed, {c};"))
    );
    let step = chains(|c| match fused {
        true => format!("fma.rn.{suffix} %x{c}, %x{c}, %a, %a;"),
        false => format!("add.rn.{suffix} %x{c}, %x{c}, %a;"),
    });
    let finish =
        chains(|c| format!("cvt.u32.u{bits} %high, %x{c};\nadd.u32 %digest, %digest, %high;"));
    Source {
        text: kernel("70", &start, &step.repeat(UNROLL as usize), &finish),
        work: f64::from(THREADS * CHAINS * UNROLL * lanes * if fused { 2 } else { 1 }),
    }
}

/// A kernel whose blocks walk through the tiles, with `%at` at the thread's first 16 bytes of each.
fn tile_walk(access: impl Fn(u32, &str) -> String) -> Source {
    let start = format!(
        ".reg .b32 %tile, %blocks, %w<{}>;
.reg .b64 %first, %at;
mov.u32 %tile, %ctaid.x;
mov.u32 %blocks, %nctaid.x;
mad.wide.u32 %first, %thread, 16, %buffer;",
        4 * CHAINS
    );
    let accesses = chains(|c| {
        let words = [0, 1, 2, 3].map(|word| format!("%w{}", 4 * c + word));
        access(c, &format!("{{{}}}", words.join(",")))
    });
    let iteration = format!(
        "and.b32 %high, %tile, %mask;
mad.wide.u32 %at, %high, {TILE_BYTES}, %first;
add.u32 %tile, %tile, %blocks;
{accesses}"
    );
    Source {
        text: kernel("70", &start, &iteration, ""),
        work: TILE_BYTES as f64,
    }
}

/// Loads that L1 caches (`ca`) or that pass it by (`cg`).
pub fn loads(caching: &str) -> Source {
    tile_walk(|c, words| {
        let digest =
            (4 * c..4 * c + 4).map(|word| format!("xor.b32 %digest, %digest, %w{word};\n"));
        format!(
            "ld.global.{caching}.v4.b32 {words}, [%at+{}];\n{}",
            16 * THREADS * c,
            digest.collect::<String>()
        )
    })
}

/// Stores of scrambled words: a GPU may compress zeros, and moves them with less power.
pub fn fill() -> Source {
    tile_walk(|c, words| {
        let scramble = (4 * c..4 * c + 4).map(|word| {
            format!("cvt.u32.u64 %high, %at;\nmad.lo.u32 %digest, %digest, 1664525, %high;\nmul.hi.u32 %w{word}, %digest, 2654435761;\n")
        });
        format!(
            "{}st.global.v4.b32 [%at+{}], {words};",
            scramble.collect::<String>(),
            16 * THREADS * c
        )
    })
}
