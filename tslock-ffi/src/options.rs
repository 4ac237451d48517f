//! The structs that C fills in, and durations as text.
//!
//! A new field goes at its struct's end, and leaves no padding there: an older program's padding
//! holds garbage, which a later field would be read from. That is why flags are 64 bits wide.

use std::ffi::{c_char, c_void};
use std::mem::{MaybeUninit, offset_of};
use std::sync::Arc;

use tslock::binding::{OPTIONS, OptionKind, OptionSpec, OptionValue};
use tslock::{Builder, Options};

use crate::boundary::call;
use crate::callback::{CallbackTracker, UserData};
use crate::error::{Result, tslock_result};
use crate::event::{listener, tslock_event_callback};
use crate::input::{self, Growable, duration, growable, optional_duration, optional_text, out};
use crate::output::milliseconds;

/// The wait_ms that has no end. It is not INT64_MAX, which an overflow may give by accident.
pub const TSLOCK_FOREVER: i64 = 9_223_372_036_854_775_806;

/// An option that is TSLOCK_ON (or true), TSLOCK_OFF, or 0 for its default.
pub type tslock_flag = i64;

/// Turns a tslock_flag on.
#[allow(dead_code, reason = "it is for the header")]
pub const TSLOCK_ON: tslock_flag = 1;

/// Turns a tslock_flag off, even where its default is on.
#[allow(dead_code, reason = "it is for the header")]
pub const TSLOCK_OFF: tslock_flag = -1;

/// A client's settings, which win over its URL's. Start from TSLOCK_CLIENT_OPTIONS_INIT. In any
/// field, 0 or NULL means the default.
#[repr(C)]
pub struct tslock_client_options {
    /// Set by TSLOCK_CLIENT_OPTIONS_INIT, so that the struct can grow.
    pub size: usize,
    /// Keeps these locks apart from those of other envs. The default is "default".
    pub env: *const c_char,
    /// The name that others see as the holder. The default is "host:pid".
    pub holder: *const c_char,
    /// How long one call to the store may take, connecting included. The default is 2 seconds.
    pub timeout_ms: i64,
    /// Gets every event, in order, until the client is freed.
    pub on_event: tslock_event_callback,
    /// Passed to on_event. It must last until the client is freed.
    pub user_data: *mut c_void,
    /// Refuses to connect with no URL. It is on by default. With TSLOCK_OFF, locks then go in a
    /// local folder, with a warning, and exclude no other machine.
    pub require_url: tslock_flag,
}

/// The terms of a lock, for any number of calls. Start from TSLOCK_OPTIONS_INIT. In any field, 0
/// or NULL means the default, and TSLOCK_ZERO is a duration of zero.
///
/// By default a lock is held while its process lives, and is free about 40 seconds after a crash.
#[repr(C)]
pub struct tslock_options {
    /// Set by TSLOCK_OPTIONS_INIT, so that the struct can grow.
    pub size: usize,
    /// The limit: the lock ends then, even if its holder is hung or dead. Reaching it is a loss.
    pub lock_at_most_for_ms: i64,
    /// The minimum: an earlier unlock or crash leaves the lock taken until then.
    pub lock_at_least_for_ms: i64,
    /// Stores the lock for only this long, and extends it in the background until unlock or the
    /// limit. The default is 30 seconds, or up to 2 minutes for the last attempt at a due time. A
    /// plain lock with a limit has none.
    pub lease_ms: i64,
    /// Keeps trying for this long, or TSLOCK_FOREVER, while the lock is held or the occurrence is
    /// running. By default, a call with once waits until its key is done or out of attempts, a
    /// scheduled call until the next due time, and a plain lock not at all. TSLOCK_ZERO tries once.
    pub wait_ms: i64,
    /// The longest pause between attempts while waiting. The default is 500 ms, which a long wait
    /// for an occurrence slows down to 5 seconds.
    pub retry_interval_ms: i64,
    /// The shortest gap in the job's schedule. With it, the job runs once per tick of that
    /// schedule, even if the machines' clocks are minutes apart.
    pub tick_ms: i64,
    /// For tasks: the job's cron expression, such as "0 9 * * *". The call is for the latest due
    /// time, and is skipped if a run for that time has succeeded.
    pub schedule: *const c_char,
    /// For tasks: the schedule's IANA zone, such as "Europe/Paris". The default is the machine's.
    pub timezone: *const c_char,
    /// For tslock_run: a key, such as "v42". The task runs until it has succeeded for that key.
    pub once: *const c_char,
    /// For tslock_run: how many calls may start an occurrence before one succeeds, up to 1,000. The
    /// default is 1, or no limit with once.
    pub attempts: i64,
    /// For tasks: runs even if the occurrence is done or out of attempts.
    pub again: tslock_flag,
    /// For tasks: keeps a history of runs for this long. With tick, schedule or once there is one
    /// anyway, for 30 days or three gaps.
    pub keep_for_ms: i64,
    /// Goes on waiting while the store is failing. The default is on with schedule, once, attempts
    /// or an endless wait.
    pub retry_errors: tslock_flag,
    /// Gives the lock a fencing token; see tslock_lock_fence.
    pub fence: tslock_flag,
    /// How many may hold the lock at once, up to 1,000; see tslock_lock_slot. The default is 1.
    pub slots: i64,
    /// Waits in a queue, and is served in order of arrival.
    pub fair: tslock_flag,
    /// Has the store keep the lock this much longer than the holder counts on, so that a holder
    /// whose lease ran out has time to stop before a rival starts. With a lease, the default is a
    /// third of it, and at most 10 seconds.
    pub grace_ms: i64,
    /// For tasks: the due time that the call is for, in place of the latest. It is an instant, as
    /// in "2026-03-03T08:00:00Z", or a local date that has just one, as in "2026-03-03".
    pub due: *const c_char,
    /// For tasks: the due time after that one. A call that gives both needs no schedule.
    pub next_due: *const c_char,
    /// For tslock_run: how long a call that was already waiting pauses before it takes over a run
    /// that failed. The default is 10 seconds, and it doubles with each attempt.
    pub attempt_delay_ms: i64,
}

