//! A JSON object or array in its parts, each as it was written.

use super::tokens::Tokens;
use crate::fault::Decoded;

/// Names, and values as they were written.
pub(super) type Members<'a> = Vec<(String, &'a [u8])>;

/// None for null too.
pub(super) fn find<'a>(members: &Members<'a>, name: &str) -> Option<&'a [u8]> {
    members.iter().find(|(known, value)| known == name && *value != b"null").map(|(_, value)| *value)
}

pub(super) fn text(json: &[u8]) -> Decoded<String> {
    Ok(Tokens::new(json).string(&mut Vec::new())?.as_str().to_owned())
}

pub(super) fn members(json: &[u8]) -> Decoded<Members<'_>> {
    parts(json, b'{', |tokens| Ok((tokens.key(&mut Vec::new())?.as_str().to_owned(), tokens.take(&mut Vec::new(), 1)?)))
}

pub(super) fn items(json: &[u8]) -> Decoded<Vec<&[u8]>> {
    parts(json, b'[', |tokens| tokens.take(&mut Vec::new(), 1))
}

fn parts<'a, T>(json: &'a [u8], bracket: u8, read: impl Fn(&mut Tokens<'a>) -> Decoded<T>) -> Decoded<Vec<T>> {
    let (mut tokens, mut parts) = (Tokens::new(json), Vec::new());
    let mut more = tokens.open(bracket)?;
    while more {
        parts.push(read(&mut tokens)?);
        more = tokens.more(bracket)?;
    }
    tokens.end().map(|()| parts)
}
