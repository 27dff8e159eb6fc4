//! The guest that the scenarios run.

use mimeo::{Config, Engine, Func, Instance, Module, Result, Store, Tier, Trap};

pub const TEXT: &str = r#"(module
  (import "host" "call" (func $host))
  (type $pair (struct (field i32) (field anyref)))
  (memory (export "memory") 1 2000)
  (data (i32.const 0) "\2a")
  (func (export "load") (param i32) (result i32) (i32.load8_u (local.get 0)))
  (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0)))
  (func (export "host") (param i32) (result i32) (call $host) (local.get 0))
  (func (export "alternate") (param i32) (result i32) (local $left i32)
    (loop $again
      (local.set $left (local.get 0))
      (loop $spin (br_if $spin (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
      (call $host)
      (br $again))
    (unreachable))
  (func (export "spin") (param i32) (result i32) (loop (br 0)) (unreachable))
  (func $recurse (export "recurse") (param i32) (result i32) (i32.add (call $recurse (local.get 0)) (i32.const 1)))
  (func (export "sum") (param i32) (result i32) (local $sum i32)
    (loop $again
      (local.set $sum (i32.add (local.get $sum) (struct.get $pair 0 (struct.new $pair (local.get 0) (ref.null any)))))
      (br_if $again (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))
    (local.get $sum))
  (func (export "double") (param i32) (result i32) (i32.shl (local.get 0) (i32.const 1)))
  (func (export "negate") (param i32) (result i32) (i32.sub (i32.const 0) (local.get 0))))"#;

pub fn engine(tier: Tier) -> Engine {
    Engine::new(Config::new().tier(tier)).unwrap()
}

pub struct Guest {
    pub store: Store<()>,
    instance: Instance,
}

impl Guest {
    pub fn new(engine: &Engine) -> Self {
        Self::with_host(engine, || ())
    }

    pub fn with_host(engine: &Engine, host: impl Fn() + Send + Sync + 'static) -> Self {
        Self::of(&Module::new(engine, TEXT).unwrap(), host)
    }

    pub fn of(module: &Module, host: impl Fn() + Send + Sync + 'static) -> Self {
        Self::try_of(module, host).unwrap()
    }

    pub fn try_of(module: &Module, host: impl Fn() + Send + Sync + 'static) -> Result<Self> {
        let mut store = Store::new(module.engine(), ());
        let host = Func::wrap(&mut store, host);
        let instance = Instance::new(&mut store, module, &[host.into()])?;
        Ok(Self { store, instance })
    }

    pub fn call(&mut self, name: &str, argument: i32) -> Result<i32> {
        self.instance.get_typed_func(&mut self.store, name)?.call(&mut self.store, argument)
    }

    pub fn memory_address(&mut self) -> usize {
        self.instance.get_memory(&mut self.store, "memory").unwrap().data_ptr(&self.store).addr()
    }

    pub fn trap(&mut self, name: &str, argument: i32) -> Trap {
        *self.call(name, argument).unwrap_err().downcast_ref().unwrap()
    }

    /// Uses the memory, the heap and the stack, up to their ends.
    pub fn exercise(&mut self) {
        assert_eq!(self.call("load", 0).unwrap(), 42);
        assert_eq!(self.trap("load", 65536), Trap::MemoryOutOfBounds);
        assert_eq!(self.trap("load", -1), Trap::MemoryOutOfBounds);
        assert_eq!(self.call("grow", 99).unwrap(), 1);
        assert_eq!(self.call("load", 0).unwrap(), 42);
        assert_eq!(self.call("load", 100 * 65536 - 1).unwrap(), 0);
        assert_eq!(self.trap("load", 100 * 65536), Trap::MemoryOutOfBounds);
        assert_eq!(self.call("sum", 60_000).unwrap(), 1_800_030_000);
        assert_eq!(self.trap("recurse", 0), Trap::StackOverflow);
    }
}
