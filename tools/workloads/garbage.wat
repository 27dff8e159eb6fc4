;; Makes 2 GB of objects that die at once.
;; `run N` does so beside a list of N live ones, and gives the length of that list.
(module
  (type $node (struct (field $next (ref null $node)) (field $value i64)))
  (global $junk (mut (ref null $node)) (ref.null $node))
  (func (export "run") (param $live i32) (result i32) (local $head (ref null $node)) (local $count i32)
    (loop $keep
      (local.set $head (struct.new $node (local.get $head) (i64.const 0)))
      (br_if $keep (local.tee $live (i32.sub (local.get $live) (i32.const 1)))))
    (local.set $count (i32.const 125_000_000))
    (loop $waste
      (global.set $junk (struct.new $node (local.get $head) (i64.const 1)))
      (br_if $waste (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))
    (loop $count
      (local.set $count (i32.add (local.get $count) (i32.const 1)))
      (br_if $count (i32.eqz (ref.is_null (local.tee $head (struct.get $node $next (local.get $head)))))))
    (local.get $count)))
