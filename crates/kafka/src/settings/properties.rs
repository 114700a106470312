//! Java's properties files, in which Kafka's own tools take their settings.

/// Each pair has the number of the line on which it begins. An error names only the line, which may hold a secret.
pub fn parse_properties(text: &str) -> Result<Vec<(usize, String, String)>, String> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let (mut lines, mut pairs) = ((1..).zip(text.split(['\n', '\r']).map(str::trim_start)), Vec::new());
    while let Some((number, first)) = lines.find(|(_, line)| !line.is_empty() && !line.starts_with(['#', '!'])) {
        let mut line = first.to_owned();
        while (line.len() - line.trim_end_matches('\\').len()) % 2 == 1 {
            line.pop();
            line.extend(lines.next().map(|(_, next)| next));
        }
        let end = line.find(|letter: char| letter.is_whitespace() || "=:".contains(letter));
        let (name, rest) = line.split_at(end.ok_or_else(|| format!("line {number}: expected KEY=VALUE"))?);
        let value = rest.trim_start().strip_prefix(['=', ':']).unwrap_or(rest).trim();
        let value = unescape(value).ok_or_else(|| format!("line {number}: \\u needs four hexadecimal digits"))?;
        pairs.push((number, name.to_owned(), value));
    }
    Ok(pairs)
}

fn unescape(text: &str) -> Option<String> {
    let (mut letters, mut units) = (text.chars(), Vec::new());
    while let Some(letter) = letters.next() {
        let letter = match (letter == '\\').then(|| letters.next()).flatten() {
            None => letter,
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('u') => {
                units.push(u16::from_str_radix(&letters.by_ref().take(4).collect::<String>(), 16).ok()?);
                continue;
            }
            Some(other) => other,
        };
        units.extend_from_slice(letter.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}
