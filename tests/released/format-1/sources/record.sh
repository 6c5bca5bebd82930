#!/bin/sh
# Records the dumps and the store with the `crashscope` on the PATH. Dumps hold paths, so run this
# in a copy of this folder at a neutral place such as /srv/shop.
set -u
cc -g -O0 -pthread -Wl,--build-id shop.c -o shop
c++ -g -O0 -Wl,--build-id=none till.cpp -o till
cc -g -O0 -shared -fPIC -nostdlib -Wl,--build-id,-z,noseparate-code ledger.c -o libledger.so
objcopy --only-keep-debug libledger.so libledger.debug
objcopy --strip-all --add-gnu-debuglink=libledger.debug libledger.so
crashscope symbols add --store store shop till libledger.so

for fault in null assertion stale; do
    crashscope run --dump $fault.txt -- ./shop $fault
done
crashscope run --dump exception.txt -- ./till
crashscope run --dump leak.txt --heap track -- ./shop leak
crashscope run --dump overflow.txt --heap check -- ./shop overflow
timeout 5 crashscope run --dump hang.txt --hang-timeout 1 -- ./shop hang
crashscope run --dump running.txt --heap track -- ./shop growth &
sleep 10
cp running.txt growth.txt
wait
rm running.txt
/usr/bin/python3 -S billing.py

# The name of a kernel may tell whose machine it is.
sed -i "s/ kernel=[^ ]*/ kernel=6.1.0/" ./*.txt
