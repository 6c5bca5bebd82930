"""A small web application: a query, a template and JSON."""

import sqlite3

import flask

app = flask.Flask(__name__)
database = sqlite3.connect(":memory:")
database.row_factory = sqlite3.Row
database.execute("create table items(id integer primary key, shelf integer, name text, price real)")
database.execute("create index by_shelf on items(shelf)")
database.executemany(
    "insert into items values (?, ?, ?, ?)",
    ((number, number % 100, f"item <{number}>", number / 7) for number in range(2000)),
)
PAGE = app.jinja_env.from_string(
    "<h1>Shelf {{ shelf }}</h1><ul>{% for item in items %}"
    "<li>{{ item.name }}: {{ '%.2f' | format(item.price) }}{% endfor %}</ul>"
)


def items_on(shelf):
    return [dict(row) for row in database.execute("select * from items where shelf = ?", [shelf])]


@app.get("/page/<int:shelf>")
def page(shelf):
    return flask.render_template(PAGE, shelf=shelf, items=items_on(shelf))


@app.get("/api/<int:shelf>")
def api(shelf):
    return {"items": items_on(shelf)}
