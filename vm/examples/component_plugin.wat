;; What a toolchain would make of the world in `component_plugin.rs`. A counter is its total and its log, in memory.
(component
  (import "example:plugin/logging" (instance $logging
    (export "log" (type $log (sub resource)))
    (export "[constructor]log" (func (param "topic" string) (result (own $log))))
    (export "[method]log.write" (func (param "self" (borrow $log)) (param "line" string) (param "value" u32)))))
  (alias export $logging "log" (type $log))

  (core module $data
    (import "host" "close" (func $close (param i32)))
    (memory (export "memory") 1)
    (data (i32.const 0) "counternow at")
    (func (export "destroy") (param $counter i32) (call $close (i32.load offset=4 (local.get $counter)))))
  (core func $close (canon resource.drop $log))
  (core instance $data (instantiate $data (with "host" (instance (export "close" (func $close))))))
  (alias core export $data "memory" (core memory $memory))

  (type $counter (resource (rep i32) (dtor (core func $data "destroy"))))
  (core func $handle (canon resource.new $counter))
  (core func $open (canon lower (func $logging "[constructor]log") (memory $memory)))
  (core func $write (canon lower (func $logging "[method]log.write") (memory $memory)))

  (core module $code
    (import "host" "memory" (memory 1))
    (import "host" "handle" (func $handle (param i32) (result i32)))
    (import "host" "open" (func $open (param i32 i32) (result i32)))
    (import "host" "write" (func $write (param i32 i32 i32 i32)))
    (global $last (mut i32) (i32.const 16))
    (func (export "new") (param $start i32) (result i32)
      (global.set $last (i32.add (global.get $last) (i32.const 8)))
      (i32.store (global.get $last) (local.get $start))
      (i32.store offset=4 (global.get $last) (call $open (i32.const 0) (i32.const 7)))
      (call $handle (global.get $last)))
    (func (export "add") (param $counter i32) (param $amount i32) (result i32) (local $total i32)
      (local.set $total (i32.add (i32.load (local.get $counter)) (local.get $amount)))
      (i32.store (local.get $counter) (local.get $total))
      (call $write (i32.load offset=4 (local.get $counter)) (i32.const 7) (i32.const 6) (local.get $total))
      (local.get $total)))
  (core instance $code (instantiate $code (with "host" (instance
    (export "memory" (memory $memory))
    (export "handle" (func $handle))
    (export "open" (func $open))
    (export "write" (func $write))))))

  (func $new (param "start" u32) (result (own $counter)) (canon lift (core func $code "new")))
  (func $add (param "self" (borrow $counter)) (param "amount" u32) (result u32) (canon lift (core func $code "add")))
  (component $names
    (import "resource" (type $resource (sub resource)))
    (import "new" (func $new (param "start" u32) (result (own $resource))))
    (import "add" (func $add (param "self" (borrow $resource)) (param "amount" u32) (result u32)))
    (export $counter "counter" (type $resource))
    (export "[constructor]counter" (func $new) (func (param "start" u32) (result (own $counter))))
    (export "[method]counter.add" (func $add) (func (param "self" (borrow $counter)) (param "amount" u32) (result u32))))
  (instance $counting (instantiate $names
    (with "resource" (type $counter))
    (with "new" (func $new))
    (with "add" (func $add))))
  (export "counting" (instance $counting)))
