//! Source text, cut into tokens for their colours. The templates do the escaping.

use std::time::Duration;

use askama::Template;
use askama::filters::HtmlSafe;
use frazil_compat::Format;
use similar::{ChangeTag, TextDiff};

/// Longer texts go without colours, which would multiply their size.
const MAX_COLOURED_BYTES: usize = 128 << 10;
const LINE_LETTERS: usize = 72;
const MAX_INDENT: usize = 20;
const KEYWORDS: [&str; 21] = [
    "edition",
    "enum",
    "extend",
    "extensions",
    "false",
    "import",
    "map",
    "message",
    "null",
    "oneof",
    "option",
    "optional",
    "package",
    "public",
    "repeated",
    "required",
    "reserved",
    "rpc",
    "service",
    "syntax",
    "true",
];

#[derive(Debug, Clone, PartialEq, Eq)]
struct Token {
    /// Empty for plain text.
    class: &'static str,
    text: String,
}

struct Line {
    number: Option<usize>,
    /// `added`, `removed`, `marked`, `gap` or nothing.
    class: &'static str,
    tokens: Vec<Token>,
}

#[derive(Template)]
#[template(path = "parts/code.html")]
pub(super) struct Code {
    lines: Vec<Line>,
    is_numbered: bool,
}

impl HtmlSafe for Code {}

impl Code {
    pub fn numbered(text: &str, format: Option<Format>) -> Self {
        let line = |(index, tokens)| Line { number: Some(index + 1), class: "", tokens };
        Self { lines: lines_of(text, format).into_iter().enumerate().map(line).collect(), is_numbered: true }
    }

    pub fn plain(text: &str, format: Option<Format>) -> Self {
        Self { is_numbered: false, ..Self::numbered(text, format) }
    }

    /// For a record in JSON: marks the line that has a path's last name, if only one does.
    pub fn marking(mut self, path: &str) -> Self {
        let key = format!("\"{}\"", path.rsplit('.').next().unwrap_or_default());
        let has_key = |line: &&mut Line| line.tokens.iter().any(|token| token.class == "key" && token.text == key);
        if let [line] = &mut self.lines.iter_mut().filter(has_key).collect::<Vec<_>>()[..] {
            line.class = "marked";
        }
        self
    }

    /// The lines up to a place, which is marked. Both count from 1.
    pub fn around(text: &str, format: Option<Format>, line: usize, column: usize) -> Self {
        let mut lines = Vec::new();
        for (index, text) in text.split('\n').enumerate().take(line).skip(line.saturating_sub(3)) {
            let part = |from: usize, count: usize| text.chars().skip(from).take(count).collect::<String>();
            let coloured = |text: String| lines_of(&text, format).concat();
            let (at, mut tokens) = (column.saturating_sub(1), coloured(part(0, 2 * LINE_LETTERS)));
            if index + 1 == line {
                let (from, marked) = (at.saturating_sub(LINE_LETTERS), format!("{:1}", part(at, 1)));
                tokens = coloured(part(from, at - from));
                tokens.extend([
                    Token { class: "fault", text: marked },
                    Token { class: "", text: part(at + 1, LINE_LETTERS) },
                ]);
            }
            lines.push(Line { number: Some(index + 1), class: "", tokens });
        }
        Self { lines, is_numbered: true }
    }

    /// The lines that differ, with a few around them. None if there are none.
    pub fn difference(old: (&str, Option<Format>), new: (&str, Option<Format>)) -> Option<Self> {
        let [old_lines, new_lines] = [old, new].map(|(text, format)| lines_of(text, format));
        let [old, new] = [old, new].map(|(text, _)| text.lines().collect::<Vec<_>>());
        let diff = TextDiff::configure().timeout(Duration::from_millis(500)).diff_slices(&old, &new);
        let mut lines = Vec::new();
        for group in diff.grouped_ops(4) {
            if !lines.is_empty() {
                lines.push(Line { number: None, class: "gap", tokens: Vec::new() });
            }
            for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
                let (class, index, side) = match change.tag() {
                    ChangeTag::Delete => ("removed", change.old_index(), &old_lines),
                    ChangeTag::Insert => ("added", change.new_index(), &new_lines),
                    ChangeTag::Equal => ("", change.new_index(), &new_lines),
                };
                let tokens = index.and_then(|index| side.get(index)).cloned().unwrap_or_default();
                lines.push(Line { number: index.map(|index| index + 1), class, tokens });
            }
        }
        (!lines.is_empty()).then_some(Self { lines, is_numbered: true })
    }
}

