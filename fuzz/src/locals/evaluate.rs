//! What statements compute, with a place for every local.

use super::statement::{DECLARED, ITERATIONS, SEQUENCE, Statement};

/// The hash that a call with this seed gives.
pub fn run(body: &[Statement], seed: u32) -> u32 {
    let mut machine = Machine { locals: vec![0; DECLARED as usize + 1], hash: 0, state: seed, left: ITERATIONS };
    let outcome = machine.sequence(body);
    assert!(matches!(outcome, Ok(()) | Err(Exit::Return)), "nothing leads out of a part");
    machine.hash
}

/// How control leaves a statement, other than at its end.
enum Exit {
    Branch(u32),
    /// An exception, which the handlers of this many more constructs do not see.
    Exception(u32),
    Return,
}

struct Machine {
    locals: Vec<u32>,
    hash: u32,
    state: u32,
    left: u32,
}

impl Machine {
    fn choice(&mut self) -> u32 {
        self.state = self.state.wrapping_mul(SEQUENCE.0).wrapping_add(SEQUENCE.1);
        self.state >> 30
    }

    fn mix(&mut self, value: u32) {
        self.hash = self.hash.wrapping_mul(31).wrapping_add(value).wrapping_add(1);
    }

    fn sequence(&mut self, statements: &[Statement]) -> Result<(), Exit> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Exit> {
        match statement {
            Statement::Write(local) => {
                self.locals[*local as usize] = (self.hash & 0xffff) + 1;
                self.mix(*local);
                Ok(())
            }
            Statement::Read(local, meanwhile) => {
                let value = self.locals[*local as usize];
                self.sequence(meanwhile).map(|()| self.mix(value))
            }
            Statement::Block(inside) => leave(self.sequence(inside)),
            Statement::Loop(inside) => self.repeat(inside),
            Statement::If(then, otherwise) => {
                let arm = if self.choice() < 2 { then.as_slice() } else { otherwise.as_deref().unwrap_or_default() };
                leave(self.sequence(arm))
            }
            Statement::TryTable(depth, inside) => match self.sequence(inside) {
                Err(Exit::Exception(0)) => Err(Exit::Branch(*depth)),
                outcome => leave(outcome),
            },
            Statement::TryCatch(inside, handler) => match self.sequence(inside) {
                Err(Exit::Exception(0)) => leave(self.sequence(handler)),
                outcome => leave(outcome),
            },
            Statement::TryDelegate(depth, inside) => match self.sequence(inside) {
                Err(Exit::Exception(0)) => Err(Exit::Exception(*depth)),
                outcome => leave(outcome),
            },
            Statement::Branch(depth) => Err(Exit::Branch(*depth)),
            Statement::BranchIf(depth) => self.one_time_in_four(Exit::Branch(*depth)),
            Statement::BranchTable(depths) => Err(Exit::Branch(depths[self.choice() as usize])),
            Statement::Call => self.one_time_in_four(Exit::Exception(0)),
            Statement::Throw => Err(Exit::Exception(0)),
        }
    }

    fn one_time_in_four(&mut self, exit: Exit) -> Result<(), Exit> {
        if self.choice() == 0 { Err(exit) } else { Ok(()) }
    }

    fn repeat(&mut self, inside: &[Statement]) -> Result<(), Exit> {
        loop {
            self.left -= 1;
            if self.left == 0 {
                return Err(Exit::Return);
            }
            match self.sequence(inside) {
                Ok(()) if self.choice() == 0 => return Ok(()),
                Ok(()) | Err(Exit::Branch(0)) => {}
                outcome => return leave(outcome),
            }
        }
    }
}

/// What the outcome of the code in a construct is outside it.
fn leave(outcome: Result<(), Exit>) -> Result<(), Exit> {
    match outcome {
        Err(Exit::Branch(0)) => Ok(()),
        Err(Exit::Branch(depth)) => Err(Exit::Branch(depth - 1)),
        Err(Exit::Exception(unseen)) => Err(Exit::Exception(unseen.saturating_sub(1))),
        outcome => outcome,
    }
}
