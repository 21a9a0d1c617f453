"""Made-up sanitizer logs with any number of distinct findings."""

_FAULT = """\
========= Invalid __global__ read of size 4 bytes
=========     at {helper}+0xc0 in {file}:5
=========     by thread (0,0,0) in block (0,0,0)
=========     Access to 0x7fc110c00000 is out of bounds
=========     and is 1 bytes after the nearest allocation at 0x7fc110800000 of size 4,194,304 bytes
=========         Device Frame: kernel{number}(const float *, int)+0x40 in {file}:9
=========     Saved host backtrace up to driver entry point at kernel launch time
=========         Host Frame: main in main.cu:{line} [0x8fb1] in app
========= \n"""
_REFUSAL = """\
========= Program hit cudaErrorInvalidValue (error 1) due to "invalid argument" on CUDA API call \
to cudaMemset.
=========     Saved host backtrace up to driver entry point at error
=========         Host Frame: step{number} in {file}:{line} [0x8fb1] in app
========= \n"""


def _log(record, count, file):
    records = (
        record.format(number=n, line=n + 1, file=file.format(n), helper="load(const float *)")
        for n in range(count)
    )
    summary = f"========= ERROR SUMMARY: {count} errors\n"
    return "========= COMPUTE-SANITIZER\n" + "".join(records) + summary


def faulty_kernels(count, file="file{}.cu"):
    return _log(_FAULT, count, file)


def refused_calls(count):
    return _log(_REFUSAL, count, "file{}.cu")
