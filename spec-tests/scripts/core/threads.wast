;; Threads that count together, and one that grows the memory under another.

(module $shared
  (memory (export "memory") 1 4 shared)
  (func (export "counts") (result i32 i64) (i32.load (i32.const 0)) (i64.load (i32.const 8)))
  (func (export "private"))
  (func (export "last") (result i32 i32) (memory.size) (i32.load (i32.const 0x1fffc))))

(thread $first (shared (module $shared))
  (register "shared" $shared)
  (module
    (memory (import "shared" "memory") 1 4 shared)
    ;; Adds to one count atomically, and to another plainly under a lock that waits.
    (func (export "count") (param $times i32)
      (loop $again
        (drop (i32.atomic.rmw.add (i32.const 0) (i32.const 1)))
        (block $locked (loop $retry
          (br_if $locked (i32.eqz (i32.atomic.rmw.cmpxchg (i32.const 4) (i32.const 0) (i32.const 1))))
          (drop (memory.atomic.wait32 (i32.const 4) (i32.const 1) (i64.const -1)))
          (br $retry)))
        (i64.store (i32.const 8) (i64.add (i64.load (i32.const 8)) (i64.const 1)))
        (i32.atomic.store (i32.const 4) (i32.const 0))
        (drop (memory.atomic.notify (i32.const 4) (i32.const 1)))
        (br_if $again (local.tee $times (i32.sub (local.get $times) (i32.const 1)))))))
  (assert_return (invoke "count" (i32.const 5000))))

(thread $second (shared (module $shared))
  (register "shared" $shared)
  (module
    (memory (import "shared" "memory") 1 4 shared)
    ;; Adds to one count atomically, and to another plainly under a lock that waits.
    (func (export "count") (param $times i32)
      (loop $again
        (drop (i32.atomic.rmw.add (i32.const 0) (i32.const 1)))
        (block $locked (loop $retry
          (br_if $locked (i32.eqz (i32.atomic.rmw.cmpxchg (i32.const 4) (i32.const 0) (i32.const 1))))
          (drop (memory.atomic.wait32 (i32.const 4) (i32.const 1) (i64.const -1)))
          (br $retry)))
        (i64.store (i32.const 8) (i64.add (i64.load (i32.const 8)) (i64.const 1)))
        (i32.atomic.store (i32.const 4) (i32.const 0))
        (drop (memory.atomic.notify (i32.const 4) (i32.const 1)))
        (br_if $again (local.tee $times (i32.sub (local.get $times) (i32.const 1)))))))
  (assert_return (invoke "count" (i32.const 5000))))

(wait $first)
(wait $second)
(assert_return (invoke $shared "counts") (i32.const 10000) (i64.const 10000))

(thread $outer (shared (module $shared))
  (register "shared" $shared)
  (assert_unlinkable (module (func (import "shared" "private"))) "unknown import")
  (module
    (memory (import "shared" "memory") 1 4 shared)
    (func (export "await") (result i32)
      (loop $again (br_if $again (i32.eqz (i32.atomic.load (i32.const 16)))))
      (i32.load (i32.const 0x1fffc))))
  (thread $inner (shared (module $shared))
    (register "shared" $shared)
    (module
      (memory (import "shared" "memory") 1 4 shared)
      (func (export "grow") (result i32)
        (memory.grow (i32.const 1))
        (i32.store (i32.const 0x1fffc) (i32.const 42))
        (i32.atomic.store (i32.const 16) (i32.const 1))))
    (assert_return (invoke "grow") (i32.const 1)))
  (assert_return (invoke "await") (i32.const 42))
  (wait $inner))

(wait $outer)
(assert_return (invoke $shared "last") (i32.const 2) (i32.const 42))
