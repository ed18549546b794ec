//! What a function of a runtime library is for, by its name.

/// What a function of the runtime is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Mathematics,
    Allocation,
    Copy,
    Lock,
    Sleep,
    InputOutput,
    Other,
}

impl Purpose {
    /// That of a function whose name is in the C, POSIX, C++ or OpenMP standard, or its ABI.
    pub fn of(name: &str) -> Option<Self> {
        let name = name.trim_start_matches('_').trim_end_matches("_finite");
        let name = name.trim_end_matches("_chk").trim_end_matches("64");
        let is = |names: &str| names.split(' ').any(|known| known == name);
        let starts = |names: &str| names.split(' ').any(|known| name.starts_with(known));
        let mathematics = "exp exp2 exp10 expm1 log log2 log10 log1p pow sin cos sincos tan asin \
            acos atan atan2 sinh cosh tanh asinh acosh atanh erf erfc tgamma lgamma cbrt hypot fmod \
            remainder floor ceil round lround trunc rint nearbyint fma fmin fmax ldexp frexp sqrt \
            cexp clog cpow csqrt cabs muldc3 divdc3 mulsc3 divsc3";
        let is_variant = |known| matches!(name.strip_prefix(known), Some("" | "f" | "l"));
        Some(
            if mathematics.split(' ').any(is_variant) || starts("ZGV svml_") {
                Self::Mathematics
            } else if is("malloc calloc realloc free posix_memalign aligned_alloc memalign")
                || is("mmap munmap mremap madvise brk sbrk")
                || name.starts_with("operator new")
                || name.starts_with("operator delete")
            {
                Self::Allocation
            } else if is("memcpy memmove memset mempcpy") {
                Self::Copy
            } else if starts("pthread_mutex_ pthread_spin_ pthread_rwlock_ pthread_cond_")
                || starts("std::condition_variable GOMP_critical kmpc_critical kmpc_end_critical")
                || is("pthread_join pthread_barrier_wait std::thread::join")
                || is("sem_wait sem_post omp_set_lock omp_unset_lock GOMP_atomic_start")
            {
                Self::Lock
            } else if is("sleep usleep nanosleep clock_nanosleep sched_yield poll select") {
                Self::Sleep
            } else if is("read write pread pwrite readv writev open close fsync fdatasync lseek")
                || is(
                    "scanf fscanf isoc99_fscanf fgets getline printf fprintf vfprintf puts fputs fputc putchar fwrite fread fflush fopen fclose",
                )
                || starts(
                    "gfortran_st_ gfortran_transfer_ std::istream std::basic_istream std::basic_ofstream std::basic_ifstream std::ostream std::basic_ostream std::__ostream_insert std::basic_filebuf",
                )
            {
                Self::InputOutput
            } else {
                return None;
            },
        )
    }

    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Lock | Self::Sleep | Self::InputOutput)
    }
}

/// Whether a function with this name is a barrier or a spin loop of Kokkos's, or of OpenBLAS's pool.
pub fn is_barrier(name: &str) -> bool {
    let parts = [
        "HostBarrier",
        "rendezvous",
        "team_barrier",
        "spinwait",
        "host_thread_yield",
        "exec_blas_async_wait",
    ];
    parts.iter().any(|part| name.contains(part))
}
