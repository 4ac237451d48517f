//! The lease rules on virtual time.

use std::time::Duration;

use super::{Change, Instant, Lease, Loss, Write};
use crate::Options;

fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn at(second: u64) -> Instant {
    Instant::default() + secs(second)
}

fn granted(options: Options) -> Lease {
    Lease::new(&Write::first(&options, at(0)))
}

fn confirm(lease: &mut Lease, change: Change, now: Instant) -> Duration {
    lease.handle_time(now);
    let write = lease.plan(change, now).unwrap();
    lease.handle_sending(&write);
    lease.handle_confirmed(&write);
    write.ttl
}

/// When a renewal was sent and how long it lasts, in seconds.
type Renewal = (u64, u64);

/// Runs a lease against a store that always answers at once. Gives the renewals, and the time and
/// kind of the loss if there is one by `end`.
fn run(lease: &mut Lease, end: u64) -> (Vec<Renewal>, Option<(u64, Loss)>) {
    let mut renewals = Vec::new();
    while let Some(now) = lease.poll_timeout().filter(|now| *now <= at(end)) {
        let second = at(0).until(now).as_secs_f64().ceil() as u64;
        lease.handle_time(now);
        if let Some(loss) = lease.poll_loss() {
            return (renewals, Some((second, loss)));
        }
        assert!(lease.poll_renewal(now));
        renewals.push((second, confirm(lease, Change::None, now).as_secs()));
    }
    (renewals, None)
}

#[test]
fn the_first_write_lasts_the_minimum_or_else_the_lesser_of_lease_and_limit() {
    let new = Options::new;
    for (options, ttl) in [
        (new(), 30),
        (new().lock_at_most_for(secs(300)), 300),
        (new().lock_at_most_for(secs(300)).lease(secs(9)), 9),
        (new().lock_at_most_for(secs(5)).lease(secs(9)), 5),
        (new().lock_at_least_for(secs(60)).lease(secs(9)), 60),
    ] {
        assert_eq!(Write::first(&options, at(7)).ttl, secs(ttl), "{options:?}");
    }
}

#[test]
fn a_lease_with_no_limit_renews_every_third_for_ever() {
    let (renewals, loss) = run(&mut granted(Options::new()), 3000);
    assert_eq!(renewals, (1..=300).map(|n| (n * 10, 30)).collect::<Vec<_>>());
    assert_eq!(loss, None);
}

#[test]
fn a_restart_replaces_both_the_limit_and_the_minimum() {
    let mut lease = granted(Options::new().lock_at_most_for(secs(90)).lock_at_least_for(secs(80)));
    let restart = Change::Restart { limit: secs(20), minimum: secs(5) };
    assert_eq!(confirm(&mut lease, restart, at(10)), secs(20));
    assert_eq!(lease.minimum(), at(15));
    assert_eq!(run(&mut lease, 100), (vec![], Some((30, Loss::Limit))));
}

#[test]
fn a_limit_alone_is_never_renewed_and_reaching_it_is_a_loss() {
    let mut lease = granted(Options::new().lock_at_most_for(secs(60)));
    assert_eq!(run(&mut lease, 99), (vec![], Some((60, Loss::Limit))));
}

#[test]
fn a_lock_of_a_month_is_written_again_before_a_date_could_matter() {
    const DAY: u64 = 24 * 60 * 60;
    let mut lease = granted(Options::new().lock_at_most_for(secs(31 * DAY)));
    assert_eq!(
        run(&mut lease, 99 * DAY),
        (vec![(8 * DAY, 23 * DAY)], Some((31 * DAY - 23 * DAY / 1000, Loss::Limit)))
    );
}

#[test]
fn a_lease_stops_at_its_limit() {
    let mut lease = granted(Options::new().lock_at_most_for(secs(16)).lease(secs(9)));
    assert_eq!(run(&mut lease, 99), (vec![(3, 9), (6, 9), (9, 7)], Some((16, Loss::Limit))));
}

#[test]
fn renewals_never_cut_the_minimum_short() {
    let mut lease = granted(Options::new().lock_at_least_for(secs(16)).lease(secs(9)));
    assert_eq!(run(&mut lease, 9).0, [(3, 13), (6, 10), (9, 9)]);
}

#[test]
fn a_failed_renewal_is_retried_until_the_deadline() {
    let mut lease = granted(Options::new());
    let mut tries = Vec::new();
    while let Some(now) = lease.poll_timeout() {
        lease.handle_time(now);
        if lease.poll_renewal(now) {
            tries.push(now);
            lease.handle_failed(now);
        }
    }
    assert_eq!(lease.poll_loss(), Some(Loss::Unrenewed));
    assert!(tries.windows(2).all(|pair| pair[0].until(pair[1]) <= secs(1)));
    assert!(tries.last().unwrap().until(at(30)) <= Duration::from_millis(30 + 5));
}

