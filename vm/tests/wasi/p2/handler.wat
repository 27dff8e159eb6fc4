;; An HTTP handler, for `componentize`. The first letter of the path says what it does.
(import "wasi:cli/stdout@0.2.12" "get-stdout" (func $stdout (result i32)))
(import "wasi:io/poll@0.2.12" "[method]pollable.block" (func $block (param i32)))
(import "wasi:io/streams@0.2.12" "[method]output-stream.blocking-splice" (func $splice (param i32 i32 i64 i32)))
(import "wasi:io/streams@0.2.12" "[method]output-stream.blocking-write-and-flush" (func $write (param i32 i32 i32 i32)))
(import "wasi:io/streams@0.2.12" "[resource-drop]output-stream" (func $drop-output (param i32)))
(import "wasi:http/outgoing-handler@0.2.12" "handle" (func $send (param i32 i32 i32 i32)))
(import "wasi:http/types@0.2.12" "[constructor]fields" (func $fields (result i32)))
(import "wasi:http/types@0.2.12" "[constructor]outgoing-request" (func $request (param i32) (result i32)))
(import "wasi:http/types@0.2.12" "[constructor]outgoing-response" (func $response (param i32) (result i32)))
(import "wasi:http/types@0.2.12" "[method]future-incoming-response.get" (func $get (param i32 i32)))
(import "wasi:http/types@0.2.12" "[method]future-incoming-response.subscribe"
  (func $subscribe (param i32) (result i32)))
(import "wasi:http/types@0.2.12" "[method]incoming-body.stream" (func $input (param i32 i32)))
(import "wasi:http/types@0.2.12" "[method]incoming-request.consume" (func $request-body (param i32 i32)))
(import "wasi:http/types@0.2.12" "[method]incoming-request.path-with-query" (func $path (param i32 i32)))
(import "wasi:http/types@0.2.12" "[method]incoming-response.consume" (func $response-body (param i32 i32)))
(import "wasi:http/types@0.2.12" "[method]outgoing-body.write" (func $output (param i32 i32)))
(import "wasi:http/types@0.2.12" "[method]outgoing-request.set-authority"
  (func $set-authority (param i32 i32 i32 i32) (result i32)))
(import "wasi:http/types@0.2.12" "[method]outgoing-request.set-path-with-query"
  (func $set-path (param i32 i32 i32 i32) (result i32)))
(import "wasi:http/types@0.2.12" "[method]outgoing-request.set-scheme"
  (func $set-scheme (param i32 i32 i32 i32 i32) (result i32)))
(import "wasi:http/types@0.2.12" "[method]outgoing-response.body" (func $body (param i32 i32)))
(import "wasi:http/types@0.2.12" "[static]outgoing-body.finish" (func $finish (param i32 i32 i32 i32)))
(import "wasi:http/types@0.2.12" "[static]response-outparam.set"
  (func $answer (param i32 i32 i32 i32 i64 i32 i32 i32 i32)))

(data (i32.const 100) "/hello")
(data (i32.const 110) "0")
(data (i32.const 120) "one\n\1b[2Jtwo")
(data (i32.const 140) "failed")
(data (i32.const 150) "busy\n")
(global $body (mut i32) (i32.const 0))

;; The handle that the last call has given.
(func $given (result i32) (i32.load (i32.const 4)))

;; Sends the headers, and gives the body's stream.
(func $begin (param $place i32) (result i32) (local $response i32)
  (call $body (local.tee $response (call $response (call $fields))) (i32.const 0))
  (global.set $body (call $given))
  (call $answer (local.get $place) (i32.const 0) (local.get $response)
    (i32.const 0) (i64.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0))
  (call $output (global.get $body) (i32.const 0))
  (call $given))

(func $end (param $output i32)
  (call $drop-output (local.get $output))
  (call $finish (global.get $body) (i32.const 0) (i32.const 0) (i32.const 0)))

