# A closed connection still gives out a cursor, which has no database.
# report: https://github.com/duckdb/duckdb/issues/5560
# batch: 1
# python: 3.10
# requires: duckdb==0.6.0 numpy==1.26.4
# says: NULL & closed & maintainers of duckdb
import duckdb

def count(connection):
    return connection.cursor().execute("SELECT 42").fetchall()

connection = duckdb.connect()
connection.close()
count(connection)
