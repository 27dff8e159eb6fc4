;; A comparison that feeds a `select`, and vector arithmetic on memory.
(module
  (memory 1)
  (func $floats (param $a f64) (param $b f64) (result f64)
    (select (f64.sqrt (local.get $a)) (local.get $b) (f64.lt (local.get $a) (local.get $b))))
  (func $vectors (param $at i32) (param $factor v128)
    (v128.store (local.get $at) (f32x4.mul (v128.load (local.get $at)) (local.get $factor)))))
