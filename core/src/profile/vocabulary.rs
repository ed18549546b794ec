//! Enums that a profile stores as strings, and that keep the strings which they do not know.
//!
//! Their order is that of the strings, so a map with such keys is written in the order of its JSON keys.

use std::collections::BTreeSet;
use std::sync::Mutex;

/// A string that no variant stands for, as from a later release.
///
/// Each distinct one is stored once for the life of the process, which lets the enums be `Copy`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Unlisted(pub(super) &'static str);

impl Unlisted {
    pub(super) fn new(text: &str) -> Self {
        static SEEN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let mut seen = crate::lock(&SEEN);
        let text = (seen.get(text).copied()).unwrap_or_else(|| Box::leak(text.into()));
        seen.insert(text);
        Self(text)
    }
}

/// Makes a type that has `Display` and `From<&str>` a string in JSON and in the schema.
macro_rules! stored_as_string {
    ($name:ident) => {
        impl From<String> for $name {
            fn from(text: String) -> Self {
                text.as_str().into()
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(from).map(Self::from)
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                <String as schemars::JsonSchema>::json_schema(generator)
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }
    };
}

/// Defines such an enum from one `Variant = "string",` for each value.
macro_rules! vocabulary {
    ($(#[$about:meta])* $name:ident { $($(#[$more:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$about])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`.")] $(#[$more])* $variant,)*
            /// Any other string.
            Other($crate::profile::vocabulary::Unlisted),
        }

        impl $name {
            /// Every value but `Other`, as listed.
            pub const ALL: [Self; [$($text),*].len()] = [$(Self::$variant),*];

            /// The string that JSON and CSV use.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                    Self::Other(unlisted) => unlisted.0,
                }
            }

            /// The value that `text` stands for, if it is listed.
            pub fn listed(text: &str) -> Option<Self> {
                Self::ALL.into_iter().find(|value| value.as_str() == text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self::listed(text).unwrap_or_else(|| Self::Other($crate::profile::vocabulary::Unlisted::new(text)))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.pad(self.as_str())
            }
        }

        impl Ord for $name {
            fn cmp(&self, other: &Self) -> std::cmp::Ordering {
                self.as_str().cmp(other.as_str())
            }
        }

        $crate::profile::vocabulary::stored_as_string!($name);
    };
}

pub(super) use {stored_as_string, vocabulary};

/// For `serde(with)`: a missing value is the empty string.
pub(super) mod or_empty {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(
        value: &Option<impl Serialize>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        match value {
            Some(value) => value.serialize(to),
            None => to.serialize_str(""),
        }
    }

    pub fn deserialize<'de, T: From<String>, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<T>, D::Error> {
        String::deserialize(from).map(|text| (!text.is_empty()).then(|| text.into()))
    }
}
