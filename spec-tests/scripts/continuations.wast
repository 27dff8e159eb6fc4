;; Stack switching: what frames keep while they are suspended, and what may happen to them meanwhile.

(module $library
  (tag $yield (export "yield") (param i64))
  (memory 1) (data (i32.const 0) "\07")
  ;; Uses its own memory after its frame has moved.
  (func (export "give") (param i64) (result i64)
    (suspend $yield (local.get 0))
    (i64.load8_u (i32.const 0))))
(register "library")

(module
  (type $run (func)) (type $task (cont $run))
  (type $box (struct (field i64)))
  (type $junk (array i64))
  (import "library" "yield" (tag $yield (param i64)))
  (import "library" "give" (func $give (param i64) (result i64)))
  (tag $other) (tag $stop (param i32))
  (memory 1) (data (i32.const 0) "\03")
  (global $seen (mut i64) (i64.const 0))
  (table $tasks 100 (ref null $task))
  (elem declare func $tree $count $guarded $inner $outer $endless $foreign)
  (func $see (param i64) (global.set $seen (i64.add (global.get $seen) (local.get 0))))

  ;; The sum of what a task yields, with garbage made in between.
  (func $drain (param $task (ref null $task)) (result i64) (local $sum i64)
    (loop $again
      (block $yielded (result i64 (ref $task))
        (resume $task (on $yield $yielded) (local.get $task))
        (return (local.get $sum)))
      (local.set $task)
      (local.set $sum (i64.add (local.get $sum)))
      (drop (array.new_default $junk (i32.const 500)))
      (br $again))
    (unreachable))

  ;; Each frame holds a reference, a float and a vector across the suspensions below it.
  (func $walk (param $depth i64) (local $box (ref $box)) (local $half f64) (local $pair v128)
    (if (i64.eqz (local.get $depth)) (then (return)))
    (local.set $box (struct.new $box (local.get $depth)))
    (local.set $half (f64.mul (f64.convert_i64_s (local.get $depth)) (f64.const 0.5)))
    (local.set $pair (i64x2.splat (local.get $depth)))
    (call $walk (i64.sub (local.get $depth) (i64.const 1)))
    (suspend $yield (struct.get $box 0 (local.get $box)))
    (call $walk (i64.sub (local.get $depth) (i64.const 1)))
    (suspend $yield (i64.add (i64x2.extract_lane 1 (local.get $pair))
      (i64.trunc_f64_s (f64.add (local.get $half) (local.get $half))))))
  (func $tree (call $walk (i64.const 8)))
  (func (export "tree") (result i64) (call $drain (cont.new $task (ref.func $tree))))

  ;; A hot loop, in which a function changes tiers between two suspensions.
  (func $count (local $n i64)
    (loop $again
      (suspend $yield (local.tee $n (i64.add (local.get $n) (i64.const 1))))
      (br_if $again (i64.lt_u (local.get $n) (i64.const 1000)))))
  (func (export "count") (result i64) (call $drain (cont.new $task (ref.func $count))))

  (func $foreign (suspend $yield (i64.add (call $give (i64.const 100)) (i64.load8_u (i32.const 0)))))
  (func (export "foreign") (result i64) (call $drain (cont.new $task (ref.func $foreign))))

  ;; A suspension takes a `resume` with it, whose handler works afterwards.
  (func $inner (suspend $yield (i64.const 1)) (suspend $other) (suspend $yield (i64.const 1000)))
  (func $outer
    (block $caught (result (ref $task))
      (resume $task (on $other $caught) (cont.new $task (ref.func $inner)))
      (return))
    (suspend $yield (i64.const 20))
    (resume $task))
  (func (export "nested") (result i64) (call $drain (cont.new $task (ref.func $outer))))

  ;; Continuations outlive the call from the host, and go on at another depth.
  (func $guarded
    (block $stopped (result i32)
      (try_table (catch $stop $stopped) (suspend $yield (i64.const 0)))
      (return (call $see (i64.const 1))))
    (call $see (i64.extend_i32_u)))
  (func (export "park") (local $index i32)
    (loop $again
      (local.get $index)
      (block $yielded (result i64 (ref $task))
        (resume $task (on $yield $yielded) (cont.new $task (ref.func $guarded)))
        (unreachable))
      (call $second)
      (table.set $tasks)
      (br_if $again (i32.lt_u (local.tee $index (i32.add (local.get $index) (i32.const 1))) (i32.const 100)))))
  (func $second (param i64 (ref $task)) (result (ref $task)) (local.get 1))
  (func $finish (export "finish") (param $index i32) (result i64)
    (if (local.get $index) (then (drop (call $finish (i32.sub (local.get $index) (i32.const 1))))))
    (if (i32.and (local.get $index) (i32.const 1))
      (then (resume_throw $task $stop (i32.const 1000) (table.get $tasks (local.get $index))))
      (else (resume $task (table.get $tasks (local.get $index)))))
    (global.get $seen))

  (func $endless (call $endless))
  (func (export "endless") (resume $task (cont.new $task (ref.func $endless))))
  (func (export "unhandled") (resume $task (cont.new $task (ref.func $inner))))
  (func (export "uncaught") (resume_throw $task $stop (i32.const 0) (cont.new $task (ref.func $inner))))
  (func (export "null") (resume $task (ref.null $task)))
  (func (export "nothing") (result contref) (ref.null cont)))

