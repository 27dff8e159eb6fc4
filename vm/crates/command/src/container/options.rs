//! Turns a container into a command line.

use std::env;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Container;
use crate::options::{Command, Run, Serve};

/// The container's variable that holds more options.
const VARIABLE: &str = "MIMEO_OPTIONS";

/// The container is the grant. A cache would not outlive it, and it has no executable for an optimizer's process.
const DEFAULTS: [&str; 4] =
    ["--dir=/", "-Sinherit-network,allow-ip-name-lookup,http", "--no-cache", "--optimizer=thread"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Command,
    Server,
}

pub enum Task {
    Run(Box<Run>),
    Serve(Box<Serve>),
}

impl Task {
    pub fn new(container: &Container<'_>, role: Role) -> Result<Self> {
        let (path, export) = container.entry_point();
        let arguments = container.arguments.get(1..).unwrap_or_default();

        let mut words = vec!["vm".to_owned()];
        match role {
            Role::Command => words.extend(["run".to_owned(), format!("--argv0={path}")]),
            Role::Server => words.extend(["serve".to_owned(), "--addr=0.0.0.0:8080".to_owned()]),
        }
        words.extend(DEFAULTS.map(str::to_owned));
        words.extend(export.map(|name| format!("--invoke={name}")));
        words.extend(variables(container).map(|(name, value)| format!("--env={name}={value}")));
        words.extend(chosen(container)?);
        words.extend(["--".to_owned(), if path.is_empty() { "-" } else { path }.to_owned()]);
        if role == Role::Command {
            words.extend_from_slice(arguments);
        }

        let mut task = match Command::parse_named(words).map_err(|error| anyhow!("{VARIABLE}: {}", cause(&error)))? {
            Command::Run(run) => {
                let stray = run.module().display();
                ensure!(run.arguments().len() == arguments.len(), "{VARIABLE}: `{stray}` is not an option");
                Self::Run(run)
            }
            Command::Serve(mut serve) => {
                serve.arguments = container.arguments.to_vec();
                Self::Serve(serve)
            }
            _ => bail!("a container can only run or serve"),
        };
        let grants = match &mut task {
            Self::Run(run) => &mut run.grants,
            Self::Serve(serve) => &mut serve.grants,
        };
        if let Some(folder) = env::current_dir().ok().and_then(|path| path.into_os_string().into_string().ok()) {
            grants.start_in(folder);
        }
        Ok(task)
    }
}

/// The words of [`VARIABLE`].
pub fn chosen(container: &Container<'_>) -> Result<Vec<String>> {
    let text = variables(container).rfind(|&(name, _)| name == VARIABLE).map_or("", |(_, value)| value);
    shlex::split(text).with_context(|| format!("{VARIABLE}: a quotation does not end"))
}

fn variables<'a>(container: &Container<'a>) -> impl DoubleEndedIterator<Item = (&'a str, &'a str)> + use<'a> {
    container.environment.iter().filter_map(|text| text.split_once('=')).filter(|(name, _)| !name.is_empty())
}

/// The rest of the message is advice for someone at a shell.
fn cause(error: &clap::Error) -> String {
    let text = error.to_string();
    text.lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(role: Role, arguments: &[&str], environment: &[&str]) -> Result<Task> {
        let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
        Task::new(&Container { arguments: &owned(arguments), environment: &owned(environment), layers: &[] }, role)
    }

    #[test]
    fn arguments_and_variables_are_never_taken_for_options() {
        let made = task(Role::Command, &["-app.wasm#go", "--fuel=1", "--", ""], &["--fuel=1", "A=b=c", "BARE", "=x"]);
        let Ok(Task::Run(run)) = made else { panic!("expected a run") };
        assert_eq!((run.module().to_str(), run.invoke.as_deref()), (Some("-app.wasm"), Some("go")));
        assert_eq!(run.arguments(), ["--fuel=1", "--", ""]);
        assert_eq!(run.grants.env.iter().map(|variable| &variable.name).collect::<Vec<_>>(), ["--fuel", "A"]);
        assert_eq!(run.engine.fuel(), None);
    }

    #[test]
    fn chosen_options_override_the_defaults() {
        let made = task(Role::Server, &["app.wasm"], &["MIMEO_OPTIONS=--addr 127.0.0.1:81 -S http=n -H 'a: b c'"]);
        let Ok(Task::Serve(serve)) = made else { panic!("expected a server") };
        assert_eq!(serve.addr.to_string(), "127.0.0.1:81");
        assert_eq!(serve.grants.setting(|keys| keys.http), Some(false));
        assert_eq!(serve.headers[0].1, "b c");
    }

    #[test]
    fn wrong_options_are_blamed_on_their_variable() {
        for role in [Role::Command, Role::Server] {
            for wrong in ["--unknown", "other.wasm", "--", "'open", "--timeout"] {
                let error = task(role, &["app.wasm"], &[&format!("MIMEO_OPTIONS={wrong}")]).err();
                assert!(error.is_some_and(|error| error.to_string().starts_with("MIMEO_OPTIONS: ")), "{wrong}");
            }
        }
    }
}
