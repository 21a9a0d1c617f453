"""The names of the files that the sanitizer and the driver write."""

TEXT_FILE, XML_FILE = "sanitizer.txt", "sanitizer.xml"
DUMP_SUFFIX = ".gpucore"
