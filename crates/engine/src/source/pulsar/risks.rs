//! The broker's settings under which a topic can lose messages that a job has not read.

use frazil_pulsar::raw::{Admin, Error, TopicName};
use serde_json::Value;

/// Each is a sentence.
pub(super) async fn risks(admin: &Admin, topic: &TopicName) -> Result<Vec<String>, Error> {
    let policy = |name| admin.policy(topic, name);
    let (ttl, retention, quotas, inactive) = tokio::try_join!(
        policy("messageTTL"),
        policy("retention"),
        policy("backlogQuotaMap"),
        policy("inactiveTopicPolicies")
    )?;
    let expiry = admin.namespace_policy(topic, "subscriptionExpirationTime").await?;
    let positive = |value: &Value| value.as_i64().filter(|number| *number > 0);

    let mut risks = Vec::new();
    if let Some(seconds) = positive(&ttl) {
        risks.push(format!(
            "{topic} has a TTL of {seconds} s: if the job falls that far behind, messages expire unread"
        ));
    }
    for quota in quotas.as_object().into_iter().flat_map(|quotas| quotas.values()) {
        let limit = positive(&quota["limitTime"]).map(|seconds| format!("{seconds} s"));
        let limit = limit.or(positive(&quota["limitSize"]).map(|bytes| format!("{bytes} bytes")));
        if let (Some(limit), Some("consumer_backlog_eviction")) = (limit, quota["policy"].as_str()) {
            risks.push(format!(
                "{topic} has a backlog quota of {limit} that evicts: past it, unread messages are dropped"
            ));
        }
    }
    if let Some(minutes) = positive(&expiry) {
        risks.push(format!(
            "subscriptions on {topic} expire after {minutes} min without a consumer: after a longer stop, nothing holds its messages back"
        ));
    }
    if inactive["deleteWhileInactive"] == true
        && inactive["inactiveTopicDeleteMode"] == "delete_when_subscriptions_caught_up"
    {
        risks.push(format!(
            "{topic} is deleted when it is idle and caught up, after which the job cannot rule out a loss"
        ));
    }
    let kept = match ["retentionTimeInMinutes", "retentionSizeInMB"].map(|key| retention[key].as_i64().unwrap_or(0)) {
        [0, _] | [_, 0] => Some("no retention".to_owned()),
        [..0, ..0] => None,
        [minutes, ..0] => Some(format!("a retention of {minutes} min")),
        [..0, megabytes] => Some(format!("a retention of {megabytes} MB")),
        [minutes, megabytes] => Some(format!("a retention of {minutes} min or {megabytes} MB")),
    };
    risks.extend(kept.map(|kept| {
        format!(
            "{topic} has {kept}: messages can be deleted until the job's first run makes its subscription, and committed ones \
             may be gone when a rollback needs them again"
        )
    }));
    Ok(risks)
}
