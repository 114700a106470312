//! A delivery whose messages have each been told which schema they have. No I/O.

use std::sync::Arc;

use frazil_table::Position;
use frazil_table::dead_letters::{Cause, DeadLetter, Envelope};

use super::naming::{Carrier, Mark, Naming, Sign};
use crate::Error;
use crate::source::{Content, Message, Messages, SchemaKey, VisitGroup};

/// What the pipeline is told of all messages with one naming.
#[derive(Debug)]
pub(super) struct Label {
    pub naming: Naming<Sign>,
    pub key: SchemaKey,
    /// The value's version in its subject.
    pub version: Option<i64>,
}

pub(super) enum Verdict {
    Untouched,
    Labelled(Arc<Label>),
    Refused(Cause),
}

pub(super) struct Labelled {
    pub messages: Box<dyn Messages>,
    /// For so many messages in a row.
    pub runs: Vec<(u32, Verdict)>,
}

/// A message whose verdict is yet to be found.
pub(super) struct Open {
    pub run: usize,
    pub naming: Naming<Mark<'static>>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
}

impl Labelled {
    /// A message that is named like the one before it costs one comparison, and no allocation.
    pub fn scan(
        messages: Box<dyn Messages>,
        carriers: &[(SchemaKey, Carrier)],
        known: &[Arc<Label>],
    ) -> Result<(Self, Vec<Open>), Error> {
        let (mut runs, mut open, mut key_buffer) = (Vec::<(u32, Verdict)>::new(), Vec::new(), Vec::new());
        let mut last = known.last();
        messages.for_each(&mut |message| {
            let version = broker_version(message, carriers);
            let carrier = carriers.iter().find(|(known, _)| *known == version).map(|(_, carrier)| carrier);
            let (carrier, value) = match (carrier, message.content()) {
                (None | Some(Carrier::Broker), _) | (_, Content::Damaged(..) | Content::Refused(..)) => {
                    runs.push((1, Verdict::Untouched));
                    return Ok(());
                }
                (Some(carrier), Content::Value(value)) => (carrier, Some(value)),
                (Some(carrier), Content::Tombstone) => (carrier, None),
            };
            let expected = last.map_or(&[][..], |label| label.naming.embedded());
            let marks = carrier.marks(message, value, &mut key_buffer, expected);
            let is_it = |label: &&Arc<Label>| label.naming.matches(version, &marks);
            let found = last.filter(is_it).or_else(|| known.iter().find(is_it));
            match (found, runs.last_mut()) {
                (Some(label), Some((count, Verdict::Labelled(before)))) if Arc::ptr_eq(label, before) => *count += 1,
                (Some(label), _) => runs.push((1, Verdict::Labelled(label.clone()))),
                (None, _) => {
                    let naming = Naming { version, halves: marks.each_ref().map(Mark::to_owned) };
                    let [key, value] = [message.key(&mut Vec::new()), value].map(|part| part.map(<[u8]>::to_vec));
                    open.push(Open { run: runs.len(), naming, key, value });
                    runs.push((1, Verdict::Untouched));
                }
            }
            last = found.or(last);
            Ok(())
        })?;
        Ok((Self { messages, runs }, open))
    }

    /// `untouched` are those of the messages that have no label.
    pub fn schemas(&self, untouched: impl Iterator<Item = SchemaKey>) -> Vec<SchemaKey> {
        let key_of =
            |(_, verdict): &(_, Verdict)| if let Verdict::Labelled(label) = verdict { Some(label.key) } else { None };
        let mut keys: Vec<_> = self.runs.iter().filter_map(key_of).chain(untouched).collect();
        // Labels are numbered as they are met, so older schemas come first.
        keys.sort_unstable();
        keys.dedup();
        keys
    }
}

/// A dead letter from Kafka has its subject's version, which means nothing to the broker.
#[inline]
fn broker_version(message: &dyn Message, carriers: &[(SchemaKey, Carrier)]) -> SchemaKey {
    if matches!(carriers, [(None, Carrier::Frames { .. })]) { None } else { message.schema() }
}

impl Messages for Labelled {
    fn for_each_group(&self, visit: &mut VisitGroup) -> Result<(), Error> {
        let mut verdicts = self.runs.iter().flat_map(|(count, verdict)| std::iter::repeat_n(verdict, *count as usize));
        self.messages.for_each_group(&mut |group| {
            let relabelled = group.iter().map(|&message| match verdicts.next()? {
                Verdict::Untouched => None,
                Verdict::Labelled(label) => Some(Relabelled { message, label: Ok(label) }),
                Verdict::Refused(cause) => Some(Relabelled { message, label: Err(cause) }),
            });
            let relabelled: Vec<_> = relabelled.collect();
            let shown =
                group.iter().zip(&relabelled).map(|(own, new)| new.as_ref().map_or(*own, |new| new as &dyn Message));
            visit(&shown.collect::<Vec<_>>())
        })
    }
}

/// The bytes stay as they were sent. The schema's format knows of the frame.
struct Relabelled<'a> {
    message: &'a dyn Message,
    label: Result<&'a Label, &'a Cause>,
}

impl Message for Relabelled<'_> {
    fn content(&self) -> Content<'_> {
        match (self.message.content(), self.label) {
            (Content::Value(value), Err(cause)) => Content::Refused(Some(value), cause),
            (Content::Tombstone, Err(cause)) => Content::Refused(None, cause),
            (content, _) => content,
        }
    }

    fn key<'b>(&self, buffer: &'b mut Vec<u8>) -> Option<&'b [u8]> {
        self.message.key(buffer)
    }

    fn header(&self, name: &str) -> Option<&[u8]> {
        self.message.header(name)
    }

    fn schema(&self) -> SchemaKey {
        self.label.map_or(None, |label| label.key)
    }

    fn schema_version(&self) -> Option<i64> {
        self.message.schema_version().or(self.label.ok().and_then(|label| label.version))
    }

    fn position(&self) -> String {
        self.message.position()
    }

    fn place(&self) -> Position {
        self.message.place()
    }

    fn publish_time_micros(&self) -> Option<i64> {
        self.message.publish_time_micros()
    }

    fn envelope(&self) -> Envelope {
        let envelope = self.message.envelope();
        let frame = match self.label.map(|label| &label.naming.halves[1]) {
            Ok(Sign::Frame(frame)) => Some(frame.bytes.clone()),
            _ => None,
        };
        Envelope { schema_id: envelope.schema_id.or(frame), ..envelope }
    }

    fn as_dead_letter(&self) -> Option<&DeadLetter> {
        self.message.as_dead_letter()
    }
}
