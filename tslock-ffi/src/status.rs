//! The calls for operators: who holds a lock, and taking it from them.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::ptr;
use std::time::SystemTime;

use tslock::Status;
use tslock::binding::{Io, block_on};

use crate::boundary::{call, tslock_result};
use crate::client::tslock_client;
use crate::convert::{c_string, out, text};

/// A held lock, as the store shows it.
#[repr(C)]
pub struct tslock_info {
    /// The size of this struct in the running library. Fields may be added at its end.
    pub size: usize,
    /// The lock's name.
    pub name: *const c_char,
    /// Who holds it, or "unknown" if what is stored doesn't say.
    pub holder: *const c_char,
    /// When it was taken, in Unix time, or -1 if what is stored doesn't say.
    pub acquired_at_ms: i64,
    /// When it ends unless it is extended, in Unix time, or -1 if the store doesn't tell.
    pub expires_at_ms: i64,
}

/// C gets a pointer to the first field, and the rest keeps its strings alive.
#[repr(C)]
struct OwnedInfo {
    info: tslock_info,
    strings: [CString; 2],
}

fn give(status: Status) -> *mut tslock_info {
    let unix_ms = |time: Option<SystemTime>| {
        let since = time?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        i64::try_from(since.as_millis()).ok()
    };
    let info = tslock_info {
        size: size_of::<tslock_info>(),
        name: ptr::null(),
        holder: ptr::null(),
        acquired_at_ms: unix_ms(status.acquired_at).unwrap_or(-1),
        expires_at_ms: unix_ms(status.expires_at).unwrap_or(-1),
    };
    let strings = [c_string(&status.name), c_string(&status.holder)];
    let mut owned = Box::new(OwnedInfo { info, strings });
    [owned.info.name, owned.info.holder] = owned.strings.each_ref().map(|text| text.as_ptr());
    Box::into_raw(owned).cast()
}

/// Tells who holds the lock, or gives NULL if it is free. Other libraries' locks show too.
///
/// You own the info: pass it to tslock_info_free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_status(
    client: *const tslock_client,
    name: *const c_char,
    out_info: Option<&mut MaybeUninit<*mut tslock_info>>,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let (core, name) = unsafe { (tslock_client::core(client)?, text("lock name", name)?) };
        let place = out("info", out_info)?;
        place.write(block_on(core.status(Io::Blocking, name))?.map_or(ptr::null_mut(), give));
        Ok(())
    })
}

/// Frees what tslock_status gave, with its strings. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_info_free(info: *mut tslock_info) {
    if !info.is_null() {
        // SAFETY: it came from `give`, and the caller frees it only once.
        drop(unsafe { Box::from_raw(info.cast::<OwnedInfo>()) });
    }
}

/// For operators: frees the lock whoever holds it, and forgets its last tick. A holder that is
/// still running finds out only at its next renewal. out_was_held may be NULL.
///
/// No handle is freed. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_force_unlock(
    client: *const tslock_client,
    name: *const c_char,
    out_was_held: Option<&mut MaybeUninit<bool>>,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let (core, name) = unsafe { (tslock_client::core(client)?, text("lock name", name)?) };
        let was_held = block_on(core.force_unlock(Io::Blocking, name))?.was_held;
        if let Some(place) = out_was_held {
            place.write(was_held);
        }
        Ok(())
    })
}
