//! Reading options by name, and refusing bad ones.

use super::table::{OptionSpec, Options};
use super::value::{FOREVER, OptionKind, OptionValue};
use crate::duration::{check_positive, check_range, format_duration, parse_duration};
use crate::error::{Argument, Error, Result};
use crate::names::{LONGEST_NAME, check_text, quoted};

const LARGEST_COUNT: i64 = 1000;

impl OptionSpec {
    /// Sets this option. The value's range is checked with the rest, by the call that uses them.
    pub fn set(&self, options: &mut Options, value: OptionValue) -> Result<()> {
        if (self.put)(options, value) { Ok(()) } else { Err(self.refuse("is of the wrong type")) }
    }

    /// Reads a value from text, as people type it.
    pub fn parse(&self, text: &str) -> Result<OptionValue> {
        let is = |word| text.trim().eq_ignore_ascii_case(word);
        let expected = |what| self.refuse(&format!("is {}, but must be {what}", quoted(text)));
        Ok(match self.kind {
            OptionKind::Duration if self.may_be_forever && is("forever") => {
                OptionValue::Duration(FOREVER)
            }
            OptionKind::Duration => OptionValue::Duration(
                parse_duration(text).map_err(|error| error.about(Argument(self.name)))?,
            ),
            OptionKind::Count => {
                OptionValue::Count(text.trim().parse().map_err(|_| expected("a whole number"))?)
            }
            OptionKind::Flag if is("true") || is("false") => OptionValue::Flag(is("true")),
            OptionKind::Flag => return Err(expected("true or false")),
            OptionKind::Text | OptionKind::Time => OptionValue::Text(text.to_owned()),
        })
    }

    fn check(&self, value: &OptionValue) -> Result<()> {
        match *value {
            OptionValue::Duration(FOREVER) if self.may_be_forever => Ok(()),
            OptionValue::Duration(length) if self.may_be_zero => check_range(self.name, length),
            OptionValue::Duration(length) => check_positive(self.name, length),
            OptionValue::Count(count) if !(1..=LARGEST_COUNT).contains(&count) => {
                Err(self.refuse(&format!("is {count}, but must be from 1 to {LARGEST_COUNT}")))
            }
            _ => Ok(()),
        }
    }

    /// Whether it is set to something that could conflict. A count of 1 is as good as none.
    fn is_active(&self, options: &Options) -> bool {
        !matches!(
            (self.get)(options),
            None | Some(OptionValue::Flag(false) | OptionValue::Count(1))
        )
    }

    fn refuse(&self, why: &str) -> Error {
        Error::invalid(format!("{} {why}", Argument(self.name)))
    }
}

impl Options {
    /// Refuses all that is wrong with a task's options, short of a schedule that can't be read.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        let given = self.given();
        for spec in given.clone() {
            (spec.get)(self).map_or(Ok(()), |value| spec.check(&value))?;
            let mut others = given.clone().filter(|other| spec.conflicts.contains(&other.name));
            if let Some(other) = others.find(|other| spec.is_active(self) && other.is_active(self))
            {
                return Err(spec.refuse(&format!("can't be used with {}", Argument(other.name))));
            }
        }
        if let Some(key) = &self.once {
            check_text(Argument("once"), key, LONGEST_NAME)?;
        }
        let [tick, schedule, once] = ["tick", "schedule", "once"].map(Argument);
        let has_occurrence = self.has_occurrence();
        let is_choice = |word: &str| {
            ["terminate", "cancel", "continue"]
                .iter()
                .any(|it| word.trim().eq_ignore_ascii_case(it))
        };
        let problem = match (self.lock_at_least_for, self.lock_at_most_for) {
            (Some(minimum), Some(limit)) if minimum > limit => format!(
                "{} ({}) is longer than {} ({})",
                Argument("lock_at_least_for"),
                format_duration(minimum),
                Argument("lock_at_most_for"),
                format_duration(limit),
            ),
            _ if self.attempts.is_some() && !has_occurrence => {
                format!("{} needs {schedule}, {once} or {tick}", Argument("attempts"))
            }
            _ if self.timezone.is_some() && self.schedule.is_none() && self.due.is_none() => {
                format!("{} needs {schedule}", Argument("timezone"))
            }
            _ if self.next_due.is_some() && self.due.is_none() => {
                format!("{} needs {}", Argument("next_due"), Argument("due"))
            }
            _ if !self.on_lost.as_deref().is_none_or(is_choice) => format!(
                "{} is {}, but must be terminate or continue",
                Argument("on_lost"),
                quoted(self.on_lost.as_deref().unwrap_or_default()),
            ),
            _ => return Ok(()),
        };
        Err(Error::invalid(problem))
    }

    /// The same for `try_lock` and `acquire`, which never learn how the work ended.
    #[doc(hidden)]
    pub fn check_for_handle(&self) -> Result<()> {
        let is_set = |spec: &&OptionSpec| {
            spec.tasks_only && (spec.get)(self).is_some_and(|it| it != OptionValue::Flag(false))
        };
        let Some(spec) = self.given().find(is_set) else { return self.check() };
        let [task, locked, run] = ["execute_with_lock", "locked", "run"].map(Argument);
        Err(spec.refuse(&format!(
            "is for tasks, whose result can be recorded: use {task} or {locked}, \
             or in Rust, C and C++, {run}"
        )))
    }

    /// Refuses what makes no sense for a task that has no way to say that it failed.
    #[doc(hidden)]
    pub fn check_cannot_fail(&self) -> Result<()> {
        let option = match self {
            Self { once: Some(_), .. } => Argument("once"),
            Self { attempts: Some(_), .. } => Argument("attempts"),
            _ => return Ok(()),
        };
        let run = Argument("run");
        Err(Error::invalid(format!("{option} needs a task that can say that it failed: use {run}")))
    }
}
