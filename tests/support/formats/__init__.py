"""Sample files in each format, with known content, for the tests of readers and for the fuzzer."""
