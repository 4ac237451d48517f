//! One connection's requests, from the queue to their answers.
//!
//! A direct connection has several transactions in flight, on statements that it has prepared. A
//! pooler may hand each transaction to another backend, so there they go one at a time, and leave
//! nothing behind in the session.

use std::collections::{HashSet, VecDeque};
use std::mem;

use tslock_rules::Instant;
use tslock_store::api::{Answer, Connection, Failure, FailureKind, Op, Request, Ticket};

use super::primary::Timeline;
use super::settings::Settings;
use super::statement::Statement;
use super::tables::{Tables, answer, can_share_a_statement, share_out};
use super::wire::Wire;

/// Each may have to wait for those ahead of it to reach the disk.
const MOST_WRITES: usize = 8;
const MOST_REQUESTS: usize = 1024;

/// `$1` is whether this is for one transaction only.
///
/// - A backend that waits for a row or a table does not notice its client leave, so with no limit,
///   retries would use up the server's connections.
/// - Commits wait for the disk and for any synchronous standby, and a stricter setting stays.
/// - A warning is the only sign that the wait for a standby was cancelled.
/// - In UTC, a statement stays right when a migration changes a time column's type.
///   GMT is its one name that needs no time zone files.
/// - A pooler can move a session to a standby, where asking for a transaction id is an error.
const CONFIGURE: &str = "SELECT WHERE set_config('lock_timeout', '100ms', $1::bool) \
    || set_config('synchronous_commit', \
         regexp_replace(current_setting('synchronous_commit'), 'off|local', 'on'), $1::bool) \
    || set_config('client_min_messages', 'warning', $1::bool) \
    || set_config('timezone', 'GMT', $1::bool) \
    || CASE WHEN pg_is_in_recovery() THEN txid_current() ELSE 0 END IS NULL";

type Numbered = (Ticket, Request);

pub struct PostgresConnection {
    wire: Wire,
    timeline: Timeline,
    tables: Tables,
    has_pooler: bool,
    is_configured: bool,
    prepared: HashSet<&'static str>,
    queued: VecDeque<Numbered>,
    sent: VecDeque<Transaction>,
    answers: VecDeque<(Ticket, Answer)>,
    /// How many of the queued and the sent are writes.
    writes: usize,
}

struct Transaction {
    statement: &'static str,
    requests: Vec<Numbered>,
}

impl PostgresConnection {
    pub fn new(mut wire: Wire, timeline: Timeline, settings: &Settings) -> Result<Self, Failure> {
        let tables = Tables::open(&mut wire, settings)?;
        Ok(Self {
            has_pooler: settings.has_pooler || tables.catalog.has_pooler,
            wire,
            timeline,
            tables,
            is_configured: false,
            prepared: HashSet::new(),
            queued: VecDeque::new(),
            sent: VecDeque::new(),
            answers: VecDeque::new(),
            writes: 0,
        })
    }

    pub fn has_pooler(&self) -> bool {
        self.has_pooler
    }

    /// Sends as much of the queue as may go now.
    fn transmit(&mut self) -> Result<(), Failure> {
        while (self.sent.is_empty() || !self.has_pooler)
            && let Some((_, first)) = self.queued.front()
        {
            if !self.tables.is_ready_for(first) {
                return if self.sent.is_empty() { self.settle_unready() } else { Ok(()) };
            }
            let shares = |(_, next): &&Numbered| can_share_a_statement(&first.op, &next.op);
            let count = self.queued.iter().take_while(shares).count().max(1);
            let requests: Vec<_> = self.queued.drain(..count).collect();
            let statement = self.tables.statement(requests.iter().map(|(_, request)| request));
            let statement = statement.ok_or_else(|| Failure::new("has no such operation"))?;
            self.write(&statement)?;
            self.sent.push_back(Transaction { statement: statement.sql.name, requests });
        }
        Ok(())
    }

    /// Until a transaction has succeeded, what it prepared or configured may have been undone.
    fn write(&mut self, Statement { sql, values }: &Statement) -> Result<(), Failure> {
        if self.has_pooler || !self.is_configured {
            self.wire.parse("", CONFIGURE, 1)?;
            self.wire.execute("", &[self.has_pooler.to_string()])?;
        }
        let name = if self.has_pooler { "" } else { sql.name };
        if self.has_pooler || !self.prepared.contains(name) {
            self.wire.parse(name, &sql.text, values.len())?;
        }
        self.wire.execute(name, values)?;
        self.wire.commit();
        Ok(())
    }

    /// One look at the catalog serves every request that was queued before it.
    fn settle_unready(&mut self) -> Result<(), Failure> {
        self.tables.look_again(&mut self.wire)?;
        for (ticket, request) in mem::take(&mut self.queued) {
            if !self.tables.is_ready_for(&request)
                && let Some(answer) = self.tables.settle(&mut self.wire, &request.op)?
            {
                self.give(ticket, &request.op, answer);
            } else {
                self.queued.push_back((ticket, request));
            }
        }
        Ok(())
    }

    fn read(&mut self, Transaction { statement, requests }: Transaction) -> Result<(), Failure> {
        let first = &requests[0].1;
        let records = requests.iter().filter(|(_, request)| matches!(request.op, Op::Read)).count();
        match self.wire.read_rows(records)? {
            Ok(rows) => {
                self.is_configured = true;
                self.prepared.insert(statement);
                let is_shared = can_share_a_statement(&first.op, &first.op);
                let shares =
                    if is_shared { share_out(&rows, requests.len()) } else { vec![&*rows] };
                for ((ticket, Request { op, .. }), rows) in requests.iter().zip(shares) {
                    self.give(*ticket, op, answer(op, rows));
                }
            }
            Err(error) => {
                self.prepared.remove(statement);
                let failure = self.tables.explain(error, first);
                for (ticket, Request { op, .. }) in &requests {
                    self.give(*ticket, op, Err(failure.clone()));
                }
            }
        }
        Ok(())
    }

    fn give(&mut self, ticket: Ticket, op: &Op, answer: Answer) {
        self.writes -= usize::from(!op.is_read());
        self.answers.push_back((ticket, answer));
    }
}

impl Connection for PostgresConnection {
    fn has_room(&self, op: &Op, in_flight: usize) -> bool {
        let takes_writes = !self.has_pooler && self.writes < MOST_WRITES;
        in_flight < MOST_REQUESTS && (op.is_read() || takes_writes)
    }

    fn send(&mut self, ticket: Ticket, request: Request, _deadline: Instant) {
        self.writes += usize::from(!request.op.is_read());
        self.queued.push_back((ticket, request));
    }

    fn receive(&mut self, deadline: Instant) -> Result<Option<(Ticket, Answer)>, Failure> {
        if self.answers.is_empty() {
            if self.timeline.is_superseded() {
                return Err(Failure::new("has a new primary")
                    .kind(FailureKind::Dropped)
                    .in_doubt());
            }
            self.wire.stream.set_deadline(deadline);
            self.transmit()?;
            if !self.sent.is_empty()
                && self.wire.stream.has_reply()?
                && let Some(transaction) = self.sent.pop_front()
            {
                self.read(transaction)?;
            }
        }
        Ok(self.answers.pop_front())
    }

    fn is_alive(&mut self) -> bool {
        !self.timeline.is_superseded() && self.wire.stream.is_quiet()
    }
}
