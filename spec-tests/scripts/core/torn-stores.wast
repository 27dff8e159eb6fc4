;; A vector store that ends out of bounds writes nothing, even where the machine makes two accesses of it.

(module
  (memory 1)
  (func (export "vector") (param i32) (v128.store (local.get 0) (v128.const i64x2 -1 -1)))
  (func (export "vector-at-offset") (param i32) (v128.store offset=65000 (local.get 0) (v128.const i64x2 -1 -1)))
  (func (export "vector-at-constant") (v128.store (i32.const 65528) (v128.const i64x2 -1 -1)))
  (func (export "fill") (param i32) (memory.fill (local.get 0) (i32.const 255) (i32.const 16)))
  (func (export "end") (result v128) (v128.load (i32.const 65520))))

(assert_trap (invoke "vector" (i32.const 65521)) "out of bounds memory access")
(assert_trap (invoke "vector" (i32.const 65528)) "out of bounds memory access")
(assert_trap (invoke "vector-at-offset" (i32.const 528)) "out of bounds memory access")
(assert_trap (invoke "vector-at-constant") "out of bounds memory access")
(assert_trap (invoke "fill" (i32.const 65528)) "out of bounds memory access")
(assert_return (invoke "end") (v128.const i64x2 0 0))

(invoke "vector" (i32.const 65520))
(assert_return (invoke "end") (v128.const i64x2 -1 -1))
