# Thousands of chained conditions make an expression that is too deep to walk.
# report: https://github.com/pola-rs/polars/issues/15211
# batch: 3
# python: 3.11
# requires: polars==0.20.16
# says: stack overflow & nested
import polars

def bucket(column, count):
    chain = polars.when(column < 0).then(0)
    for bound in range(1, count):
        chain = chain.when(column < bound).then(bound)
    return chain

print(polars.DataFrame({"age": [4, 9]}).select(bucket(polars.col("age"), 6000)))
