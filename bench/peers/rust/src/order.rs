//! The order that all clients send, as a plain struct.

use std::collections::BTreeMap;

use frazil_pulsar::Described;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, Described)]
pub struct Order {
    id: i64,
    order_uuid: String,
    created_at: i64,
    updated_at: i64,
    shipped_at: Option<i64>,
    customer_id: i64,
    customer_email: String,
    status: Status,
    channel: String,
    currency: String,
    payment_method: String,
    pub total_cents: i64,
    tax: String,
    weight_kg: f64,
    risk_score: f64,
    gift: bool,
    coupon: Option<String>,
    address: Address,
    items: Vec<Item>,
    tags: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize, Described)]
#[serde(rename_all = "UPPERCASE")]
enum Status {
    Placed,
    Paid,
    Shipped,
    Delivered,
    Cancelled,
}

#[derive(Serialize, Deserialize, Described)]
struct Address {
    street: String,
    city: String,
    postal_code: String,
    country: String,
}

#[derive(Serialize, Deserialize, Described)]
struct Item {
    sku: String,
    quantity: i32,
    unit_cents: i64,
}
