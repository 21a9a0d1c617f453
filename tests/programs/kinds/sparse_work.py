"""Correct: sparse products, a sort and a solve, all inside cuSPARSE."""

import cupy as cp
from cupyx.scipy import sparse
from cupyx.scipy.sparse.linalg import spsolve_triangular

matrix = sparse.random(300, 300, 0.05, "csr", cp.float32, random_state=1)
vector = cp.ones(300, cp.float32)
lower = sparse.tril(matrix, format="csr") + sparse.identity(300, cp.float32, "csr")
results = [matrix @ vector, matrix.tocoo() @ vector, matrix @ cp.ones((300, 8), cp.float32)]
results += [(matrix @ matrix).data, matrix.tocsc().data, spsolve_triangular(lower, vector)]
print("sums", len([float(each.sum()) for each in results]))
