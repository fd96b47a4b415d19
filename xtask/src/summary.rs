//! Runs suites one after another, whatever each does, and reports on all of them at the end.

use std::fmt;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::project::heading;

enum Outcome {
    Passed { seconds: u64 },
    Failed(anyhow::Error),
    Skipped(String),
}

#[derive(Default)]
pub struct Summary {
    suites: Vec<(String, Outcome)>,
}

impl Summary {
    pub fn run<E: Into<anyhow::Error>>(&mut self, name: &str, suite: impl FnOnce() -> Result<(), E>) {
        heading(name);
        let start = Instant::now();
        let outcome = match suite() {
            Ok(()) => Outcome::Passed { seconds: start.elapsed().as_secs() },
            Err(error) => Outcome::Failed(error.into()),
        };
        self.suites.push((name.into(), outcome));
    }

    pub fn skip(&mut self, name: &str, reason: &str) {
        self.suites.push((name.into(), Outcome::Skipped(reason.into())));
    }

    /// Prints the summary, and fails if any suite did.
    pub fn finish(self) -> Result<()> {
        heading("Summary");
        println!("{self}");
        ensure!(self.count(|outcome| matches!(outcome, Outcome::Failed(_))) == 0, "not every suite passed");
        Ok(())
    }

    fn count(&self, is_counted: fn(&Outcome) -> bool) -> usize {
        self.suites.iter().filter(|(_, outcome)| is_counted(outcome)).count()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, outcome) in &self.suites {
            match outcome {
                Outcome::Passed { seconds } => writeln!(f, "passed   {name} ({seconds} s)"),
                Outcome::Failed(error) => writeln!(f, "FAILED   {name}: {error:#}"),
                Outcome::Skipped(reason) => writeln!(f, "skipped  {name}: {reason}"),
            }?;
        }
        write!(
            f,
            "suites: {} passed, {} failed, {} skipped",
            self.count(|outcome| matches!(outcome, Outcome::Passed { .. })),
            self.count(|outcome| matches!(outcome, Outcome::Failed(_))),
            self.count(|outcome| matches!(outcome, Outcome::Skipped(_))),
        )
    }
}

#[cfg(test)]
mod tests {
    use anyhow::{Ok, anyhow};

    use super::*;

    #[test]
    fn a_failure_is_listed_and_fails_the_run_but_stops_no_other_suite() {
        let mut summary = Summary::default();
        summary.run("first", || Err(anyhow!("it broke")));
        summary.run("second", || Ok(()));
        summary.skip("third", "no board");
        assert_eq!(
            summary.to_string(),
            "FAILED   first: it broke\npassed   second (0 s)\nskipped  third: no board\n\
             suites: 1 passed, 1 failed, 1 skipped"
        );
        assert!(summary.finish().is_err());
    }

    #[test]
    fn a_skipped_suite_does_not_fail_the_run() {
        let mut summary = Summary::default();
        summary.skip("only", "no board");
        assert!(summary.finish().is_ok());
    }
}
