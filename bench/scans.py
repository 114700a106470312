"""How long DuckDB takes to scan a table of orders."""

import time
from pathlib import Path

import tables

# Sums and lengths, which cost little beside the reading. `tax` is text from Protobuf, and a cast would cost much.
EVERY_COLUMN = """
    SELECT sum(id + customer_id + total_cents + gift::INT), sum(weight_kg + risk_score), max(tax),
        sum(epoch_us(updated_at) - epoch_us(created_at)), sum(epoch_us(shipped_at)), sum(strlen(coupon)),
        sum(strlen(order_uuid) + strlen(customer_email) + strlen(status) + strlen(channel) + strlen(currency)
            + strlen(payment_method) + strlen(address.street) + strlen(address.city) + strlen(address.postal_code)
            + strlen(address.country)),
        sum(list_sum([strlen(item.sku) + item.quantity + item.unit_cents FOR item IN items])),
        sum(list_sum([strlen(tag.key) + strlen(tag.value) FOR tag IN map_entries(tags)]))
    FROM read_parquet(?)
"""
FILTERED = """
    SELECT address.country, channel, count(*), sum(total_cents), avg(weight_kg)
    FROM read_parquet(?) WHERE status = 'PLACED' AND total_cents >= 5000 GROUP BY ALL
"""
# With their turns. The short one varies more from turn to turn than from table to table.
QUERIES = {"scan_all_s": (EVERY_COLUMN, 3), "scan_filtered_s": (FILTERED, 20)}


def seconds(query: str, files: list[str]) -> float:
    started = time.monotonic()
    tables.query(query, files)
    return time.monotonic() - started


def best(folders: dict[str, Path]) -> dict[str, dict[str, float]]:
    """For each table and query. The tables take turns."""
    files = {name: tables.committed_files(table) for name, table in folders.items()}
    times: dict[str, dict[str, float]] = {name: {} for name in files}
    for figure, (query, count) in QUERIES.items():
        turns = [{name: seconds(query, own) for name, own in files.items()} for _ in range(count)]
        for name in files:
            times[name][figure] = min(turn[name] for turn in turns)
    return times
