//! The names under which a table counts a registry's versions. They are stored, and are all that it remembers of the
//! registry. No I/O.

use frazil_columns::Shape;

const MARK: &str = " registry";
const KEYED: &str = " keyed";
const BY_ID: &str = " ids";
const MESSAGE: &str = " message=";
const OF_KEYS: &str = " keys";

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

    /// Keys have their own subject, and so their own order.
    pub fn name_for_keys(topic: &str, is_by_id: bool) -> String {
        format!("{topic}{OF_KEYS}{}", if is_by_id { BY_ID } else { "" })
    }

    fn parse(name: &str, topic: &str) -> Option<Self> {
        // A type that a job declares has its hash behind the name.
        let words = name.strip_prefix(topic)?.strip_prefix(MARK)?.split('#').next()?;
        let (words, message) = words.split_once(MESSAGE).map_or((words, None), |(words, name)| (words, Some(name)));
        let message = message.map(str::to_owned);
        Some(Self { has_keys: words.contains(KEYED), is_by_id: words.contains(BY_ID), message })
    }

    /// One of the topic's, and if there is any with a message type, one of those.
    pub fn recall(shape: &Shape, topic: &str) -> Option<Self> {
        let all = shape.newest_versions.keys().filter_map(|name| Self::parse(name, topic));
        all.max_by_key(|history| history.message.is_some())
    }

    /// What the table has followed of the key's subject, and of the value's.
    pub fn newest(shape: &Shape, topic: &str) -> [Option<Rank>; 2] {
        let is_own = |name: &str| Self::parse(name, topic).is_some_and(|history| !history.is_by_id);
        let value = shape.newest_versions.iter().filter(|(name, _)| is_own(name)).map(|(_, number)| number).max();
        let key = shape.newest_versions.get(&Self::name_for_keys(topic, false));
        [key, value].map(|number| number.map(|number| Rank(*number)).filter(|rank| rank.version() > 0))
    }
}

/// A version of the topic's subject, as one number. From the highest bits down: how often the subject has been made
/// again, the version, and its schema's id, by which the next such time is noticed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank(pub i64);

impl Rank {
    const ID_BITS: u32 = 31;
    const VERSION_BITS: u32 = 22;
    const LIFE_BITS: u32 = 10;

    pub fn new(life: i64, version: i64, id: i64) -> Self {
        let parts = [(life, Self::LIFE_BITS), (version, Self::VERSION_BITS), (id, Self::ID_BITS)];
        Self(parts.iter().fold(0, |all, (part, bits)| all << bits | (*part).clamp(0, (1 << bits) - 1)))
    }

    pub fn life(self) -> i64 {
        self.0 >> (Self::VERSION_BITS + Self::ID_BITS)
    }

    pub fn version(self) -> i64 {
        (self.0 >> Self::ID_BITS) & ((1 << Self::VERSION_BITS) - 1)
    }

    pub fn id(self) -> i64 {
        self.0 & ((1 << Self::ID_BITS) - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_numbers_are_read_back() {
        let stored =
            [("t keys", 0x1_0000_0007), ("t registry keyed", 0x20_0001_8000_0009), ("t registry ids", i64::MAX)];
        let newest_versions = stored.map(|(name, number)| (name.to_owned(), number)).into();
        let newest = History::newest(&Shape { newest_versions, ..Shape::default() }, "t");
        assert_eq!(newest, [Some(Rank::new(0, 2, 7)), Some(Rank::new(1, 3, 9))]);
        assert_eq!(newest[1].map(|rank| (rank.life(), rank.version(), rank.id())), Some((1, 3, 9)));
    }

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
