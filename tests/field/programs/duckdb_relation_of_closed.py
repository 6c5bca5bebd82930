# A relation keeps a bare pointer to a connection that has been closed.
# report: https://github.com/duckdb/duckdb/issues/3141
# batch: 1
# python: 3.10
# requires: duckdb==0.3.2 numpy==1.26.4
# says: closed|freed
import duckdb

def open_stock():
    connection = duckdb.connect()
    connection.execute("CREATE TABLE stock AS SELECT * FROM range(5)")
    stock = connection.table("stock")
    connection.close()
    return stock

print(open_stock())
