import pytest

from cudadiag.cuda.library_calls import broken_rule

AT = 0x7F00_0000_0000


def gemm(transa=0, m=64, n=32, k=16, lda=64, ldb=16, ldc=64):
    return (AT, transa, 0, m, n, k, AT, AT, lda, AT, ldb, AT, AT, ldc)


@pytest.mark.parametrize(
    ("function", "arguments", "broken"),
    [
        ("cublasSgemm_v2", gemm(), None),
        ("cublasSgemm_v2", gemm(lda=16), ("lda", 16, "be at least `m`, which is 64")),
        ("cublasSgemm_v2", gemm(transa=1, lda=16), None),
        ("cublasDgemm_v2", gemm(transa=1, lda=8), ("lda", 8, "be at least `k`, which is 16")),
        ("cublasSgemm_v2", gemm(n=0xFFFF_FFFF), ("n", -1, "not be negative")),
        ("cublasSgemm_v2_64", gemm(n=0xFFFF_FFFF), None),
        ("cublasSgemm_v2", gemm(ldc=0xDEAD_0000_0040), None),
        ("cublasSgemm_v2", gemm(lda=16)[:6], None),
        ("cufftPlan1d", (AT, 0, 41, 1), ("nx", 0, "be at least 1")),
        ("cublasNotKnown", gemm(lda=16), None),
    ],
)
def test_the_rule_that_a_refused_call_broke(function, arguments, broken):
    assert broken_rule(function, arguments) == broken
