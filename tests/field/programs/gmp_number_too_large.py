# GMP ends the program when a number would not fit its type.
# report: https://github.com/gmpy2/gmpy2/issues/280
# batch: 3
# python: 3.11
# requires: gmpy2==2.1.5
# says: overflow in mpz
# never: maintainers
from gmpy2 import mpz

def scale(value, bits):
    return mpz(value) << bits

scale(3, 10**16)
