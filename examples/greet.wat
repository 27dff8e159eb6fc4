;; A component with one function: vm run --invoke 'greet("you")' examples/greet.wat
(component
  (core module $code
    (memory (export "memory") 1)
    (data (i32.const 8) "Hello, ")
    ;; The argument is put right behind the greeting.
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 15))
    (func (export "greet") (param $name i32) (param $length i32) (result i32)
      (i32.store (i32.const 0) (i32.const 8))
      (i32.store (i32.const 4) (i32.add (local.get $length) (i32.const 7)))
      (i32.const 0)))
  (core instance $code (instantiate $code))
  (func (export "greet") (param "name" string) (result string)
    (canon lift (core func $code "greet") (memory (core memory $code "memory")) (realloc (core func $code "realloc")))))
