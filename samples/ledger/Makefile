# Builds the `ledger` extension for the `python` on the PATH.
INCLUDE = $(shell python -c 'import sysconfig; print(sysconfig.get_path("include"))')

ledger.so: ledger.c
	@$(CC) -g -O1 -shared -fPIC -Wl,--build-id -I"$(INCLUDE)" $< -o $@
