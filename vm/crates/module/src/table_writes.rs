//! Finds the tables that nothing can write.

use wasmparser::FunctionBody;

use crate::effects::{TableWriters, written_table};
use crate::{Entity, Module, TableIndex};

impl Module {
    /// The tables that are neither imported nor exported, and that no instruction writes or grows, in order.
    ///
    /// Until the module is validated, the first call may read all of the module's code.
    pub fn unwritten_tables(&self) -> &[TableIndex] {
        self.unwritten_tables.get_or_init(|| Box::new(self.find_unwritten_tables().unwrap_or_default()))
    }

    fn find_unwritten_tables(&self) -> Option<Vec<TableIndex>> {
        let mut tables: std::collections::BTreeSet<_> =
            self.tables.keys().skip(self.imported.tables as usize).collect();
        for export in &self.exports {
            if let Entity::Table(table) = export.entity {
                tables.remove(&table);
            }
        }
        let writers = TableWriters::new(self.tables.len());
        let suspects = self.may_write_tables.get().cloned().unwrap_or_else(|| self.bodies.keys().collect());
        for body in suspects.into_iter().map(|func| self.bodies[func]) {
            if tables.is_empty() {
                break;
            }
            if writers.may_be_in(self.slice(body).ok()?) {
                // A body that has not been validated may be malformed, but then it never runs.
                let operators = FunctionBody::new(self.reader(body).ok()?).get_operators_reader().into_iter().flatten();
                operators
                    .map_while(Result::ok)
                    .filter_map(|it| written_table(&it))
                    .for_each(|table| _ = tables.remove(&table));
            }
        }
        Some(tables.into_iter().collect())
    }
}
