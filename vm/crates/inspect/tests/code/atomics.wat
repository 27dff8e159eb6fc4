(module
  ;; An emulator hides a missing ordering, so the listings are where AArch64's are checked.
  (import "env" "memory" (memory 1 2 shared))
  (func (export "publish") (param i32 i32) (result i32)
    (i32.atomic.store (local.get 0) (local.get 1))
    (atomic.fence)
    (i32.atomic.load offset=4 (local.get 0)))
  (func (export "update") (param i32 i64) (result i64)
    (i64.atomic.rmw.cmpxchg (local.get 0) (i64.atomic.rmw.add (local.get 0) (local.get 1)) (local.get 1))))
