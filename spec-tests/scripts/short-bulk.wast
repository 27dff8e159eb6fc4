;; Rule: a copy or a fill whose length is not a constant writes exactly its range, whatever its length, alignment and
;; overlap. Each export gives the first length for which that fails, or -1.
(module
  (memory 1 2)
  (func $mark (param $start i32) (param $end i32)
    (loop $again
      (i32.store8 (local.get $start) (call $mark_at (local.get $start)))
      (br_if $again (i32.lt_u (local.tee $start (i32.add (local.get $start) (i32.const 1))) (local.get $end)))))
  ;; No two places within 251 bytes have the same mark, and none has the byte of the fills.
  (func $mark_at (param $at i32) (result i32) (i32.rem_u (local.get $at) (i32.const 251)))

  ;; Whether the bytes from $start to $end hold their marks, except for $len at $to, which hold $byte or else the marks
  ;; from $from on.
  (func $holds (param $start i32) (param $end i32) (param $to i32) (param $from i32) (param $len i32) (param $byte i32)
    (result i32)
    (local $place i32)
    (loop $again
      (local.set $place (i32.sub (local.get $start) (local.get $to)))
      (if (i32.ne
            (i32.load8_u (local.get $start))
            (select
              (select
                (local.get $byte) (call $mark_at (i32.add (local.get $from) (local.get $place))) (local.get $byte))
              (call $mark_at (local.get $start))
              (i32.lt_u (local.get $place) (local.get $len))))
        (then (return (i32.const 0))))
      (br_if $again (i32.lt_u (local.tee $start (i32.add (local.get $start) (i32.const 1))) (local.get $end))))
    (i32.const 1))

  ;; Copies, or with a $byte fills, every length below 530, and looks at 80 bytes on either side.
  (func (export "every length") (param $to i32) (param $from i32) (param $byte i32) (result i32)
    (local $len i32) (local $start i32) (local $end i32)
    (local.set $start (i32.sub (local.get $to) (i32.const 80)))
    (call $mark (i32.const 0) (i32.const 4096))
    (loop $again
      (local.set $end (i32.add (i32.add (local.get $to) (local.get $len)) (i32.const 80)))
      (if (local.get $byte)
        (then (memory.fill (local.get $to) (local.get $byte) (local.get $len)))
        (else (memory.copy (local.get $to) (local.get $from) (local.get $len))))
      (if (i32.eqz (call $holds (local.get $start) (local.get $end) (local.get $to) (local.get $from) (local.get $len)
                                (i32.and (local.get $byte) (i32.const 0xff))))
        (then (return (local.get $len))))
      (call $mark (local.get $start) (local.get $end))
      (br_if $again (i32.lt_u (local.tee $len (i32.add (local.get $len) (i32.const 1))) (i32.const 530))))
    (i32.const -1))

  (func (export "copy") (param i32 i32 i32) (memory.copy (local.get 0) (local.get 1) (local.get 2)))
  (func (export "fill") (param i32 i32) (memory.fill (local.get 0) (i32.const 0xff) (local.get 1)))
  (func (export "load") (param i32) (result i32) (i32.load8_u (local.get 0)))
  (func (export "grow") (drop (memory.grow (i32.const 1)))))

(assert_return (invoke "every length" (i32.const 1003) (i32.const 2050) (i32.const 0)) (i32.const -1))
(assert_return (invoke "every length" (i32.const 2050) (i32.const 1003) (i32.const 0)) (i32.const -1))
(assert_return (invoke "every length" (i32.const 1000) (i32.const 1001) (i32.const 0)) (i32.const -1))
(assert_return (invoke "every length" (i32.const 1001) (i32.const 1000) (i32.const 0)) (i32.const -1))
(assert_return (invoke "every length" (i32.const 1000) (i32.const 1070) (i32.const 0)) (i32.const -1))
(assert_return (invoke "every length" (i32.const 1070) (i32.const 1000) (i32.const 0)) (i32.const -1))
(assert_return (invoke "every length" (i32.const 1005) (i32.const 0) (i32.const 0x1234_56fe)) (i32.const -1))

;; One byte too many traps and writes nothing.
(assert_trap (invoke "fill" (i32.const 65436) (i32.const 101)) "out of bounds memory access")
(assert_trap (invoke "copy" (i32.const 65436) (i32.const 1) (i32.const 101)) "out of bounds memory access")
(assert_trap (invoke "copy" (i32.const 1) (i32.const 65436) (i32.const 101)) "out of bounds memory access")
(assert_trap (invoke "fill" (i32.const 65537) (i32.const 0)) "out of bounds memory access")
(assert_trap (invoke "copy" (i32.const 0) (i32.const 65537) (i32.const 0)) "out of bounds memory access")
(assert_trap (invoke "copy" (i32.const -1) (i32.const 0) (i32.const 2)) "out of bounds memory access")
(assert_return (invoke "load" (i32.const 65436)) (i32.const 0))
(assert_return (invoke "load" (i32.const 1)) (i32.const 1))

(assert_return (invoke "fill" (i32.const 65536) (i32.const 0)))
(assert_return (invoke "copy" (i32.const 65436) (i32.const 1) (i32.const 100)))
(assert_return (invoke "load" (i32.const 65535)) (i32.const 100))
(invoke "grow")
(assert_return (invoke "fill" (i32.const 65436) (i32.const 101)))
(assert_return (invoke "load" (i32.const 65536)) (i32.const 0xff))

;; A memory that is shorter than the range.
(module
  (memory 0)
  (func (export "copy") (param i32) (memory.copy (i32.const 0) (i32.const 0) (local.get 0)))
  (func (export "fill") (param i32) (memory.fill (i32.const 0) (i32.const 0) (local.get 0))))
(assert_return (invoke "copy" (i32.const 0)))
(assert_trap (invoke "copy" (i32.const 1)) "out of bounds memory access")
(assert_trap (invoke "fill" (i32.const 1)) "out of bounds memory access")

;; The upper half of a 64-bit operand counts.
(module
  (memory i64 1)
  (func (export "copy") (param i64 i64 i64) (memory.copy (local.get 0) (local.get 1) (local.get 2)))
  (func (export "fill") (param i64 i64) (memory.fill (local.get 0) (i32.const 0) (local.get 1))))
(assert_return (invoke "copy" (i64.const 0) (i64.const 8) (i64.const 8)))
(assert_trap (invoke "copy" (i64.const 0x1_0000_0000) (i64.const 8) (i64.const 8)) "out of bounds memory access")
(assert_trap (invoke "copy" (i64.const 0) (i64.const -4) (i64.const 8)) "out of bounds memory access")
(assert_trap (invoke "copy" (i64.const 0) (i64.const 8) (i64.const 0x1_0000_0008)) "out of bounds memory access")
(assert_trap (invoke "fill" (i64.const -4) (i64.const 8)) "out of bounds memory access")
(assert_trap (invoke "fill" (i64.const 0) (i64.const 0x1_0000_0008)) "out of bounds memory access")
