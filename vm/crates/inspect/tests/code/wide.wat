(module
  ;; One step of a long multiplication.
  (func (export "multiply_add") (param $a i64) (param $b i64) (param $carry i64) (result i64 i64)
    (i64.add128 (i64.mul_wide_u (local.get $a) (local.get $b)) (local.get $carry) (i64.const 0)))
  (func (export "multiply_subtract") (param i64 i64 i64 i64) (result i64 i64)
    (i64.sub128 (local.get 0) (local.get 1) (i64.mul_wide_s (local.get 2) (local.get 3)))))
