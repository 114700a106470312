//! The names under which a table counts a registry's versions. They are stored, and are all that it remembers of the
//! registry. No I/O.

use frazil_columns::Shape;

const MARK: &str = " registry";
const KEYED: &str = " keyed";
const BY_ID: &str = " ids";
const MESSAGE: &str = " message=";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct History {
    pub has_keys: bool,
    /// For schemas that are not in the topic's subject, and so are ordered by their ids.
    pub is_by_id: bool,
    /// The topic's one Protobuf message type.
    pub message: Option<String>,
}

impl History {
    /// `topic` has the source's id before it.
    pub fn name(&self, topic: &str) -> String {
        let word = |word, is_there| if is_there { word } else { "" };
        let message = self.message.as_ref().map_or(String::new(), |message| format!("{MESSAGE}{message}"));
        format!("{topic}{MARK}{}{}{message}", word(KEYED, self.has_keys), word(BY_ID, self.is_by_id))
    }

    /// One of the topic's, and if there is any with a message type, one of those.
    pub fn recall(shape: &Shape, topic: &str) -> Option<Self> {
        let parse = |name: &String| {
            // A type that a job declares has its hash behind the name.
            let words = name.strip_prefix(topic)?.strip_prefix(MARK)?.split('#').next()?;
            let (words, message) = words.split_once(MESSAGE).map_or((words, None), |(words, name)| (words, Some(name)));
            let message = message.map(str::to_owned);
            Some(Self { has_keys: words.contains(KEYED), is_by_id: words.contains(BY_ID), message })
        };
        shape.newest_versions.keys().filter_map(parse).max_by_key(|history| history.message.is_some())
    }

    /// A pair is newer if its value is, or else if its key is.
    pub fn number(&self, [key, value]: [i64; 2]) -> i64 {
        if self.has_keys { value.saturating_mul(1 << 20).saturating_add(key.min((1 << 20) - 1)) } else { value }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_names_are_read_back() {
        let order = || Some("shop.Order".to_owned());
        for (name, history) in [
            ("default/orders registry", History::default()),
            ("default/orders registry keyed", History { has_keys: true, ..History::default() }),
            (
                "default/orders registry ids message=shop.Order",
                History { has_keys: false, is_by_id: true, message: order() },
            ),
        ] {
            assert_eq!(history.name("default/orders"), name);
            let shape = Shape { newest_versions: [(name.to_owned(), 1)].into(), ..Shape::default() };
            assert_eq!(History::recall(&shape, "default/orders"), Some(history));
            assert_eq!(History::recall(&shape, "default/order"), None);
        }
    }
}