#[test]
fn a_holder_counts_its_lock_a_thousandth_short_and_none_of_its_grace() {
    let options = Options::new().lock_at_most_for(secs(1000)).grace(secs(20));
    assert_eq!(Write::first(&options, at(0)).stored_for(), secs(1020));
    assert_eq!(run(&mut granted(options), 2000), (vec![], Some((999, Loss::Limit))));
}

#[test]
fn the_deadline_counts_from_before_the_request() {
    let write = Write::first(&Options::new().lock_at_most_for(secs(2)), at(10));
    assert!(!write.is_late(at(11)));
    assert!(write.is_late(at(12)));
}

#[test]
fn a_confirmation_after_the_deadline_does_not_undo_the_loss() {
    let mut lease = granted(Options::new());
    let write = lease.plan(Change::None, at(29)).unwrap();
    lease.handle_time(at(30));
    lease.handle_confirmed(&write);
    assert!(!lease.is_held());
    assert_eq!((lease.poll_loss(), lease.poll_loss()), (Some(Loss::Unrenewed), None));
}

#[test]
fn extend_moves_the_limit_but_never_below_the_minimum() {
    let options = Options::new().lock_at_most_for(secs(60)).lock_at_least_for(secs(20));
    let mut lease = granted(options);
    assert_eq!(confirm(&mut lease, Change::Extend(secs(100)), at(5)), secs(100));
    assert_eq!(confirm(&mut lease, Change::Extend(secs(1)), at(6)), secs(14));
    assert_eq!(run(&mut lease, 999), (vec![], Some((20, Loss::Limit))));
}

#[test]
fn extend_only_confirms_a_lock_with_no_limit() {
    let mut lease = granted(Options::new());
    assert_eq!(confirm(&mut lease, Change::Extend(secs(1)), at(5)), secs(30));
    assert_eq!(run(&mut lease, 999).1, None);
}

#[test]
fn auto_renew_makes_the_duration_last_asked_for_a_lease() {
    let mut lease = granted(Options::new().lock_at_most_for(secs(60)));
    confirm(&mut lease, Change::Extend(secs(10)), at(0));
    let every = |interval| Change::AutoRenew { interval: secs(interval), max_lifetime: secs(25) };
    assert!(lease.plan(every(10), at(0)).is_err());
    assert_eq!(confirm(&mut lease, every(8), at(0)), secs(10));
    assert_eq!(run(&mut lease, 99), (vec![(8, 10), (16, 9)], Some((25, Loss::Limit))));
}

#[test]
fn a_shortening_write_counts_before_it_is_answered() {
    let mut lease = granted(Options::new().lock_at_most_for(secs(60)));
    lease.handle_sending(&lease.plan(Change::Extend(secs(2)), at(1)).unwrap());
    lease.handle_time(at(3));
    assert!(!lease.is_held());
}

#[test]
fn an_unanswered_write_caps_what_later_writes_vouch_for() {
    let mut lease = granted(Options::new().lock_at_most_for(secs(60)));
    let stray = lease.plan(Change::Extend(secs(6)), at(0)).unwrap();
    lease.handle_sending(&stray);
    lease.handle_unanswered(&stray);
    confirm(&mut lease, Change::Extend(secs(10)), at(0));
    assert_eq!(run(&mut lease, 99), (vec![(2, 8), (4, 6)], Some((10, Loss::Limit))));
}

#[test]
fn a_retaken_lock_is_held_stays_marked_and_can_be_lost_again() {
    let mut lease = granted(Options::new().lock_at_most_for(secs(5)));
    assert_eq!(run(&mut lease, 99).1, Some((5, Loss::Limit)));
    lease.handle_retaken(&lease.plan(Change::Extend(secs(5)), at(10)).unwrap());
    assert!(lease.is_held() && lease.ever_lost());
    assert_eq!(run(&mut lease, 99).1, Some((15, Loss::Limit)));
}

#[test]
fn an_unlock_is_a_loss_only_if_the_release_finds_the_lock_gone() {
    let mut lease = granted(Options::new());
    lease.handle_unlock();
    lease.handle_time(at(99));
    assert_eq!((lease.poll_timeout(), lease.poll_loss(), lease.ever_lost()), (None, None, false));
    lease.handle_missing_at_release();
    assert_eq!((lease.poll_loss(), lease.ever_lost()), (Some(Loss::Gone), true));
}
