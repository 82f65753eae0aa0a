"""The `kinetrace` command: it parses arguments, calls the library, and prints the result.

`main` lists the commands, and each has a module. A command imports the library only when it runs, so that `--help`
loads no numerical library.
"""