(assert_return (invoke "tree") (i64.const 1506))
(assert_return (invoke "count") (i64.const 500500))
(assert_return (invoke "foreign") (i64.const 110))
(assert_return (invoke "nested") (i64.const 1021))
(invoke "park")
(assert_return (invoke "finish" (i32.const 99)) (i64.const 50050))
(assert_trap (invoke "finish" (i32.const 0)) "continuation already consumed")
(assert_exhaustion (invoke "endless") "call stack exhausted")
(assert_suspension (invoke "unhandled") "unhandled")
(assert_exception (invoke "uncaught"))
(assert_trap (invoke "null") "null continuation reference")
(assert_return (invoke "nothing") (ref.null cont))
(assert_return (invoke "nested") (i64.const 1021))

;; Two tasks that switch to each other, and more values than fit in registers.
(module
  (rec (type $run (func (param i32 (ref null $peer)) (result i32))) (type $peer (cont $run)))
  (tag $swap (result i32))
  (elem declare func $player $wide)
  (func $player (type $run) (local $own i32)
    (loop $again
      (if (i32.eqz (local.get 0)) (then (return (local.get $own))))
      (local.set $own (i32.add (local.get $own) (local.get 0)))
      (switch $peer $swap (i32.sub (local.get 0) (i32.const 1)) (local.get 1))
      (local.set 1) (local.set 0)
      (br $again))
    (unreachable))
  (func (export "play") (param i32) (result i32)
    (resume $peer (on $swap switch)
      (local.get 0) (cont.new $peer (ref.func $player)) (cont.new $peer (ref.func $player))))

  (type $all (func (param i32 f64 i64 f32 i32 i32 i32 i32 i32 i32 i64) (result i64 f32 i32 f64 i64 i32)))
  (type $some (func (param i64 f32 i32 i32 i32 i32 i32 i32 i64) (result i64 f32 i32 f64 i64 i32)))
  (type $whole (cont $all)) (type $bound (cont $some))
  (func $wide (type $all) (local.get 10) (local.get 3) (local.get 0) (local.get 1) (local.get 2) (local.get 9))
  (func (export "wide") (result i64 f32 i32 f64 i64 i32)
    (resume $bound (i64.const 3) (f32.const 4) (i32.const 5) (i32.const 6) (i32.const 7) (i32.const 8) (i32.const 9)
      (i32.const 10) (i64.const 11)
      (cont.bind $whole $bound (i32.const 1) (f64.const 2) (cont.new $whole (ref.func $wide))))))

(assert_return (invoke "play" (i32.const 100)) (i32.const 2550))
(assert_return (invoke "wide") (i64.const 11) (f32.const 4) (i32.const 1) (f64.const 2) (i64.const 3) (i32.const 10))
