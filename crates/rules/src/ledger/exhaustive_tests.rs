//! Every order in which two callers can take their steps, with a crash, a lost reply or the end of
//! the lease possible between any two.

use std::collections::HashSet;
use std::time::Duration;

use uuid::Uuid;

use super::{Books, Call, Conclusion, Ending, OpenRun, RunId, Sighting, Verdict, Waiter};
use crate::history::CheckOptions;
use crate::outcome::Skip;
use crate::reason::Reason;
use crate::view::JobView;
use crate::{Instant, Options};

/// 2026-03-01, at midnight.
const NOW: u64 = 1_772_323_200_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Record {
    Journal,
    Once,
}

#[derive(Clone, Debug)]
enum Step {
    Look,
    Inspect(RunId),
    Take,
    Start,
    /// What is left to write of a start, or with a conclusion, of an end.
    Write(Vec<Record>, Option<Conclusion>),
    Work,
    End(Conclusion),
    Release,
    Gone,
}

#[derive(Clone)]
struct Caller {
    step: Step,
    /// The books as it read them, and as it has since changed them.
    read: Books,
    edited: Books,
    open: Option<OpenRun>,
}

#[derive(Clone)]
struct World {
    store: Books,
    lock: Option<Uuid>,
    callers: [Caller; 2],
    starts: u32,
    successes: u32,
    /// Only one reply is lost on each path, so that the search ends.
    has_lost_reply: bool,
}

/// A bug put in on purpose: it changes what the store keeps.
type Flaw = fn(&mut Books);

struct Search<'a> {
    options: &'a Options,
    call: Call,
    flaw: Flaw,
}

fn text(books: &Books, record: Record) -> String {
    match record {
        Record::Journal => serde_json::to_string(&books.job).unwrap(),
        Record::Once => serde_json::to_string(&books.once).unwrap(),
    }
}

fn run_of(who: usize) -> RunId {
    RunId { id: Uuid::from_u128(who as u128 + 1), token: Uuid::from_u128(who as u128 + 11) }
}

impl World {
    fn with(&self, who: usize, step: Step) -> Self {
        let mut next = self.clone();
        if matches!(step, Step::Gone | Step::Release) {
            next.callers[who] = Caller::default();
        }
        next.callers[who].step = step;
        next
    }

    fn reading(&self, who: usize) -> Self {
        let mut next = self.clone();
        (next.callers[who].read, next.callers[who].edited) =
            (self.store.clone(), self.store.clone());
        next
    }

    fn key(&self) -> String {
        let both = |books: &Books| text(books, Record::Journal) + &text(books, Record::Once);
        let callers = self.callers.each_ref().map(|it| format!("{:?}{}", it.step, both(&it.read)));
        let counts = (self.lock, self.starts, self.successes, self.has_lost_reply);
        format!("{}{callers:?}{counts:?}", both(&self.store))
    }
}

impl Default for Caller {
    fn default() -> Self {
        Self { step: Step::Look, read: Books::default(), edited: Books::default(), open: None }
    }
}

