//! Choosing a union's branch for a JSON value, which does not name one.

use frazil_schema::Type;

use super::Reader;
use super::tokens::Tokens;
use crate::fault::{Decoded, FaultKind};
use crate::sink::{Discard, Sink};

/// Unions inside unions could take exponential time, so the bytes read on trial are limited to this many readings.
const TRIAL_READINGS: usize = 256;

pub(super) fn trial_budget(message_bytes: usize) -> usize {
    (message_bytes + 4096).saturating_mul(TRIAL_READINGS)
}

/// A branch that the value fits.
struct Candidate<'a> {
    index: usize,
    unknown_fields: u64,
    after: Tokens<'a>,
}

impl<'a> Reader<'a> {
    #[inline]
    pub(super) fn union<S: Sink>(&mut self, branches: &'a [Type], sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        if self.tokens.peek() == b'n'
            && branches.iter().any(|ty| matches!(ty, Type::Null))
            && self.tokens.eat_word(b"null")
        {
            return sink.null(at);
        }
        let index = match branches {
            [Type::Null, _] => 1,
            [_] | [_, Type::Null] => 0,
            _ => {
                let chosen = self.choose(branches, depth)?;
                if self.in_trial {
                    self.tokens = chosen.after;
                    self.scratch.unknown_fields += chosen.unknown_fields;
                    return Ok(());
                }
                chosen.index
            }
        };
        let at = sink.branch(at, index);
        self.other_value(&branches[index], sink, at, depth)
    }

    /// The first branch that drops the fewest keys. Leaves the reader where it was.
    #[inline(never)]
    fn choose(&mut self, branches: &'a [Type], depth: usize) -> Decoded<Candidate<'a>> {
        let (start, unknown_before, was_in_trial) = (self.tokens, self.scratch.unknown_fields, self.in_trial);
        let open_records = self.scratch.open_record(0);
        let mut best: Option<Candidate> = None;
        let mut furthest_fault = None;
        // A number fits a float or an enum only loosely, so those get it last.
        let looseness = |ty: &Type| match ty {
            Type::Double => 1,
            Type::Float => 2,
            Type::Enum(_) if { start }.at_number() => 3,
            _ => 0,
        };
        let ranked = (0..4).flat_map(|rank| branches.iter().enumerate().filter(move |(_, ty)| looseness(ty) == rank));
        for (index, branch) in ranked {
            self.in_trial = true;
            let outcome = self.other_value(branch, &mut Discard::default(), (), depth);
            let candidate =
                Candidate { index, unknown_fields: self.scratch.unknown_fields - unknown_before, after: self.tokens };
            (self.tokens, self.scratch.unknown_fields, self.in_trial) = (start, unknown_before, was_in_trial);
            self.scratch.close_record(open_records);

            let read = candidate.after.offset() - start.offset();
            self.trial_budget = self.trial_budget.saturating_sub(read + 1);
            if self.trial_budget == 0 {
                let limit =
                    format_args!("choosing among union branches took more than the limit of {TRIAL_READINGS} readings");
                return Err(FaultKind::Limit.because(limit));
            }
            match outcome {
                Ok(()) if candidate.unknown_fields == 0 => return Ok(candidate),
                Ok(()) if best.as_ref().is_none_or(|best| candidate.unknown_fields < best.unknown_fields) => {
                    best = Some(candidate)
                }
                Err(fault) if read > furthest_fault.as_ref().map_or(0, |(read, _)| *read) => {
                    furthest_fault = Some((read, fault))
                }
                _ => {}
            }
        }
        match (best, furthest_fault) {
            (Some(best), _) => Ok(best),
            (None, Some((_, fault))) => Err(fault),
            (None, None) => Err(self.tokens.wrong_type("one of the union's types")),
        }
    }
}
