(module
  ;; The words that threads race for: counters at 0 and 8, a lock at 16 that guards 20 and 24, and a bell at 32 that
  ;; stays zero. The host sets 40 to end the rounds.
  (import "" "memory" (memory 1 MOST_PAGES shared))

  (func $spin (param $left i32) (result i32)
    (loop (br_if 0 (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
    (i32.const 0))

  (func $add_by_exchange (result i32) (local $old i32)
    (loop
      (local.set $old (i32.atomic.load (i32.const 0)))
      (br_if 0 (i32.ne (local.get $old)
        (i32.atomic.rmw.cmpxchg (i32.const 0) (local.get $old) (i32.add (local.get $old) (i32.const 1))))))
    (i32.const 1))

  (func $add_under_lock (param $sleeps i32) (result i32)
    (loop $retry
      (if (i32.atomic.rmw.xchg (i32.const 16) (i32.const 1))
        (then
          (if (local.get $sleeps) (then (drop (memory.atomic.wait32 (i32.const 16) (i32.const 1) (i64.const -1)))))
          (br $retry))))
    (if (i32.ne (i32.load (i32.const 20)) (i32.load (i32.const 24))) (then unreachable))
    (i32.store (i32.const 20) (i32.add (i32.load (i32.const 20)) (i32.const 1)))
    (drop (call $spin (i32.const 50)))
    (i32.store (i32.const 24) (i32.add (i32.load (i32.const 24)) (i32.const 1)))
    (i32.atomic.store (i32.const 16) (i32.const 0))
    (drop (memory.atomic.notify (i32.const 16) (i32.const 1)))
    (i32.const 1))

  ;; The size that a thread sees must be in bounds for it, whichever thread has grown the memory.
  (func $fill_the_end (param $len i32) (result i32) (local $end i32)
    (local.set $end (i32.shl (memory.size) (i32.const 16)))
    (i32.store8 (i32.sub (local.get $end) (i32.const 1)) (i32.const 1))
    (memory.fill (i32.sub (local.get $end) (local.get $len)) (i32.const 2) (local.get $len))
    (i32.const 0))

  (func $add (param $at i32) (param $gain i32)
    (i32.store (local.get $at) (i32.add (i32.load (local.get $at)) (local.get $gain))))

  THREADS)
