//! JSON of any shape.

use std::ops::Range;

use super::tokens::Tokens;
use crate::fault::{Decoded, deeper};
use crate::scalar::Text;
use crate::sink::{Readable, Sink};

/// A whole document.
pub(crate) struct AnyJson<'a>(pub &'a [u8]);

impl Readable for AnyJson<'_> {
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded {
        let mut tokens = Tokens::new(self.0);
        value(&mut tokens, &mut Vec::new(), sink, at, 0)?;
        tokens.end()
    }
}

/// The next value in a document.
pub(super) struct AnyValue<'r, 'a> {
    pub tokens: &'r mut Tokens<'a>,
    pub unescaped: &'r mut Vec<u8>,
    pub depth: usize,
}

impl Readable for AnyValue<'_, '_> {
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded {
        value(self.tokens, self.unescaped, sink, at, self.depth)
    }
}

fn value<S: Sink>(tokens: &mut Tokens, unescaped: &mut Vec<u8>, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
    match tokens.peek() {
        b'"' => sink.text(at, tokens.string(unescaped)?),
        b'[' => {
            let (mut more, mut list) = (tokens.open(b'[')?, sink.begin_list(at));
            while more {
                let place = sink.item(&mut list)?;
                value(tokens, unescaped, sink, place, deeper(depth)?)?;
                more = tokens.more(b'[')?;
            }
            sink.end_list(list);
        }
        b'{' => {
            let (mut more, mut map) = (tokens.open(b'{')?, sink.begin_map(at));
            while more {
                let place = sink.key(&mut map)?;
                sink.text(place, tokens.key(unescaped)?);
                let place = sink.value(&map);
                value(tokens, unescaped, sink, place, deeper(depth)?)?;
                more = tokens.more(b'{')?;
            }
            sink.end_map(map)?;
        }
        _ if tokens.eat_word(b"null") => sink.null(at)?,
        _ if tokens.eat_word(b"true") => sink.boolean(at, true),
        _ if tokens.eat_word(b"false") => sink.boolean(at, false),
        _ => sink.number(at, Text::ascii(tokens.number("a value")?.text)),
    }
    Ok(())
}

/// Where each of the documents lies that follow one another in `text`. None unless all of it is JSON.
pub fn json_documents(text: &str) -> Option<Vec<Range<usize>>> {
    let (mut tokens, mut documents) = (Tokens::new(text.as_bytes()), Vec::new());
    while tokens.end().is_err() {
        documents.push(skip(&mut tokens)?);
    }
    Some(documents)
}

/// Where each item lies, if `text` is one JSON array.
pub fn json_items(text: &str) -> Option<Vec<Range<usize>>> {
    let (mut tokens, mut items) = (Tokens::new(text.as_bytes()), Vec::new());
    let mut more = tokens.open(b'[').ok()?;
    while more {
        items.push(skip(&mut tokens)?);
        more = tokens.more(b'[').ok()?;
    }
    tokens.end().ok().map(|()| items)
}

fn skip(tokens: &mut Tokens) -> Option<Range<usize>> {
    tokens.peek();
    let start = tokens.offset();
    tokens.skip(&mut Vec::new(), 0).ok().map(|()| start..tokens.offset())
}