impl Search<'_> {
    /// The rule for a skip: it looks like success only if the work is done or under way.
    fn skip(&self, world: &World, mut skip: Skip) -> Result<(), &'static str> {
        Waiter::new(self.options, Some(&self.call), Instant::default())
            .judge(Some(&self.call), &mut skip);
        let is_justified = match skip.reason {
            Reason::Done => world.successes > 0,
            Reason::Running => world.lock.is_some(),
            _ => false,
        };
        if skip.is_failure || is_justified { Ok(()) } else { Err("looked successful") }
    }

    fn decide(
        &self,
        world: World,
        who: usize,
        seen: Option<Sighting>,
    ) -> Result<World, &'static str> {
        Ok(match self.call.decide(&world.callers[who].read, seen, NOW).unwrap() {
            Verdict::Start(_) => world.with(who, Step::Take),
            Verdict::Inspect { run, .. } => world.with(who, Step::Inspect(run)),
            Verdict::Skip(skip) => self.skip(&world, skip).map(|()| world.with(who, Step::Gone))?,
        })
    }

    fn start(&self, mut world: World, who: usize) -> Result<World, &'static str> {
        let (run, books) = (run_of(who), &world.callers[who].read);
        let rival = self.call.tally(books).running.map(|run| Sighting { run, is_alive: false });
        if !self.call.is_started_as(books, run)
            && let Verdict::Skip(skip) = self.call.decide(books, rival, NOW).unwrap()
        {
            self.skip(&world, skip)?;
            let is_open = world.callers[who].open.is_some();
            let undo = Step::End(Conclusion::of(Ending::NotStarted));
            return Ok(world.with(who, if is_open { undo } else { Step::Release }));
        }
        let caller = &mut world.callers[who];
        caller.open = Some(self.call.start(&mut caller.edited, (run, 0), "me", str::to_owned, NOW));
        Ok(world.with(who, Step::Write(vec![Record::Journal, Record::Once], None)))
    }

    fn write(
        &self,
        world: &World,
        who: usize,
        left: &[Record],
        end: &Option<Conclusion>,
    ) -> Vec<World> {
        let Some((&record, rest)) = left.split_first() else {
            return vec![world.with(who, if end.is_some() { Step::Release } else { Step::Work })];
        };
        let again = end.clone().map_or(Step::Start, Step::End);
        let caller = &world.callers[who];
        let is_edited = text(&caller.edited, record) != text(&caller.read, record);
        if is_edited && text(&world.store, record) != text(&caller.read, record) {
            return vec![world.reading(who).with(who, again)];
        }
        let mut next = world.with(who, Step::Write(rest.to_vec(), end.clone()));
        let books = [&mut next.store, &mut next.callers[who].read];
        for books in books.into_iter().filter(|_| is_edited) {
            match record {
                Record::Journal => books.job = caller.edited.job.clone(),
                Record::Once => books.once = caller.edited.once.clone(),
            }
        }
        (self.flaw)(&mut next.store);
        let mut unanswered = next.reading(who).with(who, again);
        unanswered.has_lost_reply = true;
        if world.has_lost_reply { vec![next] } else { vec![next, unanswered] }
    }

    fn steps(&self, world: &World, who: usize) -> Result<Vec<World>, &'static str> {
        let token = run_of(who).token;
        Ok(match &world.callers[who].step {
            Step::Gone => Vec::new(),
            Step::Look => vec![self.decide(world.reading(who), who, None)?],
            &Step::Inspect(run) => {
                let is_alive = world.lock == Some(run.token);
                let world = if is_alive { world.clone() } else { world.reading(who) };
                vec![self.decide(world, who, Some(Sighting { run, is_alive }))?]
            }
            Step::Take if world.lock.is_some() => {
                self.skip(world, Skip::unexplained())?;
                vec![world.with(who, Step::Gone)]
            }
            Step::Take => vec![World { lock: Some(token), ..world.with(who, Step::Start) }],
            Step::Start => vec![self.start(world.clone(), who)?],
            Step::Write(left, end) => self.write(world, who, left, end),
            Step::Work => {
                let ends = |ending| world.with(who, Step::End(Conclusion::of(ending)));
                let mut worlds = vec![ends(Ending::NotStarted)];
                // The engine starts no task without its lock.
                if world.lock == Some(token) {
                    let starts = world.starts + 1;
                    let successes = world.successes + 1;
                    worlds.push(World { starts, ..ends(Ending::Failed(String::new())) });
                    worlds.push(World { starts, successes, ..ends(Ending::Succeeded(None)) });
                }
                worlds
            }
            Step::End(conclusion) => {
                let mut next = world.clone();
                let Caller { edited, open, .. } = &mut next.callers[who];
                self.call.end(edited, open.as_mut().unwrap(), conclusion, NOW);
                let writes = vec![Record::Once, Record::Journal];
                vec![next.with(who, Step::Write(writes, Some(conclusion.clone())))]
            }
            Step::Release => {
                vec![World {
                    lock: world.lock.filter(|it| *it != token),
                    ..world.with(who, Step::Gone)
                }]
            }
        })
    }

    /// What must hold in every state, for a caller or an operator who comes by just then.
    fn check(&self, world: &World, was_done: bool) -> Result<(), &'static str> {
        let tally = self.call.tally(&world.store);
        let seen =
            tally.running.map(|run| Sighting { run, is_alive: world.lock == Some(run.token) });
        let may_start =
            matches!(self.call.decide(&world.store, seen, NOW).unwrap(), Verdict::Start(_));
        let listed = !world.store.job.unfinished.is_empty();
        let keys = Vec::from_iter(listed.then(|| world.store.once.clone()));
        let mut view = JobView { job: world.store.job.clone(), keys, ..JobView::default() };
        view.gone = (0..2).map(run_of).filter(|run| world.lock != Some(run.token)).collect();
        let is_healthy = view.assess(String::new(), &CheckOptions::new(), NOW).state.is_healthy();
        let shows_success = view.recorded().iter().any(|run| run.result == "succeeded");
        match () {
            () if was_done && may_start => Err("could start after its success"),
            () if world.starts > self.call.attempts => Err("exceeded its attempts"),
            () if shows_success && !tally.done => Err("shows a success that doesn't count"),
            () if world.starts > 0
                && world.successes == 0
                && world.lock.is_none()
                && is_healthy =>
            {
                Err("is undone, and check is silent")
            }
            () => Ok(()),
        }
    }

    /// Gives how many states there are.
    fn explore(&self) -> Result<usize, &'static str> {
        let (store, lock, callers, starts, successes, has_lost_reply) = Default::default();
        let mut todo =
            vec![(World { store, lock, callers, starts, successes, has_lost_reply }, false)];
        let mut seen = HashSet::new();
        while let Some((world, was_done)) = todo.pop() {
            let is_over = |it: &Caller| matches!(&it.step, Step::Write(left, Some(end)) if left.is_empty() && end.is_done());
            let was_done =
                was_done || world.callers.iter().any(is_over) || self.call.tally(&world.store).done;
            if !seen.insert((world.key(), was_done)) {
                continue;
            }
            self.check(&world, was_done)?;
            let mut next = vec![World { lock: None, ..world.clone() }];
            for who in 0..2 {
                next.extend(self.steps(&world, who)?);
                next.push(world.with(who, Step::Gone));
            }
            todo.extend(next.into_iter().map(|world| (world, was_done)));
        }
        Ok(seen.len())
    }
}

