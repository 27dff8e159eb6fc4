//! An SQL function for SQLite that is written in WebAssembly, and cannot hang or crash the database.
//!
//! Each row gets its own fuel, which bounds work the same way on every machine, and its own timeout, which bounds time.
//! A row that passes either fails its statement, and the connection goes on.

use std::cell::RefCell;
use std::time::Duration;

use mimeo::{Config, Engine, Instance, Module, Result, Store, TypedFunc};
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;

/// Counts the steps that the Collatz sequence takes to reach 1. From 0 it never does.
const COLLATZ: &str = r#"(module
    (func (export "collatz") (param $n i64) (result i64) (local $steps i64)
        (loop $step
            (if (i64.eq (local.get $n) (i64.const 1)) (then (return (local.get $steps))))
            (local.set $steps (i64.add (local.get $steps) (i64.const 1)))
            (local.set $n (select
                (i64.add (i64.mul (local.get $n) (i64.const 3)) (i64.const 1))
                (i64.shr_u (local.get $n) (i64.const 1))
                (i32.wrap_i64 (i64.and (local.get $n) (i64.const 1)))))
            (br $step))
        unreachable))"#;

/// What one row may use.
#[derive(Clone, Copy)]
struct Budget {
    fuel: u64,
    time: Duration,
}

const BUDGET: Budget = Budget { fuel: 1_000_000, time: Duration::from_secs(10) };

struct Function {
    store: Store<()>,
    export: TypedFunc<i64, i64>,
    budget: Budget,
}

impl Function {
    fn call(&mut self, argument: i64) -> Result<i64> {
        self.store.set_fuel(self.budget.fuel)?;
        self.store.set_timeout(self.budget.time)?;
        self.export.call(&mut self.store, argument)
    }
}

/// Makes an export of type `(param i64) (result i64)` an SQL function of the same name.
fn register(database: &Connection, module: &Module, name: &str, budget: Budget) -> Result<()> {
    let mut store = Store::new(module.engine(), ());
    // A start function is guest code too.
    store.set_fuel(budget.fuel)?;
    store.set_timeout(budget.time)?;
    let export = Instance::new(&mut store, module, &[])?.get_typed_func(&mut store, name)?;
    let function = RefCell::new(Function { store, export, budget });
    database.create_scalar_function(name, 1, FunctionFlags::SQLITE_UTF8, move |row| {
        let argument: Option<i64> = row.get(0)?;
        let result = argument.map(|argument| function.borrow_mut().call(argument)).transpose();
        result.map_err(|error| rusqlite::Error::UserFunctionError(error.root_cause().to_string().into()))
    })?;
    Ok(())
}

fn open(budget: Budget) -> Result<Connection> {
    let engine = Engine::new(Config::new().consume_fuel(true))?;
    let database = Connection::open_in_memory()?;
    register(&database, &Module::new(&engine, COLLATZ)?, "collatz", budget)?;
    Ok(database)
}

fn query(database: &Connection, sql: &str) -> rusqlite::Result<Option<i64>> {
    database.query_row(sql, [], |row| row.get(0))
}

const LONGEST: &str = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 10000)
    SELECT max(collatz(n)) FROM numbers";

fn main() -> Result<()> {
    let database = open(BUDGET)?;
    for sql in [LONGEST, "SELECT collatz(0)", "SELECT collatz(27)"] {
        match query(&database, sql) {
            Ok(answer) => println!("{sql}\n  = {}", answer.map_or("NULL".to_owned(), |number| number.to_string())),
            Err(error) => println!("{sql}\n  failed: {error}"),
        }
    }
    Ok(())
}

#[test]
fn a_row_that_runs_out_of_fuel_fails_only_its_statement() -> Result<()> {
    let database = open(BUDGET)?;
    assert_eq!(query(&database, LONGEST)?, Some(261));
    assert_eq!(query(&database, "SELECT collatz(0)").unwrap_err().to_string(), "wasm trap: all fuel consumed");
    assert_eq!(query(&database, "SELECT collatz(27)")?, Some(111));
    assert_eq!(query(&database, "SELECT collatz(NULL)")?, None);
    main()
}

#[test]
fn a_row_with_fuel_to_spare_still_times_out() -> Result<()> {
    let database = open(Budget { fuel: u64::MAX, time: Duration::from_millis(50) })?;
    assert_eq!(query(&database, "SELECT collatz(0)").unwrap_err().to_string(), "wasm trap: timeout");
    Ok(())
}
