//! The CUDA driver and CUPTI, loaded at run time.