fn explore(options: &Options, flaw: Flaw) -> Result<usize, &'static str> {
    let options = &options.clone().wait(Duration::ZERO);
    Search { options, call: Call::new(options, || NOW).unwrap().unwrap(), flaw }.explore()
}

fn daily() -> Options {
    Options::new().schedule("@every 24h").timezone("UTC")
}

#[test]
fn no_order_of_steps_repeats_a_due_time_or_hides_that_it_is_undone() {
    for attempts in [1, 2] {
        let states = explore(&daily().attempts(attempts), |_| ()).unwrap();
        println!("{states} states with {attempts} attempts");
    }
}

#[test]
fn no_order_of_steps_repeats_a_key_or_hides_that_it_is_undone() {
    println!("{} states", explore(&Options::new().once("v1").attempts(1), |_| ()).unwrap());
}

#[test]
#[ignore = "make soak-simulation"]
fn nor_does_any_with_a_second_attempt_at_the_key() {
    println!("{} states", explore(&Options::new().once("v1").attempts(2), |_| ()).unwrap());
}

#[test]
fn the_search_finds_a_flaw_in_each_rule() {
    let once = Options::new().once("v1").attempts(1);
    let flaws: [(Flaw, &[_]); 4] = [
        (|books| books.once.tally.done = false, &["shows a success that doesn't count"]),
        (
            |books| books.once.tally.attempts = 0,
            &["exceeded its attempts", "is undone, and check is silent"],
        ),
        (
            |books| books.once.tally.done = true,
            &["looked successful", "is undone, and check is silent"],
        ),
        (|books| books.job.unfinished.clear(), &["is undone, and check is silent"]),
    ];
    for (flaw, complaints) in flaws {
        let found = explore(&once, flaw).unwrap_err();
        assert!(complaints.contains(&found), "{found}");
    }
}
