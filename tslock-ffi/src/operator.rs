//! The calls for operators: who holds a lock, taking it from them, and clearing records away.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::ptr;

use tslock::Status;
use tslock::binding::block_on;

use crate::boundary::call;
use crate::client::tslock_client;
use crate::error::tslock_result;
use crate::input::{optional_text, out, text};
use crate::output::{free, give, unix_ms};

/// A held lock, as the store shows it. With slots, it shows the lowest one that is held.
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
    /// How many of its slots are held, which is 1 for a plain lock.
    pub slots_held: i64,
}

fn info(status: Status) -> *mut tslock_info {
    give(|arena| tslock_info {
        size: size_of::<tslock_info>(),
        name: arena.text(&status.name),
        holder: arena.text(&status.holder),
        acquired_at_ms: unix_ms(status.acquired_at),
        expires_at_ms: unix_ms(status.expires_at),
        slots_held: status.slots_held.into(),
    })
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
        let (client, name) = unsafe { (tslock_client::handle(client)?, text("lock name", name)?) };
        let place = out("info", out_info)?;
        place.write(block_on(client.status(name))?.map_or(ptr::null_mut(), info));
        Ok(())
    })
}

/// Frees what tslock_status gave, with its strings. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_info_free(info: *mut tslock_info) {
    // SAFETY: it came from `tslock_status`, and the caller frees it only once.
    unsafe { free(info) }
}

/// For operators: frees the lock and all of its slots whoever holds them, and forgets its last
/// tick. A holder that is still running finds out only at its next renewal. out_was_held may be
/// NULL.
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
        let (client, name) = unsafe { (tslock_client::handle(client)?, text("lock name", name)?) };
        let was_held = block_on(client.force_unlock(name))?.was_held;
        if let Some(place) = out_was_held {
            place.write(was_held);
        }
        Ok(())
    })
}

/// Erases a retired job's records or, if once is not NULL, that one key. It never touches a held
/// lock. out_existed tells whether there was anything to erase, and may be NULL.
///
/// There is nothing to free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_forget(
    client: *const tslock_client,
    name: *const c_char,
    once: *const c_char,
    out_existed: Option<&mut MaybeUninit<bool>>,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let (client, name, once) = unsafe {
            (tslock_client::handle(client)?, text("lock name", name)?, optional_text("once", once)?)
        };
        let existed = block_on(client.forget(name, once))?;
        if let Some(place) = out_existed {
            place.write(existed);
        }
        Ok(())
    })
}

/// Deletes tslock's own expired rows and files, in the stores that keep them. out_deleted tells how
/// many, and may be NULL.
///
/// There is nothing to free. Any thread may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tslock_prune(
    client: *const tslock_client,
    out_deleted: Option<&mut MaybeUninit<u64>>,
) -> tslock_result {
    call(|| {
        // SAFETY: the caller keeps to the header's rules.
        let deleted = block_on(unsafe { tslock_client::handle(client) }?.prune())?;
        if let Some(place) = out_deleted {
            place.write(deleted);
        }
        Ok(())
    })
}
