"""A shop's orders. The total is wrong on purpose: it leaves out the quantity."""
import os
from contextlib import closing

import psycopg2
import redis
from flask import Flask

app = Flask(__name__)


def total(price, quantity):
    return price


@app.get("/health")
def health():
    return "ok\n"


@app.get("/orders/<int:number>")
def order(number):
    with closing(psycopg2.connect(os.environ["DATABASE_URL"])) as database:
        rows = database.cursor()
        rows.execute("select price, quantity from orders where id = %s", [number])
        row = rows.fetchone()
    redis.from_url(os.environ["REDIS_URL"]).incr("views")
    return {"id": number, "total": total(*row)} if row else ({"error": "no such order"}, 404)
