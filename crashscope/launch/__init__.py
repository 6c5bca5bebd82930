"""Starting a program with the native library preloaded, for `crashscope run`."""
