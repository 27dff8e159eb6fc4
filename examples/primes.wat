;; A WASI program that counts the primes below ten million with the sieve of Eratosthenes.
;;
;;   vm run examples/primes.wat
;;   vm run --invoke count examples/primes.wat 100
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))

  ;; The first page holds text. The sieve follows it, one byte for each number.
  (memory (export "memory") 154)
  (data (i32.const 32) " primes below ten million\n")

  (func (export "_start")
    (call $print (call $format (call $count (i32.const 10_000_000)) (i32.const 32)) (i32.const 58)))

  ;; How many primes are below $limit, which must be at most ten million.
  (func $count (export "count") (param $limit i32) (result i32)
    (local $n i32) (local $found i32)
    (memory.fill (i32.const 65536) (i32.const 0) (local.get $limit))
    (local.set $n (i32.const 2))
    (block $done
      (loop $next
        (br_if $done (i32.ge_u (local.get $n) (local.get $limit)))
        (if (i32.eqz (i32.load8_u offset=65536 (local.get $n)))
          (then
            (local.set $found (i32.add (local.get $found) (i32.const 1)))
            (call $strike_multiples (local.get $n) (local.get $limit))))
        (local.set $n (i32.add (local.get $n) (i32.const 1)))
        (br $next)))
    (local.get $found))

  (func $strike_multiples (param $prime i32) (param $limit i32)
    (local $multiple i32)
    (local.set $multiple (local.get $prime))
    (loop $next
      (i32.store8 offset=65536 (local.get $multiple) (i32.const 1))
      (local.set $multiple (i32.add (local.get $multiple) (local.get $prime)))
      (br_if $next (i32.lt_u (local.get $multiple) (local.get $limit)))))

  ;; Writes $number in decimal so that it ends at $at, and returns where it starts.
  (func $format (param $number i32) (param $at i32) (result i32)
    (loop $digit
      (local.set $at (i32.sub (local.get $at) (i32.const 1)))
      (i32.store8 (local.get $at) (i32.add (i32.const 48) (i32.rem_u (local.get $number) (i32.const 10))))
      (br_if $digit (local.tee $number (i32.div_u (local.get $number) (i32.const 10)))))
    (local.get $at))

  ;; Writes to standard output, with the buffer's description at address 0 and the count written at 8.
  (func $print (param $start i32) (param $end i32)
    (i32.store (i32.const 0) (local.get $start))
    (i32.store (i32.const 4) (i32.sub (local.get $end) (local.get $start)))
    (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))
