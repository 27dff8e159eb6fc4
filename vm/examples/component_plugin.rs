//! Hosts a plugin that is a component, with a resource in each direction: the host's `log`, and the plugin's `counter`.

use mimeo::component::{Component, HasSelf, Linker, Resource, ResourceTable, bindgen};
use mimeo::{Engine, Result, Store};

use crate::example::plugin::logging;

bindgen!({
    inline: "
        package example:plugin;

        interface logging {
            resource log {
                constructor(topic: string);
                write: func(line: string, value: u32);
            }
        }

        world plugin {
            import logging;
            export counting: interface {
                resource counter {
                    constructor(start: u32);
                    add: func(amount: u32) -> u32;
                }
            }
        }",
    with: { "example:plugin/logging.log": Log },
    imports: { default: trappable },
});

/// What a `log` stands for.
pub struct Log {
    topic: String,
}

#[derive(Default)]
struct Host {
    table: ResourceTable,
    lines: Vec<String>,
}

impl logging::Host for Host {}

impl logging::HostLog for Host {
    fn new(&mut self, topic: String) -> Result<Resource<Log>> {
        Ok(self.table.push(Log { topic })?)
    }

    fn write(&mut self, log: Resource<Log>, line: String, value: u32) -> Result<()> {
        self.lines.push(format!("{}: {line} {value}", self.table.get(&log)?.topic));
        Ok(())
    }

    fn drop(&mut self, log: Resource<Log>) -> Result<()> {
        self.lines.push(format!("{}: closed", self.table.delete(log)?.topic));
        Ok(())
    }
}

fn run() -> Result<Vec<String>> {
    let engine = Engine::default();
    let component = Component::new(&engine, include_str!("component_plugin.wat"))?;
    let mut linker = Linker::new(&engine);
    Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;

    let mut store = Store::new(&engine, Host::default());
    let plugin = Plugin::instantiate(&mut store, &component, &linker)?;
    let counters = plugin.counting().counter();
    let counter = counters.call_constructor(&mut store, 40)?;
    counters.call_add(&mut store, counter, 1)?;
    let total = counters.call_add(&mut store, counter, 1)?;
    counter.resource_drop(&mut store)?;

    let mut lines = store.into_data().lines;
    lines.push(format!("the total is {total}"));
    Ok(lines)
}

fn main() -> Result<()> {
    run().map(|lines| println!("{}", lines.join("\n")))
}

#[test]
fn each_side_uses_and_drops_the_others_resource() {
    assert_eq!(run().unwrap(), ["counter: now at 41", "counter: now at 42", "counter: closed", "the total is 42"]);
}
