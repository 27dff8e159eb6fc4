;; A throw, and a handler around a call to an import.
(module
  (import "host" "work" (func $work))
  (tag $failed (param i32))
  (func $fail (param i32) (throw $failed (local.get 0)))
  (func $attempt (result i32)
    (block $caught (result i32)
      (try_table (catch $failed $caught) (call $work))
      (i32.const 0))))
