//! Scalar kernels in the optimizer's own mid-end and back end.
#![cfg_attr(any(fuzzing, feature = "libfuzzer"), no_main)]

mimeo_fuzz::executable!(kernels);
