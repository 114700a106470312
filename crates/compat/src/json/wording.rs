use serde_json::Value;

pub(super) fn excerpt(value: &Value) -> String {
    value.to_string().chars().take(60).collect()
}