// SAFETY: its fields are numbers, raw pointers and an optional function.
unsafe impl Growable for tslock_client_options {
    const NAME: &str = "tslock_client_options";
    const OLDEST_SIZE: usize = offset_of!(Self, require_url) + size_of::<tslock_flag>();
}

// SAFETY: its fields are numbers and raw pointers.
unsafe impl Growable for tslock_options {
    const NAME: &str = "tslock_options";
    const OLDEST_SIZE: usize = offset_of!(Self, due);
}

impl tslock_client_options {
    /// # Safety
    /// `given` and its strings keep to the header's rules.
    pub(crate) unsafe fn read(
        given: *const Self,
        events: &Arc<CallbackTracker>,
    ) -> Result<Builder> {
        // SAFETY: by this function's contract.
        let given = unsafe { growable(given) }?;
        let mut builder = Builder::default().require_url(given.require_url >= 0);
        // SAFETY: by this function's contract.
        let (env, holder) =
            unsafe { (optional_text("env", given.env)?, optional_text("holder", given.holder)?) };
        if let Some(env) = env {
            builder = builder.env(env);
        }
        if let Some(holder) = holder {
            builder = builder.holder(holder);
        }
        if let Some(timeout) = optional_duration("timeout", given.timeout_ms)? {
            builder = builder.timeout(timeout);
        }
        if let Some(on_event) = given.on_event {
            let user_data = UserData::new(given.user_data);
            builder = builder.on_event(listener(on_event, user_data, events.clone()));
        }
        Ok(builder)
    }
}

/// Calls `each` with the fields of a `tslock_options` that are set. Leaving one out does not compile.
macro_rules! for_each_field {
    ($options:expr, $each:ident; $($field:ident)*) => {
        let tslock_options { size: _, $($field),* } = $options;
        $(if Field::from($field).is_set() {
            $each(stringify!($field), Field::from($field))?;
        })*
    };
}

impl tslock_options {
    /// # Safety
    /// `given` and its strings keep to the header's rules.
    pub(crate) unsafe fn read(given: *const Self) -> Result<Options> {
        // SAFETY: by this function's contract.
        let given = unsafe { growable(given) }?;
        let mut options = Options::new();
        let mut set = |field: &str, value: Field| -> Result<()> {
            let name = field.strip_suffix("_ms").unwrap_or(field);
            let spec = OPTIONS.iter().find(|spec| spec.name == name).expect("each is an option");
            // SAFETY: by this function's contract.
            Ok(spec.set(&mut options, unsafe { value.read(spec) }?)?)
        };
        for_each_field!(given, set;
            lock_at_most_for_ms lock_at_least_for_ms lease_ms wait_ms retry_interval_ms tick_ms
            schedule timezone once attempts again keep_for_ms retry_errors fence slots fair grace_ms
            due next_due attempt_delay_ms
        );
        Ok(options)
    }
}

/// What a field of `tslock_options` holds.
enum Field {
    Number(i64),
    Text(*const c_char),
}

impl From<i64> for Field {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl From<*const c_char> for Field {
    fn from(text: *const c_char) -> Self {
        Self::Text(text)
    }
}

impl Field {
    fn is_set(&self) -> bool {
        match self {
            Self::Number(number) => *number != 0,
            Self::Text(text) => !text.is_null(),
        }
    }

    /// # Safety
    /// Text keeps to the header's rules.
    unsafe fn read(self, spec: &OptionSpec) -> Result<OptionValue> {
        Ok(match (self, spec.kind) {
            // SAFETY: by this function's contract.
            (Self::Text(text), _) => spec.parse(unsafe { input::text(spec.name, text) }?)?,
            (Self::Number(TSLOCK_FOREVER), OptionKind::Duration) => spec.parse("forever")?,
            (Self::Number(ms), OptionKind::Duration) => {
                OptionValue::Duration(duration(spec.name, ms)?)
            }
            (Self::Number(flag), OptionKind::Flag) => OptionValue::Flag(flag > 0),
            (Self::Number(count), _) => OptionValue::Count(count),
        })
    }
}

/// Reads a duration such as "500ms", "1h30m", "1.5h", "5 minutes" or "PT5M", rounding up to a
/// millisecond. Text with no unit is refused, except "0".
///
/// There is nothing to free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_parse_duration(
    text: *const c_char,
    out_ms: Option<&mut MaybeUninit<i64>>,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let text = unsafe { input::text("duration", text) }?;
        out("milliseconds", out_ms)?.write(milliseconds(tslock::parse_duration(text)?));
        Ok(())
    })
}
