//! Run-time selection of the instruction set.

use std::sync::LazyLock;

use fearless_simd::Level;

/// The number format of matmul operands. Results are always `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Single precision, with plain fused multiply-adds on every processor.
    F32,
    /// Both operands rounded to bfloat16.
    Bf16,
    /// Both operands quantised to 16 bits, with one scale per block of 512 values of a row. A block
    /// is treated as zeros if its L2 norm is under 1e-18, and produces NaN if it is over 1e19.
    Int16,
    /// Both operands quantised to 8 bits, with one scale per block of 1,024 values of a row.
    Int8,
}

impl Precision {
    /// The number of values packed into one 32-bit word.
    pub(crate) fn values_per_word(self) -> usize {
        match self {
            Self::F32 => 1,
            Self::Bf16 | Self::Int16 => 2,
            Self::Int8 => 4,
        }
    }
}

/// The microkernel implementation. Only [`Engine::all`] constructs the x86 variants, after
/// detecting their CPU features.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Microkernel {
    /// Portable SIMD: AVX2, NEON or any other [`Level`].
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx512Bf16,
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni,
}

/// A precision and the microkernel that implements it on this processor.
#[derive(Clone, Copy, Debug)]
pub struct Engine {
    pub(crate) precision: Precision,
    pub(crate) kernel: Microkernel,
    pub(crate) level: Level,
    /// Whether the microkernel uses Winograd pairing: see [`crate::microkernel`].
    pub(crate) paired: bool,
}

/// `SFMVIT_MAX_ISA=avx2` disables AVX-512, to benchmark the code path of processors without it.
static LIMIT_TO_AVX2: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("SFMVIT_MAX_ISA").is_some_and(|isa| isa == "avx2"));

/// The widest SIMD level for code outside the microkernel.
pub(crate) fn best_simd_level() -> Level {
    static LEVEL: LazyLock<Level> =
        LazyLock::new(|| detect_avx2().filter(|_| *LIMIT_TO_AVX2).unwrap_or_else(Level::new));
    *LEVEL
}

fn detect_avx2() -> Option<Level> {
    #[cfg(target_arch = "x86_64")]
    return Level::new().as_avx2().map(Level::Avx2);
    #[cfg(not(target_arch = "x86_64"))]
    None
}

/// Returns the supported `(microkernel, paired)` combinations, fastest first.
fn detect_avx512_kernels(precision: Precision) -> Vec<(Microkernel, bool)> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512bw") && !*LIMIT_TO_AVX2 {
        // Pairing needs vector adders that are separate from the multipliers, which AMD has and
        // Intel does not. SSE4a identifies AMD.
        let prefer_paired = is_x86_feature_detected!("sse4a");
        return match precision {
            Precision::F32 => vec![(Microkernel::Avx512, false)],
            Precision::Bf16 if is_x86_feature_detected!("avx512bf16") => {
                vec![(Microkernel::Avx512Bf16, false), (Microkernel::Avx512, false)]
            }
            Precision::Bf16 => vec![(Microkernel::Avx512, false)],
            _ if !is_x86_feature_detected!("avx512vnni") => vec![],
            Precision::Int16 => vec![
                (Microkernel::Avx512Vnni, prefer_paired),
                (Microkernel::Avx512Vnni, !prefer_paired),
            ],
            Precision::Int8 => vec![(Microkernel::Avx512Vnni, false)],
        };
    }
    let _ = precision;
    vec![]
}

impl Engine {
    /// All engines that implement `precision` on this processor, fastest first.
    pub fn all(precision: Precision) -> Vec<Self> {
        let avx512_kernels = detect_avx512_kernels(precision).into_iter();
        let levels = [detect_avx2(), Some(Level::baseline())].into_iter().flatten();
        avx512_kernels
            .map(|(kernel, paired)| (kernel, best_simd_level(), paired))
            .chain(levels.map(|level| (Microkernel::Portable, level, false)))
            .map(|(kernel, level, paired)| Self { precision, kernel, level, paired })
            .collect()
    }

    /// The fastest engine for `precision` on this processor.
    pub fn best(precision: Precision) -> Self {
        Self::all(precision)[0]
    }

    /// The 7-bit variant of int8, if it is faster on this processor. The sum of two operand values
    /// then fits in a byte, as Winograd pairing requires. Attention keeps all 8 bits.
    pub fn int7() -> Option<Self> {
        Self::best(Precision::Int16)
            .paired
            .then(|| Self { paired: true, ..Self::best(Precision::Int8) })
    }

    /// The fastest engine on this processor with at least 16 bits of precision.
    pub fn auto() -> Self {
        let int16 = Self::best(Precision::Int16);
        if int16.is_native() { int16 } else { Self::best(Precision::F32) }
    }

    /// The fastest engine that needs no quantisation scales. An f32 or bf16 engine is returned
    /// unchanged.
    pub(crate) fn to_floating_point(self) -> Self {
        if matches!(self.precision, Precision::F32 | Precision::Bf16) {
            return self;
        }
        let bf16 = Self::best(Precision::Bf16);
        if bf16.is_native() { bf16 } else { Self::best(Precision::F32) }
    }

    pub(crate) fn to_unpaired(self) -> Self {
        Self { paired: false, ..self }
    }

    /// The number format of the operands.
    pub fn precision(self) -> Precision {
        self.precision
    }

    /// Whether the processor has instructions that accelerate this precision. If not, it is slower
    /// than f32.
    pub fn is_native(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        match (self.kernel, self.precision) {
            (Microkernel::Avx512Bf16 | Microkernel::Avx512Vnni, _) => return true,
            (Microkernel::Portable, Precision::Int16) => {
                return detect_avx512_kernels(Precision::F32).is_empty();
            }
            _ => {}
        }
        self.precision == Precision::F32
    }

    /// The maximum number of output columns in one tile.
    pub(crate) fn panel_width(self) -> usize {
        if self.kernel == Microkernel::Portable { 16 } else { 64 }
    }

    /// The number of microkernel steps, one word each, for `value_count` values.
    pub(crate) fn step_count(self, value_count: usize) -> usize {
        value_count.div_ceil(self.precision.values_per_word())
    }

    /// The number of [`BlockMetadata`](crate::layout::BlockMetadata) words after each packed block.
    pub(crate) fn metadata_len(self) -> usize {
        match self.precision {
            Precision::Int8 => 3,
            Precision::Int16 => 2,
            Precision::F32 | Precision::Bf16 => 0,
        }
    }

    /// The length in words of a packed block of `value_count` values, including its metadata.
    pub(crate) fn packed_len(self, value_count: usize) -> usize {
        self.step_count(value_count) + self.metadata_len()
    }
}
