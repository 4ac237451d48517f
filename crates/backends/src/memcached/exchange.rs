//! One request as rounds of memcached commands, whichever way they travel.

use tslock_store::api::{Answer, Failure, Record, Request};
use tslock_store::cas::{self, Context, Operation, Response, THIRTY_DAYS, Verb};

use super::clock::ClockSearch;
use super::protocol::Command;

pub struct Exchange {
    request: Request,
    value: String,
    /// In seconds from now or, past 30 days, as a Unix time by the server's own clock.
    expiry: u64,
    stage: Stage,
}

enum Stage {
    FindingTheTime(ClockSearch),
    Operating(Operation),
}

impl Exchange {
    pub fn new(request: Request, context: &Context) -> Self {
        let expiry = cas::lifetime(&request.op).unwrap_or_default();
        let stage = match request.op.owner() {
            Some(token) if expiry > THIRTY_DAYS => Stage::FindingTheTime(ClockSearch::new(token)),
            _ => Stage::Operating(Operation::new(&request.op, request.receipt, context)),
        };
        Self { value: cas::value(&request.op, Record::to_value), request, expiry, stage }
    }

    /// Calls `each` with the commands of this round trip, in order.
    pub fn try_for_each<E>(&self, mut each: impl FnMut(Command) -> Result<(), E>) -> Result<(), E> {
        let (first, second) = match &self.stage {
            Stage::FindingTheTime(search) => return search.commands().try_for_each(each),
            Stage::Operating(operation) => operation.verbs(),
        };
        each(self.command(first))?;
        second.map_or(Ok(()), |verb| each(self.command(verb)))
    }

    fn command(&self, verb: Verb) -> Command<'_> {
        let (key, is_lock) = (&self.request.key.text, self.request.key.kind.is_lock());
        Command { verb, key, value: &self.value, expiry: self.expiry as u32, is_lock }
    }

    /// Gets each command's response from `respond`. Gives the answer, unless it takes another round
    /// trip. The outer error is `respond`'s.
    pub fn advance(
        &mut self,
        context: &mut Context,
        mut respond: impl FnMut(Command) -> Result<Response, Failure>,
    ) -> Result<Option<Answer>, Failure> {
        let (op, mut responses) = (&self.request.op, None);
        if let Stage::Operating(operation) = &self.stage {
            let (first, second) = operation.verbs();
            let mut respond = |verb| respond(self.command(verb));
            responses = Some((respond(first)?, second.map(respond).transpose()?));
        }
        let time = match (&mut self.stage, responses) {
            (Stage::Operating(operation), responses) => {
                return Ok(responses.and_then(|it| operation.advance(op, it, context)));
            }
            (Stage::FindingTheTime(search), _) => {
                let responses = search.commands().map(respond).collect::<Result<Vec<_>, _>>()?;
                search.advance(&responses)
            }
        };
        Ok(match time {
            Ok(None) => None,
            // From 2³¹ up, the server misreads a date.
            Ok(Some(time)) if i32::try_from(time + self.expiry).is_err() => {
                Some(Err(Failure::new("can't keep a lock past the year 2038")))
            }
            Ok(Some(time)) => {
                self.expiry += time;
                self.stage = Stage::Operating(Operation::new(op, self.request.receipt, context));
                None
            }
            Err(failure) => Some(Err(Failure { may_have_landed: false, ..failure })),
        })
    }
}
