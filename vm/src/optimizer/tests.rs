//! Tests of the optimized IR.