(func $say (param $place i32) (param $text i32) (param $length i32) (local $output i32)
  (call $write (local.tee $output (call $begin (local.get $place))) (local.get $text) (local.get $length) (i32.const 0))
  (call $end (local.get $output)))

(func $copy (param $place i32) (param $body i32) (local $input i32) (local $output i32)
  (call $input (local.get $body) (i32.const 0))
  (local.set $input (call $given))
  (local.set $output (call $begin (local.get $place)))
  (loop
    (call $splice (local.get $output) (local.get $input) (i64.const -1) (i32.const 0))
    (br_if 0 (i32.eqz (i32.load8_u (i32.const 0)))))
  (call $end (local.get $output)))

;; Asks a host for /hello, and tells whether a response has come.
(func $fetch (param $host i32) (param $length i32) (result i32) (local $request i32) (local $future i32)
  (local.set $request (call $request (call $fields)))
  (drop (call $set-scheme (local.get $request) (i32.const 1) (i32.const 0) (i32.const 0) (i32.const 0)))
  (drop (call $set-authority (local.get $request) (i32.const 1) (local.get $host) (local.get $length)))
  (drop (call $set-path (local.get $request) (i32.const 1) (i32.const 100) (i32.const 6)))
  (call $send (local.get $request) (i32.const 0) (i32.const 0) (i32.const 0))
  (call $block (call $subscribe (local.tee $future (i32.load (i32.const 8)))))
  (call $get (local.get $future) (i32.const 0))
  (i32.eqz (i32.load8_u (i32.const 16))))

(func $relay (param $place i32) (param $host i32) (param $length i32)
  (if (i32.eqz (call $fetch (local.get $host) (local.get $length)))
    (then (return (call $say (local.get $place) (i32.const 140) (i32.const 6)))))
  (call $response-body (i32.load (i32.const 24)) (i32.const 0))
  (call $copy (local.get $place) (call $given)))

(func $spin
  (call $write (call $stdout) (i32.const 150) (i32.const 5) (i32.const 0))
  (loop (br 0)))

(func $handle (export "wasi:http/incoming-handler@0.2.12#handle") (param $request i32) (param $place i32)
  (local $path i32) (local $letter i32)
  (call $path (local.get $request) (i32.const 0))
  (local.set $letter (i32.load8_u offset=1 (local.tee $path (call $given))))
  ;; /count
  (if (i32.eq (local.get $letter) (i32.const 0x63)) (then
    (i32.store8 (i32.const 110) (i32.add (i32.load8_u (i32.const 110)) (i32.const 1)))
    (return (call $say (local.get $place) (i32.const 110) (i32.const 1)))))
  ;; /echo
  (if (i32.eq (local.get $letter) (i32.const 0x65)) (then
    (call $request-body (local.get $request) (i32.const 0))
    (return (call $copy (local.get $place) (call $given)))))
  ;; /loop
  (if (i32.eq (local.get $letter) (i32.const 0x6c)) (then (call $spin)))
  ;; /midway
  (if (i32.eq (local.get $letter) (i32.const 0x6d)) (then (drop (call $begin (local.get $place))) (call $spin)))
  ;; /nothing
  (if (i32.eq (local.get $letter) (i32.const 0x6e)) (then (return)))
  ;; /print
  (if (i32.eq (local.get $letter) (i32.const 0x70)) (then
    (call $write (call $stdout) (i32.const 120) (i32.const 11) (i32.const 0))))
  ;; /relay?HOST
  (if (i32.eq (local.get $letter) (i32.const 0x72)) (then
    (return (call $relay (local.get $place)
      (i32.add (local.get $path) (i32.const 7)) (i32.sub (i32.load (i32.const 8)) (i32.const 7))))))
  ;; /trap
  (if (i32.eq (local.get $letter) (i32.const 0x74)) (then (unreachable)))
  (call $say (local.get $place) (i32.const 101) (i32.const 5)))
