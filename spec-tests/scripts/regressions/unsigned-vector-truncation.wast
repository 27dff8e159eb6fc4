;; Without SSE4.1, Cranelift lowers these to calls of a library function that Mimeo does not link.
(module
  (func (export "saturating") (param v128) (result v128) (i32x4.trunc_sat_f64x2_u_zero (local.get 0)))
  (func (export "relaxed") (param v128) (result v128) (i32x4.relaxed_trunc_f64x2_u_zero (local.get 0))))
(assert_return (invoke "saturating" (v128.const f64x2 3000000000.9 nan)) (v128.const i32x4 3000000000 0 0 0))
(assert_return (invoke "relaxed" (v128.const f64x2 1.5 3000000000.9)) (v128.const i32x4 1 3000000000 0 0))
