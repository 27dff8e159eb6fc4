;; Takes numbers from a generator, with two switches between continuations for each.
;; `run N` takes N of them and gives their count.
(module
  (type $body (func))
  (type $rest (cont $body))
  (tag $yield (param i32))
  (elem declare func $ones)
  (func $ones (loop (suspend $yield (i32.const 1)) (br 0)))
  (func (export "run") (param $wanted i32) (result i32) (local $rest (ref null $rest)) (local $count i32)
    (local.set $rest (cont.new $rest (ref.func $ones)))
    (loop $again
      (block $yielded (result i32 (ref $rest))
        (resume $rest (on $yield $yielded) (local.get $rest))
        (unreachable))
      (local.set $rest)
      (local.tee $count (i32.add (local.get $count)))
      (br_if $again (i32.lt_u (local.get $wanted))))
    (local.get $count)))
