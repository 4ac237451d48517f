//! What an operator sees: `history`, `check`, `describe` and `list`.

mod list;
mod names;
mod reading;

use tslock_rules::description::Description;
use tslock_rules::duration::check_range;
use tslock_rules::error::{Argument, Result};
use tslock_rules::history::{CheckOptions, Health, Run};
use tslock_rules::names::{LONGEST_NAME, check_name, check_text};

pub use self::list::list;
pub use self::names::{job_names, names};
pub use self::reading::{Depth, view};
use self::reading::{JOBS_AT_ONCE, views};
use crate::link::Link;
use crate::lock::slots::status;

pub async fn history(link: &Link, name: &str) -> Result<Vec<Run>> {
    Ok(view(link, name, Depth::History, None).await?.history(link.now_ms()))
}

pub async fn describe(link: &Link, name: &str, once: Option<&str>) -> Result<Description> {
    once.map_or(Ok(()), |key| check_text(Argument("once"), key, LONGEST_NAME))?;
    let view = view(link, name, Depth::History, once).await?;
    let mut description = view.describe(name.to_owned(), once, link.now_ms());
    description.holder = status(link, name).await?.map(|status| status.holder);
    Ok(description)
}

pub async fn check(
    link: &Link,
    names: Option<&[String]>,
    options: &CheckOptions,
) -> Result<Vec<Health>> {
    check_range("late_after", options.late_after)?;
    check_range("max_age", options.max_age.unwrap_or_default())?;
    let (is_named, mut report) = (names.is_some(), Vec::new());
    let names = match names {
        Some(names) => {
            names.iter().try_for_each(|name| check_name(name)).map(|()| names.to_vec())?
        }
        None => Vec::from_iter(job_names(link, "").await?),
    };
    for names in names.chunks(JOBS_AT_ONCE) {
        let views = views(link, names, Depth::Records, None).await?;
        for (name, view) in names.iter().cloned().zip(views) {
            let now = link.now_ms();
            report.extend(match view {
                Ok(view) if view.has_history(now) => Some(view.assess(name, options, now)),
                Ok(_) => is_named.then(|| Health::unknown(name, None)),
                Err(error) => Some(Health::unknown(name, Some(error.message().to_owned()))),
            });
        }
    }
    Ok(report)
}
