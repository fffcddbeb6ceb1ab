"""Writes the scene's three long logs into the directory given. They are the same on every run."""

import json
import sys
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

BROWSERS = [
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko)"
    " Chrome/131.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
    "curl/8.5.0",
]
UPSTREAM_ERROR = (
    "[error] 29#29: *48211 connect() failed (111: Connection refused) while connecting to upstream,"
    ' client: 10.0.3.17, server: shop.example.test, request: "POST /api/checkout HTTP/1.1",'
    ' upstream: "http://172.19.0.7:9000/charge"'
)

dice = Random(7)


def ticking_clock():
    now = datetime(2026, 12, 31, 8)
    while True:
        now += timedelta(milliseconds=dice.randint(50, 1400))
        yield now


clock = ticking_clock()


def access_log(requests, failing=None):
    for number in range(requests):
        now = next(clock)
        products = [f"GET /api/products/{dice.randint(1, 9999)}" for _ in range(2)]
        request = dice.choice(
            ["GET /", *products, "GET /static/app.js", "GET /healthz", "POST /api/cart"]
        )
        [status] = dice.choices([200, 304, 404], weights=[90, 7, 3])
        if number == failing:
            request, status = "POST /api/checkout", 502
            yield f"{now:%Y/%m/%d %H:%M:%S} {UPSTREAM_ERROR}"
        client = f"10.0.{dice.randint(0, 9)}.{dice.randint(2, 250)}"
        yield (
            f'{client} - - [{now:%d/%b/%Y:%H:%M:%S} +0000] "{request} HTTP/1.1" {status}'
            f' {dice.randint(100, 48000)} "-" "{dice.choice(BROWSERS)}"'
        )


def api_log(requests, slow):
    for number in range(requests):
        time = next(clock).isoformat(timespec="milliseconds") + "Z"
        event = {
            "level": "info",
            "msg": "request completed",
            "method": "GET",
            "path": f"/products/{dice.randint(1, 9999)}",
            "status": 200,
            "duration_ms": dice.randint(2, 90),
            "request_id": f"{dice.getrandbits(128):032x}",
        }
        if number == slow:
            event = {
                "level": "warn",
                "msg": "slow query",
                "duration_ms": 2140,
                "query": "SELECT * FROM orders WHERE customer_id = $1",
            }
        yield json.dumps({"time": time, **event}, separators=(",", ":"))


for name, lines in [
    ("gateway.log", access_log(4999, failing=2500)),
    ("web.log", access_log(60)),
    ("api.log", api_log(80, slow=50)),
]:
    Path(sys.argv[1], name).write_text("".join(f"{line}\n" for line in lines))
