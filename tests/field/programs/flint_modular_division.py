# Dividing by a number that has no inverse makes FLINT abort.
# report: https://github.com/flintlib/python-flint/pull/79
# batch: 1
# python: 3.11
# requires: python-flint==0.4.2
# says: [Ii]nver
# never: in flint_(abort|throw)
from flint import nmod

def ratio(top, bottom):
    return nmod(top, 12) / nmod(bottom, 12)

print(ratio(1, 4))