fn lines_of(text: &str, format: Option<Format>) -> Vec<Vec<Token>> {
    let is_coloured = format.is_some() && text.len() <= MAX_COLOURED_BYTES;
    let (mut rest, mut lines, mut line) = (text.strip_suffix('\n').unwrap_or(text), Vec::new(), Vec::<Token>::new());
    while !rest.is_empty() {
        let (class, length) = if is_coloured { next_token(rest) } else { ("", rest.len()) };
        for (index, piece) in rest[..length].split('\n').enumerate() {
            if index > 0 {
                lines.push(std::mem::take(&mut line));
            }
            match line.last_mut() {
                Some(last) if last.class == class => last.text.push_str(piece),
                _ => line.push(Token { class, text: piece.to_owned() }),
            }
        }
        rest = &rest[length..];
    }
    lines.push(line);
    lines
}

/// Its class, and its length, which is never zero. JSON and Protobuf are alike enough to share this.
fn next_token(text: &str) -> (&'static str, usize) {
    let while_ = |goes_on: fn(char) -> bool| text.find(|letter| !goes_on(letter)).unwrap_or(text.len());
    match text.as_bytes() {
        [b'/', b'/', ..] => ("comment", while_(|letter| letter != '\n')),
        [b'/', b'*', ..] => ("comment", text[2..].find("*/").map_or(text.len(), |end| end + 4)),
        [b'"' | b'\'', ..] => {
            let length = quoted_length(text);
            (if text[length..].trim_start_matches(' ').starts_with(':') { "key" } else { "string" }, length)
        }
        [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => {
            ("number", while_(|letter| letter.is_ascii_alphanumeric() || "+-.".contains(letter)))
        }
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            let length = while_(|letter| letter.is_ascii_alphanumeric() || "_.".contains(letter));
            (if KEYWORDS.contains(&&text[..length]) { "keyword" } else { "" }, length)
        }
        _ => ("", text.ceil_char_boundary(1)),
    }
}

/// Of a text that begins with a quote: up to the same quote, or to the end of the line.
fn quoted_length(text: &str) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while let Some(&byte) = bytes.get(at).filter(|byte| **byte != b'\n') {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == bytes[0] {
            break;
        }
    }
    text.ceil_char_boundary(at)
}

/// JSON that a program wrote on one line gets lines, with every token as it was. Any other text stays as it is.
pub(super) fn laid_out(text: &str) -> String {
    let mut rest = text.trim();
    if rest.contains('\n') || !rest.starts_with(['{', '[']) {
        return text.to_owned();
    }
    let mut tokens = Vec::new();
    while !rest.is_empty() {
        let (token, after) = rest.split_at(next_token(rest).1);
        tokens.push(token);
        rest = after.trim_start();
    }
    // For each bracket that is open, whether its members get lines of their own.
    let (mut out, mut open) = (String::new(), Vec::new());
    let new_line = |out: &mut String, depth: usize| out.extend(["\n", &"  ".repeat(depth.min(MAX_INDENT))]);
    for (index, token) in tokens.iter().enumerate() {
        if matches!(*token, "}" | "]") && open.pop() == Some(true) {
            new_line(&mut out, open.len());
        }
        out.push_str(token);
        if matches!(*token, "{" | "[") {
            let is_top = open.is_empty() && tokens.len() > 2;
            open.push(is_top || (open.last() == Some(&true) && !fits_a_line(&tokens[index..])));
        }
        match (*token, open.last()) {
            ("{" | "[" | ",", Some(true)) => new_line(&mut out, open.len()),
            ("," | ":", _) => out.push(' '),
            _ => {}
        }
    }
    out
}

fn fits_a_line(tokens: &[&str]) -> bool {
    let (mut depth, mut letters) = (0, 0);
    for token in tokens {
        letters += token.len() + usize::from(matches!(*token, "," | ":"));
        depth += i32::from(matches!(*token, "{" | "[")) - i32::from(matches!(*token, "}" | "]"));
        if depth == 0 || letters > LINE_LETTERS {
            break;
        }
    }
    letters <= LINE_LETTERS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_add_up_to_their_text_whatever_it_is() {
        let pieces = ["\"", "'", "\\", "é", "\n", "/*", "*/", "//", "-", "1", "a", ":", " ", "{", "]", ","];
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..5000 {
            let text: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let whole = |line: Vec<Token>| line.into_iter().map(|token| token.text).collect::<String>();
            let lines: Vec<_> = lines_of(&text, Some(Format::Protobuf)).into_iter().map(whole).collect();
            assert_eq!(lines.join("\n"), text.strip_suffix('\n').unwrap_or(&text));
            assert_eq!(laid_out(&text).replace([' ', '\n'], ""), text.replace([' ', '\n'], ""));
            assert!(Code::around(&text, Some(Format::Json), random.usize(..4), random.usize(..9)).lines.len() <= 3);
        }
    }

    #[test]
    fn a_layout_keeps_digits_and_strings() {
        let text = r#"{"a":[1.10,12345678901234567890123],"b":"x, {y}: \"","c":{}}"#;
        let expected = "{\n  \"a\": [1.10, 12345678901234567890123],\n  \"b\": \"x, {y}: \\\"\",\n  \"c\": {}\n}";
        assert_eq!(laid_out(text), expected);
    }
}
