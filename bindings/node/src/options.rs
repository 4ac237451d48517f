//! A call's options, which cross by their place in the core's table.

use napi_derive::napi;
use tslock::Options;
use tslock::binding::{self, OPTIONS, OptionKind, OptionValue, from_millis};

use crate::convert::{RawError, camel_case};

#[napi(object, object_from_js = false)]
pub struct RawOptionSpec {
    pub name: String,
    pub kind: &'static str,
    pub tasks_only: bool,
}

#[napi(catch_unwind)]
pub fn option_table() -> Vec<RawOptionSpec> {
    let specs = OPTIONS.iter().map(|spec| RawOptionSpec {
        name: camel_case(spec.name),
        kind: match spec.kind {
            OptionKind::Duration => "duration",
            OptionKind::Count => "count",
            OptionKind::Flag => "flag",
            OptionKind::Text => "text",
            OptionKind::Time => "time",
        },
        tasks_only: spec.tasks_only,
    });
    specs.collect()
}

/// Options as `node/src/options.js` lays them out, since reading an object's properties from here
/// would cost far more. There is a number for each: NaN if it was not given, and -n for a duration
/// or text that is the nth of `texts`.
pub fn unpack(numbers: &[f64], texts: Option<Vec<String>>) -> tslock::Result<Options> {
    let (mut options, texts) = (Options::new(), texts.unwrap_or_default());
    for (spec, &number) in OPTIONS.iter().zip(numbers).filter(|(_, number)| !number.is_nan()) {
        let value = match spec.kind {
            OptionKind::Duration if number >= 0.0 => OptionValue::Duration(from_millis(number)),
            OptionKind::Count => OptionValue::Count(number as i64),
            OptionKind::Flag => OptionValue::Flag(number != 0.0),
            _ => spec.parse(&texts[-number as usize - 1])?,
        };
        spec.set(&mut options, value)?;
    }
    Ok(options)
}

/// Refuses a task's options now, for a function that will use them later.
#[napi(catch_unwind)]
pub fn check_options(numbers: &[f64], texts: Option<Vec<String>>) -> Option<RawError> {
    let checked = unpack(numbers, texts).and_then(|options| binding::check_options(&options));
    checked.err().map(RawError::from)
}
